import numpy as np
import pytest
from scipy.optimize import curve_fit
from solving import problem_of, solve

from srlab.expr.canonical import canonical
from srlab.expr.text import parse
from srlab.results.exactness import exact_numbers, loosened
from srlab.scoring.scorer import Scorer

X = np.linspace(1, 10, 40)
NOISE = np.random.default_rng(0).normal(size=40)


def fitted(text, y):
    problem = problem_of(X, y)
    scorer = Scorer(problem, problem.likelihoods[0])
    return scorer.fit(canonical(parse(text, "a"))).expression, scorer


def test_an_exact_number_gets_the_error_that_scipy_gives():
    y = 2.5 * X**2 + NOISE
    [number] = exact_numbers(*fitted("2.5*a**2", y))
    values, covariance = curve_fit(lambda x, a, b: a * x**b, X, y)
    assert (number.value, number.stderr) == pytest.approx((values[1], covariance[1, 1] ** 0.5), rel=1e-4)


@pytest.mark.parametrize(("text", "truth"), [("2.5*a**2", "2.5*a**2.01"), ("3*a**2 + 9.0", "3.02*a**2 + 9")])
def test_a_number_stays_exact_only_inside_its_interval(text, truth):
    formula, scorer = fitted(text, parse(truth, "a")(X[:, None]) + NOISE)
    free = loosened(formula, scorer)
    assert len(free.constants) == len(formula.constants) + 1
    assert all(abs(n.value - n.exact) < 2.03 * n.stderr for n in exact_numbers(free, scorer))
    formula, scorer = fitted(text, parse(text, "a")(X[:, None]) + NOISE)
    assert loosened(formula, scorer) is formula


def test_a_search_does_not_take_an_exponent_as_2_that_is_three_errors_away():
    found = solve("auto", X, 2.5 * X**2.008 + NOISE, max_evaluations=1500, options={"model": False})
    assert all(abs(n.value - n.exact) < 2.03 * n.stderr for n in found.unsnapped)


def test_a_number_that_is_right_to_four_digits_stays_with_a_warning():
    x = X[::5]
    found = solve("auto", x, x**2.0000001 + 2e-6 * NOISE[:8], max_evaluations=500, options={"model": False})
    assert found.model.best.text("a") == "a**2"
    assert any("taken as 2 is only an approximation" in warning for warning in found.model.warnings)


def test_the_one_of_a_sum_is_no_estimate():
    x = np.linspace(0.5, 9, 30)
    problem = problem_of(x, 3.3 * (1 - np.exp(-0.4 * x**2)) + np.random.default_rng(0).normal(0, 0.01, 30))
    numbers = exact_numbers(parse("3.3*(1 - exp(-0.4*a**2))", "a"), Scorer(problem, problem.likelihoods[0]))
    assert [number.exact for number in numbers] == [2]
