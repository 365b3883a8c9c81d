"""A generator whose formulas and tables look like those of science."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from srlab.data.formulas import MAX_REDRAWS, Formula, SymFormerGenerator
from srlab.data.laws import INNER_PROBES, Composer, Unusable
from srlab.data.skeletons import skeleton, skeleton_of_text
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.registry import register_generator

SHAPE_COUNTS = (14, 49, 28, 8, 1)  # weights of none, one, two... shapes in a law
FEWER_WIDE = 0.8  # each further variable is this much rarer
MAX_VALUE = 1e12
CORNERS = 64


@dataclass(frozen=True)
class Law(Formula):
    logarithmic: np.ndarray  # for each column, whether its points are uniform in the logarithm


@register_generator("science")
class ScienceGenerator:
    """Laws in 1 to `n_variables` columns. A narrower table is padded with columns of zeros.

    A law is drawn in reduced units, in which each column reaches 1. `decades` then gives each column and the target a
    unit of up to that many powers of ten either way. `irrelevant` is the chance of columns that the law ignores, and
    `symformer` the share of SymFormer's formulas, in one or two variables and their own units. No formula is drawn
    that has the skeleton of one in `hold_out`.
    """

    def __init__(
        self,
        n_variables: int,
        decades: float = 2.0,
        irrelevant: float = 0.15,
        symformer: float = 0.0,
        hold_out: Sequence[str] = (),
    ) -> None:
        for name, value, most in (("decades", decades, 5), ("irrelevant", irrelevant, 1), ("symformer", symformer, 1)):
            if not 0 <= value <= most:
                raise InputError(f"the generator's {name} must be from 0 to {most}, but is {value}")
        self.n_variables, self.decades, self.irrelevant, self.symformer = n_variables, decades, irrelevant, symformer
        self.frame = "reduced_and_symformer" if symformer else "reduced"
        self.held_out = {skeleton_of_text(text) for text in hold_out}
        self.trees = [SymFormerGenerator(width, max_operators=6) for width in range(1, min(2, n_variables) + 1)]
        corners = np.arange(CORNERS) >> np.arange(n_variables)[:, None] % 6 & 1
        slices = np.tile((np.arange(INNER_PROBES) + 0.5) / INNER_PROBES, (n_variables, 1))
        self.probes = np.hstack([np.random.default_rng(0).permuted(slices, axis=1), corners])

    def formula(self, rng: np.random.Generator) -> Formula:
        quick = random.Random(int(rng.integers(2**63)))  # a single draw from NumPy takes ten times as long
        while True:
            law = self._tree(quick, rng) if quick.random() < self.symformer else self._law(quick)
            if not self.held_out or skeleton(law.expression) not in self.held_out:
                return law

    def points(self, formula: Formula, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(formula, Law)
        X = _place(rng.random((n_points, self.n_variables)), formula.low, formula.high, formula.logarithmic)
        y = formula.expression(X)
        for _ in range(MAX_REDRAWS):  # the probes can miss a pole, or a hole in the domain
            bad = ~(np.abs(y) <= MAX_VALUE * 10**self.decades)
            if not bad.any():
                return X, y
            X[bad] = _place(rng.random(X[bad].shape), formula.low, formula.high, formula.logarithmic)
            y[bad] = formula.expression(X[bad])
        raise ValueError(f"{formula.expression} is undefined on most of its box")

    def _tree(self, quick: random.Random, rng: np.random.Generator) -> Law:
        formula = quick.choice(self.trees).formula(rng)
        low, high = np.zeros((2, self.n_variables))
        low[: len(formula.low)], high[: len(formula.low)] = formula.low, formula.high
        return Law(formula.expression, low, high, np.zeros(self.n_variables, bool))

    def _law(self, rng: random.Random) -> Law:
        counts = range(1, self.n_variables + 1)
        n_real = width = rng.choices(counts, [FEWER_WIDE**count for count in counts])[0]
        if rng.random() < self.irrelevant:
            width = min(self.n_variables, n_real + rng.choice((1, 1, 2, 3)))
        low, high, logarithmic = *np.zeros((2, self.n_variables)), np.zeros(self.n_variables, bool)
        for column in range(width):
            high[column], (low[column], logarithmic[column]) = 1, _lower_end(rng)
        probes = _place(self.probes.T, low, high, logarithmic).T
        composer = Composer({column: probes[column] for column in rng.sample(range(width), n_real)}, rng)
        n_shapes = rng.choices(range(len(SHAPE_COUNTS)), SHAPE_COUNTS)[0]
        while True:
            try:
                with np.errstate(all="ignore"):
                    expression, y = composer.law(n_shapes)
                if _is_telling(y):
                    law = Law(expression, low, high, logarithmic)
                    return self._in_units(law, rng) if self.decades else law
            except Unusable:
                pass

    def _in_units(self, law: Law, rng: random.Random) -> Law:
        *units, factor = (10 ** rng.uniform(-self.decades, self.decades) for _ in range(self.n_variables + 1))
        reduced = [Expression([op.MUL, op.CONSTANT, op.VARIABLE + j], [0, 1 / unit, 0]) for j, unit in enumerate(units)]
        scaled = Expression.apply(op.MUL, Expression.constant(factor), law.expression.substitute(reduced))
        expression = canonical(scaled)
        sizes = np.abs(expression.constants)
        if not (expression.variables and ((sizes > 1e-10) & (sizes < 1e10)).all()):
            raise Unusable
        return replace(law, expression=expression, low=law.low * units, high=law.high * units)


def _lower_end(rng: random.Random) -> tuple[float, bool]:
    """Of a column that reaches 1, and whether it is logarithmic."""
    kind = rng.random()
    if kind < 0.55:
        return rng.uniform(0.1, 0.8 if kind < 0.15 else 0.55), False
    if kind < 0.75:
        return 10 ** rng.uniform(-2, -1), False
    if kind < 0.85:
        return 10 ** rng.uniform(-3, -1), True
    return (0.0 if kind < 0.93 else -min(1.0, rng.uniform(0.2, 2))), False


def _place(unit: np.ndarray, low: np.ndarray, high: np.ndarray, logarithmic: np.ndarray) -> np.ndarray:
    """From (rows, columns) in the unit cube to the box."""
    X = low + (high - low) * unit
    for column in logarithmic.nonzero()[0]:
        X[:, column] = low[column] * (high[column] / low[column]) ** unit[:, column]
    return X


def _is_telling(y: np.ndarray) -> bool:
    """Finite, not flat, and not one spike beside which noise would hide all else."""
    inner = np.sort(np.abs(y[:INNER_PROBES]))
    bounded = np.abs(y).max() < MAX_VALUE and inner[-1] > 1 / MAX_VALUE
    return bool(bounded and inner[0] < 0.85 * inner[-1] and inner[-1] < 300 * inner[3 * INNER_PROBES // 4])
