"""Rival formulas and derived quantities."""

import math

import numpy as np
import pytest
from solving import answer, problem_of

from srlab.errors import InputError
from srlab.tables.table import Table

X = np.array([0.02, 0.02, 0.06, 0.06, 0.11, 0.11, 0.22, 0.22, 0.56, 0.56, 1.1, 1.1])
Y = np.array([70, 52, 95, 109, 121, 141, 157, 150, 193, 199, 205, 202.0])
SATURATING = "V*x/(K + x)"


def fit(formula, x=X, y=Y, **options):
    return answer(Table.of(x[:, None], y, ["x"]), formula=formula, **options).model


def test_rivals_keep_their_order_and_get_akaike_weights():
    model = fit(["a + b*x + c*x**2", SATURATING, "a + b*log(x)", "a + b*x"])
    # statsmodels 0.14: aicc(OLS(...).fit().llf, 12, constants + 1); for the second, from lmfit's aic
    criteria = np.array([112.455304, 96.859699, 94.536754, 122.797258])
    assert [rival.aicc for rival in model.rivals] == pytest.approx(criteria)
    weights = np.exp(-criteria / 2) / np.exp(-criteria / 2).sum()
    assert [rival.probability for rival in model.rivals] == pytest.approx(weights, rel=1e-5)
    assert len(model.front) == 4 and model.rivals[2].row == model.chosen and model.best.form.names == ("a", "b")
    for rival in model.rivals:
        assert eval(rival.formula, {"x": X, "log": np.log}) == pytest.approx(
            model.front[rival.row].expression(X[:, None])
        )


def test_aicc_counts_only_what_a_likelihood_estimates():
    residuals = np.log(Y) - np.polyval(np.polyfit(np.log(X), np.log(Y), 1), np.log(X))
    cost = 6 * math.log(2 * math.pi * math.e * np.mean(residuals**2)) + np.log(Y).sum()
    assert fit("a*x**b", noise="log").rivals[0].aicc == pytest.approx(2 * cost + 2 * 3 + 2 * 3 * 4 / (12 - 3 - 1))
    problem = problem_of(X, Y)
    scatters = [one for one in problem.likelihoods if one.kind != "poisson"]
    for one in scatters:
        grids = [part.grids(problem.data) for part in (one.shape, one.tail, one.correlation)]
        assert one.parameters == 1 + sum(map(len, grids))
    prices = {one.kind: one.price(12) for one in reversed(scatters)}
    assert prices["log"] == pytest.approx(prices["proportional"] + math.log(12) / 2)


def test_a_rival_is_named_whether_it_was_asked_for_by_name_or_written_out():
    by_name, written, other = (
        model := fit(["michaelis-menten", "x/(p + q*x)", "a*x**0.37"], derive="r = Vmax/Km")
    ).rivals
    assert (by_name.law, written.law, other.law) == ("Michaelis-Menten", "Michaelis-Menten", None)
    assert by_name.aicc == pytest.approx(written.aicc) and by_name.probability == pytest.approx(0.5, abs=0.01)
    assert model.chosen == by_name.row and model.derived[0].value == pytest.approx(
        3287.57, rel=1e-4
    )  # a tie goes first


def test_a_rival_that_cannot_be_fitted_does_not_cost_the_others():
    model = fit(["a*log(-x)", SATURATING])
    assert model.rivals[0] == ("a*log(-x)", math.inf, 0.0, None, None) and model.rivals[1].probability == 1
    assert model.warnings[0].startswith("could not fit a*log(-x): found no constants")
    with pytest.raises(InputError, match=r"a\*log\(-x\).*a\*sqrt\(-x\)"):
        fit(["a*log(-x)", "a*sqrt(-x)"])


@pytest.mark.parametrize("rows", [4, 5])
def test_with_too_few_rows_for_aicc_fewer_constants_go_first(rows):
    model = fit(["a + b*x + c*x**2", "a + b*x", SATURATING], X[1::2][:rows], Y[1::2][:rows])
    assert model.rivals[0][1:3] == (math.inf, 0) and model.best.form.names == ("V", "K")
    assert math.isinf(model.rivals[2].aicc) == (rows == 4) and sum(
        r.probability for r in model.rivals
    ) == pytest.approx(1)
    assert any("c*x**2: too few rows: its AICc needs 6" in warning for warning in model.warnings)


def test_rivals_share_the_likelihood_that_auto_chooses():
    x = np.geomspace(1, 1000, 60)
    model = fit(["a*x + b", "a*x**p"], x, 2 * x**1.3 * np.random.default_rng(0).normal(1, 0.03, 60), noise="auto")
    assert len({member.noise.kind for member in model.front}) == 1 and not model.best.noise.is_even
    assert model.best.values == pytest.approx([2, 1.3], rel=0.02)


def test_a_derived_quantity_has_lmfits_error_and_profile():
    ratio, inverse = fit(SATURATING, derive=["ratio = V/K", "inverse = 1/ratio"]).derived
    # lmfit 1.3: a parameter with expr="V/K", and conf_interval of the form that has the ratio as a constant
    assert ratio[1:5] == pytest.approx((3287.57, 329.58, 2617.39, 4194.92), rel=5e-4)
    expected = 1 / ratio.value, ratio.stderr / ratio.value**2, 1 / ratio.high, 1 / ratio.low
    assert inverse.name == "inverse" and inverse[1:5] == pytest.approx(expected, rel=1e-3)


def test_constants_that_are_not_determined_spoil_only_what_uses_them():
    fine, lost, number = fit("a*b*x + c", derive=["fine = 2*c", "lost = 2*a", "number = 2*pi"]).derived
    assert fine.stderr == pytest.approx(2 * fit("a*x + c").best.stderr[1], rel=0.06) and math.isinf(lost.stderr)
    assert number[1:5] == (2 * math.pi, 0, 2 * math.pi, 2 * math.pi)


@pytest.mark.parametrize(
    ("formula", "texts", "cause"),
    [
        (SATURATING, "h = log(2)/k", "cannot derive h: unknown constant 'k'.*K, V"),
        (SATURATING, "h = V*x", "unknown constant 'x'"),
        (SATURATING, ["h = 2*g", "g = V"], "unknown constant 'g'"),
        (SATURATING, ["h = V", "h = K"], "derived twice"),
        (SATURATING, "K = 2*V", "a constant has that name"),
        (SATURATING, "V/K", "write what to derive as"),
        (SATURATING, "h = V/", "cannot read"),
        (None, "h = 1/nonsense", "unknown constant 'nonsense'.*c1, c2"),
    ],
)
def test_a_bad_derivation_is_refused_before_the_fit(formula, texts, cause, monkeypatch):
    monkeypatch.setattr("srlab.methods.load", None)
    with pytest.raises(InputError, match=cause):
        fit(formula, derive=texts)


def test_what_the_answer_lacks_comes_from_the_most_probable_rival_that_has_it():
    texts = ["ratio = V/K", "inverse = 1/ratio", "slope = b", "odd = log(-K)", "mixed = ratio*b"]
    model = fit(["V + K*x", SATURATING, "a + b*log(x)"], derive=texts)
    alone = fit(SATURATING, derive=texts[:2]).derived
    assert np.array([one[1:5] for one in model.derived[:2]]) == pytest.approx(np.array([one[1:5] for one in alone]))
    assert model.derived[2].value == model.best.values[1] and np.isnan([one[1:5] for one in model.derived[3:]]).all()
    assert any(text.startswith(f"derived ratio from {SATURATING} [Michaelis-Menten], which") for text in model.warnings)
    assert "could not derive odd: it has no finite value at the fitted constants" in model.warnings
    assert "could not derive mixed: no one formula has all of K, V, b" in model.warnings


def test_after_a_search_a_law_that_lost_lends_its_constants_and_any_other_name_is_refused():
    texts = ["ratio = Vmax/Km", "power = n", "age = period"]
    options = {"noise": "constant", "max_evaluations": 2500, "options": {"model": False}}
    found = answer(Table.of(X[:, None], Y, ["x"]), derive=texts, **options)
    ratio, power, age = found.model.derived
    assert ratio.value == pytest.approx(3287.57, rel=1e-3) and ratio.low < ratio.value < ratio.high
    assert power.low < power.value < power.high and any("which is not the answer" in w for w in found.model.warnings)
    assert math.isnan(age.value) and len(found.refusals) == 1 and "no constant 'period'" in found.refusals[0]
    assert found.refusals[0] in found.model.warnings


def test_a_constant_that_rewriting_has_changed_is_not_derived_from():
    year = np.arange(1990.0, 2010)
    y = 900 * np.exp(-0.2 * (year - 1990)) * np.random.default_rng(0).normal(1, 0.01, 20)
    assert fit("a*exp(b*x)", year, y, derive="half = -log(2)/b").derived[0].value == pytest.approx(3.47, rel=0.03)
    with pytest.raises(InputError, match=r"cannot derive then: .* give the formula as a\*exp\(b\*\(x - 1990\)\)"):
        fit("a*exp(b*x)", year, y, derive="then = a*exp(b*2000)")
    with pytest.raises(InputError, match="cannot derive then: as it is written, a is too extreme"):
        fit("a*x**b", year, 5 * (year / 2000) ** 60, derive="then = a*2000**b")
    then, tiny = fit("a*exp(b*(x - 1990))", year, y, derive=["then = a*exp(b*10)", "tiny = 1e-200*then"]).derived
    assert then.value == pytest.approx(122, rel=0.02) and tiny.stderr * 1e200 == pytest.approx(then.stderr)


def test_after_a_search_the_constants_go_by_number():
    x = np.arange(1.0, 21.0)
    y = 2.537 * x + np.random.default_rng(0).normal(0, 0.01, 20)
    model = fit(None, x, y, derive=["twice = 2*c1", "absent = c9"], max_evaluations=200)
    assert model.derived[0][1:3] == pytest.approx((2 * model.best.values[0], 2 * model.best.stderr[0]))
    assert any("could not derive absent" in warning for warning in model.warnings)
