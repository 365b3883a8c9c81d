"""Known laws in a search: their share of the prior, their proposer and their names."""

import math
from dataclasses import replace

import numpy as np
import pytest
from law_tables import problem_with_laws, table_of
from solving import solve

from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse, to_text
from srlab.fitting.law_fitter import LawFitter
from srlab.laws import Catalogue, Law
from srlab.problem.dataset import Frame
from srlab.problem.problem import Prior
from srlab.results.naming import recognise, special_case_of
from srlab.scoring.known import with_laws
from srlab.scoring.scorer import Scorer
from srlab.search.proposers.known import KnownLaws
from srlab.search.state import Budget, Search

LAWS = Catalogue.load()
X = np.linspace(0.2, 9, 30)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


class Even(Prior):
    def form(self, formula, n_columns):
        return 50.0


def search_of(X, y, catalogue=None):
    problem = problem_with_laws(X, y, catalogue, noise="constant")
    return Search(Scorer(problem, problem.likelihoods[0]), Budget(), np.random.default_rng(0))


def after_a_turn(X, y, noise, catalogue=None):
    search = search_of(X, y + noise * np.random.default_rng(1).normal(size=len(y)), catalogue)
    search.score_all(KnownLaws().propose(search))
    return search, recognise(search.best.expression, search.scorer)


def constants_of(named):
    return dict(zip(named.structure.form.names, named.structure.named(named.formula, None)[1]))


def test_the_laws_share_goes_by_fame_and_signs_and_is_split_among_the_columns():
    laws = Catalogue([Law("up", "a*exp(r*x); r > 0", fame=1), Law("down", "a*exp(-k*x); k > 0", fame=3)])
    prior = with_laws(Even(), laws, Frame.of(np.outer(X, [1, 2, 3])))

    def chance(text):
        return math.exp(-prior.form(canonical(parse(text, "abc")), 3))

    # Formulas have 0 to 3 columns, half of those with one are laws, and there are three columns to choose from.
    assert chance("2.0*exp(0.5*c)") == chance("-2.0*exp(0.5*a)") == pytest.approx(1 / 4 * 1 / 2 * 1 / 3 * 1 / 4)
    assert chance("2.0*exp(-0.5*b)") == pytest.approx(3 * chance("2.0*exp(0.5*b)"))
    assert math.log(chance("2.0*exp(0.5*a) + 1.0")) == pytest.approx(-50 - math.log(2))
    assert math.log(chance("2.0*a*b*c")) == math.log(chance("2.0")) == pytest.approx(-50)


def test_a_column_of_years_splits_a_laws_share_between_its_zero_and_its_origin():
    prior = with_laws(Even(), Catalogue([Law("line", "a + b*x")]), Frame.of(np.arange(1990.0, 2020)[:, None]))
    chances = [math.exp(-prior.form(canonical(parse(f"2.0*{x} + 3.0", "t")), 1)) for x in ("t", "(t - 1990)")]
    assert chances == pytest.approx([1 / 8, 1 / 8])


def test_every_law_has_its_share_in_any_columns_and_a_wrong_sign_has_none():
    prior = with_laws(Even(), LAWS, Frame.of(np.outer(X, [1, 2, 3])))
    for law in LAWS.laws:
        arguments = [Expression.variable(2), Expression.variable(1)][: len(law.inputs)]
        for values in law.typical, *list(law.extremes())[::3]:
            assert prior.form(law.as_searched(values, arguments), 3) < 15, law.name
    assert prior.form(canonical(parse("2.0*a/(a - 0.1)", "a")), 3) > 50


def test_each_law_is_fitted_to_its_own_noisy_table_and_recognised():
    missed = []
    for number, law in enumerate(LAWS.laws):
        rng = np.random.default_rng(number)
        X, y, values = table_of(law, rng, rows=40, draws=6)
        search = search_of(X, y)
        fitter = LawFitter(search.data, list(map(Expression.variable, range(X.shape[1]))), np.ones(40), rng, 20)
        goal = 1.02 * fitter.descend(law, values[None], 30)[0]
        rss, found = fitter.fit(law, 30, goal)
        named = recognise(law.as_searched(values if rss > goal else found), search.scorer)
        if rss > goal or named is None or named.law != law:
            missed.append((law.name, rss <= goal, named and named.law.name))
    assert not missed, str(missed)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1e6), (1e7, -1e-12)])
def test_the_proposer_finds_a_law_whatever_the_units(x_unit, y_unit):
    _, named = after_a_turn(X * x_unit, y_unit * 5 * X**3 / (4**3 + X**3), 0.02 * y_unit)
    assert named.law.name == "Hill"
    assert constants_of(named) == pytest.approx({"Vmax": 5 * y_unit, "K": 4 * x_unit, "n": 3}, rel=0.03, abs=0)


def test_years_count_from_their_origin():
    years = np.arange(1990, 2020, 0.1)
    _, named = after_a_turn(years, 3 + 0.2 * (years - 1990) + np.sin(2 * np.pi * (years - 1990) / 0.4 + 1), 0.05)
    assert named.law.name == "wave on a line"
    assert "a - 1990" in to_text(named.structure.form.expression, ["a", *named.structure.form.names])
    assert constants_of(named) == pytest.approx({"a_": 3, "b": 0.2, "A": 1, "period": 0.4, "phi": 1}, rel=0.05)


def test_a_law_of_two_columns_is_tried_in_both_orders():
    X = np.random.default_rng(0).uniform(0.1, 8, (40, 2))
    _, named = after_a_turn(X, 7 * X[:, 1] / (2 * (1 + X[:, 0] / 3) + X[:, 1]), 0.01)
    assert named.law.name == "competitive inhibition"
    assert constants_of(named) == pytest.approx({"Vmax": 7, "Km": 2, "Ki": 3}, rel=0.05)


def test_among_many_columns_only_one_that_could_suffice_costs_work():
    X = np.random.default_rng(0).uniform(1, 5, (200, 5))
    assert after_a_turn(X, 9 / (1 + np.exp(6 - 2 * X[:, 3])), 0.1)[1].law.name == "logistic"
    search = search_of(X, X.prod(axis=1) + X[:, 0])
    search.score(parse("1.0*a*b*c*d*e", "abcde"))
    assert not list(KnownLaws().propose(search)) and search.budget.evaluations < 5


def test_a_users_law_is_found_and_named(tmp_path):
    (tmp_path / "mine.toml").write_text("[Mine]\nformula = 'A*exp(p*ln(t))/(1 + (t/t0)**5); t0 > 0'\ninputs = ['t']")
    _, named = after_a_turn(X, 2 * X**1.3 / (1 + (X / 4) ** 5), 0.01, Catalogue.load([tmp_path / "mine.toml"]))
    assert named.law.name == "Mine"
    assert constants_of(named) == pytest.approx({"A": 2, "p": 1.3, "t0": 4}, rel=0.02)


@pytest.mark.parametrize(
    ("text", "name", "constants"),
    [
        ("2.5*a/(0.5*a + 1)", "Michaelis-Menten", {"Vmax": 5, "Km": 2}),
        ("1/(0.2 + 0.4/a)", "Michaelis-Menten", {"Vmax": 5, "Km": 2}),
        ("1.5*2.0**a", "exponential growth", {"y0": 1.5, "r": math.log(2)}),
        ("exp(1.0 - 0.3*a)", "exponential decay", {"y0": math.e, "k": 0.3}),
        ("3.0*(1 + tanh(0.5*a - 2.0))", "logistic", {"K": 6, "r": 1, "x0": 4}),
        ("3.0*tanh(0.6*log(a/2.0)) + 4.0", "four-parameter logistic", {"y0": 1, "yinf": 7, "EC50": 2, "n": 1.2}),
        ("exp(-0.5*a**2 + 3.0*a - 4.5)", "Gaussian", {"A": 1, "mu": 3, "sigma": 1}),
        ("-2.0*cos(1.5*a + 40.0)", "sine wave", {"A": 2, "omega": 1.5, "phi": 40 - 12.5 * math.pi}),
        ("max(2.0, 1.5*a - 7.0)", "hinge", {"c": 2, "slope": 1.5, "x0": 6}),
    ],
)
def test_any_spelling_is_recognised(text, name, constants):
    named = recognise(parse(text, "a"), search_of(X, X).scorer)
    assert (named.law.name, constants_of(named)) == (name, pytest.approx(constants))


@pytest.mark.parametrize(
    "text", ["a/sqrt(0.04*a + 5.6)", "1/(a + 1.33)**2", "2.0*a/(a - 0.1)", "5.0*a/(a + 2)", "3.0", "2.0*a*sin(1.3*a)"]
)
def test_a_near_relative_is_not(text):
    assert recognise(parse(text, "a"), search_of(X, X).scorer) is None


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("5*a/(a + 2)", "Michaelis-Menten"),
        ("5.3*a/(a + 1)", "Michaelis-Menten"),
        ("2 + 1.5*max(a - 6, 0)", "hinge"),
        ("3/(1 + exp(4 - 1.3*a))", "logistic"),
        ("a**(3/2)", None),
        ("2*a*sin(3*a)", None),
    ],
)
def test_a_formula_with_exact_numbers_is_a_special_case_of_the_law_in_which_they_are_free(text, name):
    law = special_case_of(canonical(parse(text, "a")), search_of(X, X).scorer)
    assert (law and law.name) == name


@pytest.mark.parametrize("formula", ["P*x/(Q + x)", "1/(P + Q/x)"])
def test_a_users_law_goes_before_a_shipped_one_of_its_form(formula, tmp_path):
    (tmp_path / "mine.toml").write_text(f"[Mine]\nformula = '{formula}'")
    scorer = search_of(X, X, Catalogue.load([tmp_path / "mine.toml"])).scorer
    assert recognise(canonical(parse("5.0*a/(a + 2.0)", "a")), scorer).law.name == "Mine"


def test_the_ends_of_a_falling_curve_have_names_that_are_true():
    best = solve("auto", X, 8 + 89 / (1 + (X / 2) ** 1.5), formula="4PL").model.best
    assert dict(zip(best.form.names, best.values)) == pytest.approx({"y0": 97, "yinf": 8, "EC50": 2, "n": 1.5})
    names = {name for law in LAWS.laws for called in (law.name, *law.aliases) for name in law.called(called).constants}
    assert not names & {"top", "bottom", "upper", "lower", "drop", "rise"}


def test_a_law_that_needs_its_column_named_lists_the_tables():
    with pytest.raises(InputError, match=r"as in michaelis-menten\(a\). The table's inputs are a.* b"):
        solve("auto", np.c_[X, X**2], X, formula="michaelis-menten")


def test_a_law_that_repeats_a_constant_is_named_only_if_the_data_allow_the_tie():
    for exponent, name in (2.0, "Weibull peak"), (0.7, None):
        search = search_of(X, X**exponent * np.exp(-((X / 5) ** 3)) + np.random.default_rng(0).normal(0, 0.01, 30))
        named = recognise(search.score(parse("1.0*a**1.5*exp(-0.01*a**3.0)", "a")).expression, search.scorer)
        assert (named and named.law.name) == name


def test_without_the_catalogue_nothing_is_proposed_or_named():
    problem = replace(problem_with_laws(X, 2 * X + 1), laws=None)
    search = Search(Scorer(problem, problem.likelihoods[0]), Budget(), np.random.default_rng(0))
    assert not list(KnownLaws().propose(search))
    assert recognise(parse("2.5*a + 1.5", "a"), search.scorer) is None


def test_a_search_names_an_answer_whose_numbers_are_exact_and_keeps_them():
    best = solve("auto", X, 5 * X / (X + 2), options={"model": False}, max_evaluations=2500).model.best
    assert best.law == "Michaelis-Menten" and not best.form.names


def test_a_search_names_its_answer_and_a_name_fits_that_law():
    y = 5 * X / (2 + X) + np.random.default_rng(0).normal(0, 0.03, len(X))
    options = {"options": {"model": False}, "max_evaluations": 2500}
    found, given = (solve("auto", X, y, **how).model.best for how in (options, {"formula": "langmuir"}))
    assert (found.law, found.form.names) == ("Michaelis-Menten", ("Vmax", "Km"))
    assert found.values == pytest.approx([5, 2], rel=0.03)
    assert (given.law, given.form.names) == ("Langmuir", ("qmax", "K"))
    assert given.values == pytest.approx([found.values[0], 1 / found.values[1]], rel=0.02)
