import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from solving import problem_of, solve

from srlab import SymbolicRegressor
from srlab.export import saved
from srlab.expr.form import Form
from srlab.expr.text import parse
from srlab.methods import Effort
from srlab.methods.searching import choose
from srlab.problem.noise import Noise
from srlab.results.bands import bands
from srlab.results.equivalents import Equivalents
from srlab.results.model import Equation
from srlab.scoring.scorer import Scorer

X = np.linspace(0.5, 4, 12)
Y = 5.3 * X / (3.4 + X) + np.random.default_rng(0).normal(0, 0.06, 12)
CURVES = "5.3*a/(3.4 + a)", "3.5*(1 - exp(-0.4*a))"
GRID, EVEN = np.linspace(0.5, 8, 7)[:, None], Noise("constant", 0.3)


def among(*texts, x=X, y=Y, **question):
    problem = problem_of(x, y, noise="constant", known_laws=False, **question)
    return choose([parse(text, "ab") for text in texts], problem, Effort(), polish=False)


def member(text, probability, variance=0.0, dof=5, noise=EVEN):
    formula = parse(text, "ab")
    form, covariance = Form.naming(formula, 2, ["c"]), np.array([[variance]])
    return Equation(form, formula.constants, covariance, 0.9, 1.0, dof, noise, probability=probability)


def test_odds_are_those_of_the_scores():
    model, problem = among(*CURVES).model, problem_of(X, Y, noise="constant", known_laws=False)
    scorer = Scorer(problem, problem.likelihoods[0])
    first, second = model.alternatives[:2]
    scores = [scorer.candidate(equation.expression).score for equation in (first, second)]
    assert first is model.best and np.log(first.probability / second.probability) == pytest.approx(
        np.ptp(scores) / 1.25, 1e-3
    )
    probabilities = [equation.probability for equation in model.alternatives]
    assert probabilities == sorted(probabilities, reverse=True) and 0.98 < sum(probabilities) <= 1


def test_spellings_of_one_function_are_one_and_other_functions_are_not():
    problem = problem_of(X, Y)
    spellings = Equivalents(Scorer(problem, problem.likelihoods[0]))
    same = CURVES[0], "1/(0.2 + 0.6/a)", "1.6*a/(1.1 + 0.3*a)"
    other = CURVES[1], "5.3*a/(3.4 + a**1.01)", "5.3*a/(3.4 + a) + 0.001"
    assert len({spellings.first(parse(text, "a")) for text in same}) == 1
    assert len({spellings.first(parse(text, "a")) for text in (same[0], *other)}) == 4


def test_formulas_that_meet_only_at_the_rows_are_distinct():
    problem = problem_of(np.repeat([1.0, 4.0], 4), np.repeat([2.0, 5.0], 4) + np.tile([0.1, -0.1], 4))
    spellings = Equivalents(Scorer(problem, problem.likelihoods[0]))
    assert spellings.first(parse("1.1*a + 1.1", "a")) != spellings.first(parse("2.1*a**0.6", "a"))


def test_an_exact_law_is_sure():
    found = solve("auto", X, 2.5 * X**2, max_evaluations=500)
    assert found.model.best.probability > 0.99 and not found.model.contenders and found.next_measurement is None


def test_the_next_measurement_is_where_the_contenders_part():
    found = among(*CURVES)
    assert found.model.contenders and found.next_measurement == {"a": 4.88}  # the two level off at different heights


def test_a_formula_with_one_number_set_free_is_no_contender():
    x = np.linspace(1, 9, 20)
    model = among("a**2/2", x=x, y=0.503 * x**2 + np.random.default_rng(0).normal(0, 0.3, 20)).model
    assert {len(equation.values) for equation in model.alternatives[:2]} == {0, 1}
    assert 10 * model.others[0].probability > model.best.probability and not model.others[0].tied


def test_a_formula_with_no_constant_has_a_band_that_holds_a_near_miss():
    x = np.linspace(1, 9, 20)
    y = 1.004 * x**2 + np.random.default_rng(0).normal(0, 0.5, 20)
    model = among("a**2", x=x, y=y).model
    table, own = (model.predict(x[:, None], index, 0.95) for index in (None, model.chosen))
    assert not len(model.best.values) and len(model.others) and (own["confidence_low"] == own["confidence_high"]).all()
    assert (table["confidence_low"] < 1.004 * x**2).all() and (1.004 * x**2 < table["confidence_high"]).all()


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_bands_are_the_quantiles_of_the_mixture(level):
    parts = [(2.1, 0.6, 0.01, 3), (2.6, 0.25, 0.2, 8), (-4.1, 0.05, 0.5, 30)]
    table = bands([member(f"{slope}*a", *rest) for slope, *rest in parts], np.array([[3.0, 0.0]]), level)
    for kind, noise in ("confidence", 0), ("prediction", 0.3):

        def below(y, share, noise=noise):
            each = (p * stats.t.cdf(y, dof, 3 * slope, np.hypot(3 * v**0.5, noise)) for slope, p, v, dof in parts)
            return sum(each) / 0.9 - share

        expected = [optimize.brentq(below, -99, 99, ((1 + sign * level) / 2,)) for sign in (-1, 1)]
        assert [table[f"{kind}_{side}"][0] for side in ("low", "high")] == pytest.approx(expected, rel=2e-3)


def test_a_formula_takes_no_part_where_it_has_no_value():
    first, rows = member("2.1*a", 0.5, 0.01), np.array([[3.0, np.nan], [3.0, -1.0], [3.0, 99.0]])
    mixed, own = (bands(some, rows, 0.95)["confidence_high"] for some in ([first, member("1.1*sqrt(b)", 0.5)], [first]))
    assert mixed == pytest.approx([own[0], own[1], 1.1 * 99**0.5], rel=1e-5)


@pytest.mark.parametrize(
    ("noise", "expected"),
    [(Noise("log", 0.8), stats.lognorm(0.8, scale=6.3).interval(0.95)), (Noise("poisson", 1), (2, 12))],
)
def test_a_new_measurement_follows_the_noises_own_distribution(noise, expected):
    rows = np.array([[3.0, 0.0], [0.01, 0.0]])
    table = bands([member("2.1*a", 0.5, dof=10**6, noise=noise)] * 2, rows, 0.95)
    assert (table["prediction_low"][0], table["prediction_high"][0]) == pytest.approx(expected, rel=1e-4)
    assert all((edge >= 0).all() for edge in bands([member("2.1*a", 1, 9.0, noise=noise)], rows, 0.95).values())


def test_bands_survive_a_file_and_a_pickle(tmp_path):
    model = among(*CURVES).model
    saved.save(model, tmp_path / "model.json")
    copy = pickle.loads(pickle.dumps(SymbolicRegressor.load(tmp_path / "model.json")))._model
    np.testing.assert_equal(copy.predict(GRID, None, 0.9), model.predict(GRID, None, 0.9))
    np.testing.assert_equal(copy.best.intervals, model.best.intervals)
    alone = replace(model, others=()).predict(GRID, None, 0.9)
    assert alone["confidence_low"][-1] != model.predict(GRID, None, 0.9)["confidence_low"][-1]


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("rows", [20, 1500])
def test_the_form_given_as_a_start_stays_on_the_front(rows, noise):
    x = np.linspace(1, 4, rows)
    y = 2.7 * x + np.random.default_rng(0).normal(0, noise, rows)
    model = solve("auto", x, y, start="p*tanh(q*a)", max_evaluations=300).model
    assert model.best.complexity == 3 and sum("tanh" in e.text("a") and len(e.values) == 2 for e in model.front) == 1


def test_a_known_law_is_written_in_the_usual_way_unless_that_is_not_allowed():
    def best(**question):
        problem = problem_of(X, Y, noise="constant", **question)
        return choose([parse("1/(0.2 + 0.6/a)", "a")], problem, Effort(), polish=False).model.best

    named, given = best(), solve("auto", X, Y, formula="Vmax*a/(Km + a)").model.best
    assert (named.law, named.form.names) == ("Michaelis-Menten", ("Vmax", "Km")) and "Langmuir" in named.aliases
    np.testing.assert_allclose(named.intervals, given.intervals, rtol=1e-4)
    assert "*" not in best(operators="+/").text("a")


@pytest.mark.parametrize(("kind", "most"), [("poisson", np.inf), ("binomial", 1)])
@pytest.mark.parametrize("count", [1, 2])
def test_bands_stay_possible_where_the_formula_does_not(kind, most, count):
    rows = np.array([[-1.0, 0.0], [0.01, 0.0], [0.47, 0.0], [0.6, 0.0]])
    table = bands([member("2.1*a", 0.5, 2.0, noise=Noise(kind, 1))] * count, rows, 0.95)
    assert all(((edge >= 0) & (edge <= most)).all() for edge in table.values())


@pytest.mark.parametrize(("text", "variance"), [("4e205*a", np.inf), ("2.2*a", np.nan), ("2.2*a", 1e280)])
def test_one_alternative_that_overflows_does_not_spoil_the_bands(text, variance):
    rows, first = np.array([[3.0, 0.0]]), member("2.1*a", 0.96, 0.01)
    mixed, own = (bands(some, rows, 0.95) for some in ([first, member(text, 0.04, variance)], [first]))
    np.testing.assert_allclose([*mixed.values()], [*own.values()], rtol=0.15)


@pytest.mark.parametrize("share", [1e-6, 0.025, 0.5, 0.975, 1 - 1e-6])
def test_the_quantiles_of_counts_are_scipys_at_any_mean(share):
    means = np.geomspace(0.01, 1e6, 2000)
    np.testing.assert_array_equal(Noise("poisson", 1).quantile(share, means), stats.poisson.ppf(share, means))
