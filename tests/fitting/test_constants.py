import numpy as np
import pytest
from scipy.optimize import curve_fit, lsq_linear

from srlab.expr.form import Hints, read_form
from srlab.expr.text import parse
from srlab.fitting.constants import fit, fit_constants
from srlab.fitting.least_squares import FREE, levenberg_marquardt, order_constants
from srlab.fitting.linear import log_volume
from srlab.fitting.structures import Given
from srlab.problem.dataset import Rows

NAMES = ["x"]
X = np.linspace(0.5, 6, 150)[:, None]


@pytest.mark.parametrize(
    ("start", "truth"),
    [
        ("1.0*(1 - exp(-1.0*x))", "213.8*(1 - exp(-0.547*x))"),
        ("1.0*x**1.0", "6.6e-34*x**3.86"),
        ("1.0*x/(1.0 + x)", "9e46*x/(3.0 + x)"),
        ("1.0*exp(-0.5*x)*cos(3.4*x) + 1.0", "2.6*exp(-0.31*x)*cos(3.7*x) + 0.2"),
        ("log(x + 1.0) + log(x**2 + 1.0)", "log(x + 1.4) + log(x**2 + 1.3)"),
        ("1.0*exp(-0.1*x) + 1.0*exp(-2.0*x)", "14.0*exp(-0.18*x) + -9.0*exp(-1.3*x)"),
    ],
)
def test_exact_data_give_the_exact_constants(start, truth):
    truth = parse(truth, NAMES)
    fit = fit_constants(parse(start, NAMES), X, truth(X))
    np.testing.assert_allclose(fit.expression.constants, truth.constants, rtol=1e-8)


def test_linear_constants_need_no_iteration_even_when_badly_conditioned():
    years = np.arange(2000.0, 2031.0)[:, None]
    y = 0.5 * (years[:, 0] - 2015.37) ** 2 + 1
    fit = fit_constants(parse("1e30*x**2 + 1.0*x + 1.0", NAMES), years, y, max_iterations=0)
    np.testing.assert_allclose(fit.expression(years), y, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "linear"),
    [("1.0*sin(2.0*x) - 3.0", [1, 3]), ("1.0*(2.0*x + 3.0)", [2, 3]), ("(1.0*x)/(x + 2.0)", [1]), ("exp(1.0*x)", [])],
)
def test_which_constants_are_linear(text, linear):
    expression = parse(text, NAMES)
    nodes, _, _, count = order_constants(expression.codes, FREE[0])
    assert expression.values[nodes[:count]].tolist() == linear


def test_weighted_fit_and_errors_match_scipy():
    rng = np.random.default_rng(0)
    sigma = rng.uniform(0.05, 1, len(X))
    y = 5 * np.exp(-0.4 * X[:, 0]) + 1 + sigma * rng.standard_normal(len(X))
    fit = fit_constants(parse("1.0*exp(-1.0*x) + 1.0", NAMES), X, y, weights=sigma**-2)
    expected, covariance = curve_fit(lambda x, a, b, c: a * np.exp(b * x) + c, X[:, 0], y, [5, -0.4, 1], sigma)
    np.testing.assert_allclose(fit.expression.constants, expected, rtol=1e-4)
    np.testing.assert_allclose(fit.standard_errors(), np.sqrt(np.diag(covariance)), rtol=1e-3)
    np.testing.assert_allclose(fit.jacobian[:, 2], 1 / sigma)
    assert fit.rss == pytest.approx(np.sum(((fit.expression(X) - y) / sigma) ** 2))


def test_redundant_constants_fit_and_are_marked():
    y = 3 * np.exp(X[:, 0]) + 2 + np.random.default_rng(0).normal(0, 0.1, len(X))
    fit = fit_constants(parse("1.0*exp(x + 0.5) + 1.0", NAMES), X, y)
    assert fit.rss < 0.012 * len(X)
    assert np.isinf(fit.standard_errors()).tolist() == [True, True, False]


@pytest.mark.parametrize("text", ["2.0*log(x - 1.0)", "log(-x)", "2.0*exp(1000*x)"])
def test_a_formula_outside_its_domain_loses_and_is_unchanged(text):
    fit = fit_constants(parse(text, NAMES), X, X[:, 0])
    assert fit.rss == np.inf
    assert fit.expression == parse(text, NAMES)


def test_a_term_that_rounds_the_target_away_is_no_perfect_fit():
    expression, y = parse("1.0 + exp(100 + 0*x)", NAMES), np.sin(X[:, 0])
    rss = levenberg_marquardt(
        expression.codes, expression.values[None], *FREE, X.T.copy(), y, np.ones(len(y)), 10, 1e-8
    )
    assert rss >= len(y) * y.var()


def test_shapes_are_checked():
    with pytest.raises(ValueError, match="150 rows"):
        fit_constants(parse("2.0*x", NAMES), X, np.ones(7))


@pytest.mark.parametrize("size", [1e-3, 1.0, 1e12])
def test_the_volume_of_the_constants_is_that_of_their_singular_values(size):
    vectors = size * np.random.default_rng(0).standard_normal((3, 50))
    assert log_volume(vectors) == pytest.approx(np.log1p(np.linalg.svdvals(vectors) ** 2).sum() / 2)
    twins = vectors[[0, 0]]  # a constant that repeats another adds next to nothing
    assert log_volume(twins) == pytest.approx(np.log1p(2 * twins[0] @ twins[0]) / 2, rel=1e-3)


def given_fit(text, inputs, y, bounds=None):
    form, hints = read_form(text, {f"x{i}": i for i in range(inputs.shape[1])}, inputs.shape[1], {})
    given = Given(form, hints if bounds is None else Hints(hints.start, *bounds))
    return fit(
        given, form.at(-np.ones(len(form.names))), Rows(np.asfortranarray(inputs), y), np.ones(len(y)), 100, 1e-12
    )


def test_a_constant_may_repeat_or_be_fixed():
    y = 3 * np.exp(-0.7 * X[:, 0]) + 3 * X[:, 0] + 0.25
    found = given_fit("a*exp(b*x0) + a*x0 + 0.25", X, y + 1e-9 * np.cos(X[:, 0]))
    assert found.expression.constants == pytest.approx([3, -0.7, 3, 0.25], rel=1e-7)
    assert found.expression.constants[3] == 0.25
    np.testing.assert_allclose(found.jacobian[:, 0], np.exp(-0.7 * X[:, 0]) + X[:, 0], rtol=1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_bounded_linear_constants_are_scipys(seed):
    rng = np.random.default_rng(seed)
    inputs, y = rng.normal(size=(20, 4)) + rng.normal(size=(20, 1)), rng.normal(size=20)
    bounds = np.sort(rng.choice([-np.inf, np.inf, *rng.normal(0, 0.3, 8)], (2, 4), replace=False), axis=0)
    found = given_fit("a*x0 + b*x1 + c*x2 + d*x3", inputs, y, bounds)
    assert found.expression.constants == pytest.approx(lsq_linear(inputs, y, bounds, method="bvls").x, abs=1e-9)


def test_the_best_of_several_starts_is_taken():
    wave = parse("1.0*sin(1.0*x)", NAMES)
    starts = np.array([wave.with_constants([1, rate]).values for rate in (1, np.nan, 7.1, 12)])
    levenberg_marquardt(wave.codes, starts, *FREE, X.T.copy(), 2 * np.sin(7 * X[:, 0]), np.ones(len(X)), 30, 1e-12)
    assert starts[0][wave.values != 0] == pytest.approx([2, 7])
