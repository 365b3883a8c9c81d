"""What happens around each step of a run: seeding, timing and reporting."""

import time
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from srlab.training.loggers import log_metrics
from srlab.training.trainer import completed_steps, is_last_step


class SeedEachBatch(Callback):
    """Make dropout a function of (seed, batch, rank), so that a checkpoint needs no generator state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        batch = trainer.fit_loop.epoch_loop.total_batch_idx
        seed = int(np.random.SeedSequence([self.seed, batch, trainer.global_rank]).generate_state(1)[0])
        if module.device.type == "cpu":
            torch.default_generator.manual_seed(seed)  # torch.manual_seed also visits every other backend.
        else:
            torch.manual_seed(seed)


class Stopwatch(Callback):
    """Times training, without validation. It is the last callback, so what lies between its hooks is loading."""

    def __init__(self) -> None:
        self.mark = self.seconds = self.waiting = 0.0

    def lap(self) -> tuple[float, float]:
        """The seconds since the last lap, and those of them spent waiting for data."""
        self._tick()
        lap = self.seconds, self.waiting
        self.seconds = self.waiting = 0.0
        return lap

    def on_train_start(self, *_: Any) -> None:
        self.mark = time.perf_counter()

    def on_validation_end(self, *_: Any) -> None:
        self.mark = time.perf_counter()

    def on_train_batch_start(self, *_: Any) -> None:
        self.waiting += self._tick()

    def on_train_batch_end(self, *_: Any) -> None:
        self._tick()

    def _tick(self) -> float:
        before, self.mark = self.mark, time.perf_counter()
        self.seconds += self.mark - before
        return self.mark - before


class Report(Callback):
    """Log a row every `log_every_n_steps` and at the end.

    The row is the module's `training_metrics(seconds)`, called on every rank, which covers the steps since last time.
    """

    def __init__(self, stopwatch: Stopwatch) -> None:
        self.stopwatch = stopwatch
        self.reported = 0

    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        self.reported = completed_steps(trainer)

    def on_train_batch_end(self, trainer: Any, module: Any, *_: Any) -> None:
        if completed_steps(trainer) % trainer.log_every_n_steps == 0 or is_last_step(trainer):
            self._report(trainer, module)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._report(trainer, module)

    def _report(self, trainer: Trainer, module: Any) -> None:
        if completed_steps(trainer) > self.reported:
            self.reported = completed_steps(trainer)
            seconds, waiting = self.stopwatch.lap()
            log_metrics(trainer, {**module.training_metrics(seconds), "data_wait_share": waiting / seconds})


class Bar(Callback):
    """A progress bar over all steps, below the logged lines. Lightning's counts the batches of an epoch."""

    def __init__(self) -> None:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
        self.progress = Progress(*columns, console=Console(stderr=True), refresh_per_second=2)

    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        total = trainer.max_steps if trainer.max_steps >= 0 else trainer.num_training_batches
        known = total if total < float("inf") else None
        self.task = self.progress.add_task("training", total=known, completed=completed_steps(trainer))
        self.progress.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.progress.update(self.task, completed=completed_steps(trainer))

    def on_train_end(self, *_: Any) -> None:
        self.progress.stop()

    def on_exception(self, *_: Any) -> None:
        self.progress.stop()
