"""A search chooses the likelihood along with the law."""

from pathlib import Path

import numpy as np
import pytest
from solving import answer, problem_of, solve

from srlab.expr.text import parse
from srlab.scoring.choice import rank
from srlab.scoring.scorer import Scorer
from srlab.tables.table import read_table

FAULTS = Path(__file__).parents[1] / "faults"
QUICK = {"max_evaluations": 3200, "options": {"model": False}}
X = np.random.default_rng(0).uniform(0.5, 8, 200)
LAW = parse("40.0*exp(-0.45*a)", "a")
MEAN = LAW(X[:, None])
NOISES = {
    "constant": lambda rng: rng.normal(MEAN, 1),
    "proportional": lambda rng: rng.normal(MEAN, 0.6 * MEAN),
    "log": lambda rng: MEAN * rng.lognormal(0, 0.8, 200),
    "student": lambda rng: MEAN + rng.standard_t(1.5, 200),
    "poisson": lambda rng: rng.poisson(MEAN).astype(float),
}


def ranked(x, y, *texts, **known):
    with np.errstate(all="ignore"):
        return rank(problem_of(x, y, **known), [parse(text, "a") for text in texts])


@pytest.mark.parametrize("kind", NOISES)
def test_the_law_and_its_noise_are_found(kind):
    best = solve("auto", X, NOISES[kind](np.random.default_rng(1)), **QUICK).model.best
    assert best.noise.kind == kind and len(best.values) <= 2
    np.testing.assert_allclose(best.expression(X[:, None]), MEAN, rtol=0.25)


def test_a_probability_is_found_from_successes():
    chance, trials = 1 / (1 + np.exp(4.3 - 1.2 * X)), np.random.default_rng(0).integers(1, 30, 200).astype(float)
    successes = np.random.default_rng(1).binomial(trials.astype(int), chance).astype(float)
    best = solve("auto", X, successes, trials=trials, **QUICK).model.best
    assert best.noise.kind == "binomial"
    np.testing.assert_allclose(best.expression(X[:, None]), chance, atol=0.04)


def test_errors_in_the_input_do_not_flatten_the_law_that_is_found():
    rng = np.random.default_rng(0)
    x, errors = rng.normal(4, 2, 200), {"sigma": np.full(200, 0.2), "input_sigmas": {0: np.full(200, 0.8)}}
    found = solve("auto", x + rng.normal(0, 0.8, 200), 2.7 * x + 5.5 + rng.normal(0, 0.2, 200), **errors, **QUICK)
    assert found.model.best.expression([[1.0], [7.0]]) == pytest.approx(
        [8.2, 24.4], abs=0.6
    )  # least squares is 1.1 off


def test_wide_scatter_is_no_wave():
    best = answer(read_table(FAULTS / "wide_scatter.csv"), **QUICK).model.best
    masses = np.array([0.1, 1, 100])
    assert best.noise.kind == "log" and best.complexity <= 5
    np.testing.assert_allclose(best.expression(masses[:, None]), 3.4 * masses**0.72, rtol=0.25)


def test_a_random_walk_has_no_law():
    model = answer(read_table(FAULTS / "random_walk.csv"), **QUICK).model
    assert not model.best.expression.variables and model.best.noise.along == "t"
    assert any("the residuals drift along 't'" in warning for warning in model.warnings)


def test_a_simple_law_with_a_drift_beats_a_long_imitation():
    t, rng = np.arange(1.0, 151), np.random.default_rng(0)
    y = 2.3 * t + 40 + rng.normal(0, 0.3, 150).cumsum()
    best, *_ = ranked(t, y, "1e-8*a**4 + 1e-6*a**3 + 1e-4*a**2 + 2.0*a + sin(0.1*a) + 40.0", "2.0*a + 40.0", "1.0")
    words = best.scorer.noise(best.formula).describe()
    assert len(best.formula) == 5 and words.endswith("for each step of 1 in a random walk along a")
    assert float(words.split()[1]) == pytest.approx(0.3, rel=0.1)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_narrow_peak_is_not_taken_for_outliers(noise):
    x = np.linspace(0, 20, 100)
    y = 1.3 + 9 * np.exp(-(((x - 12.3) / 0.6) ** 2)) + np.random.default_rng(0).normal(0, noise, 100)
    best = solve("auto", x, y, **QUICK).model.best
    assert best.r2 > 0.99 and best.noise.kind == "constant"


def test_a_constant_target_has_no_noise_under_students_tails():
    assert solve("auto", X, np.full(200, 2.5), noise="log", robust=True, **QUICK).model.best.noise.level < 1e-9


def test_rare_events_are_counts_and_a_table_of_squares_is_exact():
    [rare] = ranked(X, np.random.default_rng(0).poisson(0.3, 200).astype(float), "1.0")
    assert rare.scorer.likelihood.kind == "poisson"
    squares, _ = ranked(np.arange(5.0), np.arange(5.0) ** 2, "1.0", "a**2")
    assert squares.formula.variables and squares.scorer.likelihood.kind == "constant"


def test_a_zero_that_every_formula_hits_is_no_sign_of_proportional_noise():
    x = np.arange(12.0)
    [line] = ranked(x, 3 * x + np.random.default_rng(0).normal(0, 0.5, 12) * (x > 0), "3.1*a")
    assert line.scorer.likelihood.kind == "constant"


def test_sigmas_that_are_all_too_small_choose_the_same_formula():
    y, forms = (
        MEAN + np.random.default_rng(0).normal(0, 1, 200),
        ("40.0*exp(-0.4*a) + 0.1*sin(3.0*a)", "40.0*exp(-0.4*a)"),
    )
    right, small = (ranked(X, y, *forms, sigma=np.full(200, sigma)) for sigma in (1, 0.01))
    assert [one.score for one in small] == pytest.approx([one.score for one in right]) and len(small[0].formula) == 6


@pytest.mark.parametrize("known", [{}, {"weights": X}, {"sigma": X}])
def test_the_quick_score_of_least_squares_is_the_likelihoods_own(known):
    problem = problem_of(X, NOISES["constant"](np.random.default_rng(0)), **known)
    scorer = Scorer(problem, problem.likelihoods[0])
    assert scorer.score(scorer.fit(LAW)) == pytest.approx(scorer.score(scorer.fit(LAW), exactly=True))
