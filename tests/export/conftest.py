import numpy as np
import pytest

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.expr.text import parse
from srlab.problem.dataset import Column
from srlab.problem.problem import Noise
from srlab.results.model import Equation, Model
from srlab.tables.names import symbols_for

BY_HAND = [
    "-a**2",
    "2**(-a)**2",
    "a - (b - 1.5)",
    "a/(b*c)",
    "(a**b)**c",
    "(-1.5)*a*2",
    "6.6e-34*a",
    "4.25",
    "sqrt(2)*a",
    "max(a, 1/2) - min(pi, b)*log2(c)",
]


def random_expression(rng, depth):
    if depth == 0:
        leaves = [
            Expression.variable(rng.integers(3)),
            Expression.constant(rng.normal()),
            Expression.number(rng.choice([2, -3, 1.5, np.pi])),
        ]
        return leaves[rng.choice(3, p=[0.6, 0.25, 0.15])]
    code = (
        rng.choice([op.ADD, op.SUB, op.MUL, op.DIV, op.POW]) if rng.random() < 0.4 else rng.integers(len(op.OPERATORS))
    )
    return Expression.apply(code, *(random_expression(rng, rng.integers(depth)) for _ in range(op.arity(code))))


@pytest.fixture(scope="session")
def X():
    return np.random.default_rng(0).uniform(0.2, 0.9, (5, 3))


@pytest.fixture(scope="session")
def make_model(X):
    """A model whose front holds formulas with every operator, all finite on X, under these three headers."""
    rng = np.random.default_rng(0)
    drawn = [parse(text, "abc") for text in BY_HAND] + [random_expression(rng, 4) for _ in range(250)]
    for code, operator in enumerate(op.OPERATORS):  # X + start lies within the domain
        start = max(operator.domain[0], 0) if operator.domain[1] > 0 else operator.domain[1] - 1
        drawn.append(Expression.apply(code, *(parse(f"{name} + {start}", "abc") for name in "ab"[: operator.arity])))
    expressions = [e for e in drawn if all((np.abs(e.subtree(node)(X)) < 1e4).all() for node in range(len(e)))]
    assert {code for expression in expressions for code in expression.codes} >= set(range(op.VARIABLE))
    front = []
    for expression in expressions:
        values = expression.constants
        form = Form.naming(expression, 3, [f"c{i}" for i in range(len(values))])
        front.append(Equation(form, values, np.eye(len(values)), 0.9, 1.0, 5, Noise("constant", 0.1)))

    def make(names):
        columns = (Column(*pair, place, 0.2, 0.9) for place, pair in enumerate(zip(names, symbols_for(names))))
        return Model("y", tuple(columns), tuple(front), 0, 5, "auto")

    return make
