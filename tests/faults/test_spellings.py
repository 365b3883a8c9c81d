import numpy as np
import pytest
from solving import solve

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.text import parse, to_text
from srlab.fitting.constants import fit_constants
from srlab.fitting.rewriting import spellings
from srlab.fitting.simplify import simpler

X = np.random.default_rng(0).uniform(0.5, 5, (60, 3))


@pytest.mark.parametrize(
    ("found", "usual"),
    [
        ("(1/2*a**2 + a + 1/2)/(1/2*a + 1)", "1/(a + 2) + a"),
        ("(a**3 + a**2 + a)/(a + 1)", "a/(a + 1) + a**2"),
        ("(a**2*b + c)/a", "a*b + c/a"),
        ("(a/b + b/a + 3)/(1/b + 1/a)", "a*b/(b + a) + b + a"),
        ("(2/3*a + 4/3)/(1/3*a**2 + 4/3*a + 1)", "1/(a + 3) + 1/(a + 1)"),
        ("(a**2 - 1)/(a**2 + 3*a + 2)", "(a - 1)/(a + 2)"),
        ("(1/(a*b + 1) - 1)/a + a", "a - b/(a*b + 1)"),
        ("sqrt(b**2/(c**2 + 2*c + 1))", "b/(c + 1)"),
        ("a**3 + 3*a**2 + 3*a + 1", "(a + 1)**3"),
        ("2.13*a*b + 2.71*a*c", "(2.71*c + 2.13*b)*a"),
        ("a/(0.041*a + 56.3)", "24.39*a/(a + 1373)"),
        ("7.13/(1 + 0.37/a)", "7.13*a/(a + 0.37)"),
        ("3.1*exp(1.3*a)/(exp(1.3*a) + 20.3)", "3.1/(20.3*exp(-1.3*a) + 1)"),
        ("exp(1.86 - 0.31*a) + 1.31", "6.424*exp(-0.31*a) + 1.31"),
        ("exp(-0.3*a)*(3.0*sin(2.1*a) + 4.0*cos(2.1*a))", "5*exp(-0.3*a)*sin(2.1*a + 0.9273)"),
        (f"2.2*sin(1.1*a + {np.pi / 2})", "2.2*cos(1.1*a)"),
        ("max(1.51*a - 2.03, 2.03)", "1.51*Max(a - 2.689, 0) + 2.03"),
        ("0.76*abs(a - 2.7) + 0.76*a - 2.1", "1.52*Max(a - 2.7, 0) - 0.048"),
        ("8.3*a - max(8.3*a - 11.1, 0)", "8.3*Min(a, 1.337)"),
        ("1.6*max(a - 1.7, 1.3)", "1.6*Max(a - 3, 0) + 2.08"),
        ("max(0.7*a + 1.1, 2.43*a - 3.3)", "1.73*Max(a - 2.543, 0) + 0.7*a + 1.1"),
    ],
)
def test_the_usual_spelling_is_offered_and_all_are_the_same_function(found, usual):
    formula = canonical(parse(found, "abc"))
    others = spellings(formula, X)
    assert usual in [to_text(other, "abc", 4) for other in others]
    for other in others:
        assert other(X) == pytest.approx(formula(X))


@pytest.mark.parametrize("law", ["a + 1/(a + 2)", "2*a + 3/(a + 1)", "a*b + c/a", "3 + a/(a**2 + 1)"])
def test_an_exact_sum_that_holds_a_ratio_comes_back_short(law):
    truth = canonical(parse(law, "abc"))
    inputs = X[:, : len(truth.variables)]
    found = solve("auto", inputs, truth(inputs), max_evaluations=3000, options={"model": False}).model.best.expression
    assert found(inputs) == pytest.approx(truth(inputs))
    assert len(found) <= len(truth)


@pytest.mark.parametrize(
    ("bend", "corner"),
    [
        ("0.01*log(exp(150.0*a - 400.0) + 1)", "max(1.5*a - 4, 0)"),
        ("sqrt(2.25*(a - 2.7)**2 + 1e-6)", "1.5*abs(a - 2.7)"),
    ],
)
def test_a_sharp_bend_is_tried_as_a_corner(bend, corner):
    y = parse(corner, "abc")(X)
    trials = simpler(fit_constants(canonical(parse(bend, "abc")), X, y, max_iterations=0), X)
    assert any(np.allclose(trial(X), y, atol=1e-3) for trial in trials if trial.nodes(op.MAX, op.ABS))
