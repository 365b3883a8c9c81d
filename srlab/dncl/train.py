"""`srlab fit` for DN-CL."""

import torch

from srlab.dncl.datamodule import FormulaDataModule
from srlab.dncl.module import DnclModule
from srlab.dncl.run_config import DnclConfig
from srlab.dncl.validation import METRICS
from srlab.dncl.vocabulary import Vocabulary
from srlab.training.callbacks import check_monitors
from srlab.training.cpu import keep_freed_memory, share_cores
from srlab.training.run import Run

Config = DnclConfig

# What may change on a resume, beside the keys that all methods share.
_ADJUSTABLE = (
    "workers",
    "compile",
    "validation",
    "early_stopping",
    *(f"optimizer.{key}" for key in ("learning_rate", "warmup_steps", "schedule", "decay_steps")),
)
_BEST_BY = ("val_recovered", "val_noisy_token_accuracy")


def fit(config: DnclConfig, resume: bool = False) -> None:
    # The stream has no epochs, so validation goes by steps.
    steps = config.optimizer.decay_steps
    run = Run(config, resume, _ADJUSTABLE, max_steps=steps, check_val_every_n_epoch=None, val_check_interval=1000)
    share_cores(run.trainer.num_devices, config.workers)
    if run.trainer.strategy.root_device.type == "cpu":
        keep_freed_memory()
    torch.manual_seed(config.seed)
    module = DnclModule(config, Vocabulary(run.checkpoint["vocabulary"]) if run.checkpoint else None)
    data = FormulaDataModule(config, module.network.vocabulary)
    run.check_weights(module)
    if run.checkpoint:
        data.check_files(run.checkpoint[FormulaDataModule.__qualname__])
    module.check(run.trainer)
    losses = ["loss", *(f"loss_{name}" for name in module.objective.weights)]
    recovery = ["val_recovered"] if config.validation.suite else []
    check_monitors(module.configure_callbacks(), [*losses, "learning_rate", *METRICS, *recovery])
    views = config.data.batch_size * run.trainer.world_size * (2 if module.objective.both_views else 1)
    with run.open():
        run.say(
            f"{sum(weight.numel() for weight in module.parameters()):,} parameters, threads: {torch.get_num_threads()}"
        )
        run.fit(module, data, views_per_batch=views, best_by=_BEST_BY)
