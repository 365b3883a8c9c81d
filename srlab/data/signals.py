"""Signals: beats, chirps, and waves with a trend or an envelope. Other laws seldom hold a fast chirp."""

from functools import cache

import numpy as np

from srlab.data.expressions import Expressions
from srlab.data.formulas import Formulas, are_spellable
from srlab.data.science import lower_ends
from srlab.data.spelling import spelled
from srlab.expr.expression import Expression
from srlab.expr.text import parse

LEAST_RADIANS, MOST_RADIANS = 3.0, 50.0  # over a column's range
# x is what a pattern is applied to, c is a constant of either sign, and f and g are waves.
_PHASES = ("x", "x", "x", "x**2", "x**2", "x**2 + c*x")
_WAVES = ("sin(x)", "cos(x)", "cos(x)", "sin(x)", "sin(x + 3*c)")
_SIGNALS = ("f", "f + c*g", "f + c*g", "f + c*g", "f*g", "f*g", "f + 3*c*x", "f*x", "f*exp(-c*x)")


def signals(count: int, n_variables: int, rng: np.random.Generator) -> list[Formulas]:
    """In one or two columns, which mostly start at zero or lie on both sides of it, as times and places do."""
    present = np.arange(n_variables) < rng.choice([1, 1, 2], (count, 1))
    low = np.choose(rng.integers(3, size=present.shape), [0.0, -1.0, lower_ends(present.shape, rng)[0]]) * present
    drawn = {row: law for row in range(count) if (law := _signal(low[row, present[row]], rng))}
    if not (rows := list(drawn)):
        return []
    laws = Formulas(Expressions.of(list(drawn.values())), low[rows], 1.0 * present[rows], np.zeros_like(present[rows]))
    return [laws[are_spellable(laws.expressions)]]


def _signal(low: np.ndarray, rng: np.random.Generator) -> Expression | None:
    grid, columns = np.linspace(low, 1, 21), list(map(Expression.variable, rng.permutation(len(low))))
    f, g = (_wave(column, grid, rng) for column in (columns[0], columns[-1]))
    law = _filled(rng.choice(_SIGNALS), columns[-1], _coefficient(rng), f, g)
    return spelled(_filled("x + 3*c", law, _coefficient(rng)) if rng.random() < 0.4 else law)


def _wave(column: Expression, grid: np.ndarray, rng: np.random.Generator) -> Expression:
    phase = _filled(rng.choice(_PHASES), column, _coefficient(rng))
    rate = LEAST_RADIANS * (MOST_RADIANS / LEAST_RADIANS) ** rng.random() / np.ptp(phase(grid))
    return _filled(rng.choice(_WAVES), _filled("c*x", phase, Expression.constant(rate)), _coefficient(rng))


def _coefficient(rng: np.random.Generator) -> Expression:
    return Expression.constant(rng.choice([1, 1, -1]) * 3 ** rng.uniform(-1.5, 1))


def _filled(text: str, *parts: Expression) -> Expression:
    return _pattern(text).substitute(parts)


@cache
def _pattern(text: str) -> Expression:
    return parse(text, list("xcfg"))
