"""What standard error shows while a search runs."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from numba.core import event

from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.methods import Progress

LOG_INTERVAL = 1.0  # seconds between lines, where they cannot be redrawn


@contextmanager
def showing_progress(symbols: Sequence[str]) -> Iterator[Progress]:
    """A terminal gets one live line with the best formula so far, and a log gets plain lines."""

    def describe(expression: Expression, r2: float) -> str:
        return f"best so far, R2 {r2:z.6f}: {to_text(expression, symbols, digits=4)}"

    if sys.stderr.isatty():
        from rich import console, progress, table

        text = progress.TextColumn("{task.description}", markup=False, table_column=table.Column(no_wrap=True, ratio=1))
        parts = progress.SpinnerColumn(), progress.TimeElapsedColumn(), text
        screen = console.Console(stderr=True)
        with progress.Progress(*parts, console=screen, transient=True, expand=True, refresh_per_second=5) as live:
            task = live.add_task("searching", total=None)
            yield lambda expression, r2: live.update(task, description=describe(expression, r2))
        return

    last = time.monotonic()

    def log(expression: Expression, r2: float) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_INTERVAL:
            last = time.monotonic()
            print(describe(expression, r2), file=sys.stderr, flush=True)

    yield log


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Numba raises its event only for code that it does not find in its cache."""
    with event.install_listener("numba:compile", _Announcer()):
        yield


class _Announcer(event.Listener):
    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            print("compiling for this machine, which takes up to a minute, only once", file=sys.stderr, flush=True)

    def on_end(self, _: event.Event) -> None:
        pass
