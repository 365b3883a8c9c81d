import numpy as np
import pytest

from srlab.expr import operators as op
from srlab.expr.expression import Expression, as_columns
from srlab.expr.kernels import differentiate, workspace

UNARY, BINARY = ([code for code in op.OPCODES.values() if op.arity(code) == arity] for arity in (1, 2))


def random_expression(rng, n_operators):
    if n_operators == 0:
        kind = rng.integers(5)
        if kind == 0:
            return Expression.constant(rng.uniform(-3, 3))
        if kind == 1:
            return Expression.number(rng.choice([-2, -1, 0.5, 1, 1.5, 2, 3, 4, np.pi]))
        return Expression.variable(rng.integers(2))
    code = rng.choice(BINARY if rng.random() < 0.55 else UNARY)
    if op.arity(code) == 1:
        return Expression.apply(code, random_expression(rng, n_operators - 1))
    left = rng.integers(n_operators)
    return Expression.apply(code, random_expression(rng, left), random_expression(rng, n_operators - 1 - left))


@pytest.fixture(scope="session")
def expressions():
    rng = np.random.default_rng(0)
    drawn = [random_expression(rng, rng.integers(1, 9)) for _ in range(3000)]
    assert {code for expression in drawn[:300] for code in expression.codes} >= set(range(op.VARIABLE + 2))
    return drawn


@pytest.fixture(scope="session")
def X():
    return np.random.default_rng(1).uniform(-3, 3, (300, 2))  # more than two blocks, the last one partial


@pytest.fixture(scope="session")
def derivatives():
    def along_constants(expression, X):
        nodes, work = np.flatnonzero(expression.codes == op.CONSTANT), workspace(len(expression))
        out, slopes = np.empty(len(X)), np.empty((len(nodes), len(X)))
        differentiate(expression.codes, expression.values, as_columns(X), nodes, out, slopes, work)
        return slopes

    return along_constants


@pytest.fixture(scope="session")
def trusted(X):
    """The rows at which every node is moderate and rounding hardly moves the value, so that results can be compared."""

    def rows(expression):
        def value(shake):
            def shaken(values):
                return values * (1 + shake * rng.standard_normal(len(X)))

            def leaf(code, number):
                values = X[:, code - op.VARIABLE] if op.is_column(code) else np.full(len(X), number)
                return values if code == op.NUMBER else shaken(values)

            def node(code, *operands):
                values = op.OPERATORS[code].function(*operands)
                values = shaken(values) if op.is_function(code) else values  # a flat one hides its operand's shaking
                return np.where((np.abs(values) < 1e6) & np.isfinite(sum(operands)), values, np.nan)

            return expression.fold(leaf, node)

        rng = np.random.default_rng(2)
        with np.errstate(all="ignore"):
            exact = value(0)
            return np.logical_and.reduce([np.abs(value(1e-13) - exact) < 1e-9 * (1 + np.abs(exact)) for _ in range(8)])

    return rows
