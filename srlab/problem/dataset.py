"""The rows to explain, with the names and the frame of their columns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression, as_columns, only_columns
from srlab.problem.units import Units
from srlab.tables.checks import checked
from srlab.tables.groups import Groups
from srlab.tables.scales import Scale
from srlab.tables.table import Table

DISTANT = 0.06  # a width under this share of the middle, such as 120 years, says that zero is only a convention
# Residuals below these shares of the target's spread and of its size are rounding, and earn nothing.
RESOLUTION, PRECISION = 1e-12, 1e-14
ARITHMETIC = 100  # times that rounding, which a fit to all rows may leave in one
TARGET_DECADES = 130  # past this, squared errors leave the range of doubles
SCREENING_ROWS = 1000  # formulas are compared on about so many rows; only the best are fitted to all of them
GROUP_ROWS = 24  # that a part of the table takes from a group at least, if it has them
RARE_ROWS, RARE_COLUMNS = 10, 20
MEASURED_DIGITS = 10


class Frame(NamedTuple):
    """Where each column lies. It is worked out once, and serves the starting values, the proposers and the prior."""

    low: np.ndarray
    high: np.ndarray
    middles: np.ndarray
    widths: np.ndarray
    origins: dict[int, float]  # of the distant columns: a round value at the start of the range
    flags: frozenset[int]  # the columns of only 0 and 1

    @classmethod
    def of(cls, X: np.ndarray) -> Frame:
        low, high = X.min(axis=0), X.max(axis=0)
        with np.errstate(over="ignore"):
            middles, widths = low / 2 + high / 2, high - low
        distant = np.flatnonzero((widths > 0) & (widths < DISTANT * np.abs(middles))).tolist()
        origins = {c: round(float(low[c]), 1 - int(np.ceil(np.log10(widths[c])))) for c in distant}
        flags = (c for c in np.flatnonzero((low == 0) & (high == 1)).tolist() if np.isin(X[:, c], (0, 1)).all())
        return cls(low, high, middles, widths, origins, frozenset(flags))

    def from_origin(self, part: Expression) -> Expression:
        """The part itself; but a column of years or Unix times counts from its origin."""
        if len(part) > 1 or not part.variables or (origin := self.origins.get(part.variables[0])) is None:
            return part
        return Expression.apply(op.SUB, part, (Expression.number if origin % 1 == 0 else Expression.constant)(origin))


class Column(NamedTuple):
    name: str
    symbol: str
    place: int  # among the table's columns, from 0
    low: float  # The range of the rows that were fitted.
    high: float
    scale: Scale | None = None  # how its times or percentages became numbers

    @property
    def label(self) -> str:
        return f"{self.name}, in {self.scale}" if self.scale else self.name


class Order(NamedTuple):
    """The rows, sorted by some columns within each group."""

    rows: np.ndarray
    gaps: np.ndarray  # from the row before; endless from one group to the next
    step: float  # the usual gap, of those that are not zero
    span: float  # the longest way through a group


@dataclass(frozen=True)
class Rows:
    X: np.ndarray  # (rows, columns), laid out as the kernels read it
    y: np.ndarray


@dataclass(frozen=True)
class Dataset(Rows):
    sigma: np.ndarray | None  # each y's absolute standard deviation
    frame: Frame  # of the whole table, also in a part of it
    columns: tuple[Column, ...]
    target: str
    weights: np.ndarray | None = None  # relative, and 1 on average
    trials: np.ndarray | None = None  # with them, y is the share that succeeded
    input_sigmas: Mapping[int, np.ndarray] = field(default_factory=dict)  # by column
    lines: np.ndarray | None = None  # of each row in its file
    target_scale: Scale | None = None
    own_variance: np.ndarray | float = 0.0  # the target's part of sigma, once the inputs' errors have gone into that
    groups: Groups | None = None  # with the labels of the whole table, also in a part of it
    units: Units | None = None

    @classmethod
    def of(cls, table: Table) -> Dataset:
        table = checked(table)
        sizes = [("the target", np.abs(table.y).max())]
        sizes += [] if table.sigma is None else [("sigma", table.sigma.min()), ("sigma", table.sigma.max())]
        for name, size in sizes:
            if size and abs(math.log10(size)) > TARGET_DECADES:
                raise InputError(f"{name} reaches {size:.3g}; give it in units that keep it within 1e±{TARGET_DECADES}")
        X = as_columns(table.X).T
        frame, places = Frame.of(X), {name: place for place, name in enumerate(table.headers or table.columns)}
        named = zip(table.columns, table.symbols, frame.low.tolist(), frame.high.tolist())
        columns = tuple(Column(n, symbol, places[n], low, high, table.scales.get(n)) for n, symbol, low, high in named)
        y = np.array(table.y, np.float64) / (1 if table.trials is None else table.trials)
        weights = None if table.weights is None else table.weights / table.weights.mean()
        scale = next((table.scales[name] for name in table.scales.keys() - set(table.columns)), None)
        extras = weights, table.trials, table.input_sigmas, table.lines, scale
        return cls(X, y, table.sigma, frame, columns, table.target, *extras, groups=table.groups)

    @property
    def symbols(self) -> list[str]:
        return [column.symbol for column in self.columns]

    def on_rows(self, rows: np.ndarray, columns: Sequence[int] | None = None) -> Dataset:
        """Give `columns` if no others will be read: copying a wide table costs more than a fit."""
        if len(rows) == len(self.y) and np.array_equal(rows, np.arange(len(rows))):
            X = self.X
        else:
            X = np.take(self.X.T, rows, axis=1).T if columns is None else only_columns(self.X, columns, rows)
        by_row = {name: getattr(self, name) for name in ("y", "sigma", "weights", "trials", "lines")}
        parts = {name: values[rows] for name, values in by_row.items() if values is not None}
        groups = self.groups and replace(self.groups, index=self.groups.index[rows])
        input_sigmas = {column: sigma[rows] for column, sigma in self.input_sigmas.items()}
        return replace(self, X=X, input_sigmas=input_sigmas, groups=groups, **parts)

    @property
    def group_index(self) -> np.ndarray | None:
        return None if self.groups is None else self.groups.index

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each row's standard deviation as far as the user gave it, by sigma or, up to a factor, by weights."""
        if self.sigma is not None:
            return self.sigma
        return np.ones(len(self.y)) if self.weights is None else self.weights**-0.5

    @property
    def has_sigma(self) -> bool:
        return self.sigma is not None or bool(self.input_sigmas)

    @cached_property
    def least(self) -> float:
        """A size of the target that is as good as none. Where zeros were written, they stand for all under the next."""
        sizes = np.abs(self.y[self.y != 0])
        return max(float(sizes.min()) * (1e-3 if len(sizes) == len(self.y) else 1), 1e-150) if len(sizes) else 1.0

    @cached_property
    def looks_computed(self) -> bool:
        """Measurements are seldom written to so many digits. It only says where to look first."""
        return bool(np.mean([float(f"{y:.{MEASURED_DIGITS}g}") != y for y in self.y[:20].tolist()]) > 0.25)

    def in_order(self, columns: tuple[int, ...]) -> Order:
        if columns not in self._orders:
            values, groups = (
                self.X[:, columns],
                np.zeros(len(self.y), int) if self.groups is None else self.groups.index,
            )
            rows = np.lexsort([*values.T, groups])
            gaps = np.r_[0.0, np.abs(np.diff(values[rows], axis=0)).sum(axis=1)]
            gaps[firsts := np.flatnonzero(np.diff(groups[rows])) + 1] = 0.0
            step = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
            span, gaps[firsts] = float(np.add.reduceat(gaps, [0, *firsts]).max()), np.inf
            self._orders[columns] = Order(rows, gaps, step, span)
        return self._orders[columns]

    @cached_property
    def _orders(self) -> dict[tuple[int, ...], Order]:
        return {}

    def random_rows(self, count: int) -> np.ndarray:
        """The same ones every time, and in step with no pattern in the table's order."""
        return np.random.default_rng(0).choice(len(self.y), min(len(self.y), count), replace=False)

    def some_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random ones. Of many groups they take only some, so that each has enough rows for its constants."""
        if self.groups is None or len(self.y) <= count:
            return rng.choice(len(self.y), min(len(self.y), count), replace=False)
        members, places = self.groups.present
        turns = rng.permutation(len(members))[places]
        rows = np.lexsort([rng.random(len(turns)), turns])
        ranks = np.arange(len(rows)) - turns[rows].searchsorted(turns[rows])
        each = max(GROUP_ROWS, np.partition(ranks, count - 1)[count - 1] + 1)
        return rows[ranks < each][:count]

    def screening_rows(self) -> np.ndarray:
        """Random ones, and a few for each column that those show as all but constant, such as a flag seldom set."""
        rows = self.some_rows(SCREENING_ROWS, np.random.default_rng(0))
        if len(rows) == len(self.y):
            return np.sort(rows)
        usual = np.median(sample := self.X[rows], axis=0)
        columns = np.flatnonzero((sample != usual).sum(axis=0) < RARE_ROWS)[:RARE_COLUMNS]
        return np.unique(np.hstack([rows, *(np.flatnonzero(self.X[:, c] != usual[c])[:RARE_ROWS] for c in columns)]))

    @cached_property
    def rounding(self) -> np.ndarray:
        """The residual of each row that counts as none."""
        size = np.abs(self.y)
        return np.maximum(np.maximum(RESOLUTION * np.minimum(size, np.ptp(self.y)), PRECISION * size), 1e-150)

    def exact_rss(self, weights: np.ndarray | float = 1.0) -> float:
        """The weighted residual sum of squares at which a fit counts as exact."""
        return float(np.sum(weights * self.rounding**2))

    def resolved(self, prediction: np.ndarray, share: float = 1.0) -> np.ndarray:
        """With no residual under this share of rounding, so that exact fits are alike, and of finite cost."""
        return np.where(np.abs(self.y - prediction) < share * self.rounding, self.y - share * self.rounding, prediction)

    def matches(self, prediction: np.ndarray) -> np.ndarray:
        """The rows at which nothing is left of the residual but what a fit's arithmetic leaves."""
        return np.abs(self.y - prediction) <= self._leeway

    @cached_property
    def _leeway(self) -> np.ndarray:
        return ARITHMETIC * np.where(self.y == 0, self.rounding.max(), self.rounding)

    def r_squared(self, prediction: np.ndarray) -> float:
        """Unweighted. For a constant target: 1 if it is matched, and 0 if not."""
        rss, total = float(np.sum((prediction - self.y) ** 2)), len(self.y) * float(self.y.var())
        return 1 - rss / total if total > self.exact_rss() else float(rss <= self.exact_rss())
