"""Stopping when training has converged, and staying stopped on a resume."""

import math
import sys
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer, callbacks
from lightning.pytorch.callbacks.early_stopping import EarlyStoppingReason


class EarlyStopping(callbacks.EarlyStopping):
    """Lightning's own trains on after a resume, and takes its patience from the checkpoint. The name keys its state."""

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "patience": self.patience})
        if self.stopping_reason is EarlyStoppingReason.PATIENCE_EXHAUSTED and self.wait_count < self.patience:
            self.stopping_reason = EarlyStoppingReason.NOT_STOPPED

    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        if self.stopping_reason is not EarlyStoppingReason.NOT_STOPPED:
            trainer.should_stop = True
            if trainer.is_global_zero:
                reason = self.stopping_reason.name.lower().replace("_", " ")
                cure = "To go on, raise its patience or drop it" if "patience" in reason else "To go on, drop it"
                print(f"srlab: EarlyStopping has ended this run ({reason}). {cure}", file=sys.stderr)


class StopOnPlateau(Callback):
    """Lightning's EarlyStopping looks at single batches or at epochs. This takes the mean of each `window` steps."""

    def __init__(self, window: int, patience: int, min_delta: float) -> None:
        self.window, self.patience, self.min_delta = window, patience, min_delta
        self.best, self.stale_windows = math.inf, 0
        self.total: Any = 0.0  # the loss of the steps so far in this window
        self.steps = 0

    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        self.trainer, self.window_start = trainer, trainer.global_step - self.steps
        trainer.should_stop |= self.stale_windows >= self.patience

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        self.total = self.total + outputs["loss"].detach().float()
        self.steps = trainer.global_step - self.window_start
        if self.steps >= self.window:
            mean = self._total_over_ranks() / self.steps
            improved = mean < self.best - self.min_delta
            self.best, self.stale_windows = (mean, 0) if improved else (self.best, self.stale_windows + 1)
            self.total, self.steps, self.window_start = 0.0, 0, trainer.global_step
            trainer.should_stop |= self.stale_windows >= self.patience

    def state_dict(self) -> dict[str, Any]:
        total = self._total_over_ranks()
        return {"best": self.best, "stale_windows": self.stale_windows, "total": total, "steps": self.steps}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def _total_over_ranks(self) -> float:
        strategy = self.trainer.strategy
        return float(
            strategy.reduce(torch.as_tensor(self.total, device=strategy.root_device).clone(), reduce_op="mean")
        )
