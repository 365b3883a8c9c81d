"""Derivatives as formulas, and bounds on many boxes at once."""

import numpy as np
import pytest

from srlab.expr import operators as op
from srlab.expr.boxes import Boxes, enclose
from srlab.expr.derivative import derivative
from srlab.expr.expression import Expression
from srlab.expr.text import parse


@pytest.mark.parametrize("code", op.OPCODES.values(), ids=op.OPCODES)
def test_the_derivative_has_the_slopes_of_the_kernels(code):
    operands = parse("x*y/2", "xy"), parse("1.3 - x**2", "xy")
    formula = Expression.apply(code, *operands[: op.arity(code)])
    X = np.random.default_rng(0).uniform(0.2, 1.1, (30, 2))
    slopes = formula.with_slopes(X, np.flatnonzero(formula.codes == op.VARIABLE))[1].sum(axis=0)
    assert derivative(formula, 0)(X) == pytest.approx(slopes, rel=1e-9)


@pytest.mark.parametrize("code", op.OPCODES.values(), ids=op.OPCODES)
def test_bounds_that_are_sure_hold_all_values_and_none_is_undefined(code):
    rng = np.random.default_rng(0)
    low = rng.integers(-8, 8, (400, 2)) / 4
    high = low + rng.choice([0, 0.25, 1, 5], low.shape)
    formula = Expression.apply(code, *map(Expression.variable, range(op.arity(code))))
    least, most = enclose(formula, Boxes(low, high))
    points = Boxes(low, high).grid(50)
    values, is_sure = formula(points.at).reshape(400, -1), ~np.isnan(least)
    assert is_sure.mean() > 0.2
    assert (values.min(axis=1) >= least - 1e-12 * abs(np.nan_to_num(least)))[is_sure].all()
    assert (values.max(axis=1) <= most + 1e-12 * abs(np.nan_to_num(most)))[is_sure].all()
