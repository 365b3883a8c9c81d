"""The gate's maths: hard-concrete L0 gates before a small network, and the rules that turn them into a mask."""

import math

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

# The stretch interval and temperature of Louizos, Welling and Kingma (2018).
LOW, HIGH, TEMPERATURE = -0.1, 1.1, 2 / 3


class HardConcrete(nn.Module):
    """One gate in [0, 1] per column, which can be exactly shut and still has a gradient."""

    def __init__(self, n_columns: int) -> None:
        super().__init__()
        self.log_alpha = nn.Parameter(1 + 0.01 * torch.randn(n_columns))

    def forward(self, noise: Tensor | None = None) -> Tensor:
        """A draw of the gates for each row of standard logistic noise, or their settled values without."""
        logits = self.log_alpha if noise is None else (self.log_alpha + noise) / TEMPERATURE
        return (torch.sigmoid(logits) * (HIGH - LOW) + LOW).clamp(0, 1)

    def expected_open(self) -> Tensor:
        """The expected number of gates that are not shut: the L0 norm, made smooth."""
        return torch.sigmoid(self.log_alpha - TEMPERATURE * math.log(-LOW / HIGH)).sum()


class GatedNetwork(nn.Module):
    """Predicts the target from the gated columns."""

    def __init__(self, n_columns: int, hidden_size: int) -> None:
        super().__init__()
        self.gates = HardConcrete(n_columns)
        self.layers = nn.Sequential(
            nn.Linear(n_columns, hidden_size, bias=False),  # batch normalisation would cancel a bias
            nn.BatchNorm1d(hidden_size),
            nn.ReLU(inplace=True),
            nn.Linear(hidden_size, hidden_size, bias=False),
            nn.BatchNorm1d(hidden_size),
            nn.ReLU(inplace=True),
            nn.Linear(hidden_size, 1),
        )

    def forward(self, X: Tensor, noise: Tensor | None = None) -> Tensor:
        return self.layers(X * self.gates(noise)).squeeze(-1)


def otsu_threshold(values: np.ndarray) -> float:
    """The top of the lower class, in the split of two or more values that has the most variance between classes."""
    ordered = np.sort(values)
    below = np.arange(1, len(ordered))
    excess = np.cumsum(ordered - ordered.mean())[:-1]
    return float(ordered[np.argmax(excess**2 / (below * (len(ordered) - below)))])


def decoy_bound(decoy_gates: np.ndarray, rows: int) -> float:
    """A level that an irrelevant column's gate seldom passes: a prediction bound from gates known to be irrelevant.

    Losing a real column ruins the search and a spare one only slows it, so the fewer the rows, the lower the bar.
    """
    n = len(decoy_gates)
    chance = min(5 / rows, 0.1)
    return float(decoy_gates.mean() + stats.t.isf(chance, n - 1) * decoy_gates.std(ddof=1) * math.sqrt(1 + 1 / n))
