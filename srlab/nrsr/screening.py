"""Train the gate on a table, and decide which columns the policy may use."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from numpy.polynomial.legendre import legvander
from scipy import stats
from torch import Tensor

from srlab.nrsr.config import GateConfig
from srlab.nrsr.gate import GatedNetwork, decoy_bound, otsu_threshold
from srlab.training.runtime import seeded
from srlab.training.trainer import fit_quietly

MIN_ROWS = 50
FEW_ROWS = 1000  # below this, the network gains from any column by learning the rows by heart
MAX_ROWS = 50_000  # the gate takes a fixed number of steps, so more would only cost time to rank
DEGREE, MAX_CURVES, SIGMAS = 5, 200, 5.0  # of the second look

Batch = tuple[Tensor, Tensor, Tensor]


@dataclass(frozen=True)
class Screening:
    """The verdict on each column. Plain values, so that it can go into a checkpoint or a result."""

    kept: list[int]  # the action mask: only these columns become tokens
    gates: list[float] | None = None  # None if no gate was trained; 0 for a constant or repeated column
    cut: float | None = None
    warnings: tuple[str, ...] = ()


class GateModule(LightningModule):
    """Regression through the gates, at a price for each one that stays open."""

    def __init__(self, n_columns: int, n_rows: int, config: GateConfig, deadline: float = math.inf) -> None:
        super().__init__()
        self.config, self.deadline = config, deadline
        self.network = GatedNetwork(n_columns, config.hidden_size)
        self.price = config.l0_weight * max(1, FEW_ROWS / n_rows)
        self.history: list[np.ndarray] = []  # the gates after each epoch

    def training_step(self, batch: Batch) -> Tensor:
        X, y, noise = batch
        error = torch.nn.functional.mse_loss(self.network(X, noise), y)
        return error + self.price * self.network.gates.expected_open()

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if (batch_idx + 1) % self.config.steps_per_epoch == 0:
            self.history.append(self.network.gates().detach().double().numpy())
        if time.monotonic() > self.deadline:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.config.learning_rate, self.config.weight_decay
        return torch.optim.Adam(self.parameters(), rate, weight_decay=decay, fused=True)


def screen(X: np.ndarray, y: np.ndarray, config: GateConfig, seed: int, deadline: float = math.inf) -> Screening:
    """Which columns of X bear on y. When in doubt it keeps them all, and says why. `deadline` is monotonic time."""
    usable = _usable_columns(X)
    if not config.enabled or len(usable) < 2:
        return Screening(usable)
    if len(y) < MIN_ROWS:
        return Screening(usable, warnings=(f"no column was gated out: the gate needs {MIN_ROWS} rows, not {len(y)}",))
    if np.all(y == y[0]):
        return Screening(usable, warnings=("no column was gated out: the target is constant",))

    rng = np.random.default_rng(seed)
    rows = rng.choice(len(y), min(len(y), MAX_ROWS), replace=False)
    table = _scale(np.column_stack([X[rows][:, usable], y[rows]]), config.scaling)
    decoys = [rng.permutation(table[:, i % len(usable)]) for i in range(config.decoys)]
    inputs = np.column_stack([table[:, :-1], *decoys])
    with seeded(seed):
        module = GateModule(inputs.shape[1], len(rows), config, deadline)
    fit_quietly(module, _batches(inputs, table[:, -1], config, rng))
    if not module.history:
        return Screening(usable, warnings=("no column was gated out: the time limit left the gate no time",))

    trained = np.mean(module.history, axis=0) if config.average else module.history[-1]
    gates = np.zeros(X.shape[1])
    gates[usable] = np.maximum(trained[: len(usable)], 1e-9)
    cut = config.otsu_scale * otsu_threshold(gates[usable])
    if config.decoys:  # Otsu's method splits any set, even one in which every column matters.
        cut = min(cut, decoy_bound(trained[len(usable) :], len(rows)))
    kept = np.flatnonzero(gates > cut).tolist()
    warnings = []
    if len(module.history) < config.epochs:
        warnings.append(f"the time limit stopped the gate after {len(module.history)} of {config.epochs} epochs")
    if not kept:
        warnings.append("no column was gated out: none stood out from the rest")
    elif config.second_look:
        returning = _overlooked(table, [usable.index(column) for column in kept])
        kept = sorted(kept + [usable[place] for place in returning])
    return Screening(kept or usable, gates.tolist(), cut, tuple(warnings))


def _overlooked(table: np.ndarray, kept: list[int]) -> list[int]:
    """The other columns that go with the target, the last, once curves in the kept ones are taken from both.

    A column of a narrow range, such as room temperature in kelvin, explains too little to pay for its gate.
    """
    ranks = _scale(table, "rank").astype(np.float64)
    others = [place for place in range(table.shape[1] - 1) if place not in kept]
    curves = legvander(2 * ranks[:, kept], DEGREE).reshape(len(ranks), -1)
    if curves.shape[1] > min(len(ranks) / 2, MAX_CURVES):
        return []
    rest = ranks[:, [*others, -1]]
    rest -= curves @ np.linalg.lstsq(curves, rest, rcond=None)[0]
    products = rest[:, :-1] * _scale(rest[:, -1:], "rank")
    sure = np.abs(products.sum(axis=0)) > SIGMAS * np.linalg.norm(products, axis=0)
    # What is left of a kept column's square, say, is only the curves' own error.
    return np.compress(sure & (rest[:, :-1].std(axis=0) > 0.05), others).tolist()


def _usable_columns(X: np.ndarray) -> list[int]:
    """A constant column tells nothing, and copies would share one gate's worth of signal."""
    firsts: dict[bytes, int] = {}
    for index, column in enumerate(X.T):
        if np.any(column != column[0]):
            firsts.setdefault(column.tobytes(), index)
    return list(firsts.values())


def _scale(table: np.ndarray, scaling: str) -> np.ndarray:
    """To an interval of length 1.

    Scaled by its range, a target with one outlier is flat everywhere else, and no gate pays its way. Ranks are centred,
    so that a half-shut gate draws a column towards its median and not towards one end.
    """
    if scaling == "rank":
        return ((stats.rankdata(table, axis=0) - 0.5) / len(table) - 0.5).astype(np.float32)
    span = np.ptp(table, axis=0)
    return ((table - table.min(axis=0)) / np.where(span > 0, span, 1)).astype(np.float32)


def _batches(X: np.ndarray, y: np.ndarray, config: GateConfig, rng: np.random.Generator) -> Iterator[Batch]:
    # Each row gets its own draw of the gates, which sets real columns further apart than one draw for the batch.
    for _ in range(config.epochs * config.steps_per_epoch):
        rows = rng.integers(len(y), size=config.batch_size)
        uniform = torch.from_numpy(rng.random((len(rows), X.shape[1]), np.float32))
        yield torch.from_numpy(X[rows]), torch.from_numpy(y[rows]), torch.logit(uniform, eps=1e-6)
