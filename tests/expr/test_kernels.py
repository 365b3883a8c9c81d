import pickle

import numpy as np
import pytest

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse


def with_numpy(expression, X):
    with np.errstate(all="ignore"):
        return expression.fold(
            lambda code, value: X[:, code - op.VARIABLE] if op.is_column(code) else np.full(len(X), value),
            lambda code, *operands: op.OPERATORS[code].function(*operands),
        )


def test_values_match_numpy(expressions, X, trusted):
    compared = 0
    for expression in expressions[:1000]:
        rows = trusted(expression)
        np.testing.assert_allclose(expression(X)[rows], with_numpy(expression, X)[rows], rtol=1e-8, atol=1e-8)
        compared += rows.sum()
    assert compared > 150_000


def test_derivatives_match_finite_differences(expressions, X, trusted, derivatives):
    compared = 0
    for expression in expressions[:1000]:
        for slope, direction in zip(derivatives(expression, X), np.eye(len(expression.constants))):
            with np.errstate(all="ignore"):
                coarse, fine = (
                    (
                        expression.with_constants(expression.constants + step * direction)(X)
                        - expression.with_constants(expression.constants - step * direction)(X)
                    )
                    / (2 * step)
                    for step in (1e-5, 1e-6)
                )
                rows = trusted(expression) & (np.abs(coarse - fine) < 1e-6 * (1 + np.abs(fine)))
            np.testing.assert_allclose(slope[rows], fine[rows], rtol=1e-3, atol=1e-3)
            compared += rows.sum()
    assert compared > 50_000


def test_the_derivative_of_a_power_is_zero_at_zero(derivatives):
    np.testing.assert_array_equal(derivatives(parse("(2.0*x)**1.5", ["x"]), np.zeros((1, 1))), [[0], [0]])


@pytest.mark.parametrize("codes", [[], [op.ADD, op.VARIABLE], [op.VARIABLE, op.VARIABLE], [-1]])
def test_a_malformed_sequence_never_reaches_a_kernel(codes):
    expression = pickle.loads(pickle.dumps(Expression(codes, np.zeros(len(codes)))))  # as old opcodes come in
    for enter in (expression, expression.check_columns):
        with pytest.raises(ValueError, match="not a complete prefix"):
            enter(np.ones((2, 2)))


def test_bounds_hold_the_values(expressions, X, trusted):
    for expression in expressions[:500]:
        low, high = expression.bounds([(-3, 3)] * 2)
        values = expression(X[trusted(expression)])
        assert (values >= low - 1e-6).all() and (values <= high + 1e-6).all(), expression
    assert parse("max(x, 0)*cos(y) + sqrt(x)", "xy").bounds([(-1, 4), (-1, 4)]) == (-4, 6)


def test_a_missing_column_is_refused():
    with pytest.raises(ValueError, match="3 columns"):
        Expression.variable(2)(np.ones((5, 2)))


def test_editing_and_pickling():
    names = ["x", "y"]
    expression = parse("sin(x + 1.5)*y", names)
    assert expression.subtree(2) == parse("x + 1.5", names)
    assert expression.replace(1, parse("2", names)) == parse("2*y", names)
    assert expression.substitute([parse("y/3", names), parse("x", names)]) == parse("sin(y/3 + 1.5)*x", names)
    assert expression.with_constants([2.5]).form == expression.form != parse("sin(x + 2)*y", names).form
    assert pickle.loads(pickle.dumps(expression)) == expression
