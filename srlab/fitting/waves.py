"""A wave has many spellings that fit alike. The usual one has the lowest frequency, and a phase within half a turn."""

import math
from collections.abc import Callable

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit
from srlab.fitting.terms import summands
from srlab.problem.layout import WHOLE, Layout

PERIODS = {op.SIN: 2 * math.pi, op.COS: 2 * math.pi, op.TAN: math.pi, op.COT: math.pi}
OFF_GRID = 0.03  # of a step: inputs are rounded when they are written down
MAX_DIVISOR = 50  # steps in the shortest gap
ALIAS_SLACK = 4.0  # nats; on a grid that is only nearly even, a higher frequency that gains more is real


def alias_ratio(angles: np.ndarray, period: float = 2 * math.pi) -> float:
    """The factor that takes a wave to its lowest alias, if its angles lie on a grid, with or without gaps; or 1."""
    levels = np.unique(angles)
    gaps = np.diff(levels)
    gaps = gaps[gaps > 1e-9 * np.ptp(levels)]
    for divisor in range(1, MAX_DIVISOR + 1) if len(gaps) else ():
        if not (step := gaps.min() / divisor) > period / 2:
            break
        for reach in (10 * gaps.min(), math.inf):  # the short gaps measure the step well enough to count the long ones
            step = gaps[gaps <= reach].sum() / np.round(gaps[gaps <= reach] / step).sum()
        if np.abs((places := np.cumsum(gaps) / step) - np.round(places)).max() < OFF_GRID:
            return math.remainder(step, period) / step
    return 1.0


def lowest_waves(
    formula: Expression, fit: Callable[[Expression], Fit], X: np.ndarray, layout: Layout = WHOLE
) -> Expression:
    """In the usual spelling, unless the rows can tell that from the formula's own."""
    if (usual := layout.rewritten(formula, X, usual_waves)) is formula:
        return formula
    old, new = fit(formula), fit(usual)
    is_alike = new.rss <= old.rss * math.exp(2 * ALIAS_SLACK / len(X)) + 1e-18 * np.sum(formula(X) ** 2)
    return layout.rewritten(new.expression, X, usual_waves) if is_alike else formula


def usual_waves(formula: Expression, X: np.ndarray) -> Expression:
    """The same object, if it is spelt so already."""
    usual = formula
    for node in reversed(formula.nodes(*PERIODS)):  # from the last, so that the others keep their places
        usual = _usual_wave(usual, node, X)
    return formula if usual is formula else canonical(usual)


def _usual_wave(formula: Expression, node: int, X: np.ndarray) -> Expression:
    code, parts = int(formula.codes[node]), list(summands(formula, node + 1))
    period = math.pi if node and formula.codes[node - 1] in (op.SQUARE, op.ABS) else PERIODS[code]
    old = phase = sum(float(part(X[:1])[0]) for part in parts if not part.variables)
    is_free = any(len(part.constants) for part in parts if not part.variables)
    rates = [(part, alias_ratio(part(X), period)) for part in parts if part.variables]
    phase += sum((1 - ratio) * float(part(X).min()) for part, ratio in rates if ratio != 1)
    if not (rates and math.isfinite(phase)):
        return formula
    is_alias, turn = any(ratio != 1 for _, ratio in rates), math.copysign(1, rates[0][1])
    sign = turn if op.OPERATORS[code].parity == "odd" else 1.0  # the angle is turned round to rise as it did
    phase *= turn
    if is_free and period > math.pi and sign * _amplitude(formula, node) < 0:
        sign, phase = -sign, phase + math.pi
    phase = math.remainder(phase, period)
    if not is_alias and (phase == old or not is_free):
        return formula
    angle = Expression.constant(phase)
    if not is_free and abs(math.remainder(phase, math.pi)) < 1e-6:  # a wave with no phase gets none
        angle, sign = Expression.number(0), sign * round(math.cos(phase))
    for part, ratio in rates:
        factor = Expression.number(turn) if ratio == 1 else Expression.constant(turn * ratio)
        angle = Expression.apply(op.ADD, Expression.apply(op.MUL, factor, part), angle)
    return formula.replace(node, Expression.apply(op.MUL, Expression.number(sign), Expression.apply(code, angle)))


def _amplitude(formula: Expression, node: int) -> float:
    """The constant that leads the product of which this node is a factor, or 1."""
    for product in reversed(formula.nodes(op.MUL, op.DIV)):
        if node in (product + 1, formula.second(product)):
            if formula.codes[product + 1] == op.CONSTANT:
                return float(formula.values[product + 1])
            node = product
    return 1.0
