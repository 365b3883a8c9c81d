"""Exact sums, and safe models for tables that have no law."""

import numpy as np
import pytest
import solving

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.text import parse
from srlab.methods.lineup import built_in
from srlab.problem.dataset import Frame
from srlab.report.terminal import render
from srlab.results.poles import ABSURD_COST, POLE_COST, breakdown_cost
from srlab.scoring.hazards import is_safe
from srlab.scoring.prior import Estimated
from srlab.scoring.scorer import Scorer
from srlab.search.columns import MAX_TESTED, Screen
from srlab.search.state import Budget, Search
from srlab.search.terms.factoring import shortened
from srlab.search.terms.moves import removals
from srlab.search.terms.tangent import Tangent

NAMES = list("abcdefghijkl")


def solve(X, y, max_evaluations, **options):
    others = {name: name == "terms" for name, _ in built_in(solving.problem_of(X, y).data)} | {"model": False}
    return solving.solve("auto", X, y, max_evaluations=max_evaluations, options=others, **options)


def lawless(rows, seed):
    """Twelve columns, each with a bend of its own."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 12))
    y = np.tanh(3 * X[:, :3] + 1).sum(axis=1) * (1 + X[:, 3] / 2) + X[:, 4:] @ np.linspace(0.5, 1.2, 8)
    return X, (y + 0.1 * rng.standard_normal(rows)).round(3)


@pytest.fixture(scope="module")
def model():
    return solve(*lawless(400, 0), 4000, noise="constant")


@pytest.mark.parametrize(
    ("law", "low", "high"),
    [
        ("0.7*sin(sqrt(a)) - 0.23*a**2 + 0.4*a**(1/3)", [1], [3]),
        ("0.3*b*cos(log(a + 1)) - 0.27*a*exp(-0.06*b) - 0.45*a**2", [0.3, 0], [4, 60]),
        ("0.6*sin(c) - 1.3*a*exp(-abs(a)) - 0.45*log(abs(b) + 1) + 0.27*a**2*b", [-1, -1, 0], [1, 1, 40]),
    ],
)
def test_it_finds_an_exact_sum_of_terms_that_imitate_each_other(law, low, high):
    X, law = np.random.default_rng(0).uniform(low, high, (400, len(low))), parse(law, NAMES)
    best = solve(X[:200], law(X[:200]), 3000).model.best.expression
    np.testing.assert_allclose(best(X[200:]), law(X[200:]), atol=1e-9)
    assert len(best) <= len(law) + 2


def test_a_model_grows_past_the_size_and_the_columns_of_a_law(model):
    best, (X, y) = model.model.best.expression, lawless(2000, 1)
    assert len(best.variables) == 12
    assert 45 < len(best) <= 150
    assert np.std(best(X) - y) < 0.2
    assert len(model.model.front) > 4


def test_a_long_model_fits_a_screen(model):
    lines = render(model).splitlines()
    assert sum(1 + len(line) // 120 for line in lines) < 30
    assert lines[0].count(".") >= len(model.model.best.values)
    assert not any("new measurement" in line for line in lines)


def test_a_slow_wave_gives_way_to_the_parabola_that_it_imitates():
    X = np.linspace(0, 10, 50)[:, None]
    problem = solving.problem_of(X, (X[:, 0] - 4) ** 2)
    search = Search(Scorer(problem, problem.likelihoods[0]), Budget(), np.random.default_rng(0))
    wave = parse("2000000.5 - 2000000.5*cos(0.001*a - 0.004)", NAMES)
    with np.errstate(all="ignore"):
        made = [move.made() for move in removals(Tangent(wave, search))]
    best = min(made, key=lambda formula: np.abs(formula(X) - search.y).max())
    assert not best.nodes(op.COS)
    assert best(X) == pytest.approx(search.y, abs=1e-3)


def test_a_model_keeps_to_the_size_and_operators_that_are_allowed():
    best = solve(*lawless(200, 0), 1000, max_size=21, operators=["add", "mul"], noise="constant").model.best
    assert len(best.expression) <= 21
    assert best.r2 > 0.5


def test_faint_terms_are_found_in_more_rows_than_the_search_sees():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 6))
    y = X[:, 0] + 0.1 * X[:, 1:4].sum(axis=1) + 0.1 * X[:, 1] * X[:, 2] + rng.standard_normal(4000)
    assert solve(X, y.round(3), 2500, noise="constant").model.best.expression.variables == (0, 1, 2, 3)


def test_no_model_is_grown_on_noise():
    rng = np.random.default_rng(0)
    assert not solve(rng.random((150, 8)), rng.standard_normal(150).round(3), 1500).model.best.expression.variables


def test_rows_that_stand_out_from_many_zeros_are_no_outliers():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (200, 2))
    y = np.where(X[:, 0] > 0.85, 1000 * X[:, 1] * rng.lognormal(0, 0.2, 200), 0.0).round()
    assert solve(X, y, 1500).model.best.r2 > 0.8


@pytest.mark.parametrize(
    ("formula", "safe"),
    [
        ("log(a) + sqrt(b) + a**-0.3 + 1/(a + b)", True),
        ("1/(c**2 - 1.5*c + 0.7)", True),
        ("tan(b)*asin(c/2)", True),
        ("log(b)", False),
        ("1/c", False),
        ("1/(c - 0.37)**2", False),
        ("1/(a + b + c - 0.05)", False),  # only in a corner
        ("(a - 1.2)**0.7", False),
        ("tan(a)", False),
    ],
)
def test_a_formula_is_safe_if_it_holds_in_all_of_its_columns_ranges(formula, safe):
    assert is_safe(parse(formula, NAMES), Frame.of(np.array([[1.0, 0, -1], [3, 1, 1]])), 0.0) is safe


def test_a_model_with_a_pole_loses_unless_the_rows_show_it():
    x = np.linspace(0, 1, 100)
    curve, noise = "1.1*a**4 + 2.1*a**3 - 3.2*a**2 + 1.3*a + 0.4", np.random.default_rng(0).normal(0, 0.01, 100)

    def gain(strength):
        problem = solving.problem_of(x, parse(curve, NAMES)(x[:, None]) + strength / (x - 0.503) + noise)
        plain, with_pole = (
            Scorer(problem, problem.likelihoods[0]).candidate(parse(text, NAMES)).score
            for text in (curve, f"{curve} + 0.01/(a - 0.503)")
        )
        return plain - with_pole

    assert gain(0.0002) < -20
    assert gain(0.01) > 20


def test_a_short_formula_must_be_safe_too_where_there_is_no_law():
    X = np.random.default_rng(0).uniform(1, 3, (200, 2))
    X = X[X[:, 0] > X[:, 1] + 0.1]
    data = solving.problem_of(X, X[:, 0]).data
    costs = {
        text: [breakdown_cost(parse(text, NAMES), data, is_lawless) for is_lawless in (False, True)]
        for text in ("1/(a - 2.2)", "sqrt(a - b)", "sin(a - 2.2)/(a - 2.2) + 3")
    }
    assert list(costs.values()) == [[POLE_COST, len(X) / 2], [ABSURD_COST, len(X) / 2], [0, 0]]


def test_a_further_term_of_a_kind_costs_a_model_little_and_a_regression_only_its_columns():
    def nats(term, count):
        return Estimated().form(parse(" + ".join(map(term.format, NAMES[:count])) + " + 1.5", NAMES), 12)

    assert nats("1.5*{}**2", 10) - nats("1.5*{}**2", 5) < 4
    assert nats("1.5*{}", 10) == pytest.approx(np.log(2 * 12 * 66 * 100), abs=0.01)


@pytest.mark.parametrize(
    ("long", "short"),
    [("1.5*a*sin(b) + 2.5*c*sin(b)", "(1.5*a + 2.5*c)*sin(b)"), ("2.5*a*(1.5*b + 0.5)", "a*(3.75*b + 1.25)")],
)
def test_shared_parts_stand_once(long, short):
    assert shortened(parse(long, NAMES)) == canonical(parse(short, NAMES))


def test_of_very_many_columns_the_likeliest_are_tested():
    X = np.random.default_rng(0).uniform(-1, 1, (100, MAX_TESTED + 1000))
    problem = solving.problem_of(X, X[:, -1] + 2 * X[:, -7] ** 2)
    screen = Screen(Search(Scorer(problem, problem.likelihoods[0]), Budget(), np.random.default_rng(0)))
    assert len(screen.varying) == MAX_TESTED
    assert {X.shape[1] - 1, X.shape[1] - 7} <= set(screen.columns(lenient=True))


def test_a_table_that_is_searched_whole_is_not_copied():
    X = np.random.default_rng(0).uniform(-1, 1, (100, 5))
    data = solving.problem_of(X, X[:, 0]).data
    assert np.shares_memory(data.on_rows(data.screening_rows()).X, data.X)
    assert np.array_equal(data.on_rows(np.arange(100)[::-1]).X, X[::-1])
