from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import kstest
from solving import answer

from srlab.tables.table import Table

HERE = Path(__file__).parent
X = np.linspace(1, 10, 40)


def table(x, y, **fields):
    return replace(Table.of(x[:, None], np.asarray(y, float), ["x"]), **fields)


def shared(name):
    return table(*np.loadtxt(HERE / name, delimiter=",", skiprows=1).T)


def warnings(data, **options):
    return answer(data, **options).model.warnings


def normal(size=40, seed=0):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize(
    ("formula", "miss"), [("a*x**b", "times off"), ("a*x**3 + b", ""), ("a*x**3", "times off"), ("a*exp(b*x)", "off")]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_small_values_that_are_missed_many_times_over_are_named(formula, miss, sign):
    x = np.geomspace(0.1, 100, 25)
    y = sign * (x**3 + 5 * x) * (1 + 0.1 * normal(25, 1))
    found = answer(table(x, y), formula=formula).model
    ratios = found.best.expression(x[:, None]) / y
    worst = np.abs(np.log(np.abs(ratios))).argmax()
    assert any(f"{miss} where the target is {y[worst]:.6g} " in warning for warning in found.warnings)


@pytest.mark.parametrize("rows", [[7], [7, 30]])
def test_rows_that_are_far_off_are_named_by_their_values(rows):
    y = 3 * X + 0.1 * normal()
    y[rows] = [12.5, 28.5][: len(rows)]
    [warning] = warnings(table(X, y), formula="a*x + b")
    assert f"far off where the target is {', '.join(map(str, y[rows]))};" in warning


def test_a_random_walk_drifts():
    assert any("they drift" in warning for warning in warnings(shared("random_walk.csv"), formula="a*x + b"))


def test_wide_scatter_about_the_right_form_is_no_poor_fit():
    assert not warnings(table(X, (3 * X + 2) * (1 + 0.3 * normal())), formula="a*x + b", noise="proportional")
    assert not warnings(table(X, (3 * X + 2) * np.exp(0.8 * normal())), formula="a*x + b", noise="log")
    assert not warnings(shared("wide_scatter.csv"), formula="a*x**b", noise="log")


def test_counts_that_vary_more_than_chance_allows_are_named():
    rng = np.random.default_rng(0)
    assert not warnings(table(X, rng.poisson(5 * X)), formula="a*x", noise="poisson")
    [warning] = warnings(table(X, rng.poisson(5 * X * rng.gamma(8, 1 / 8, 40))), formula="a*x", noise="poisson")
    assert "overdispersed" in warning


LONG = np.linspace(1, 10, 400)
Z, RNG = normal(400), np.random.default_rng(2)


@pytest.mark.parametrize(
    ("y", "fields", "noise"),
    [
        (0.09 * LONG * np.exp(0.8 * Z), {}, "log"),
        (RNG.poisson(0.3 * LONG), {}, "poisson"),
        (RNG.binomial(3, 0.09 * LONG), {"trials": np.full(400, 3.0)}, "binomial"),
        (3 * LONG + 0.1 * LONG * Z, {"weights": LONG**-2}, "constant"),
        (
            3 * LONG + np.hypot(0.2, 0.3 * LONG) * Z,
            {"sigma": np.full(400, 0.2), "input_sigmas": {0: LONG / 10}},
            "auto",
        ),
    ],
)
def test_standardised_residuals_are_standard_normal_under_each_noise(y, fields, noise):
    found = answer(table(LONG, y, **fields), formula="a*x", noise=noise)
    assert kstest(found.sample.standardised_residuals(found.model.best), "norm").pvalue > 0.01


def test_a_formula_that_breaks_down_just_outside_the_data_is_flagged():
    [warning] = warnings(table(X, 2 / (10.6 - X) + 0.01 * normal()), formula="a/(b - x)")
    assert warning.startswith("the formula has a pole just outside the data, near x = 10.59")


def test_a_term_that_only_serves_one_row_is_named():
    y = np.where(X == 1, -999, 3 * X + 0.1 * normal())
    found = warnings(table(X, y), formula="a*x + b + c*exp(-40*x)")
    assert any("rests on one row alone, where the target is -999;" in warning for warning in found)
