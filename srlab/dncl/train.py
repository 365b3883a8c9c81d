"""`srlab fit` for DN-CL."""

import torch

from srlab.dncl.datamodule import FormulaDataModule
from srlab.dncl.module import DnclModule
from srlab.dncl.run_config import DnclConfig
from srlab.dncl.vocabulary import Vocabulary
from srlab.training.cpu import keep_freed_memory, share_cores
from srlab.training.early_stopping import StopOnPlateau
from srlab.training.run import Run

Config = DnclConfig

# What may change on a resume, beside the keys that all methods share.
_ADJUSTABLE = (
    "workers",
    "validation",
    "early_stopping",
    *(f"optimizer.{key}" for key in ("learning_rate", "warmup_steps", "schedule", "decay_steps")),
)


def fit(config: DnclConfig, resume: bool = False) -> None:
    # The stream has no epochs, so validation goes by steps.
    steps = config.optimizer.decay_steps
    run = Run(config, resume, _ADJUSTABLE, max_steps=steps, check_val_every_n_epoch=None, val_check_interval=1000)
    share_cores(run.trainer.num_devices, config.workers)
    if run.trainer.strategy.root_device.type == "cpu":
        keep_freed_memory()
    vocabulary = (
        Vocabulary(run.checkpoint["vocabulary"]) if run.checkpoint else Vocabulary.default(config.data.n_variables)
    )
    torch.manual_seed(config.seed)
    module, data = DnclModule(config, vocabulary), FormulaDataModule(config, vocabulary)
    run.check_weights(module)
    stopping = config.early_stopping
    callbacks = [StopOnPlateau(stopping.window, stopping.patience, stopping.min_delta)] if stopping.patience else []
    with run.open():
        run.say(
            f"{sum(weight.numel() for weight in module.parameters()):,} parameters, threads: {torch.get_num_threads()}"
        )
        run.fit(module, data, callbacks)
