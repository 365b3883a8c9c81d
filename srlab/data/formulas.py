"""Training formulas with their boxes, and what a generator of them must do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeGuard

import numpy as np

from srlab.data.expressions import Expressions
from srlab.data.nodes import MAX_LENGTH
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled
from srlab.expr.kernels import evaluate, workspace

BOUND = 5.0
MAX_TARGET = 1e7
MAX_REDRAWS = 50
MAX_ATTEMPTS = 1000


@dataclass(frozen=True)
class Formula:
    expression: Expression
    low: np.ndarray  # the box, one entry for each variable, in which its points are drawn
    high: np.ndarray


@dataclass(frozen=True)
class Law(Formula):
    logarithmic: np.ndarray  # for each column, whether its points are uniform in the logarithm


class Generator(Protocol):
    """The constructor may ask for `n_variables`. Draw only from `rng`, or runs will not repeat."""

    def formula(self, rng: np.random.Generator) -> Formula: ...

    def points(self, formula: Formula, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """X of the shape (n_points, n_variables), and finite y."""


@dataclass(frozen=True)
class Formulas:
    """Many of `Law`, in arrays of (formulas, variables)."""

    expressions: Expressions
    low: np.ndarray
    high: np.ndarray
    logarithmic: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Formulas]) -> Formulas:
        if len(parts) == 1:
            return parts[0]
        boxes = zip(*((part.low, part.high, part.logarithmic) for part in parts), strict=True)
        return cls(Expressions.of([part.expressions for part in parts]), *map(np.concatenate, boxes))

    def tables(self, n_points: int, limit: float, rng: np.random.Generator) -> np.ndarray:
        """(formulas, variables + 1, points), with the target last and no larger than `limit`."""
        tables = self.any_tables(n_points, rng)
        for _ in range(MAX_REDRAWS):  # a generator's probes can miss a pole, or a hole in the domain
            bad = ~(np.abs(tables[:, -1]) <= limit)
            rows = np.flatnonzero(bad.any(1))
            if not len(rows):
                return tables
            tables[rows] = np.where(bad[rows, None], self[rows].any_tables(n_points, rng), tables[rows])
        raise InputError(f"{next(iter(self.expressions[rows]))} is undefined on most of its box")

    def any_tables(self, n_points: int, rng: np.random.Generator) -> np.ndarray:
        """As `tables`, with whatever target the points give."""
        count, width = self.low.shape
        tables, expressions = rng.random((count, width + 1, n_points)), self.expressions
        place(tables[:, :-1], self.low, self.high, self.logarithmic)
        _evaluate_all(expressions.codes, expressions.values, expressions.lengths, tables)
        return tables

    def __getitem__(self, rows: np.ndarray | slice) -> Formulas:
        return Formulas(self.expressions[rows], self.low[rows], self.high[rows], self.logarithmic[rows])

    def __iter__(self) -> Iterator[Law]:
        return map(Law, self.expressions, self.low, self.high, self.logarithmic)

    def __len__(self) -> int:
        return len(self.expressions)


class BulkGenerator(ABC):
    """A generator that draws a whole batch at once, which is many times faster."""

    max_target = MAX_TARGET
    frame = "symformer"

    @abstractmethod
    def candidates(self, count: int, rng: np.random.Generator) -> Formulas:
        """About `count` independent draws; there may be none."""

    def check(self, spell: Callable[[Expression], object]) -> None:  # noqa: B027 - most have nothing to check
        """Refuses formulas from the user for which `spell`, the model's way of writing one, raises an InputError."""

    def formulas(self, count: int, rng: np.random.Generator, max_length: int = MAX_LENGTH) -> Formulas:
        """Each is shorter than `max_length`."""
        parts, in_vain = [], 0
        while in_vain < MAX_ATTEMPTS:
            drawn = self.candidates(count + count // 32 + 2, rng)  # with a few to spare, one round mostly does
            parts.append(drawn[(drawn.expressions.lengths < max_length).nonzero()[0][:count]])
            in_vain = 0 if parts[-1] else in_vain + max(1, len(drawn))
            if not (count := count - len(parts[-1])):
                return Formulas.joined(parts)
        raise InputError(f"the generator draws no formula shorter than data.max_length ({max_length})")

    def formula(self, rng: np.random.Generator) -> Formula:
        [formula] = self.formulas(1, rng)
        return formula

    def points(self, formula: Formula, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array([formula.low], float), np.array([formula.high], float)
        formula.expression(low)  # It checks the expression and the box's width, which the kernel does not.
        logarithmic = formula.logarithmic[None] if isinstance(formula, Law) else np.zeros(low.shape, bool)
        alone = Formulas(Expressions.of([formula.expression]), low, high, logarithmic)
        [table] = alone.tables(n_points, self.max_target, rng)
        return table[:-1].T, table[-1]


def draws_in_bulk(generator: object) -> TypeGuard[BulkGenerator]:
    """A subclass with a `formula` or `points` of its own must be asked for one formula at a time."""
    methods = (getattr(type(generator), name, None) for name in ("formula", "points"))
    return tuple(methods) == (BulkGenerator.formula, BulkGenerator.points)


def are_spellable(forms: Expressions) -> np.ndarray:
    """Which have a variable, and only numbers whose power of ten is a token."""
    sizes = np.abs(forms.values)
    return forms.any(op.is_column(forms.codes)) & ~forms.any((sizes != 0) & ~((sizes > 1e-10) & (sizes < 1e10)))


def place(unit: np.ndarray, low: np.ndarray, high: np.ndarray, logarithmic: np.ndarray) -> None:
    """Moves (formulas, variables, points) from the unit cube to the boxes."""
    first, last = low[logarithmic][:, None], high[logarithmic][:, None]
    by_decades = first * (last / first) ** unit[logarithmic]
    unit *= (high - low)[..., None]
    unit += low[..., None]
    unit[logarithmic] = by_decades


@compiled
def _evaluate_all(codes: np.ndarray, values: np.ndarray, lengths: np.ndarray, tables: np.ndarray) -> None:
    end = 0
    for row in range(len(lengths)):
        start, end = end, end + lengths[row]
        evaluate(codes[start:end], values[start:end], tables[row], tables[row, -1], workspace(end - start))


def __getattr__(name: str) -> Any:
    if name != "SymFormerGenerator":  # Plugins import it from here.
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from srlab.data.symformer import SymFormerGenerator

    return SymFormerGenerator
