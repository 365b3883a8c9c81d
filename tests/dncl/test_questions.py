import gc
import weakref

import numpy as np
import pytest
import solving

from srlab.dncl.proposer import QUESTION_COST, ModelProposer
from srlab.dncl.questions import Question, about_curves
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.scoring.scorer import Scorer
from srlab.search.state import Budget, Search

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as a search does

NAMES = list("abcdefgh")
X = np.random.default_rng(0).uniform(1, 3, (300, 8))


def search_of(law):
    problem = solving.problem_of(X, parse(law, NAMES)(X))
    return Search(Scorer(problem, problem.likelihoods[0]), Budget(), np.random.default_rng(0))


@pytest.mark.parametrize("frame", ["{} + b", "{}*b", "b/(1 + {})", "b*exp(-{})"])
def test_the_wanted_values_are_those_of_the_true_part(frame):
    formula, a = parse(frame.format("a"), NAMES), Expression.variable(0)
    question = Question(formula, formula.nodes(a.codes[0])[0], (a,))
    shown, wanted, *_ = question.wanted(search_of(frame.format("sqrt(a)")))
    assert len(shown) >= len(X) / 2
    np.testing.assert_allclose(wanted, np.sqrt(shown[:, 0]))


def test_a_part_that_cannot_help_is_not_asked_about():
    formula = parse("0*a + b", NAMES)
    assert Question(formula, 3, (Expression.variable(0),)).wanted(search_of("a + b")) is None


def test_a_curve_is_shown_with_its_noise_averaged_out():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (2000, 3))
    problem = solving.problem_of(X, X[:, 2] * np.tanh(X[:, 0] / X[:, 1]) + 0.1 * rng.standard_normal(len(X)))
    search = Search(Scorer(problem, problem.likelihoods[0]), Budget(), rng)
    search.score(parse("0.9*c*a/(a + 0.4*b)", NAMES))
    question = next(about_curves(search))
    shown, wanted, *_ = question.wanted(search)
    order = np.argsort(shown[:, 0])
    found = question.frame(search)(
        np.column_stack([X, np.interp(question.arguments[0](X), shown[order, 0], wanted[order])])
    )
    assert len(shown) < 100 and np.std(found - X[:, 2] * np.tanh(X[:, 0] / X[:, 1])) < 0.03


def test_the_model_mends_a_part_of_a_formula_that_is_too_wide_for_it():
    search, proposer = search_of("c*d*e*f*g*h/(1 + 0.8*a*b)"), ModelProposer(None)
    search.score(parse("c*d*e*f*g*h*exp(-0.2*a*b)", NAMES))
    for _ in range(3):
        proposer.propose(search)
    assert search.is_exact()


def test_the_solver_asks_the_model_about_the_smaller_table_of_a_divided_problem(monkeypatch):
    ask, spent = ModelProposer.propose, {}

    def about_parts(proposer, search):
        if (width := search.X.shape[1]) < 4:
            before = search.budget.screened
            ask(proposer, search)
            spent[width], search.budget.max_evaluations = search.budget.screened - before, 0
        return ()

    monkeypatch.setattr(ModelProposer, "propose", about_parts)
    y = parse("a*exp(-0.6*b*c/d)*cos(2.2*b*c/d)", NAMES)(X)
    off = dict.fromkeys(["curves", "pursuit", "products", "known_laws", "terms", "local_search", "evolution"], False)
    solving.solve("auto", X[:, :4], y, max_evaluations=8000, options=off | {"model": True})
    assert list(spent) == [1] and spent[1] >= QUESTION_COST


def test_a_question_is_counted_is_asked_once_and_keeps_no_search_alive():
    search, proposer, spent = search_of("a"), ModelProposer(None), []
    search.columns, draws = (0,), search.rng.bit_generator.state
    for _ in range(12):
        proposer.propose(search)
        spent.append(search.budget.screened)
    assert spent[0] >= QUESTION_COST > spent[-1] - spent[-2]
    assert search.rng.bit_generator.state == draws
    search = weakref.ref(search)
    gc.collect()
    assert search() is None
