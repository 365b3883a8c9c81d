import numpy as np
import pytest
from solving import problem_of

from srlab.errors import InputError
from srlab.expr.text import parse, to_text
from srlab.methods import Effort, searching

NAMES = ["x"]
PROPOSALS = [
    parse(text, NAMES)
    for text in ["1.0*x**1.2 + 1.0*sin(x) + 1.0", "1.0*x/(1.0 + x)", "1.0*x**3 + 1.0*x**2 + 1.0*x + 1.0", "log(-x)"]
]


def choose(formulas, X, y, polish=True, **effort):
    return searching.choose(formulas, problem_of(X, y), Effort(**effort), polish)


def chosen(x, y, **options):
    return to_text(choose(PROPOSALS, x[:, None], y, **options).model.best.expression, NAMES, digits=2)


@pytest.mark.parametrize("rows", [8, 100, 60_000])
def test_spare_terms_are_pruned_and_exponents_snapped(rows):
    x = np.linspace(1, 9, rows)
    assert chosen(x, 7.3 * x**1.5 + np.random.default_rng(0).normal(0, 0.1, rows)) == "7.3*x**(3/2)"


def test_a_denominator_cancels_across_a_bracket():
    X = np.random.default_rng(0).uniform(1, 3, (50, 2))
    best = choose([parse("(1 - 2.0*a/b)*b", ["a", "b"])], X, X[:, 1] - 2.7 * X[:, 0]).model.best
    assert to_text(best.expression, ["a", "b"], digits=2) == "b - 2.7*a"


def test_a_column_that_cancels_is_dropped():
    X = np.random.default_rng(0).uniform(1, 3, (50, 2))
    best = choose([parse("2.0*(sqrt(b)*sin(a) + sqrt(b))/sqrt(b)", "ab")], X, 2.7 * (np.sin(X[:, 0]) + 1)).model.best
    assert best.expression.variables == (0,) and best.r2 == 1


def test_an_exponential_of_the_year_loses_its_redundant_factor():
    x = np.arange(2000.0, 2031.0)
    best = choose([parse("1e-20*exp(0.43*x - 812.0)", NAMES)], x[:, None], 5 * np.exp(0.43 * (x - 2000))).model.best
    assert to_text(best.expression, NAMES, digits=4) == "5*exp(0.43*(x - 2000))"


def test_two_terms_share_a_constant():
    x = np.linspace(0.2, 20, 50)
    y = 7.3 * (np.exp(-0.13 * x) - np.exp(-1.7 * x)) + np.random.default_rng(0).normal(0, 0.01, 50)
    best = choose([parse("7.0*exp(-0.1*x) - 7.0*exp(-2.0*x)", NAMES)], x[:, None], y).model.best
    assert sorted(np.abs(best.expression.constants)) == pytest.approx([0.13, 1.7, 7.3], rel=0.02)


@pytest.mark.parametrize("law", ["3.7*exp(0.047*x)", "3.7e+05*exp(-4.7e+03/x)"])
def test_a_steep_power_gives_way_to_an_exponential(law):
    X = np.linspace(280, 320, 40)[:, None]
    best = choose([parse("1.0*x**14.0", NAMES)], X, parse(law, NAMES)(X)).model.best
    assert (len(best.values), best.r2) == (2, 1)


def test_a_constant_that_is_not_simple_stays_free():
    x = np.linspace(1, 9, 50)
    assert chosen(x, 6.6e-34 * x**1.43) == "6.6e-34*x**1.4"


@pytest.mark.parametrize("noise", [0, 3e-5])
@pytest.mark.parametrize("law", ["pi*x**2", "2*pi*sqrt(x)", "4/3*pi*x**3", "1/4/(pi*x**2)", "-1/2*pi*x**2"])
def test_a_well_determined_multiple_of_pi_is_snapped(law, noise):
    X = np.linspace(1, 9, 200)[:, None]
    y = parse(law, NAMES)(X) * (1 + noise * np.random.default_rng(0).standard_normal(len(X)))
    result = choose([parse(law, NAMES)], X, y)
    assert to_text(result.model.best.expression, NAMES) == law
    [pi] = [number for number in result.unsnapped if number.exact == np.pi]
    assert abs(pi.value - np.pi) < 3 * pi.stderr + 1e-12 < 0.01


@pytest.mark.parametrize("form", ["{}*x", "2.7*x**{}"])
@pytest.mark.parametrize("measured", [3.1, 6.3])
def test_a_measurement_near_pi_stays_a_measurement(form, measured):
    X, law, rng = np.linspace(1, 3, 30)[:, None], parse(form.format(measured), NAMES), np.random.default_rng(0)
    for noise in np.geomspace(1e-4, 0.3, 12):
        best = choose([law], X, law(X) * (1 + noise * rng.standard_normal(len(X)))).model.best
        assert "pi" not in to_text(best.expression, NAMES)


def test_a_short_noisy_table_is_not_overfitted():
    x = np.arange(1.0, 13.0)
    y = 5 * x / (3 + x) * (1 + 0.03 * np.random.default_rng(0).standard_normal(12))
    best = choose(PROPOSALS, x[:, None], y).model.best
    middles = x[:-1] + 0.5
    assert best.complexity <= 7
    np.testing.assert_allclose(best.expression(middles[:, None]), 5 * middles / (3 + middles), rtol=0.06)


def test_misfit_is_not_taken_for_proportional_noise():
    X = np.linspace(0.01, 3, 100)[:, None]
    result = choose([parse("1.0*x**2", NAMES)], X, X[:, 0] ** 4, polish=False)
    assert result.model.best.noise.kind == "constant"
    assert result.model.best.r2 > 0.85


def test_a_formula_that_bends_to_the_largest_rows_does_not_hide_proportional_noise():
    x = np.geomspace(1, 1000, 30)
    y = 3.7 * x**2 * (1 + 0.05 * np.random.default_rng(0).standard_normal(30))
    result = choose([parse(text, NAMES) for text in ("1.0*x**2", "1.0*x**5 + 1.0*x**4 + 1.0*x**3")], x, y, polish=False)
    assert (result.model.best.noise.kind, result.model.best.text(NAMES, 2)) == ("proportional", "3.7*x**2")


def test_pure_noise_gives_a_constant_and_says_so():
    rng = np.random.default_rng(0)
    result = choose(PROPOSALS, rng.uniform(1, 5, (200, 1)), rng.standard_normal(200))
    assert result.model.best.expression.variables == ()
    assert "no law" in result.model.warnings[0]


@pytest.mark.parametrize(("rows", "value"), [(20, 4.25), (20, 0.0), (1, 4.25)])
def test_a_constant_target(rows, value):
    X = np.arange(1.0, rows + 1)[:, None]
    result = choose(PROPOSALS, X, np.full(rows, value))
    assert (result.model.best.complexity, result.model.best.r2, result.model.warnings[0]) == (
        1,
        1.0,
        "the target is constant",
    )
    np.testing.assert_allclose(result.model.best.expression(X), value)


def test_the_front_trades_size_for_error_and_reports_true_scores():
    X = np.linspace(-5, 5, 2001)[:, None]  # holds zero, where some proposals are undefined
    y = X[:, 0] ** 3 - X[:, 0] + np.random.default_rng(0).normal(0, 0.5, len(X))
    result = choose([*PROPOSALS, parse("x**4/x - x**2/sqrt(x**2)", NAMES)], X, y)
    assert len(result.model.front) >= 3
    assert (np.diff([[candidate.complexity, candidate.r2] for candidate in result.model.front], axis=0) > 0).all()
    for candidate in result.model.front:
        assert candidate.r2 == pytest.approx(1 - np.mean((candidate.expression(X) - y) ** 2) / y.var(), abs=1e-9)


def test_a_spent_budget_still_gives_an_answer():
    x = np.linspace(1, 9, 1000)
    assert chosen(x, x, time_limit=1e-12) == chosen(x, x, max_evaluations=1) == "5"


def test_a_target_past_the_range_of_doubles_is_refused():
    with pytest.raises(InputError, match="units"):
        chosen(np.arange(5.0), 1e200 * np.arange(5.0))
