"""What standard error shows while a search runs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from numba.core import event

from srlab.expr.text import to_text
from srlab.methods import Progress, Status

SOONEST, LATEST, AGE_SHARE = 1.0, 60.0, 0.25  # seconds between lines that cannot be redrawn; of the search's age
LONGEST_SHOWN = 120  # characters of a formula


@contextmanager
def showing_progress(symbols: Sequence[str]) -> Iterator[Progress]:
    """A terminal gets one live line with the best formula so far, and a log gets plain lines, ever fewer."""

    def describe(status: Status) -> str:
        speed = f"{status.formulas / max(status.seconds, 0.1):,.0f} formulas/s"
        speed += f", {status.lost} job{'s' * (status.lost > 1)} lost" if status.lost else ""
        line = f"{speed}; best so far, size {len(status.best)}, R2 {status.r2:z.6f}"
        return f"{line}: {text}" if len(text := to_text(status.best, symbols, digits=4)) <= LONGEST_SHOWN else line

    if sys.stderr.isatty():
        from rich import console, progress, table

        text = progress.TextColumn("{task.description}", markup=False, table_column=table.Column(no_wrap=True, ratio=1))
        parts = progress.SpinnerColumn(), progress.TimeElapsedColumn(), text
        screen = console.Console(stderr=True)
        with progress.Progress(*parts, console=screen, transient=True, expand=True, refresh_per_second=5) as live:
            task = live.add_task("searching", total=None)
            yield lambda status: live.update(task, description=describe(status))
        return

    due = SOONEST

    def log(status: Status) -> None:
        nonlocal due
        if status.seconds >= due:
            due = status.seconds + min(max(SOONEST, AGE_SHARE * status.seconds), LATEST)
            print(timedelta(seconds=int(status.seconds)), describe(status), file=sys.stderr, flush=True)

    yield log


@contextmanager
def showing_work(text: str) -> Iterator[None]:
    """A terminal gets a spinner and a clock, and a log gets nothing."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import console, progress

    parts = progress.SpinnerColumn(), progress.TimeElapsedColumn(), text
    with progress.Progress(*parts, console=console.Console(stderr=True), transient=True, refresh_per_second=5) as live:
        live.add_task(text, total=None)
        yield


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
