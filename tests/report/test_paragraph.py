"""The paragraph of methods claims what the run did, and nothing else."""

import pickle

import numpy as np
import pytest

import srlab
from srlab import SymbolicRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = np.linspace(1, 10, 12)[:, None]
Y = 7 * X[:, 0] / (2 + X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 12)
SEARCH = {"time_limit": None, "max_evaluations": 300}
FORM = "V*x0/(K + x0)"


@pytest.mark.parametrize(
    ("options", "errors", "said", "unsaid"),
    [
        (
            {"formula": f"{FORM}; K > 0"},
            {},
            [f"y = {FORM}", "no search", "K > 0", "profile", "Student's t with 10 degrees"],
            ["prior", "evaluations", "AICc", "mixture", "weight", "favoured"],
        ),
        ({"formula": FORM}, {"sigma": 0.1, "sigma_of": {0: 0.1}}, ["chi-square", "errors of x0"], ["Student"]),
        ({"formula": FORM}, {"sample_weight": [0] + [1] * 11}, ["11 observations", "given weight"], ["chi-square"]),
        (
            {"formula": ["a*x0", FORM], "derive": "e = V/K"},
            {},
            ["rival formulas y = a*x0", f"best was y = {FORM}", "e = V/K"],
            [],
        ),
        ({"formula": "7*x0/(2 + x0)"}, {}, ["no constants"], ["interval", "maximum likelihood"]),
        (
            SEARCH | {"known_laws": False, "noise": "constant", "max_size": 9},
            {},
            ["budget of 300", "known laws was not used", "at most 9", "of the evidence"],
            ["time limit of", "favoured", "AICc"],
        ),
    ],
)
def test_each_claim_has_its_cause(options, errors, said, unsaid):
    text = SymbolicRegressor(random_state=5, **options).fit(X, Y, **errors).methods_
    assert [words for words in [f"srlab {srlab.__version__}", "seed 5", *said] if words not in text] == []
    assert [words for words in unsaid if words in text] == []


def test_the_report_ends_with_the_run_that_was_made_whatever_has_been_set_since(tmp_path):
    model = SymbolicRegressor(formula=FORM, random_state=5).fit(X, Y)
    pickle.loads(pickle.dumps(model.set_params(random_state=6))).report(tmp_path / "page.html")
    last = (tmp_path / "page.html").read_text(encoding="utf-8").rpartition("<h2>")[2]
    assert last.startswith("Methods") and "seed 5" in last


def test_an_outlier_is_reported_with_students_degrees_of_freedom_and_no_advice():
    with pytest.warns(UserWarning, match="; if that is an error"):
        model = SymbolicRegressor(formula=FORM, robust=True).fit(X, Y + 30 * (np.arange(12) == 5))
    assert "Student's t with 1 degree of freedom (estimated)" in model.methods_
    assert "taken as outliers" in model.methods_ and "if that is" not in model.methods_


@pytest.mark.parametrize(("y", "has_bare_term"), [(5 + 0 * X[:, 0], False), (7.3 + X[:, 0] ** 2, True)])
def test_free_coefficients_are_claimed_only_where_a_term_has_none(y, has_bare_term):
    model = SymbolicRegressor(random_state=5, known_laws=False, **SEARCH)
    model.fit(X, y + np.random.default_rng(0).normal(0, 0.1, 12))
    assert ("free coefficient" in model.methods_) == has_bare_term


def test_with_trials_the_formula_is_for_the_probability():
    model = SymbolicRegressor(formula="x0/(K + x0)").fit(X, np.round(Y), trials=7)
    assert "P(y) = x0/(K + x0)" in model.methods_
