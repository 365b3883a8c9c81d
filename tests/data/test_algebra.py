import numpy as np
import pytest

from srlab.data.algebra import canonical_forms
from srlab.data.expressions import Expressions
from srlab.data.nodes import MAX_LENGTH
from srlab.data.science import ScienceGenerator
from srlab.data.trees import TreeSampler
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse


def assert_as_in_python(expressions, expand):
    for expression, actual in zip(expressions, canonical_forms(expressions, expand), strict=True):
        expected = canonical(expression, expand)
        assert actual.codes.tolist() == expected.codes.tolist(), expression
        assert np.allclose(actual.values, expected.values, rtol=1e-7, atol=0, equal_nan=True), expression


@pytest.mark.parametrize("expand", [False, True])
def test_trees_get_the_canonical_form(expand):
    rng = np.random.default_rng(0)
    assert_as_in_python(TreeSampler(2, 10).many(rng.integers(1, 11, 2000), rng), expand)


def test_laws_get_the_canonical_form():
    rng = np.random.default_rng(0)
    laws = ScienceGenerator(4, decades=0).formulas(500, rng).expressions
    assert_as_in_python(laws.scaled(rng.uniform(0.1, 9, (500, 4)), rng.uniform(0.1, 9, 500)), expand=False)


def test_a_formula_that_is_too_long_becomes_nan_and_spares_its_neighbours():
    long = Expression([op.SIN] * 40 * MAX_LENGTH + [op.VARIABLE], [0] * (40 * MAX_LENGTH + 1))
    first, second = canonical_forms(Expressions.of([long, parse("x*x", ["x"])]))
    assert np.isnan(first.values).all()
    assert second == canonical(parse("x**2", ["x"]))
