"""How groups, units, a template's functions and required shapes are shown."""

import base64
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy
from answer_in_groups import LABELS, fitted, joint
from matplotlib.figure import Figure
from solving import problem_of

from srlab.export import formats, saved
from srlab.expr.form import Form
from srlab.expr.text import parse
from srlab.methods import Effort
from srlab.methods.question import Question
from srlab.report import plots
from srlab.report.page import render_pages
from srlab.report.paragraph import methods_paragraph
from srlab.report.summary import summary
from srlab.report.terminal import render
from srlab.results.derived import Derived
from srlab.results.diagnostics import doubts
from srlab.results.knowledge import Filled, ShapeVerdict

FOUND, VALUES, COVARIANCE = fitted()
MODEL = FOUND.model


def with_best(found, **changes):
    return replace(found, model=replace(found.model, front=(replace(found.model.best, **changes),)))


def test_the_terminal_has_the_form_the_shared_constants_and_a_row_for_each_group():
    lines = render(FOUND).splitlines()
    assert lines[:2] == [f"rate = Vm[state]*conc/({VALUES[0]:.4g} + conc)", "     = Vm[state]*conc/(Km + conc)"]
    assert "on 48 rows in 8 groups" in lines[3] and lines[6].startswith("Km ") and all(map(str.isprintable, lines))
    table = [line.rsplit(None, 3) for line in lines[-8:]]
    assert [row[0] for row in table[:-1]] == list(LABELS[:-1])
    np.testing.assert_allclose([float(row[3]) for row in table], np.sqrt(np.diag(COVARIANCE))[1:], rtol=0.05)


def test_a_thousand_groups_fit_a_screen_and_each_has_its_curve():
    own = MODEL.best.by_group
    own = own._replace(values=np.tile(own.values, (125, 1)), covariance=np.tile(own.covariance, (125, 1, 1)))
    found = with_best(FOUND, by_group=own)
    found = replace(found, model=replace(found.model, groups=replace(MODEL.groups, labels=tuple(range(1000)))))
    text = render(found)
    assert text.count("\n") < 24 and "995 more groups" in text
    assert float(re.search(r"\(highest\) +(\S+)", text)[1]) == pytest.approx(VALUES[1:].max(), abs=0.06)
    plots.fit_panels(found.model, found.sample)[0].draw(axes := Figure().add_subplot())
    curves = [line for line in axes.lines if line.get_gid() == "fit"]
    assert len(curves) == 1000
    np.testing.assert_allclose(curves[10].get_ydata(), joint(curves[10].get_xdata(), 2, *VALUES))


def test_json_has_each_groups_constants_and_formula():
    content = summary(FOUND)
    assert [(c["name"], c["group"]) for c in content["constants"]] == [
        *(("Vm", label) for label in LABELS),
        ("Km", None),
    ]
    assert [c["value"] for c in content["constants"]] == [*VALUES[1:], VALUES[0]]
    assert list(content["formulas"]) == list(LABELS) and content["formula"] == content["formulas"]["007"]
    assert float(sympy.parse_expr(content["formulas"]["NA"]).subs("conc", 2)) == pytest.approx(joint(2, 3, *VALUES))


def test_all_that_was_known_is_saved_and_shown_everywhere(tmp_path):
    function = Filled("f", ("u",), Form(parse("V/(K + u)", "uVK"), 1, ("Vm", "Km")))
    found = with_best(FOUND, units=("mol/s", "mol/l"), matches=(None, "the <molar> constant"), functions=(function,))
    shapes = ShapeVerdict("rate > 0", True), ShapeVerdict("convex in conc", False, 12.34)
    derived = tuple(Derived("e", 10.0 + n, 0.5, 9.0 + n, 11.0 + n, "Vm/Km", "l/s", n) for n in range(len(LABELS)))
    model = replace(found.model, shapes=shapes, template="conc*f(conc)", derived=derived)
    saved.save(model, tmp_path / "model.json")
    before, found = summary(replace(found, model=model)), replace(found, model=saved.load(tmp_path / "model.json"))
    assert summary(found) == before and before["shapes"][1] == {
        "text": "convex in conc",
        "proved": False,
        "cost": 12.34,
    }
    assert before["constants"][-1].items() >= {"unit": "mol/l", "matches": "the <molar> constant"}.items()
    assert [quantity.value for quantity in found.model.in_group("NA").derived] == [13]

    problem = problem_of(found.sample.X, found.sample.y)
    paragraph = methods_paragraph(Question(formula="Vm[state]*conc/(Km + conc)"), problem, Effort(), found)
    page = render_pages([(found, formats.exports(found.model, found.model.best), paragraph)], "srlab solve")
    text, filled = render(found), f"f(u) = Vm[state]/({VALUES[0]:.4g} + u)"
    for words in filled, "mol/l", "Km agrees with the <molar> constant", "only checked on a grid", "12.3 nats":
        assert words in text and words in paragraph
    assert "Vm differed by group, and Km was shared" in paragraph and "evidence decided" not in paragraph
    for words in "Vm (mol/s)", "e (l/s)", "13.00 ± 0.50", "(proved)":
        assert words in text and words in page
    assert "<td>&lt;b&gt;</td>" in page and "<b>" not in page and "<molar>" not in page and "<mtext>f(u)" in page
    picture = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]+)', page)[1]))
    assert set(LABELS[:-1]) <= set(picture.itertext())


def test_residuals_are_judged_in_each_rows_group():
    assert list(doubts(MODEL, FOUND.sample, False)) == []
    sample = FOUND.sample
    tilted = sample._replace(y=sample.y + 0.2 * (-1) ** sample.groups * np.log(sample.X[:, 0]))  # they cancel if pooled
    assert any("structure within the groups" in doubt for doubt in doubts(MODEL, tilted, False))
    covariance = MODEL.best.by_group.covariance.copy()
    covariance[3, 0, 0] = np.inf
    unsure = with_best(FOUND, by_group=MODEL.best.by_group._replace(covariance=covariance)).model
    assert list(doubts(unsure, sample, False)) == ["the data do not determine Vm (in 'NA'): other values fit as well"]


@pytest.mark.parametrize(
    ("name", "formula", "is_offered"),
    [
        ("Subject No.", "(1 + n)*x", True),
        ("plantID", "(1 + n)*x", True),
        ("n", "(2 + sin(2.5*n))*x", True),
        ("n", "(n + n*x + n**2 + n**3)/(n + n*x + n**2 + x*n**3)", True),
        ("n", "(1 + n)*x", False),
        ("sample (g)", "(1 + n)*x", False),
        ("number of plants", "(1 + n)*x", False),
        ("subject", "2*x", False),
    ],
)
def test_a_subjects_number_in_the_law_gets_the_offer_of_groups(name, formula, is_offered):
    X, expression = np.c_[FOUND.sample.X, FOUND.sample.groups + 1], parse(formula, "xn")
    best = replace(
        MODEL.best, form=Form(expression, 2, ()), values=np.empty(0), covariance=np.empty((0, 0)), by_group=None
    )
    columns = (*MODEL.columns, MODEL.columns[0]._replace(name=name, symbol="n"))
    model = replace(MODEL, front=(best,), columns=columns, groups=None, method="auto")
    y = expression(X) + np.random.default_rng(0).normal(0, 0.1, len(X))
    assert (
        any("--group" in doubt for doubt in doubts(model, FOUND.sample._replace(X=X, y=y, groups=None), False))
        == is_offered
    )


def test_the_command_makes_that_offer(srlab_cli):
    table = Path(__file__).parents[1] / "faults" / "subject_number.csv"
    run = srlab_cli("solve", table, "--max-evaluations", 150)
    assert "--group subject" in run.err


@pytest.mark.parametrize(("template", "decided"), [("Vm[state]*f(conc)", False), ("Vm*f(conc)", True)])
def test_the_paragraph_says_who_decided_which_constants_differ(template, decided):
    found = replace(FOUND, model=replace(FOUND.model, method="auto"))
    problem = problem_of(found.sample.X, found.sample.y)
    assert ("evidence decided" in methods_paragraph(Question(template=template), problem, Effort(), found)) == decided
