from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from srlab.data.expressions import Expressions
from srlab.data.noise import GaussianNoise
from srlab.data.symformer import SymFormerGenerator
from srlab.data.trees import TreeSampler
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.text import parse


def test_every_shape_is_equally_likely(monkeypatch):
    monkeypatch.setattr("srlab.data.trees.POWER_WEIGHTS", {})  # they would look like binary nodes
    sampler, rng = TreeSampler(1, 3), np.random.default_rng(0)
    shapes = Counter(tuple(map(op.arity, tree.codes)) for tree in sampler.many(np.full(4000, 3), rng))
    assert len(shapes) == 22  # the large Schröder number
    assert chisquare(list(shapes.values())).pvalue > 0.001


def test_operators_and_leaves_have_symformers_weights():
    sampler, rng = TreeSampler(1, 1), np.random.default_rng(0)
    trees = list(sampler.many(np.full(10_000, 1), rng))
    roots, leaves = Counter(tree.codes[0] for tree in trees), Counter(tree.codes[1] for tree in trees)
    expected = {op.ADD: 8 / 56, op.DIV: 5 / 56, op.POW: 2 / 56 + 11 / 126, op.SQRT: 8 / 126, op.ACOT: 1 / 126}
    assert {code: roots[code] / 10_000 for code in expected} == pytest.approx(expected, rel=0.2)
    assert [leaves[code] / 10_000 for code in (op.VARIABLE, op.NUMBER, op.CONSTANT)] == pytest.approx(
        [20 / 41, 11 / 41, 10 / 41], abs=0.015
    )


@pytest.mark.parametrize(("n_variables", "expand"), [(1, False), (2, True), (30, False)])
def test_formulas_obey_the_rejection_rules(n_variables, expand):
    generator, rng = SymFormerGenerator(n_variables, expand=expand), np.random.default_rng(0)
    used = set()
    for _ in range(400):
        formula = generator.formula(rng)
        X, y = generator.points(formula, 200, rng)
        assert X.shape == (200, n_variables)
        assert ((formula.low <= X) & (formula.high >= X)).all()
        assert np.abs(y).max() <= 1e7
        assert np.abs(formula.expression.values).max() < 1e5
        np.testing.assert_array_equal(y, formula.expression(X))
        linear = np.allclose(formula.expression((X[1:] + X[:-1]) / 2), (y[1:] + y[:-1]) / 2, rtol=1e-13, atol=0)
        assert not linear or len(formula.expression) <= 4 or set(formula.expression.codes) - {op.ADD, op.MUL}
        used |= set(formula.expression.variables)
    assert used == set(range(n_variables))


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("sin(x)", [-5, -5], [5, 5]),
        ("log(-x)", [-5, -5], [0, 5]),
        ("x*sqrt(y)", [-5, 0], [5, 5]),
        ("sqrt(x*y)", [-5, -5], [0, 0]),
        ("sqrt(-x*y)", [-5, 0], [0, 5]),
    ],
)
def test_intervals_fall_back_in_order(text, low, high):
    [formula] = SymFormerGenerator(2)._placed(
        Expressions.of([parse(text, ["x", "y"])]), np.array([2]), np.array([False])
    )
    assert (formula.low.tolist(), formula.high.tolist()) == (low, high)


@pytest.mark.parametrize("text", ["asin(x)", "exp(x**2 + 30)", "sin(x)**2 + cos(x)**2"])
def test_undefined_huge_and_flat_formulas_have_no_interval(text):
    assert not SymFormerGenerator(1)._placed(Expressions.of([parse(text, ["x"])]), np.array([2]), np.array([False]))


def test_noise_scales_with_each_formulas_rms():
    y = np.array([[3.0], [-4e6]]) * np.ones(20_000)
    noisy = GaussianNoise(0.1)(y, np.random.default_rng(0))
    np.testing.assert_allclose((noisy - y).std(axis=1), [0.3, 4e5], rtol=0.02)
    with pytest.raises(InputError, match="zero or more"):
        GaussianNoise(-0.1)
