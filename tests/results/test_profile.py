from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from solving import problem_of, solve

from srlab.expr.text import parse
from srlab.methods import Effort
from srlab.methods.searching import choose
from srlab.results.profile import Profile
from srlab.scoring.scorer import Scorer

# Two tables of Bates and Watts (1988). The intervals below are those of lmfit's conf_interval.
PUROMYCIN = (
    np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2),
    np.array([76.0, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]),
)
BOD = np.array([1.0, 2, 3, 4, 5, 7]), np.array([8.3, 10.3, 19, 16, 15.6, 19.8])


def fitted(x, y, formula, **options):
    return solve("auto", x, y, formula=formula, **options).model.best


@pytest.mark.parametrize(
    ("table", "formula", "expected"),
    [
        (PUROMYCIN, "V*a/(K + a)", [[197.301933, 229.289056], [0.04692034, 0.08615691]]),
        (BOD, "A*(1 - exp(-k*a))", [[14.049364, 38.456198], [0.13139775, 1.8081696]]),
    ],
)
def test_intervals_are_lmfits(table, formula, expected):
    np.testing.assert_allclose(fitted(*table, formula).intervals, expected, rtol=1e-5)


def test_a_function_of_the_constants_gets_the_interval_that_it_has_as_a_constant():
    best, problem = fitted(*PUROMYCIN, "V*a/(K + a)"), problem_of(*PUROMYCIN, formula="V*a/(K + a)")
    profile = Profile(best, Scorer(problem, problem.likelihoods[0]))
    efficiency = profile.of(lambda c: (c[0] / c[1], np.array([1 / c[1], -c[0] / c[1] ** 2])))
    assert efficiency == pytest.approx((2607.30241, 4295.33628), rel=1e-5)  # lmfit's, for e*K*a/(K + a)


def test_a_linear_formula_gets_students_interval():
    best = fitted(*BOD, "m*a + b")
    np.testing.assert_allclose(best.intervals, replace(best, profiled=None).intervals, rtol=1e-7)


def test_a_side_that_the_data_leave_open_is_infinite_or_ends_at_its_bound():
    x, y = BOD[0][:5], BOD[1][:5]
    assert fitted(x, y, "A*(1 - exp(-k*a))").intervals[:, 1].tolist() == [np.inf, np.inf]
    assert fitted(x, y, "A*(1 - exp(-k*a)); 0.01 < k < 9").intervals[1].tolist() == [0.01, 9]
    assert fitted(x, y, "p*q*a").intervals.tolist() == [[-np.inf, np.inf]] * 2


X = np.linspace(0.5, 6, 12)
MEAN, NOISE = 40 * np.exp(-0.5 * X), np.random.default_rng(0).standard_normal(12)
COUNTS, SUCCESSES = np.random.default_rng(0).poisson(MEAN) * 1.0, np.random.default_rng(0).binomial(50, MEAN / 50) * 1.0
EVEN, SCATTERED = MEAN + 3 * NOISE, MEAN * np.exp(0.4 * NOISE)
CHI2, F = stats.chi2.ppf(0.95, 1), 12 * np.log1p(stats.f.ppf(0.95, 1, 10) / 10)


@pytest.mark.parametrize(
    ("y", "options", "deviance", "cut"),
    [
        (EVEN, {"sigma": 1 + X / 9}, lambda f: np.sum(((EVEN - f) / (1 + X / 9)) ** 2), CHI2),
        (EVEN, {"weights": X}, lambda f: 12 * np.log(X @ (EVEN - f) ** 2), F),
        (SCATTERED, {"noise": "log"}, lambda f: 12 * np.log(np.sum(np.log(SCATTERED / f) ** 2)), F),
        (COUNTS, {"noise": "poisson"}, lambda f: -2 * stats.poisson.logpmf(COUNTS, f).sum(), CHI2),
        (SUCCESSES, {"trials": np.full(12, 50.0)}, lambda f: -2 * stats.binom.logpmf(SUCCESSES, 50, f).sum(), CHI2),
    ],
)
def test_each_likelihood_is_cut_where_scipy_cuts_it(y, options, deviance, cut):
    best = fitted(X, y, "A*exp(-k*a)", **options)

    def least(k):
        ends = best.values[0] * np.array([0.5, 1.5])
        return optimize.minimize_scalar(lambda A: deviance(A * np.exp(-k * X)), bounds=ends, method="bounded").fun

    assert [least(k) - least(best.values[1]) for k in best.intervals[1]] == pytest.approx([cut, cut], rel=0.01)


def test_dropping_a_factor_near_one_does_not_narrow_the_other_intervals():
    x = np.linspace(20, 60, 30)
    y = 1.02 * x**0.73 * (1 + 0.01 * np.random.default_rng(1).standard_normal(30))
    best = choose([parse("a**0.73", "a")], problem_of(x, y, noise="constant", known_laws=False), Effort()).model.best
    assert len(best.values) == 1 and abs(best.values[0] - 0.73) > 4 * best.stderr[0]
    np.testing.assert_allclose(best.intervals[0], fitted(x, y, "c*a**k").intervals[1], rtol=1e-3)
