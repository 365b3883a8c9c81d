from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from solving import problem_of, solve

from srlab.expr.text import parse
from srlab.methods import Effort
from srlab.methods.searching import choose
from srlab.results.equations import equation
from srlab.results.exactness import approximations, exact_numbers
from srlab.results.intervals import Intervals, _hull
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


DOSE, DEAD = np.array([0.0, 1, 2, 4, 8, 16, 32]), np.array([0.0, 1, 4, 9, 13, 18, 20])


def test_a_row_at_a_probability_of_zero_spoils_no_interval():
    def excess(k):
        return -2 * stats.binom.logpmf(DEAD, 20, 1 - np.exp(-k * DOSE)).sum()

    trials, least = np.full(7, 20.0), optimize.minimize_scalar(excess, bounds=(0.01, 1), method="bounded")
    expected = [optimize.brentq(lambda k: excess(k) - least.fun - CHI2, least.x, end) for end in (0.01, 1)]
    found = choose([parse("1 - exp(-0.13*a)", "a")], problem_of(DOSE, DEAD, trials=trials), Effort(), polish=False)
    assert found.model.best.intervals[0] == pytest.approx(expected, rel=2e-3) and not found.model.warnings
    assert fitted(DOSE, DEAD, "1 - A*exp(-k*a)", trials=trials).intervals[1] == pytest.approx(expected, rel=2e-3)


def test_a_wider_form_that_leaves_a_constant_open_does_not_open_the_answers_interval():
    x = np.linspace(0.1, 1, 8)
    y = 1 - np.exp(-0.1 * x) + 0.004 * NOISE[:8]
    problem, formula = problem_of(x, y, noise="constant"), parse("tanh(0.1*a)", "a")
    scorer = Scorer(problem, problem.likelihoods[0])
    intervals = Intervals(equation(scorer.fit(formula).expression, scorer), scorer, searched=True)
    own, wider = (profile.of_constant(0) for profile in intervals.profiles)
    assert wider[0] < own[0] and wider[1] > own[1]
    assert _hull([own, (wider[0], np.inf)], (-np.inf, np.inf)) == own == _hull([own, (0.0, wider[1])], (0.0, np.inf))
    assert _hull([own, wider], (-np.inf, np.inf)) == wider


CALIBRATION = np.arange(0.0, 13, 2), np.array([2.1, 5, 9, 12.6, 17.3, 21, 24.7])  # Miller and Miller


def test_a_ratio_whose_denominator_may_be_zero_is_unbounded_and_no_other_is():
    texts = ["r=1/(c - 1)", "s=m/(c - 1.5)", "t=1/(c - 1)**2", "u=1/(c - 0.75)"]
    model = solve("auto", *CALIBRATION, formula="c + m*a", derive=texts).model
    low, high = model.best.intervals[0]
    expected = [(-np.inf, np.inf)] * 2 + [((high - 1) ** -2, np.inf)] + [(1 / (high - 0.75), 1 / (low - 0.75))]
    np.testing.assert_allclose([(each.low, each.high) for each in model.derived], expected, rtol=1e-3)


def test_a_constant_at_a_jump_of_the_formula_gets_an_interval_of_some_width():
    x = np.r_[0, 0, X[2:]]
    best = fitted(x, 100 / (1 + x) + NOISE, "V*a**n/(1 + a**n); n > 0")
    assert best.values[1] == 0 and best.intervals[1] == pytest.approx([0, best.reach(0.95) * best.stderr[1]])


def test_an_exact_numbers_error_is_that_of_the_likelihood_ratio():
    """Set free, the 1 stops where the last row has a probability of 1."""
    dose = np.array([1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.861, 1.8839])  # Bliss (1935)
    trials, dead = np.array([59.0, 60, 62, 56, 63, 59, 62, 60]), np.array([6.0, 13, 18, 28, 52, 53, 61, 60])
    problem, formula = problem_of(dose, dead, trials=trials), parse("1/(1 + exp(60.7175 - 34.2703*a))", "a")
    [number] = exact_numbers(formula, Scorer(problem, problem.likelihoods[0], formula))

    def deviance(c, top):
        return -2 * stats.binom.logpmf(dead, trials, top / (1 + np.exp(c[0] * (c[1] - dose)))).sum()

    def least(top):
        return optimize.minimize(lambda c: np.nan_to_num(deviance(c, top), nan=1e9), [30, 1.78], (), "Nelder-Mead").fun

    assert number.value > 1
    assert ((number.value - 1) / number.stderr) ** 2 == pytest.approx(least(1) - least(number.value), rel=0.1)


def test_the_curvature_at_the_likelihoods_edge_refutes_no_exact_number():
    y = np.array(list("000000000100000000000100110100100011111010111111111111111111"), float)
    problem = problem_of(np.linspace(0, 10, 60), y, trials=np.ones(60))
    formula = parse("1/(1 + exp(4.34 - 0.868*a))", "a")
    numbers = exact_numbers(formula, Scorer(problem, problem.likelihoods[0], formula))
    assert len(numbers) == 1 and not list(approximations(numbers, 1.96))
