"""Checkpoints, and the two ways in which a run is cut short: a signal, or a loss that is no longer finite."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from srlab.errors import InputError
from srlab.training.keeping import Keeper
from srlab.training.trainer import completed_steps, is_last_step, is_row_due

# SIGUSR1 is how SLURM announces the end of a job's time. Windows lacks it.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]
_PATIENCE = 5.0  # Seconds after which another Ctrl-C means "now", and is no echo from a launcher.


class Stopped(Exception):
    """Raised on every rank in the same step."""

    def __init__(self, message: str, by: signal.Signals | None = None) -> None:
        super().__init__(message)
        self.by = by


def ignore_stop_signals(worker_id: int) -> None:
    """For DataLoader workers: a signal to the whole job must leave them alive until the step is saved."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


class Survival(Checkpoint):
    """A handler only takes note of its signal. After each step the ranks agree on what to do, and do it together.

    Lightning runs a `Checkpoint` after the other callbacks, so it saves what they made of the step.
    """

    def __init__(self, path: Path, every: int, header: dict[str, Any], saved_step: int | None) -> None:
        self.path, self.every, self.header, self.saved_step = path, every, header, saved_step
        self.step = saved_step or 0
        self.received, self.received_at = 0, 0.0
        self.stop: Stopped | None = None  # raised once Lightning has logged the step, and validated it if that is due
        self.diverged: Any = False
        self.keeper = Keeper(0, ())

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        before = self._install_handlers()
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def on_train_start(self, *_: Any) -> None:
        self._install_handlers()  # Again, over Lightning's, which starts a collective of its own and can hang.

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        step = completed_steps(trainer)
        if "loss" in (outputs or {}):
            self.diverged = ~outputs["loss"].isfinite() | self.diverged
        received, save = self.received, step % self.every == 0 or is_last_step(trainer)
        # To look at a GPU's loss is to wait for it.
        look = module.device.type == "cpu" or trainer.world_size > 1 or received or save or is_row_due(trainer)
        diverged = look and bool(self.diverged)
        if trainer.world_size > 1:
            flags = torch.tensor([received, diverged], device=module.device)
            torch.distributed.all_reduce(flags, torch.distributed.ReduceOp.MAX)
            received, diverged = flags.tolist()
        if diverged:
            raise self._failure(f"the loss is not finite by step {step}")
        if step == self.step:
            return  # Gradients are still accumulating, and no checkpoint holds those.
        self.step = step
        if received or save:
            self._save(trainer)
        if received:
            by = signal.Signals(received)
            self.stop = Stopped(
                f"stopped by {by.name} and saved step {step}. Go on with --resume run_dir={self.path.parent}", by
            )

    def on_validation_end(self, trainer: Trainer, _: LightningModule) -> None:
        if trainer.sanity_checking or trainer.fit_loop._should_accumulate():
            return
        is_best, again = self.keeper.is_best(trainer.callback_metrics), self.saved_step == completed_steps(trainer)
        if is_best or again:  # Again, since a resumed run does not repeat the validation that its callbacks missed.
            self._save(trainer, is_best, is_regular=again)

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        if self.stop:
            raise self.stop
        # Lightning spaces its rows by this count, which it restores one short from a checkpoint made at validation.
        trainer.fit_loop.epoch_loop._batches_that_stepped = completed_steps(trainer)

    def on_train_end(self, trainer: Trainer, _: LightningModule) -> None:
        if self.stop:
            raise self.stop
        if self.saved_step != completed_steps(trainer):
            self._save(trainer)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.keeper.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.keeper.best = state_dict["best"]

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["srlab"] = {**self.header, "step": completed_steps(trainer)}

    def _save(self, trainer: Trainer, is_best: bool = False, is_regular: bool = True) -> None:
        step = completed_steps(trainer)
        # A finite loss can still have had a gradient that was not.
        if not all(weight.isfinite().all() for weight in trainer.lightning_module.parameters()):
            raise self._failure(f"the weights are not finite after step {step}")
        try:
            trainer.save_checkpoint(self.path, weights_only=False)  # Here the keyword means "without the optimiser".
            if trainer.is_global_zero:
                self.keeper.keep(self.path, step if is_regular else None, is_best)
        except (OSError, InputError) as error:
            raise self._failure(f"cannot save step {step}: {error}") from error
        self.saved_step = step

    def _failure(self, cause: str) -> Stopped:
        kept = "No checkpoint was written" if self.saved_step is None else f"{self.path} keeps step {self.saved_step}"
        return Stopped(f"error: {cause}. {kept}")

    def _install_handlers(self) -> dict[int, Any]:
        if threading.current_thread() is not threading.main_thread():
            return {}
        return {number: signal.signal(number, self._take_note) for number in STOP_SIGNALS}

    def _take_note(self, number: int, _: Any) -> None:
        if not self.received:
            self.received, self.received_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self.received_at > _PATIENCE:
            raise KeyboardInterrupt
