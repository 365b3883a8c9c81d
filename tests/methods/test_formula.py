import numpy as np
import pytest
from scipy.optimize import curve_fit, minimize
from solving import answer, solve

from srlab.errors import InputError
from srlab.tables.names import symbols_for
from srlab.tables.table import Table


def fit(formula, x, y, sigma=None, columns=("x",), **options):
    headers = (*columns, "y", "batch")
    table = Table(x.reshape(len(y), -1), y, columns, tuple(symbols_for(columns)), "y", sigma=sigma, headers=headers)
    return answer(table, formula=formula, time_limit=None, **options).model


def constants(model):
    return dict(zip(model.best.form.names, model.best.values))


@pytest.mark.parametrize(
    ("formula", "truth", "low", "high"),
    [
        ("a*(1 - exp(-b*x))", {"a": 3e-19, "b": 2e-24}, 1e23, 2e24),
        ("a*exp(-b/(1.380649e-23*x))", {"a": 4e12, "b": 9e-20}, 280, 400),
        ("a/s*exp(-((x - m)/s)**2/2) + c", {"a": 40, "s": 900, "m": 1.7e9 + 3e4, "c": 0.01}, 1.7e9, 1.7e9 + 5e4),
        ("a/(1 + exp(-(x - m)/w))", {"a": 7e9, "m": 2003.5, "w": 4.2}, 1980, 2030),
        ("a*sin(2*pi*x/p) + b*cos(2*pi*x/p)", {"a": 2, "p": 3.7e-9, "b": 0.5}, 0, 4e-8),
        ("a*exp(-x/t) + b*exp(-x/u); t < 1", {"a": 5, "t": 0.4, "b": 2, "u": 3}, 0, 10),
        ("m - 2.5*log10(x/d + 1)**2", {"m": 4.8, "d": 3e17}, 1e16, 1e19),
        ("a*x**n/(k**n + x**n)", {"a": 3, "n": 2.5, "k": 4e-9}, 1e-10, 2e-8),
        ("a*(x - c)**p", {"a": 2, "c": 99.5, "p": 0.33}, 100, 130),
    ],
)
def test_constants_are_found_with_no_starting_values_in_any_units(formula, truth, low, high):
    x = np.linspace(low, high, 80)
    y = eval(formula.partition(";")[0], {**vars(np), **truth, "x": x})
    assert constants(fit(formula, x, y)) == pytest.approx(truth, rel=1e-5, abs=0)


@pytest.fixture
def decay():
    x, sigma = np.linspace(0.5, 8, 40), np.linspace(0.02, 0.1, 40)
    return x, 2 * np.exp(-x / 3) / 3 + sigma * np.random.default_rng(0).normal(size=40), sigma


@pytest.mark.parametrize("given", [False, True])
def test_a_repeated_constant_has_scipys_covariance(decay, given):
    x, y, sigma = decay
    sigma = sigma if given else None
    values, covariance = curve_fit(lambda x, a, t: a / t * np.exp(-x / t), x, y, [2, 3], sigma, absolute_sigma=given)
    best = fit("a/t*exp(-x/t)", x, y, sigma).best
    assert best.values == pytest.approx(values, rel=1e-4)
    assert best.covariance == pytest.approx(covariance, rel=1e-3)
    assert best.dof == 38
    if given:
        assert best.reduced_chi2 == pytest.approx(np.sum(((best.expression(x[:, None]) - y) / sigma) ** 2) / 38)


@pytest.mark.parametrize(("hint", "low", "high"), [("a < 0.5", [0, 0], [0.5, 99]), ("4 <= t <= 9", [0, 4], [99, 9])])
def test_bounds_hold_and_are_reported(decay, hint, low, high):
    x, y, _ = decay
    values, _ = curve_fit(lambda x, a, t: a * np.exp(-x / t), x, y, [0.4, 5], bounds=(low, high), ftol=1e-14)
    model = fit(f"a*exp(-x/t); {hint}", x, y)
    assert model.best.values == pytest.approx(values, rel=1e-5)
    assert "ends at a bound" in model.warnings[0]


def test_a_start_decides_between_equal_fits_but_does_not_trap():
    x = np.linspace(-5, 5, 41)
    y = np.exp(-((x / 2) ** 2))
    assert constants(fit("exp(-(x/w)**2)", x, y)) == pytest.approx({"w": 2})
    assert constants(fit("exp(-(x/w)**2); w = -1", x, y)) == pytest.approx({"w": -2})
    assert constants(fit("exp(-(x/w)**2); w = 1e-9", x, y))["w"] ** 2 == pytest.approx(4)


def test_the_users_constants_are_not_snapped_and_numbers_are_not_fitted(decay):
    x, y, _ = decay
    best = fit("y = a*x^1.5 + 0.123456789", x, 2 * x**1.5 + y / 1000).best
    assert best.form.names == ("a",) and 0 < abs(best.values[0] - 2) < 0.02
    assert best.text(["x"]).endswith("*x**1.5 + 0.123456789")


def test_outliers_count_for_little_when_asked():
    x = np.linspace(1, 10, 50)
    y = 5 * x / (3 + x) + np.random.default_rng(0).normal(0, 0.02, 50)
    y[[3, 20, 44]] += [30, -9, 14]
    model = fit("v*x/(k + x)", x, y, robust=True)
    assert constants(model) == pytest.approx({"v": 5, "k": 3}, rel=0.03)
    assert model.best.noise.level == pytest.approx(0.02, rel=0.3)
    [warning] = model.warnings
    assert warning.startswith("6.0% of the rows were taken as outliers") and "3, 20, 44" in warning
    assert constants(fit("v*x/(k + x)", x, y)) != pytest.approx({"v": 5, "k": 3}, rel=0.1)


def test_columns_go_by_the_users_own_names_and_so_do_constants():
    X = np.random.default_rng(0).uniform(1, 3, (30, 4))
    y = 2 * X[:, 0] + 3 * X[:, 1] + 4 * X[:, 2] + 5 * X[:, 3] ** 2
    model = fit("I*E + if*lambda + v0*`wire length` + β*pi²", X, y, columns=("E (eV)", "lambda", "wire length", "pi"))
    assert constants(model) == pytest.approx({"I": 2, "if": 3, "v0": 4, "β": 5})


@pytest.mark.parametrize("left", ["y =", "y(x) =", "f (x) ="])
def test_a_left_side_may_be_written(left):
    x = np.arange(1.0, 9.0)
    assert constants(fit(f"{left} a*x", x, 3 * x)) == pytest.approx({"a": 3})


def test_a_columns_name_in_another_case_is_no_constant_unless_it_is_a_letter():
    X = np.random.default_rng(0).uniform(1, 3, (30, 3))
    with pytest.raises(InputError, match="'time' would be a constant to fit; write 'Time'"):
        fit("a*x*time", X, X[:, 0], columns=("x", "Time (s)", "K"))
    assert constants(fit("k*x", X, 2 * X[:, 0], columns=("x", "Time (s)", "K"))) == pytest.approx({"k": 2})


def test_a_formula_that_is_worse_than_a_constant_is_called_so():
    x = np.arange(1.0, 9.0)
    assert "poor fit: the formula does worse than a constant" in fit("a*x", x, 10 - x).warnings


def test_intervals_cover_the_truth_as_often_as_they_say():
    rng, x = np.random.default_rng(0), np.linspace(1, 10, 8)
    covered = np.zeros(3)
    for _ in range(400):
        y = 3 * x + 1 + rng.normal(size=8)
        best = (model := fit("a*x + b", x, y, known_laws=False)).best
        at = {key: value[0] for key, value in model.predict(np.array([[12.0]]), level=0.95).items()}
        bands = (at[f"{kind}_high"] - at["prediction"] for kind in ("confidence", "prediction"))
        margins = [best.reach(0.95) * best.stderr[0], *bands]
        error = best.expression([[12.0]])[0] - 37
        covered += np.abs([best.values[0] - 3, error, error - rng.normal()]) <= margins
    assert covered / 400 == pytest.approx([0.95] * 3, abs=0.03)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("a*sinc(x)", "unknown function 'sinc'"),
        ("__import__('os').getcwd()", "unknown function '__import__'"),
        ("x.real", "'x.real' is not arithmetic"),
        ("a*exp[-b*x]", "exp needs its argument in round brackets"),
        ("a*x[0]", "'\\[' is not arithmetic"),
        ("2x + a", "cannot read the formula '2x \\+ a'"),
        ("a*(x", "a bracket or an operator"),
        ("", "cannot read"),
        ("a*y + x", "'y', which is the target"),
        ("a*x + batch", "not among the inputs"),
        ("a*e^(-b*x)", "write exp"),
        ("a*X", "uses none of the columns, which are x"),
        ("x = a*y", "make that column the target"),
        ("log(y) = a*x", "left side must be the target itself"),
        ("a*`no such`", "no such input"),
        ("a*x; b = 1", "'b' is not a constant"),
        ("a*x; a is 1", "write a start as"),
        ("a*x; 2 < a < 1", "no room"),
        ("a*x; a = 5; a < 1", "outside its bounds"),
        ("a*log(-x)", "finite on every row"),
        ("1e999*x", "too large"),
        ("+".join(f"a{i}*x" for i in range(6)), "6 constants, but the table has only 5 rows"),
        ("x+" * 6000 + "x", "the limit is 10,000"),
        ("sin(" * 101 + "x" + ")" * 101, "nested more than 100"),
        ("(" * 3000 + "x" + ")" * 3000, "nested more than 100"),
        ("-" * 9000 + "x", "nested"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_formula_is_refused_with_its_cause(formula, cause):
    with pytest.raises(InputError, match=cause):
        fit(formula, np.arange(1.0, 6.0), np.arange(5.0))


@pytest.mark.parametrize("rate", [0.35, -0.2, 0.9, 0.05])
def test_an_exponential_of_the_year_is_fitted_as_if_the_years_began_at_zero(rate):
    years = np.arange(1990.0, 2011.0)
    y = 3 * np.exp(rate * (years - 1990)) * (1 + 0.01 * np.random.default_rng(0).normal(size=21))
    values, covariance = curve_fit(lambda x, a, b: a * np.exp(b * x), years - 1990, y, [3, rate])
    best = (model := fit("a*exp(b*x)", years, y)).best
    assert (best.values[1], best.stderr[1]) == pytest.approx((values[1], covariance[1, 1] ** 0.5), rel=1e-3)
    assert np.ptp(best.intervals[1]) == pytest.approx(2 * best.reach(0.95) * best.stderr[1], rel=0.01)
    is_shifted = abs(rate) > 0.1  # the user's own form stays, while doubles hold its constants
    assert best.values[0] == pytest.approx(values[0] * np.exp(-values[1] * 1990 * (not is_shifted)), rel=1e-3)
    assert np.isfinite(best.stderr).all()
    assert any("counted x from 1990, which changes only a" in warning for warning in model.warnings) == is_shifted


def test_a_factor_that_is_not_linear_is_found_for_years_too():
    years = np.arange(1990.0, 2021.0)
    model = fit("K/(1 + a*exp(-b*x))", years, 5 / (1 + np.exp(-0.12 * (years - 2005))))
    assert constants(model) == pytest.approx({"K": 5, "a": np.exp(0.12 * 2005), "b": 0.12}, rel=1e-6)


def test_a_form_that_a_shift_would_change_is_not_shifted_but_an_extreme_constant_gets_a_unit():
    years = np.arange(1990.0, 2021.0)
    y = 5 * (years / 2000) ** 60 + np.random.default_rng(0).normal(0, 0.02, 31)
    values, covariance = curve_fit(lambda x, a, p: a * (x / 2000) ** p, years, y, [5, 60])
    model = fit("a*x**p", years, y)
    assert (model.best.values[1], model.best.stderr[1]) == pytest.approx((values[1], covariance[1, 1] ** 0.5), rel=1e-3)
    assert np.isfinite(model.best.stderr).all() and model.warnings[0].startswith("gave a in units of 1e-19")


@pytest.mark.parametrize(
    ("formula", "truth", "x"),
    [
        ("a*sin(w*x + p)", {"a": 2, "w": 2.9, "p": 0.4}, np.arange(40.0)),
        ("a*cos(2*pi*x/t + p)", {"a": 2, "t": 0.6, "p": -3}, np.delete(0.1 + np.arange(40) / 4, [3, 4, 20])),
        ("a*sin(w*x) + b*cos(w*x)", {"a": 2, "w": 0.6, "b": 1}, 2 + 5 * np.arange(40.0)),
        ("a*sin(w*x)**2", {"a": 2, "w": 1.4}, np.arange(40.0)),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_frequency_on_even_steps_is_the_lowest_alias(formula, truth, x, seed):
    y = eval(formula, {**vars(np), **truth, "x": x}) + np.random.default_rng(0).normal(0, 0.005, len(x))
    assert constants(fit(formula, x, y, seed=seed)) == pytest.approx(truth, rel=0.01)


@pytest.mark.parametrize("hint", ["w = 7.3", "7 < w < 8"])
def test_a_higher_alias_can_be_asked_for(hint):
    x = np.arange(30.0)
    assert constants(fit(f"sin(w*x); {hint}", x, np.sin(x)))["w"] == pytest.approx(1 + 2 * np.pi)


@pytest.mark.parametrize(
    ("formula", "truth", "swap"),
    [
        ("a*exp(-b*x) + c*exp(-d*x)", {"a": 2, "b": 0.3, "c": 5, "d": 2}, "(a, b) with (c, d)"),
        ("a*exp(-(x - m)**2) + b*exp(-(x - n)**2)", {"a": 5, "m": 3, "b": 2, "n": 7}, "(a, m) with (b, n)"),
        ("u/(v*(u - k))*(exp(-k*x) - exp(-u*x))", {"u": 2, "v": 4, "k": 0.3}, "u with k"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_terms_that_can_swap_are_named_and_come_in_one_order(formula, truth, swap, seed):
    x = np.linspace(0, 10, 50)
    y = eval(formula, {**vars(np), **truth, "x": x}) * (1 + np.random.default_rng(0).normal(0, 0.001, 50))
    model = fit(formula, x, y, seed=seed)
    assert constants(model) == pytest.approx(truth, rel=0.02)
    assert model.warnings[0].startswith(f"swapping {swap} fits as well")


def test_a_start_or_a_bound_says_which_term_is_which():
    x = np.linspace(0, 10, 50)
    y = 5 * np.exp(-2 * x) + 2 * np.exp(-0.3 * x)
    started, bounded = (fit(f"a*exp(-b*x) + c*exp(-d*x); {hint}", x, y) for hint in ("b = 3", "b > 1"))
    assert constants(started)["b"] == pytest.approx(2) == constants(bounded)["b"]
    assert "swapping" in started.warnings[0] and not bounded.warnings


def test_the_noise_of_a_given_formula_is_constant_unless_asked():
    x = np.geomspace(1, 1000, 60)
    y = 2 * x**1.3 * (1 + 0.02 * np.random.default_rng(0).normal(size=60))
    plain, chosen = (fit("a*x**p", x, y, noise=noise).best for noise in (None, "auto"))
    assert (plain.noise.kind, chosen.noise.kind) == ("constant", "proportional")
    assert chosen.values == pytest.approx([2, 1.3], rel=0.01) and chosen.noise.level == pytest.approx(0.02, rel=0.2)


COUNTS = [1, 0, 1, 0, 2, 1, 4, 3, 9, 8, 17, 26]
SUCCESSES = [1, 0, 1, 2, 2, 5, 9, 14, 17, 19, 20, 19]
LOGISTIC = "1/(1 + exp(-(u + v*a)))"


# From statsmodels 0.14: GLM(...).fit() with the link that each formula inverts, and aicc(llf, 12, 2).
@pytest.mark.parametrize(
    ("formula", "y", "trials", "values", "errors", "aicc"),
    [
        ("exp(u + v*a)", COUNTS, None, [-1.415553, 0.420933], [0.515839, 0.054785], 45.213437),
        (LOGISTIC, [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 1], 1, [-2.778923, 0.505259], [1.694918, 0.276745], 16.481522),
        (LOGISTIC, SUCCESSES, 20, [-4.943383, 0.815963], [0.632599, 0.099536], 37.778652),
        ("(1 + erf((u + v*a)/sqrt(2)))/2", SUCCESSES, 20, [-2.648754, 0.44011], [0.300081, 0.046738], 40.339347),
        ("1 - exp(-exp(u + v*a))", SUCCESSES, 20, [-3.548916, 0.492512], [0.403915, 0.0547], 42.684733),
    ],
)
def test_counts_are_fitted_as_by_a_generalised_linear_model(formula, y, trials, values, errors, aicc):
    noise = {"trials": np.full(12, float(trials))} if trials else {"noise": "poisson"}
    model = solve("auto", np.arange(12.0), np.array(y, float), formula=formula, **noise).model
    assert [*model.best.values, *model.best.stderr] == pytest.approx([*values, *errors], rel=1e-3)
    assert model.rivals[0].aicc == pytest.approx(aicc)
    assert not trials or 0 < model.predict(np.array([[6.0]]))["prediction"][0] < 1


@pytest.mark.parametrize("noise", ["poisson", "log"])
def test_the_optimum_is_found_where_least_squares_leaves_the_likelihoods_domain(noise):
    x, y = np.arange(12.0), np.array(COUNTS) + 1.0
    assert np.polyfit(x, y, 1)[1] < 0

    def cost(logs):
        mean = np.exp(logs[0]) + np.exp(logs[1]) * x
        return np.sum(mean - y * np.log(mean) if noise == "poisson" else np.log(y / mean) ** 2)

    best = np.exp(minimize(cost, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12}).x)
    assert fit("a + b*x", x, y, noise=noise).best.values == pytest.approx(best, rel=1e-3)


def test_an_optimum_on_the_edge_of_the_likelihoods_domain_is_reached():
    successes = np.array([0, 0, 0, 0, 2, 4, 4, 6, 7, 12, 9, 19, 13, 19, 17, 20, 18, 20, 20, 20.0])
    model = solve("auto", np.linspace(0, 10, 20), successes, trials=np.full(20, 20.0), formula="u + v*a").model
    assert model.best.values == pytest.approx([0, 0.1], abs=5e-4)  # as Nelder-Mead finds: from 0 to 1
