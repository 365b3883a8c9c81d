"""What happens around each step of a run: seeding, timing, and the callbacks that a config names."""

import inspect
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer, callbacks
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from srlab.errors import InputError
from srlab.options import unknown
from srlab.registry import CALLBACKS, as_spec, blaming
from srlab.training.checkpoints import plain_state
from srlab.training.early_stopping import EarlyStopping
from srlab.training.trainer import completed_steps, is_row_due

# Those of Lightning's that a config can set up, and that suit a stream with no epochs.
for _name in ("DeviceStatsMonitor", "LearningRateMonitor", "ModelCheckpoint", "ModelSummary", "Timer"):
    CALLBACKS.register(_name)(getattr(callbacks, _name))
CALLBACKS.register("EarlyStopping")(EarlyStopping)
_OF_MONITORS = ("lr-", "step", "epoch")  # what Lightning's callbacks add


def build_callbacks(choices: Iterable[str | Mapping[str, Any]]) -> list[Callback]:
    built = []
    for spec in map(as_spec, choices):
        built.append(CALLBACKS.build(spec))
        _check(built[-1], f"the callback {spec['name']!r}")
    return built


def check_distinct(built: Sequence[Callback]) -> None:
    keys = [callback.state_key for callback in built if type(callback).state_dict is not Callback.state_dict]
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(f"two callbacks would save their state under one state_key, {key}")


def check_monitors(built: Sequence[Callback], logged: Collection[str]) -> None:
    """Lightning would find a misspelt metric only at the first validation. A plugin's callback may log any."""
    if all(type(callback).__module__.startswith(("lightning.", "srlab.")) for callback in built):
        for callback in built:
            monitor = getattr(callback, "monitor", None)
            if monitor is not None and monitor not in logged and not monitor.startswith(_OF_MONITORS):
                raise unknown("metric to monitor", monitor, logged)


def _check(callback: object, name: str) -> None:
    if not isinstance(callback, Callback):
        raise InputError(f"{name} must be a lightning.Callback, not a {type(callback).__name__}")
    for hook, base in inspect.getmembers(Callback, inspect.isfunction):
        if not hook.startswith("_"):
            wanted = [each.name for each in inspect.signature(base).parameters.values() if each.default is each.empty]
            by_name = {"stage": "fit"} if "stage" in wanted else {}  # as Lightning passes it
            with blaming(f"{name} must have {hook}({', '.join(wanted)})"):
                inspect.signature(getattr(callback, hook)).bind(*wanted[1 : len(wanted) - len(by_name)], **by_name)
    with blaming(f"{name} must have a state_dict that works before training"):
        state = callback.state_dict()
    plain_state(state, name)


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
    """Logs the pace of training with each row. Validation and the writing of checkpoints are left out."""

    def __init__(self, views_per_batch: int | None) -> None:
        self.views_per_batch = views_per_batch
        self.mark: float | None = None
        self.seconds = self.waiting = self.batches = 0.0

    def on_validation_end(self, *_: Any) -> None:
        self.mark = None

    def on_save_checkpoint(self, *_: Any) -> None:
        self.mark = None

    def on_train_batch_start(self, *_: Any) -> None:
        self.waiting += self._tick()

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        due = is_row_due(trainer)
        if due and module.device.type == "cuda":
            torch.cuda.synchronize(module.device)  # The row waits for it anyway, and that is no waiting for data.
        self._tick()
        self.batches += 1
        if due:
            if self.views_per_batch:
                module.log("views_per_second", self.views_per_batch * self.batches / self.seconds)
            module.log("data_wait_share", self.waiting / self.seconds)
            self.seconds = self.waiting = self.batches = 0.0

    def _tick(self) -> float:
        before, self.mark = self.mark, time.perf_counter()
        elapsed = 0.0 if before is None else self.mark - before
        self.seconds += elapsed
        return elapsed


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
