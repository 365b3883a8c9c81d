"""Templates and definitions: how they are read, and how a formula is taken apart by them."""

import numpy as np
import pytest

from srlab.errors import InputError
from srlab.expr.definitions import read_definitions
from srlab.expr.form import read_form
from srlab.expr.template_text import read_template, template_notes
from srlab.expr.text import parse, to_text
from srlab.fitting.tied import Tied
from srlab.problem.dataset import Rows
from srlab.problem.defined import Defined
from srlab.problem.template import Template
from srlab.scoring.prior import Estimated

COLUMNS, HILL = {"x": 0, "z": 1}, "hill(u, n) = u**n/(1 + u**n)"


def template(text):
    return read_template(text, COLUMNS, 2, {"y": "is the target"})


def formula(text):
    return parse(text, "xz")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a*x + b", "no unknown function"),
        ("f(g(x))", r"at 'f\(g\(x\)\)'.*inside another"),
        ("f(x) + f(x, z)", r"at 'f\(x, z\)' \(character 8\): f has 2 arguments here, and 1 before"),
        ("f(X)", "must hold a column; the inputs are x, z"),
        ("f()", "f needs an argument"),
        ("f(y)", "'y', which is the target"),
        ("x(z + 1)", "x is a column or a constant.*a product needs a"),
        ("f(x)*f", "f needs its argument in round brackets"),
        ("f(x)*exp(-g(z)", "never closed"),
        ("f(x); k > 0", "'k' is not a constant"),
        ("+".join(f"f{i}(x)" for i in range(9)), "limits are 8 unknown functions"),
        ("+".join(["f(x)"] * 41), "41 places"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_template_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        template(text)


def test_a_mistyped_function_shows_in_a_note():
    assert "did you mean exp?" in " ".join(template_notes(template("f(x)*expp(z)")))
    assert "did you mean" not in " ".join(template_notes(template("f(x)*rate(z)")))


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["f(u) = 1 + f(u)"], r"at 'f' \(character 12\): f may not call itself"),
        (["f(u) = g(u)", "g(u) = f(u)"], "unknown function 'g'"),
        (["exp(u) = u"], "exp is built in"),
        (["x(u) = u"], "x is a column"),
        (["f(u) = u", "f(u) = 2*u"], "defined twice"),
        (["f(u, u) = u"], "taken twice"),
        (["f(u, n) = u"], "does not use n"),
        (["f(u) = a*u"], "at 'a'.*a is not an argument of f"),
        (["f(u) = x*u"], "x is not an argument of f"),
        (["f(u, 2) = u"], "at '2'.*write it as"),
        (["u + 1"], "write it as"),
        (["f(u) = u; g(u) = u"], "each definition by itself"),
        ([HILL, "g(u) = hill(u)"], "hill takes 2 arguments, not 1"),
        (["f0(u) = u*u", *(f"f{i + 1}(u) = f{i}(f{i}(u))" for i in range(30))], "more than 5,000 parts"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_definition_is_refused_with_its_cause(texts, cause):
    with pytest.raises(InputError, match=cause):
        read_definitions(texts, COLUMNS)


def test_a_definition_is_written_out_and_may_use_an_earlier_one():
    defined = read_definitions([HILL, "square_hill(x) = hill(x, 2)"], ["z"])
    form = read_form("a*square_hill(z/K)", COLUMNS, 2, {}, defined)[0]
    assert to_text(form.expression, ["x", "z", *form.names]) == "a*(z/K)**2/(1 + (z/K)**2)"


@pytest.mark.parametrize(
    ("text", "written", "owners"),
    [
        ("f(x) - f(z)", "2.0*x**1.5 - 2.0*z**1.5", [0, 1, 0, 1]),
        ("f(x) - f(z)", "2.0*x**1.5 - 2.1*z**1.5", None),
        ("f(x) - f(z)", "2.0*x - 2.0*sin(z)", None),
        ("f(x)*g(z)", "(x + z)*z", None),
        ("0.5*f(x/z)", "0.5*(0.5*exp(x/z))", [-1, 0]),
        ("0.5*f(x/z)", "0.6*exp(x/z)", None),
        ("f(x/z)", "x/z + x", None),
        ("k*f(x - k)", "3.0*((x - 3.0)*sin(2.0*(x - 3.0)))", [0, 0, 1, 0]),
        ("k*f(x - k)", "3.0*sin(x - 4.0)", None),
        ("f(x, z, x*z) + f(z, x, x)", "x*z + z*x", []),
    ],
)
def test_a_formula_obeys_a_template_only_with_one_body_for_each_function(text, written, owners):
    layout = Template(template(text))
    assert layout.allows(formula(written)) == (owners is not None)
    assert owners is None or layout.read(formula(written)).owners.tolist() == owners


def test_the_canonical_form_stays_within_the_functions():
    layout = Template(template("f(x)*exp(-g(z))"))
    assert layout.canonical(formula("exp(x)*exp(-(z + z))")) == formula("exp(x)*exp(-(2*z))")


def test_a_call_keeps_its_constants_tied_and_costs_one_operator():
    layout, start = Defined(read_definitions([HILL])), formula("1.1*((x/1.2)**1.3/(1 + (x/1.2)**1.3))")
    X = np.asfortranarray(np.random.default_rng(0).uniform(0.2, 5, (30, 2)))
    rows = Rows(X, formula("3.0*(0.6*x)**2.5/(1 + (0.6*x)**2.5)")(X))
    fitted = Tied(layout, 2).descend(layout.canonical(start), rows, np.ones(30), 50, 1e-12)[1]
    assert fitted.constants == pytest.approx([3, 0.6, 2.5, 0.6, 2.5])
    price = Estimated().form
    assert 0 < layout.price(fitted, 2, price) - price(formula("3.0*exp(0.6*x)"), 2) < 2
    assert layout.price(fitted, 2, price) < price(fitted, 2) - 5
