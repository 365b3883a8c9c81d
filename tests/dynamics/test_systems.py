"""From a series to its equations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

from srlab import DynamicsRegressor
from srlab.errors import InputError

PREDATION = ["dx/dt = a*x - b*x*y", "dy/dt = d*x*y - c*y"]
T = np.linspace(0, 12, 60)


def measured(rates, start, t=T, noise=0.0, names="xyz"):
    clean = solve_ivp(rates, (t[0], t[-1]), start, "LSODA", t, rtol=1e-10, atol=1e-12).y.T
    cells = clean + noise * np.random.default_rng(0).standard_normal(clean.shape)
    return pd.DataFrame(cells, columns=list(names[: len(start)]))


def predation(a=1.1, b=0.4, d=0.1, c=0.4):
    return lambda t, s: [a * s[0] - b * s[0] * s[1], d * s[0] * s[1] - c * s[1]]


def fitted(table, t=T, groups=None, budget=3000, **options):
    return DynamicsRegressor(time_limit=None, max_evaluations=budget, random_state=0, **options).fit(table, t, groups)


def values(model):
    return model.constants_["value"].to_dict()


def terms(side):
    return {str(term): float(factor) for term, factor in sympy.expand(side).as_coefficients_dict().items()}


def test_given_equations_get_the_constants_and_errors_of_plain_least_squares():
    table = measured(predation(), [10, 5], noise=0.2)
    table.iloc[[0, 7, 8], 0] = table.iloc[30:40, 1] = np.nan

    def residuals(unknowns):
        misses = (measured(predation(*unknowns[:4]), unknowns[4:]) - table).to_numpy()
        return misses[np.isfinite(misses)]

    model, plain = (
        fitted(table, equation=PREDATION),
        least_squares(residuals, [1.1, 0.4, 0.1, 0.4, 10, 5], diff_step=1e-5),
    )
    variance = 2 * plain.cost / (len(plain.fun) - 6)
    errors = np.sqrt(np.linalg.inv(plain.jac.T @ plain.jac).diagonal() * variance)
    assert [*values(model).values(), *model.start_] == pytest.approx(plain.x, rel=1e-4)
    assert model.constants_["stderr"].to_numpy() == pytest.approx(errors[:4], rel=0.02)
    assert model.rss_ == pytest.approx(2 * plain.cost, rel=1e-5)
    assert float(model.noise_.split()[1]) == pytest.approx(variance**0.5, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_errors_do_not_depend_on_the_try_that_won(seed):
    pelts = pd.read_csv(Path(__file__).parents[2] / "examples" / "lynx_hare.csv", comment="#")
    model = DynamicsRegressor(PREDATION, random_state=seed).fit(pelts.set_axis(["t", "x", "y"], axis=1), "t")
    by_scipy = [0.035088, 0.001638, 0.0020929, 0.073113]
    assert model.constants_["stderr"].to_numpy() == pytest.approx(by_scipy, rel=1e-3)


def test_a_hidden_state_needs_no_starting_values_in_any_units():
    table = measured(lambda t, s: [2e-6 * s[0] * s[1] - 0.5 * s[0], -2e-6 * s[0] * s[1]], [1e3, 9e5], noise=1e3)[["x"]]
    model = fitted(table, T * 3600, budget=20_000, equation=["dx/dt = b*x*S - g*x", "dS/dt = -b*x*S", "S(0) = 9e5"])
    assert values(model) == pytest.approx({"b": 2e-6 / 3600, "g": 0.5 / 3600}, rel=0.01)


def test_chaos_is_fitted_in_pieces_and_says_so():
    def lorenz(t, s):
        return [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]

    t, equations = np.linspace(0, 50, 1000), ["x' = s*(y - x)", "y' = x*(r - z) - y", "z' = x*y - b*z"]
    with pytest.warns(UserWarning, match="piece by piece"):
        model = fitted(measured(lorenz, [1, 1, 20], t, 0.3), t, equation=equations)
    assert values(model) == pytest.approx({"s": 10, "r": 28, "b": 8 / 3}, rel=0.005)


@pytest.mark.filterwarnings("ignore:few tries")
def test_a_stiff_system_is_fitted():
    t = np.linspace(0, 4, 8)
    table = measured(lambda t, s: [-1e6 * (s[0] - s[1]), -0.7 * s[0]], [1, 1], t, 1e-3)
    model = fitted(table, t, budget=200, equation=["dx/dt = -1e6*(x - y)", "dy/dt = -k*x"])
    assert values(model) == pytest.approx({"k": 0.7}, rel=0.005)


def test_a_clean_epidemic_is_found_with_one_constant_for_its_shared_term():
    model = fitted(measured(lambda t, s: [-0.37 * s[0] * s[1], 0.37 * s[0] * s[1] - 0.61 * s[1]], [6, 0.1]))
    assert terms(model.sympy()["y"]) == pytest.approx({"x*y": 0.37, "y": -0.61}, rel=1e-5)
    assert terms(model.sympy()["x"]) == pytest.approx({"x*y": -0.37}, rel=1e-5) and len(model.constants_) == 2


def test_a_missing_equation_is_found_in_noise_and_a_budget_repeats():
    table = measured(predation(), [10, 5], noise=0.1)
    first, second = (fitted(table, budget=1200, equation=PREDATION[0]).sympy() for _ in range(2))
    assert terms(first["y"]) == pytest.approx({"x*y": 0.1, "y": -0.4}, rel=0.05) and first == second


def test_runs_share_a_law_that_an_input_drives():
    t, tables = np.linspace(0, 10, 25), []
    for start, pace in (0.0, 0.7), (5.0, 1.1):
        table = measured(lambda t, s, pace=pace: [2.3 * np.sin(pace * t) - 0.6 * s[0]], [start], t, 0.03)
        tables.append(table.assign(u=np.sin(pace * t), t=t, run=f"from {start}"))
    model = fitted(pd.concat(tables), "t", "run", budget=1200, inputs=["u"])
    assert terms(model.sympy()["x"]) == pytest.approx({"u": 2.3, "x": -0.6}, rel=0.02)


def test_a_second_order_is_found_from_positions_alone():
    table = measured(lambda t, s: [s[1], -2.6 * np.sin(s[0]) - 0.15 * s[1]], [2.5, 0], noise=0.01)[["x"]]
    found = fitted(table, budget=1500, order=2).sympy()
    assert terms(found["x_dot"]) == pytest.approx({"sin(x)": -2.6, "x_dot": -0.15}, rel=0.02)
    assert found["x"] == sympy.Symbol("x_dot")


@pytest.mark.parametrize("unit", [1e-20, 1e18])
def test_the_search_does_not_depend_on_units(unit):
    table = measured(lambda t, s: [0.9 * s[0] - 0.07 * s[0] ** 2], [0.5], noise=0.05) * unit
    assert terms(fitted(table, budget=600).sympy()["x"]) == pytest.approx({"x": 0.9, "x**2": -0.07 / unit}, 0.02, 0)


def test_the_noise_of_many_short_runs_is_that_of_the_squares():
    t, rng = np.tile([0.0, 1, 2], 100), np.random.default_rng(0)
    table = pd.DataFrame({"x": np.repeat(rng.uniform(1, 5, 100), 3) * np.exp(-0.4 * t) + rng.normal(0, 0.03, 300)})
    model = fitted(table, t, np.repeat(range(100), 3), equation="dx/dt = -k*x")
    assert float(model.noise_.split()[1]) == pytest.approx((model.rss_ / 199) ** 0.5, rel=0.005)


@pytest.mark.parametrize(
    ("equations", "warning"),
    [
        (["dx/dt = r*x*(1 - x/K); 0 < K < 8"], "a bound holds K"),
        (["dx/dt = r*x*(1 - x/K)", "dR/dt = x"], r"does not determine R\(0\)$"),
    ],
)
def test_what_the_series_does_not_say_is_told(equations, warning):
    with pytest.warns(UserWarning, match=warning):
        model = fitted(measured(lambda t, s: [s[0] - 0.1 * s[0] ** 2], [0.5], noise=0.05), equation=equations)
    assert model.r2_ > 0.6


def test_only_rivals_within_the_noise_fit_as_well():
    table = measured(lambda t, s: [-0.5 * s[0] + 0.02 * s[0] ** 2], [5.0], T[:20], noise=0.1)
    front = fitted(table, T[:20], budget=1500).equations_
    gaps = (1 - front["r2"]) / (1 - front["r2"][front["chosen"]].item())
    assert front["fits_as_well"][gaps < 1.1].all() and not front["fits_as_well"][gaps > 3].any()
    assert front["fits_as_well"].sum() > 1 and gaps.max() > 3


def test_the_search_keeps_to_its_operators():
    table = measured(lambda t, s: [1.5 - np.exp(s[0])], [-2.0], T / 3, 0.01)
    side = fitted(table, T / 3, budget=800, operators="+,*", max_size=11).sympy()["x"]
    assert side.is_polynomial() and side.free_symbols


def test_several_jobs_share_a_search():
    table = measured(lambda t, s: [-0.3 * s[0]], [2.0], noise=0.01)
    side = fitted(table, budget=1200, n_jobs=2).sympy()["x"]
    assert terms(side) == pytest.approx({"x": -0.3}, rel=0.01)


@pytest.mark.parametrize(
    ("equations", "cause"),
    [
        (["dx/dt = foo(x)"], "equation of x: .*unknown function 'foo'"),
        (["dx/dt = -a*x", "x' = b"], "x has two equations"),
        (["x = 3*y"], "cannot read"),
        (["dx/dt = a*t"], "is the time; name 't' as an input"),
        (["dt/dt = 1"], "the time, so it can have no equation"),
        (["z(0) = 1"], "neither a state's column nor has it an equation"),
        (["x(0) = a"], "must be a number"),
        (["x(0) = 1", "x(0) = 2"], "given twice"),
        (["dx/dt = a*x; a > 1", "dy/dt = a*y; a < 0"], "leave it no room"),
        (["x'' = -x", "dx/dt = y"], "the state x_dot, so give the equation of that"),
        (["dx/dy = -x"], "not along 'y'"),
        (["dx/dt = a*x; a = 1", "dy/dt = a*y; a = 2"], "two starting values"),
        (["dx/dt = x**2", "dy/dt = 0"], "blow up, or leave their domain, at t = 1$"),
        (["dx/dt = log(-x**2 - a**2)", "dy/dt = 0"], "found no constants"),
    ],
)
def test_bad_equations_are_refused_with_the_cause(equations, cause):
    with pytest.raises(InputError, match=cause):
        fitted(pd.DataFrame({"x": T + 1, "y": T**2}), budget=100, equation=equations)
