"""Lightning Trainers: one for a run, from its `trainer` settings, and a silent one for a search inside a solver."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.plugins import TorchCheckpointIO
from lightning.fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from srlab.errors import InputError
from srlab.files import replacing
from srlab.options import check_options
from srlab.training.checkpoints import plain_state, serialized

# The run brings its own display, loggers and checkpoints.
_BARE: dict[str, Any] = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_autolog_hparams": False,
    "use_distributed_sampler": False,
}
_RESERVED = {"callbacks", "plugins", "default_root_dir", "barebones", "overfit_batches", *_BARE} - {
    "enable_progress_bar"
}


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer goes through the system's temporary folder, and a move between disks is not atomic."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        if states := checkpoint.get("callbacks"):
            checkpoint["callbacks"] = {key: plain_state(state, f"the callback {key}") for key, state in states.items()}
        # Were torch to write the file itself, a full disk would be an obscure RuntimeError.
        content = serialized(checkpoint, "each component")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path), "wb") as file:
            file.write(content.getbuffer())


def build_trainer(settings: Mapping[str, Any], defaults: Mapping[str, Any], folder: Path) -> Trainer:
    """The user's `settings` over a method's `defaults`, with hardware and precision filled in from the machine."""
    options = {
        "accelerator": "cuda" if torch.cuda.is_available() else "cpu",
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        **_launched_processes(),
        **defaults,
        **check_options(Trainer, settings, "trainer", reserved=_RESERVED),
        **_BARE,
    }
    if options["accelerator"] == "mps" or (options["accelerator"] == "gpu" and has_apple_gpu()):
        raise InputError("Apple's GPU is not supported: leave trainer.accelerator out, to train on the CPU")
    if options["accelerator"] == "auto" and has_apple_gpu():
        options["accelerator"] = "cpu"
    if options["accelerator"] != "cpu" and torch.cuda.is_available():
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        options.setdefault("precision", "bf16-mixed" if native_bf16 else "16-mixed")
    _check_counts(options)
    try:
        trainer = Trainer(**options, default_root_dir=folder)
        if options.get("strategy", "auto") in ("auto", "ddp") and isinstance(trainer.strategy, DDPStrategy):
            # Saves a copy of the gradients and a collective in each step.
            options["strategy"] = DDPStrategy(gradient_as_bucket_view=True, broadcast_buffers=False)
            trainer = Trainer(**options, default_root_dir=folder)
        environment = getattr(trainer.strategy, "cluster_environment", None)
        if environment is not None:
            environment.validate_settings(trainer.num_devices, trainer.num_nodes)
    except (MisconfigurationException, ValueError, TypeError, AttributeError, ImportError, RuntimeError) as error:
        raise InputError(f"trainer: {error}") from error
    if trainer.strategy.launcher is not None and getattr(trainer.strategy, "_start_method", "popen") != "popen":
        raise InputError("trainer.strategy must start each rank as a command, as ddp does, and not by spawn or fork")
    if isinstance(environment, SLURMEnvironment):
        environment.auto_requeue = False  # It saves from inside the signal handler, in the middle of a step.
    trainer.strategy.checkpoint_io = AtomicCheckpointIO()
    return trainer


def fit_quietly(module: LightningModule, batches: Any, **options: Any) -> None:
    """Fit for one epoch on the CPU, in this process, with no output and no files."""
    with quiet_lightning():
        trainer = Trainer(
            **{"accelerator": "cpu", "devices": 1, "max_epochs": 1, "enable_model_summary": False, **_BARE, **options},
            plugins=[LightningEnvironment()],  # Each task of a SLURM job is on its own here.
        )
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            trainer.fit(module, batches)
        except SIGTERMException:  # Lightning would exit with status 0.
            raise SystemExit(128 + signal.SIGTERM) from None
        except SystemExit as error:
            if not isinstance(error.__context__, KeyboardInterrupt):
                raise
            signal.signal(signal.SIGINT, on_interrupt)  # Lightning leaves Ctrl-C ignored if it came early.
            raise error.__context__ from None


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hold back Lightning's hardware lines, tips and guesses at what might be a mistake."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric"))}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module=r"lightning\.")
        try:
            for logger in levels:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)


def completed_steps(trainer: Trainer) -> int:
    """Optimiser steps; but batches under manual optimisation, where one batch may make any number of those."""
    if trainer.lightning_module.automatic_optimization:
        return trainer.global_step
    return trainer.fit_loop.epoch_loop.batch_progress.total.processed  # type: ignore[attr-defined]


def is_last_step(trainer: Trainer) -> bool:
    return trainer.should_stop or 0 <= trainer.max_steps <= trainer.global_step


def is_row_due(trainer: Trainer) -> bool:
    """At the end of a batch, whether Lightning is about to hand the logged values to the loggers."""
    if trainer.lightning_module.automatic_optimization and trainer.fit_loop._should_accumulate():
        return False
    every = trainer.log_every_n_steps  # type: ignore[attr-defined]
    return is_last_step(trainer) or (every > 0 and completed_steps(trainer) % every == 0)


def has_apple_gpu() -> bool:
    return torch.backends.mps.is_available()


def _launched_processes() -> dict[str, int]:
    """`devices` and `num_nodes` as torchrun or srun started them, so that one command serves under all."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        total, nodes = int(os.environ["WORLD_SIZE"]), int(os.environ["GROUP_WORLD_SIZE"])
    elif SLURMEnvironment.detect():
        total, nodes = int(os.environ["SLURM_NTASKS"]), int(os.environ.get("SLURM_NNODES", 1))
    else:
        total, nodes = 1, 1
    return {"devices": total // nodes, "num_nodes": nodes}


def _check_counts(options: Mapping[str, Any]) -> None:
    """Lightning takes these and fails only in the middle of training."""
    for name in (
        "max_steps",
        "accumulate_grad_batches",
        "log_every_n_steps",
        "limit_train_batches",
        "val_check_interval",
    ):
        value = options.get(name)
        unlimited = name == "max_steps" and value == -1
        if isinstance(value, int | float) and not unlimited and (value < 1 or isinstance(value, float)):
            raise InputError(f"trainer.{name} must be a whole number above 0, not {value}")
    if (options.get("gradient_clip_val") or 0) < 0:
        raise InputError(f"trainer.gradient_clip_val must be at least 0, not {options['gradient_clip_val']}")
