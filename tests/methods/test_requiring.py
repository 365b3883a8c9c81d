"""Shapes and columns that are required of an answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from solving import answer, solve

from srlab.errors import InputError
from srlab.expr.text import parse
from srlab.results.legible import in_numbers
from srlab.tables.groups import Groups
from srlab.tables.table import Table

x, noise = np.linspace(0.5, 10, 40), np.random.default_rng(1).normal(size=40)
y = 3 * x / (2 + x) + 0.1 * noise
FINE = np.linspace(0.5, 10, 5001)[:, None]
QUICK = {"max_evaluations": 600, "options": {"model": False}}


def every_formula(model):
    """As it is, and as it is printed."""
    for one in (*model.front, *model.others):
        yield from (one.expression, parse(in_numbers(one, model.symbols, one.form.names), model.symbols))


def test_an_equality_gives_the_fit_of_the_form_that_has_it_built_in():
    model = solve("auto", x, y, formula="p*a + q", require="y = 1 at a = 2").model
    slope = (x - 2) @ (y - 1) / ((x - 2) @ (x - 2))
    assert model.best.values == pytest.approx([slope, 1 - 2 * slope], rel=1e-7)
    built_in = solve("auto", x, y, formula="1 + p*(a - 2)").model.best
    assert model.best.stderr == pytest.approx(built_in.stderr * [1, 2], rel=1e-6) and model.best.dof == built_in.dof
    free, held = np.polyfit(x, y, 1, full=True)[1][0], np.sum((1 + slope * (x - 2) - y) ** 2)
    assert model.shapes[0].cost == pytest.approx(20 * np.log(held / free), rel=1e-6)
    assert "contradict 'y = 1 at a = 2': it costs 24.2 nats" in model.warnings[0]


@pytest.mark.parametrize("kind", ["constant", "poisson"])
def test_a_fit_ends_at_the_boundary_under_its_likelihood(kind):
    counts = np.random.default_rng(0).poisson(60 * x / (2 + x)).astype(float)
    model = solve("auto", x, counts, formula="v*a/(k + a)", require="y < 50 for 0 < a < 100", noise=kind).model

    def cost(k):
        mean = 50 * (k + 100) / 100 * x / (k + x)
        return np.sum(mean - counts * np.log(mean) if kind == "poisson" else (mean - counts) ** 2)

    assert model.best.values[1] == pytest.approx(minimize_scalar(cost, bounds=(0.1, 5)).x, rel=1e-4)
    assert all(49.99 < formula([[100.0]]) <= 50 for formula in every_formula(model))


def test_a_form_that_cannot_have_the_shape_is_refused():
    with pytest.raises(InputError, match="meets 'y = 1 at a = 0'; at its best fit, it breaks it near a = 0"):
        solve("auto", x, y, formula="v*a/(k + a)", require="y = 1 at a = 0")
    with pytest.raises(InputError, match="found no formula that meets 'use a'"):
        solve("auto", x, y, use="a", operators="+", max_size=1, require="y < 0", **QUICK)


def test_a_true_shape_changes_nothing():
    free, held = (solve("auto", x, y, require=shapes, **QUICK).model for shapes in (None, "concave in a"))
    assert held.best.expression == free.best.expression and held.warnings == free.warnings
    assert held.shapes == (("concave in a", True, 0.0),)


def test_every_formula_has_a_shape_that_the_data_contradict():
    model = solve("auto", x, np.exp(-((x - 7) ** 2) / 20) + 0.02 * noise, require="increasing in a", **QUICK).model
    assert all(np.diff(formula(FINE)).min() > -1e-12 for formula in every_formula(model))
    assert model.best.r2 > 0.8 and model.shapes[0].cost > 20 and "the data contradict" in model.warnings[0]


def test_a_search_meets_an_equality():
    target = 1.5 + 2 * (1 - np.exp(-0.4 * x)) + 0.01 * noise
    model = solve("auto", x, target, require="y = 1.5 at a = 0", max_evaluations=1200).model
    assert all(formula([[0.0]]) == pytest.approx(1.5, abs=1e-8) for formula in every_formula(model))
    assert model.best.r2 > 0.999 and model.shapes[0].cost < 2


@pytest.mark.parametrize("size", [0.0, 0.1])
def test_a_useless_column_is_used_and_its_cost_is_told(size):
    X = np.c_[x, np.random.default_rng(0).uniform(1, 2, (40, 4))]
    model = solve("auto", X, 2 * x + size * noise, use=["c", "e"], **QUICK).model
    for formula in every_formula(model):
        assert all(np.abs(formula(X + np.eye(5)[c]) - formula(X)).max() > 1e-6 for c in (2, 4))
    assert model.best.r2 > 0.999 and "the data do not need c: using it costs" in model.warnings[0]


@pytest.mark.parametrize("count", [3, 40])
def test_a_shape_holds_in_each_group(count):
    slopes, labels = np.linspace(-1, 2, count), np.arange(count).repeat(8)
    inputs = np.tile(x[::5], count)
    target = slopes[labels] * inputs + 2 + 0.05 * np.random.default_rng(0).normal(size=len(labels))
    table = replace(Table.of(inputs[:, None], target, "a"), groups=Groups.of("g", labels.tolist()))
    values = answer(table, formula="p[g]*a + q[g]", require="increasing in a").model.best.by_group.values
    assert values[:, 0] == pytest.approx(np.maximum(slopes, 0), abs=0.03) and values[:, 0].min() >= 0
