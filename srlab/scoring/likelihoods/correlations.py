"""Errors that neighbouring rows share, on top of those that are each row's own."""

import math
from dataclasses import dataclass

import numpy as np

from srlab.expr.jit import compiled
from srlab.problem.dataset import Dataset
from srlab.scoring.likelihoods.parts import Part

MIN_TIMES = 20  # with fewer, a drift would explain any curve away
MIN_LEVELS, MIN_REPEATS = 6, 3  # and so would the errors of fewer sets of replicates
FEW_COLUMNS = 3
WIDE = 2000  # columns; sorting more would take much of a time limit
GLANCE, SORTED_ROWS = 1000, 100_000  # rows that show an order or repeats; the most that are sorted on a mere chance
LONGEST = 10  # times the column's range; a memory of that length is a random walk
LEAST_OWN = 1e-4
FELT = 0.2  # a correlation of neighbours that is worth a warning


@dataclass(frozen=True)
class Independent(Part):
    columns: tuple[int, ...] = ()
    memory: float = 0.0

    def innovations(self, data: Dataset, series: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Of each series, (series, rows): what earlier rows do not foretell, over its deviation. And that deviation."""
        return series, 1.0

    def share(self, data: Dataset) -> float:
        """Of the variance, which neighbours have in common."""
        return 0.0

    def remarks(self, data: Dataset) -> list[str]:
        return []


@dataclass(frozen=True)
class Replicates(Independent):
    """Rows that agree in these columns share an error."""

    own: float = 0.3  # the variance of a row's own error, over that of the change in the shared one
    kind, parameters = "correlated", 1

    def grids(self, data: Dataset) -> dict[str, np.ndarray]:
        return {"own": np.geomspace(100, 1e-28, 16)}  # rows may be mere copies

    def innovations(self, data: Dataset, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order, gaps, *_ = data.in_order(self.columns)
        news, deviations, own = np.array(series, order="C"), np.empty(len(order)), self._own(data)
        _filter(news, deviations, order, self._faded(gaps), 1 / (1 + own), own / (1 + own))
        return news, deviations

    def share(self, data: Dataset) -> float:
        return 1 / (1 + self._own(data))

    def remarks(self, data: Dataset) -> list[str]:
        if self.share(data) < FELT:
            return []
        names = ", ".join(repr(data.columns[place].name) for place in self.columns)
        return [
            f"rows with the same inputs agree better with each other than with the formula, so those that agree in "
            f"{names} were taken to share an error; or else the form misses something"
        ]

    def _faded(self, gaps: np.ndarray) -> np.ndarray:
        """One less the correlation of the shared error across these gaps."""
        return np.sign(gaps)

    def _own(self, data: Dataset) -> float:
        """Measured against a typical step's change, it keeps its meaning whatever the memory."""
        faded = float(self._faded(np.array(data.in_order(self.columns).step)))
        return self.own * faded * (2 - faded)


@dataclass(frozen=True)
class Copies(Replicates):
    """A row that is only repeated is no new evidence, but it was meant to weigh more."""

    def innovations(self, data: Dataset, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order, gaps, *_ = data.in_order(self.columns)
        sets, roots = np.cumsum(gaps > 0), np.empty(len(order))
        counts = np.bincount(sets)
        roots[order] = np.sqrt(counts / counts.mean())[sets]
        news, deviations = super().innovations(data, series * roots)
        return news, deviations / roots


@dataclass(frozen=True)
class Drift(Replicates):
    """The shared error is an Ornstein-Uhlenbeck process along one column: AR(1), if its steps are even."""

    memory: float = 1.0
    parameters = 2

    def grids(self, data: Dataset) -> dict[str, np.ndarray]:
        *_, step, span = data.in_order(self.columns)
        longest = LONGEST * max(span, step)
        return {"memory": np.geomspace(step / 3, longest, 7), "own": np.geomspace(100, LEAST_OWN, 7)}

    def remarks(self, data: Dataset) -> list[str]:
        if self.share(data) * math.exp(-data.in_order(self.columns).step / self.memory) < FELT:
            return []
        return [
            f"the residuals drift along {data.columns[self.columns[0]].name!r}, and were taken as correlated noise, "
            "for which the errors allow; or else the form misses something"
        ]

    def _faded(self, gaps: np.ndarray) -> np.ndarray:
        return -np.expm1(-gaps / self.memory)


@dataclass(frozen=True)
class Walk(Drift):
    """The limit of a long memory and no error of a row's own, in which nothing is left to estimate."""

    parameters = 0

    @classmethod
    def along(cls, drift: Drift, data: Dataset) -> "Walk":
        return cls(drift.columns, LONGEST * float(data.frame.widths[drift.columns[0]]), LEAST_OWN)

    def grids(self, data: Dataset) -> dict[str, np.ndarray]:
        return {}


def drifts(data: Dataset, least: int = MIN_TIMES) -> list[Drift]:
    """Along the first column that is like time: it holds dates, sorts the table, or its steps are even.

    Each group drifts by itself, and the largest speaks for all.
    """
    timed = [place for place, column in enumerate(data.columns) if column.scale and column.scale.kind != "percent"]
    X = data.X if data.groups is None else data.X[data.groups.index == np.bincount(data.groups.index).argmax()]
    later, earlier = X[:GLANCE][1:], X[:GLANCE][:-1]
    ordered = np.flatnonzero((later >= earlier).all(axis=0) != (later <= earlier).all(axis=0)).tolist()
    others = range(min(len(data.columns), FEW_COLUMNS) if len(data.y) <= SORTED_ROWS else 0)
    for place in dict.fromkeys([*timed, *ordered[:FEW_COLUMNS], *others]):
        gaps = np.diff(np.unique(X[:, place]))
        if len(gaps) + 1 < least or not len(gaps):
            continue
        if place in timed or place in ordered or (len(gaps) + 1 == len(X) and np.ptp(gaps) < 0.01 * gaps[0]):
            return [Drift((place,))]
    return []


def replicates(data: Dataset) -> list[Replicates]:
    """By all the columns whose values repeat and, since one of them may only number the replicates, by each."""
    if len(data.columns) > WIDE:
        return []
    X, y = data.X[rows := data.random_rows(GLANCE)], data.y[rows]
    groups = [0] * len(rows) if data.groups is None else data.groups.index[rows].tolist()
    repeats = (np.diff(np.sort(X, axis=0), axis=0) == 0).sum(axis=0)
    columns = tuple(np.flatnonzero((repeats >= MIN_REPEATS) & (repeats < len(X) - 1)).tolist())
    groupings = dict.fromkeys([columns, *((place,) for place in columns if len(columns) <= FEW_COLUMNS)])
    found = []
    for places in filter(None, groupings):
        levels = [(group, row.tobytes()) for group, row in zip(groups, X[:, places])]
        if MIN_LEVELS <= (count := len(set(levels))) <= len(X) - MIN_REPEATS:
            found.append((Replicates if len(set(zip(levels, y.tolist()))) > count else Copies)(places))
    return found


@compiled
def _filter(
    series: np.ndarray, deviations: np.ndarray, order: np.ndarray, faded: np.ndarray, shared: float, own: float
) -> None:
    """Kalman's filter, in place. `shared` and `own` are the variances of the two errors."""
    for j in range(len(series)):
        level, doubt = 0.0, shared
        for i in range(len(order)):
            row, kept = order[i], 1 - faded[i]
            doubt = kept * kept * doubt + shared * faded[i] * (1 + kept)
            miss, total = series[j, row] - kept * level, doubt + own
            level, doubt = kept * level + miss * doubt / total, doubt * own / total
            deviations[row] = math.sqrt(total)
            series[j, row] = miss / deviations[row]
