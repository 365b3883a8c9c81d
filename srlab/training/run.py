"""A training run: a Trainer together with its folder, loggers, checkpoints and signals."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers.logger import DummyLogger

from srlab.config import RunConfig, build_config, to_plain
from srlab.errors import InputError
from srlab.training.callbacks import Bar, Stopwatch, build_callbacks, check_distinct
from srlab.training.checkpoints import FORMAT, differences, load_weights, read_checkpoint
from srlab.training.folder import CHECKPOINT, METRICS, choose_folder, claim, write_config
from srlab.training.keeping import Keeper
from srlab.training.loggers import CsvLogger, LineLogger, check_wandb, wandb_logger
from srlab.training.slurm import requeue, requeued_folder
from srlab.training.survival import Stopped, Survival
from srlab.training.trainer import build_trainer, completed_steps, has_apple_gpu, quiet_lightning

_ALWAYS_ADJUSTABLE = ("run_dir", "plugins", "checkpoint_every", "keep_checkpoints", "callbacks", "trainer", "wandb")


class Run:
    """Constructing a run checks it and writes nothing. Then: `with run.open(): run.fit(module, data)`.

    `adjustable` names the method's keys and sections that may differ on a resume.
    """

    def __init__(self, config: RunConfig, resume: bool, adjustable: Collection[str] = (), **trainer_defaults: Any):
        config = config.completed()
        requeued = requeued_folder(config)
        self.config, self.resume = config, resume or requeued is not None
        self.folder = requeued or choose_folder(config, resume)
        check_distinct(build_callbacks(config.callbacks))
        with quiet_lightning():
            self.trainer = build_trainer(config.trainer, trainer_defaults, self.folder)
        path = self.folder / CHECKPOINT
        self.checkpoint = read_checkpoint(path, config.method) if self.resume and path.exists() else None
        saved = self.checkpoint["srlab"] if self.checkpoint else {}
        self.resumed_step: int | None = saved.get("step")
        self._header = {"format": FORMAT, "config": to_plain(config), "wandb_id": saved.get("wandb_id")}
        self._survival = Survival(path, config.checkpoint_every, self._header, self.resumed_step)
        if saved:
            self._check_changes(saved["config"], (*_ALWAYS_ADJUSTABLE, *adjustable))
        if self.trainer.is_global_zero:
            check_wandb(config.wandb)

    @contextmanager
    def open(self) -> Iterator[None]:
        """Take the folder and open the loggers. A signal or a loss that is not finite ends in SystemExit."""
        with self._survival.catching_signals(), quiet_lightning():
            try:
                with ExitStack() as stack:
                    if self.trainer.is_global_zero:  # No other rank ever writes.
                        self._open_folder(stack)
                    else:
                        self.trainer.loggers = [DummyLogger()]  # Some callbacks refuse to run without.
                    yield
            except Stopped as stop:
                self._exit(stop)

    def fit(
        self,
        module: LightningModule,
        data: Any,
        callbacks: Sequence[Callback] = (),
        views_per_batch: int | None = None,
        best_by: Sequence[str] = (),
    ) -> None:
        """Train `module`, from the checkpoint if there is one. It or the caller brings the config's callbacks."""
        trainer = self.trainer
        show_bar = trainer.is_global_zero and sys.stderr.isatty()
        self._survival.keeper = Keeper(self.config.keep_checkpoints, best_by)
        trainer.callbacks += [  # type: ignore[attr-defined]
            _AgreeOnFolder(self),
            *callbacks,
            *([Bar()] if show_bar and self.config.trainer.get("enable_progress_bar") is not False else []),
            Stopwatch(views_per_batch),
            self._survival,
        ]
        resumed = self.folder / CHECKPOINT if self.checkpoint else None
        self.checkpoint = None  # Lightning reads its own copy.
        trainer.fit(module, data, ckpt_path=resumed, weights_only=True)
        if self._survival.saved_step is not None:
            self.say(f"finished at step {completed_steps(trainer)}: {self.folder / CHECKPOINT}")

    def check_weights(self, module: LightningModule) -> None:
        """Refuse, before the folder is touched, a checkpoint that `module` cannot take."""
        if self.checkpoint:
            load_weights(module, self.checkpoint["state_dict"], self.folder / CHECKPOINT)

    def say(self, message: str) -> None:
        if self.trainer.is_global_zero:
            print(f"srlab: {message}", file=sys.stderr, flush=True)

    def _check_changes(self, saved: dict[str, Any], adjustable: Collection[str]) -> None:
        refused = []
        saved = to_plain(build_config(type(self.config), saved).completed())  # Newer keys take their defaults.
        for key, before, now in differences(saved, to_plain(self.config)):
            if not any(f"{key}.".startswith(f"{name}.") for name in adjustable):
                refused.append(f"{key} was {before} and is now {now}")
            elif key != "run_dir":
                self.say(f"{key} was {before} and is now {now}")
        if refused:
            raise InputError(
                f"the run in {self.folder} had other settings: {'; '.join(refused)}. "
                f"Resume it with --config {self.folder / 'config.yaml'}, or choose another run_dir"
            )

    def _open_folder(self, stack: ExitStack) -> None:
        stack.enter_context(claim(self.folder, self.resume))
        trainer, remote = self.trainer, []
        if self.config.wandb.mode != "disabled":
            remote = [stack.enter_context(wandb_logger(trainer, self.config, self.folder, self._header["wandb_id"]))]
            self._header["wandb_id"] = remote[0].experiment.id
        write_config(self.folder, self.config)
        trainer.loggers = [CsvLogger(trainer, self.folder / METRICS, self.resumed_step), LineLogger(trainer), *remote]
        start = "starting" if self.resumed_step is None else f"resuming after step {self.resumed_step}"
        hardware = f"{self.trainer.world_size} x {self.trainer.strategy.root_device.type}, {self.trainer.precision}"
        self.say(f"{start} in {self.folder} ({hardware})")
        if has_apple_gpu():
            self.say("Apple's GPU is not supported, so this runs on the CPU")

    def _exit(self, stop: Stopped) -> NoReturn:
        self.say(str(stop))
        if self.trainer.is_global_zero and stop.by and stop.by.name == "SIGUSR1" and "SLURM_JOB_ID" in os.environ:
            self.say(requeue(self.folder, self.config))
        # A launcher kills all ranks once one fails, so none leaves before rank 0 has closed its files.
        self.trainer.strategy.barrier()
        environment = getattr(self.trainer.strategy, "cluster_environment", None)
        if isinstance(environment, LightningEnvironment) and self.trainer.local_rank > 0:
            raise SystemExit(0)  # Lightning's launcher is rank 0 itself: it would answer a failure by killing itself.
        raise SystemExit(128 + stop.by if stop.by else 1)


class _AgreeOnFolder(Callback):
    """Once the ranks can talk, all take rank 0's folder, whose default name holds the time."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        self.run.folder, step = trainer.strategy.broadcast((self.run.folder, self.run.resumed_step))
        if step != self.run.resumed_step:
            raise InputError(
                f"rank {trainer.global_rank} does not see rank 0's checkpoint: put run_dir on a shared disk"
            )
