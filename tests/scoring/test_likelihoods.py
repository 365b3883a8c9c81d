"""Each likelihood's cost, constants and errors, against an outside implementation."""

import math
import warnings

import numpy as np
import pytest
from scipy import optimize, stats
from solving import problem_of, solve

from srlab.errors import InputError
from srlab.expr.text import parse
from srlab.methods.question import Question, pose
from srlab.problem.noise import Noise
from srlab.scoring.likelihoods.correlations import Drift
from srlab.scoring.likelihoods.scatter import Scatter
from srlab.scoring.likelihoods.shapes import Even, Logarithmic
from srlab.scoring.likelihoods.tails import Normal, Student
from srlab.tables.table import read_table

X = np.linspace(1, 10, 60)
DECAY = "n*exp(-k*a)"
GLS = [3.00959, 0.26108, 0.69379, 0.02359, 4.21246, 0.92328, 89.97685]


def decay(p):
    return p[0] * np.exp(-p[1] * X)


def fit(formula, y, x=X, **options):
    return solve("auto", x, y, formula=formula, **options).model.best


def minimum(cost, start):
    return optimize.minimize(cost, start, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-10, "maxfev": 5000})


def cost_of(best, y, x=X, **options):
    problem = problem_of(x, y, **options)
    return problem.cost(problem.likelihoods[0], best.expression)


@pytest.mark.parametrize(
    ("noise", "distribution", "own"),
    [
        ("proportional", lambda mean, level: stats.norm(mean, level * mean), [0.4]),
        ("log", lambda median, level: stats.lognorm(level, scale=median), [0.8]),
        ("student", lambda mean, scale, dof: stats.t(dof, mean, scale), [0.5, 2.5]),
    ],
)
def test_a_density_is_maximised(noise, distribution, own):
    y = distribution(decay([40, 0.3]), *own).rvs(random_state=1)
    expected = minimum(lambda p: -distribution(decay(p), *p[2:]).logpdf(y).sum(), [40, 0.3, *own])
    best = fit(DECAY, y, noise=noise)
    assert best.noise.kind == noise and best.values == pytest.approx(expected.x[:2], rel=1e-4)
    assert cost_of(best, y, noise=noise) == pytest.approx(expected.fun, abs=1e-3)
    # The level makes up for the two constants.
    fitted = distribution(7.0, expected.x[2] * math.sqrt(60 / 58), *expected.x[3:])
    assert best.noise.quantile(0.9, 7.0) == pytest.approx(fitted.ppf(0.9), rel=2e-3)
    assert best.noise.cdf(8.0, 7.0) == pytest.approx(fitted.cdf(8.0), rel=2e-3)


def test_log_normal_errors_are_those_of_a_line_through_the_logarithms():
    y = decay([40, 0.3]) * np.random.default_rng(0).lognormal(0, 1, 60)
    line, best = stats.linregress(X, np.log(y)), fit(DECAY, y, noise="log")
    assert best.stderr == pytest.approx([best.values[0] * line.intercept_stderr, line.stderr], rel=1e-5)


@pytest.mark.parametrize("mean", [3, 40, 1e9])
def test_poisson(mean):
    y = np.random.default_rng(0).poisson(decay([mean, 0.5])).astype(float)
    design = np.column_stack([np.ones(60), -X])
    best = fit("exp(n - k*a)", y, noise="poisson")
    means = np.exp(design @ best.values)
    covariance = np.linalg.inv(design.T * means @ design)
    assert covariance @ design.T @ (y - means) / best.stderr == pytest.approx([0, 0], abs=1e-4)  # Newton's step
    assert best.covariance == pytest.approx(covariance, rel=1e-5) and best.noise.is_known
    assert cost_of(best, y, noise="poisson") == pytest.approx(-stats.poisson.logpmf(y, means).sum(), rel=1e-6)
    assert best.noise.quantile(np.array([0, 0.1, 0.9, 1]), 4.2).tolist() == [0, *stats.poisson.ppf([0.1, 0.9, 1], 4.2)]
    assert best.noise.cdf(3.5, 4.2) == pytest.approx(stats.poisson.cdf(3, 4.2))


@pytest.mark.parametrize("p", [0.025, 0.975])
def test_the_quantiles_of_many_counts(p):
    means = np.r_[np.linspace(0.01, 30, 500), -1]
    np.testing.assert_array_equal(Noise("poisson", 1).quantile(p, means), stats.poisson.ppf(p, means))


def test_binomial_on_the_beetles_of_bliss():
    """The figures are those of GLM(family=Binomial()) in statsmodels."""
    dose = np.array([1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839])
    trials, killed = np.array([[59.0, 60, 62, 56, 63, 59, 62, 60], [6, 13, 18, 28, 52, 53, 61, 60]])
    best = fit("1/(1 + exp(-(p + q*a)))", killed, dose, trials=trials)
    assert best.values == pytest.approx([-60.71745, 34.27033], rel=1e-6)
    assert best.stderr == pytest.approx([5.18071, 2.91214], rel=1e-5)
    assert cost_of(best, killed, dose, trials=trials) == pytest.approx(18.71513, rel=1e-6)


def test_weights_are_relative_and_zero_leaves_a_row_out():
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.1, 9, 60)
    y = decay([40, 0.3]) + rng.normal(0, weights**-0.5)
    values, covariance = optimize.curve_fit(lambda x, *p: decay(p), X, y, [40, 0.3], weights**-0.5)
    best = fit(DECAY, np.r_[y, 1e6], np.r_[X, 3], weights=np.r_[1e4 * weights, 0])
    assert best.values == pytest.approx(values) and best.covariance == pytest.approx(covariance, rel=1e-4)


def test_errors_in_the_input_on_the_line_of_pearson_and_york():
    x, y = np.array(
        [[0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4], [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5]]
    )
    weights = np.array([[1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1], [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]])
    best = fit("p + q*a", y, x, sigma=weights[1] ** -0.5, input_sigmas={0: weights[0] ** -0.5})
    assert best.values == pytest.approx([5.47991, -0.480533], rel=1e-5)  # as scipy.odr has them
    assert best.stderr == pytest.approx([0.294971, 0.057985], rel=1e-4)
    assert best.noise.level**2 == pytest.approx(1.483294, rel=1e-5)


def test_errors_in_the_input_of_a_curve_give_orthogonal_distance_regression():
    with warnings.catch_warnings(action="ignore"):
        odr = pytest.importorskip("scipy.odr")
    rng = np.random.default_rng(0)
    x, y = X + rng.normal(0, 0.2, 60), decay([40, 0.3]) + rng.normal(0, 0.3, 60)
    model = odr.Model(lambda p, x: p[0] * np.exp(-p[1] * x))
    expected = odr.ODR(odr.RealData(x, y, 0.2, 0.3), model, [40, 0.3], sstol=1e-14).run()
    best = fit(DECAY, y, x, sigma=np.full(60, 0.3), input_sigmas={0: np.full(60, 0.2)})
    assert best.values == pytest.approx(expected.beta, rel=1e-5)
    assert best.covariance == pytest.approx(expected.cov_beta, rel=1e-3)


def test_errors_in_the_input_alone_undo_the_flattening_of_a_slope():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 1, 2000)
    x, y = true + rng.normal(0, 0.5, 2000), 3 * true + rng.normal(0, 1, 2000)
    best = fit("p + q*a", y, x, input_sigmas={0: np.full(2000, 0.5)})
    assert best.values[1] == pytest.approx(np.cov(x, y, ddof=0)[0, 1] / (x.var() - 0.25), rel=1e-4)  # by moments
    assert abs(best.values[1] - 3) < 3 * best.stderr[1] < 0.2
    assert best.noise.level == pytest.approx(1, rel=0.1) and not best.noise.is_known


def drifting():
    rng = np.random.default_rng(3)
    t = np.sort(rng.uniform(0, 50, 120))
    covariance = np.exp(-np.abs(t[:, None] - t) / 4) + 0.1 * np.eye(120)
    return t, 2 + 0.3 * t + np.linalg.cholesky(covariance) @ rng.standard_normal(120)


def test_correlated_noise_gives_generalised_least_squares():
    """The figures are those of GLS in statsmodels, at the memory and share for which its likelihood is highest."""
    t, y = drifting()
    best = fit("p + q*a", y, t, noise="correlated")
    assert best.values == pytest.approx(GLS[:2], rel=5e-3)
    assert best.stderr == pytest.approx(GLS[2:4], rel=3e-2)
    assert (best.noise.memory, best.noise.shared) == pytest.approx(GLS[4:6], rel=5e-2)
    assert cost_of(best, y, t, noise="correlated") == pytest.approx(GLS[6], abs=1e-2)


def test_only_noise_that_does_drift_is_said_to():
    t, y = drifting()
    white = 2 + 0.3 * t + np.random.default_rng(0).standard_normal(120)
    found = [solve("auto", t, one, formula="p + q*a", noise="correlated").model.warnings for one in (y, white)]
    assert ["the residuals drift along 'a'" in " ".join(one) for one in found] == [True, False]


def test_a_drift_is_a_multivariate_normal_in_any_order_and_with_equal_times():
    rng = np.random.default_rng(0)
    t, y = rng.integers(0, 30, 40).astype(float), rng.normal(size=40)
    data, likelihood = problem_of(t, y).data, Scatter(correlation=Drift((0,), 5.0), is_settled=True)
    noise = likelihood.noise(data, np.zeros(40))
    correlation = noise.shared * np.exp(-np.abs(t[:, None] - t) / 5) + (1 - noise.shared) * np.eye(40)
    expected = -stats.multivariate_normal(cov=noise.level**2 * correlation).logpdf(y)
    assert likelihood.cost(data, np.zeros(40)) == pytest.approx(expected)


@pytest.mark.parametrize(("shape", "tail"), [(Even(), Normal()), (Even(), Student(3)), (Logarithmic(), Normal())])
def test_beside_a_count_a_density_is_taken_over_the_unit_interval(shape, tail):
    y = 1.0 + np.random.default_rng(0).poisson(0.5, 60)
    data, likelihood = problem_of(X, y).data, Scatter(shape, tail, counts=True, is_settled=True)
    noise, prediction = likelihood.noise(data, np.full(60, 1.4)), np.full(60, 1.4)
    masses = noise.cdf(y + 0.5, prediction) - noise.cdf(y - 0.5, prediction)
    assert likelihood.cost(data, prediction) == pytest.approx(-np.log(masses).sum(), rel=1e-3)


def test_a_given_sigma_is_taken_at_its_word():
    y, sigma, line = 2 * X + np.sin(40 * X), np.linspace(0.1, 0.3, 60), parse("2*a", "a")
    problem = problem_of(X, y, sigma)
    assert problem.cost(problem.likelihoods[0], line) == pytest.approx(-stats.norm.logpdf(y, 2 * X, sigma).sum())


@pytest.mark.parametrize(
    "noise", [Noise("constant", 0.1), Noise("student", 2, dof=3.5), Noise("log", 1, 0, math.inf, 0.9, 12.0, "t")]
)
def test_noise_survives_as_plain_data(noise):
    assert Noise.from_content(noise.to_content()) == noise
    with pytest.raises(ValueError, match="level"):
        Noise.from_content(noise.to_content() | {"level": "1"})


@pytest.mark.parametrize(
    ("cells", "noise", "columns", "cause"),
    [
        ("-1,9", "poisson", {}, "negative or no whole number on line 4"),
        ("2.5,9", "poisson", {}, "negative or no whole number on line 4"),
        ("0,9", "log", {}, "above zero.* on line 4"),
        ("10,9", None, {"trials": "n"}, "more successes than there are trials on line 4"),
        ("0.5,9", None, {"trials": "n"}, "no whole number on line 4"),
        ("1,2.5", None, {"trials": "n"}, "number of trials .* on line 4"),
        ("1,-2", None, {"weights": "n"}, "weight is negative or no number on line 4"),
        ("1,-2", None, {"sigma_of": {"x": "n"}}, "sigma of 'x' is negative or no number on line 4"),
        ("1,9", "binomial", {}, "needs the number of trials"),
        ("1,9", "log", {"trials": "n"}, "trials go with the likelihood 'binomial'"),
        ("1,9", "poisson", {"weights": "n"}, "takes no account of them"),
        ("1,9", None, {"weights": "n", "trials": "n"}, "both the weights column and the trials column"),
        ("1,9", None, {"sigma_of": {"y": "n"}}, "both the target and the input"),
    ],
)
def test_bad_input_is_refused_with_its_line(tmp_path, cells, noise, columns, cause):
    (path := tmp_path / "counts.csv").write_text(f"x,y,n\n1,3,9\n2,1,8\n4,{cells}\n7,6,7\n9,5,9\n")
    with pytest.raises(InputError, match=cause):
        pose(read_table(path, "y", **columns), Question(noise=noise))


def test_arrays_are_refused_with_their_row():
    with pytest.raises(InputError, match="on rows 0, 1"):
        problem_of(X, X - 1.2, noise="log")
