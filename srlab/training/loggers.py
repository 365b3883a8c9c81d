"""Where metrics go: metrics.csv and the console always, W&B on request."""

import csv
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger, WandbLogger

from srlab.config import RunConfig, WandbConfig, to_plain
from srlab.errors import InputError
from srlab.files import replacing
from srlab.training.trainer import completed_steps


def log_table(trainer: Trainer, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    for logger in trainer.loggers:
        if isinstance(logger, WandbLogger) and rows:
            data = [list(row.values()) for row in rows]
            logger.log_table(name, list(rows[0]), data, step=completed_steps(trainer))


def _row(metrics: Mapping[str, float]) -> dict[str, float]:
    """A run has no epochs. Its loggers also count the steps that are done, where Lightning gives the last's index."""
    return {name: value for name, value in metrics.items() if name != "epoch"}


class _MetricsOnly(Logger):
    name = version = ""  # so that a ModelCheckpoint writes to the run folder's checkpoints/

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """They are in config.yaml."""


class CsvLogger(_MetricsOnly):
    """Writes each row at once, and goes on with the file of a resumed run, which Lightning's CSVLogger deletes."""

    def __init__(self, trainer: Trainer, path: Path, resumed_step: int | None) -> None:
        super().__init__(trainer)
        self.path = path
        self.columns = ["step"]
        kept = []
        if resumed_step is not None and path.exists():
            # The steps after the checkpoint will be taken again.
            kept = [row for row in self._read() if int(row["step"]) <= resumed_step]
        self._rewrite(kept)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        row = {"step": completed_steps(self.trainer), **{name: f"{value:.9g}" for name, value in _row(metrics).items()}}
        if row.keys() - self.columns:
            self._rewrite([*self._read(), row])
        else:
            with self.path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self.columns).writerow(row)

    def _read(self) -> list[dict[str, Any]]:
        lines = self.path.read_text(encoding="utf-8").splitlines(keepends=True)
        return list(csv.DictReader(line for line in lines if line.endswith("\n")))  # A kill can cut the last line.

    def _rewrite(self, rows: list[dict[str, Any]]) -> None:
        self.columns = list(dict.fromkeys([*self.columns, *(name for row in rows for name in row)]))
        with replacing(self.path, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(rows)


class LineLogger(_MetricsOnly):
    """One plain line a row, on standard error."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        cells = (f"{name}={value:{'.0f' if 1e3 <= value < 1e9 else '.4g'}}" for name, value in _row(metrics).items())
        print(f"step {completed_steps(self.trainer)}:", *cells, file=sys.stderr, flush=True)


class _WandbLogger(WandbLogger):
    def __init__(self, trainer: Trainer, run: Any) -> None:
        super().__init__(experiment=run)
        self.trainer = trainer

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        super().log_metrics(_row(metrics), completed_steps(self.trainer))


def check_wandb(config: WandbConfig) -> None:
    """Fail before anything is written, and never prompt: a cluster job has nobody to answer."""
    if config.mode == "disabled":
        return
    try:
        import wandb
    except ImportError:
        raise InputError("W&B is not installed: run `pip install wandb`, or set wandb.mode=disabled") from None
    with _wandb_errors():
        if config.mode == "online" and not wandb.login(prompt=False, verify=False):
            raise InputError("not logged in to W&B: run `wandb login` or set WANDB_API_KEY, or set wandb.mode=offline")


@contextmanager
def wandb_logger(trainer: Trainer, config: RunConfig, folder: Path, run_id: str | None) -> Iterator[WandbLogger]:
    """Open the W&B run `run_id`, or a new one, and close it with the right status."""
    import wandb

    with _wandb_errors():
        run = wandb.init(
            project=config.wandb.project or os.environ.get("WANDB_PROJECT") or "srlab",
            mode=config.wandb.mode,
            name=os.environ.get("WANDB_NAME") or folder.name,
            dir=folder,
            id=run_id,
            resume="allow",
        )
    exit_code = 1
    try:  # Not `with run`, which prints a traceback for a run that a signal has stopped.
        run.config.update({**to_plain(config), "run_dir": str(folder)}, allow_val_change=True)
        run.define_metric("*", step_metric="trainer/global_step")
        yield _WandbLogger(trainer, run)
        exit_code = 0
    finally:
        run.finish(exit_code)


@contextmanager
def _wandb_errors() -> Iterator[None]:
    import wandb

    try:
        yield
    except wandb.Error as error:
        raise InputError(f"W&B: {error}") from error
