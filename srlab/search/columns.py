"""Which columns still explain something: tests of the best formula's residuals, asked again in every round."""

import numpy as np
from scipy.special import chdtrc

from srlab.fitting.pool import Pool

FEW_COLUMNS = 3  # searching these costs less than testing them
FEW_ROWS = 60  # tests on fewer rows would miss real columns
MAX_SEARCHED = 10
FALSE_ALARMS = 0.03  # expected over all columns, in each round
CERTAIN = 1e-7


class Screen:
    """A column is searched while the best formula uses it or its residuals depend on it, so a weak one can return."""

    def __init__(self, X: np.ndarray) -> None:
        self.varying = np.flatnonzero(np.ptp(X, axis=0))
        self.ranks = _centred_ranks(X[:, self.varying])
        self.certain: set[int] = set()

    def columns(self, pool: Pool, lenient: bool) -> tuple[int, ...]:
        """`lenient` takes as many as can be searched: no test of one column shows it in a fast wave of several."""
        if len(self.varying) <= FEW_COLUMNS:
            return tuple(self.varying.tolist())
        chances = dict(zip(self.varying.tolist(), self.chances(pool).tolist(), strict=True))
        self.certain |= {column for column, chance in chances.items() if chance < CERTAIN}
        limit = FALSE_ALARMS / len(chances) if len(pool.y) >= FEW_ROWS and not lenient else 1.0
        ordered = sorted(chances, key=chances.__getitem__)
        suspects = [column for column in ordered if chances[column] <= limit or column in self.certain]
        chosen = list(dict.fromkeys([*pool.best.expression.variables, *suspects])) or ordered[:FEW_COLUMNS]
        return tuple(sorted(chosen[:MAX_SEARCHED]))

    def structure(self, pool: Pool) -> float:
        """How surely the residuals are not noise: -log10 of the chance that noise would look so."""
        return -np.log10(self.chances(pool).min() * len(self.varying) + 1e-300)

    def chances(self, pool: Pool) -> np.ndarray:
        """For each varying column, the chance of so much structure in the residuals if it did not matter."""
        root_weights = np.sqrt(pool.noise.weights)
        prediction = pool.best.expression(pool.X)
        residuals = (pool.y - prediction) * root_weights
        residuals /= np.abs(residuals).max() or 1.0
        sizes = _centred_ranks(np.abs(residuals))
        # Added to the formula, multiplied into it, free of outliers, or only in the residuals' spread.
        signals = np.stack([residuals, residuals * _unit(prediction * root_weights), _centred_ranks(residuals), sizes])
        signals -= signals.mean(axis=1, keepdims=True)
        statistic = np.zeros((len(signals), self.ranks.shape[1]))
        for degree in range(1, 5):
            shape = np.cos(degree * np.pi * (self.ranks + 0.5))
            statistic += (signals @ shape) ** 2 / (signals**2 @ shape**2 + 1e-300)
        return np.minimum(1, len(signals) * chdtrc(4, statistic.max(axis=0)))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """From -1/2 to 1/2 in each column. Equal values share a rank, or the order of the rows would show in them."""
    if values.ndim == 2:
        return np.array([_centred_ranks(column) for column in values.T]).reshape(-1, len(values)).T
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(values)) - 0.5


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.abs(values).max() or 1.0)
