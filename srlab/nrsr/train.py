"""`srlab fit` for NRSR: the gate, then the policy, in a run folder."""

import itertools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer

from srlab.config import RunConfig
from srlab.errors import InputError
from srlab.nrsr import verdict
from srlab.nrsr.config import DataConfig, Settings
from srlab.nrsr.module import METRICS, SearchModule
from srlab.nrsr.screening import Screening, screen
from srlab.training.callbacks import SeedEachBatch, build_callbacks, check_monitors
from srlab.training.loggers import log_table
from srlab.training.run import Run
from srlab.training.runtime import one_thread


@dataclass
class Config(RunConfig, Settings):
    method: str = "nrsr"
    checkpoint_every: int = 500
    data: DataConfig = field(default_factory=lambda: DataConfig(problem="Nguyen-4"))


def fit(
    config: Config,
    X: np.ndarray,
    y: np.ndarray,
    names: Sequence[str],
    finish: Callable[[Run, SearchModule, Screening], None],
    resume: bool = False,
) -> None:
    """Search for y in the columns of X. `finish` gets the outcome while the run folder is still held."""
    _check_table(X, y)
    defaults = {"accelerator": "cpu", "devices": 1, "max_epochs": 1, "log_every_n_steps": 10}
    run = Run(config, resume, adjustable=("search.budget", "data.table"), **defaults)
    _check_trainer(run.trainer)
    callbacks = build_callbacks(config.callbacks)
    check_monitors(callbacks, METRICS)
    checksum = zlib.crc32(y.tobytes(), zlib.crc32(X.tobytes()))
    screening = _saved_screening(run, config, checksum)
    # Before the gate has run, any one column will do to find bad settings while nothing is written yet.
    search = SearchModule(X, y, screening.kept if screening else [0], config, config.seed)
    run.check_weights(search)
    search.scorer.try_reward()

    with run.open(), one_thread():
        if screening is None:
            screening = screen(X, y, config.gate, config.seed)
            search = SearchModule(X, y, screening.kept, config, config.seed)
        _say_gates(run, screening, names)
        if not search.finished:
            saving = _SaveWithCheckpoint(screening=asdict(screening), checksum=checksum)
            run.fit(search, itertools.count(), [SeedEachBatch(config.seed), saving, *callbacks])
            log_table(run.trainer, "gates", _gate_rows(screening, names))
        finish(run, search, screening)


class _SaveWithCheckpoint(Callback):
    def __init__(self, **content: Any) -> None:
        self.content = content

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["nrsr"] = self.content


def _saved_screening(run: Run, config: Config, checksum: int) -> Screening | None:
    if run.checkpoint is None:
        return None
    # A benchmark problem is fixed by its settings, while the last digit of its values differs between processors.
    has_table = config.data.table or run.checkpoint["srlab"]["config"]["data"]["table"]
    if has_table and run.checkpoint["nrsr"]["checksum"] != checksum:
        raise InputError(f"the table has changed since the run in {run.folder} began: choose another run_dir")
    return Screening(**run.checkpoint["nrsr"]["screening"])


def _gate_rows(screening: Screening, names: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"column": names[column], "gate": gate, "cut": screening.cut, "kept": column in screening.kept}
        for column, gate in enumerate(screening.gates or [])
    ]


def _say_gates(run: Run, screening: Screening, names: Sequence[str]) -> None:
    if screening.gates:
        run.say(f"gates, cut at {screening.cut:.3f}:")
    width = max(map(len, names))
    for row in _gate_rows(screening, names):
        run.say(f"  {row['column']:{width}}  {row['gate']:.3f}  {verdict(row['gate'], row['cut'], row['kept'])}")
    run.say(f"searching in {', '.join(names[column] for column in screening.kept)}")


def _check_table(X: np.ndarray, y: np.ndarray) -> None:
    if np.all(y == y[0]):
        raise InputError(f"the target is constant, {y[0]:g} in every row, so there is nothing to learn")
    if np.all(X[0] == X):
        raise InputError("every input column is constant, so there is nothing to learn from")


def _check_trainer(trainer: Trainer) -> None:
    if trainer.world_size > 1 or trainer.strategy.root_device.type != "cpu" or trainer.precision != "32-true":
        raise InputError("NRSR runs in one process on the CPU, in 32 bits; `srlab bench` runs seeds side by side")
    if trainer.gradient_clip_val or trainer.accumulate_grad_batches != 1:
        raise InputError("trainer.gradient_clip_val and trainer.accumulate_grad_batches do not apply to NRSR")
