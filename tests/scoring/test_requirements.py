"""Reading shapes, and checking them."""

import numpy as np
import pytest
from solving import problem_of

from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.text import parse
from srlab.fitting.boundary import meets
from srlab.fitting.conditions import family_of

X = np.c_[np.linspace(1, 10, 10), np.linspace(2, 3, 10) ** 2, np.ones(10)]


def posed(*shapes, **question):
    return problem_of(X, X[:, 0] / 10, require=shapes, **question)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("y is Increasing in `a`", "increasing in a"),
        ("1 >= y ≥ -0.5", "-0.5 < y < 1"),
        ("y<=1e3 for a>0", "y < 1000 for 0 < a < 10"),
        ("convex in a for 0 < a < 100, 1 <= b <= 2", "convex in a for 0 < a < 100 and 1 < b < 2"),
        ("y == 0 at a = 0 and b = 1 for -1 < c < 1", "y = 0 at a = 0 and b = 1 for -1 < c < 1"),
    ],
)
def test_variants_of_the_grammar(text, read):
    assert posed(text).requirements[0].text == read


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (["wiggly in a"], r"at 'wiggly' \(character 1\): write increasing in x"),
        ([""], "write increasing in x"),
        (["increasing in q"], r"at 'q' \(character 15\): that is no input; the inputs are a, b, c"),
        (["increasing in y"], "that is the target"),
        (["increasing in c"], "c has only one value"),
        (["a > 0"], "only the target"),
        (["1 < y < 0"], "no room"),
        (["0 < y > 1"], "the same way"),
        (["y = 0"], "say where"),
        (["y > 0 for a > 50"], "only from 1 to 10"),
        (["y > __import__('os').getpid()"], "a number is missing"),
        (["y > 0 and increasing in a"], "each shape on its own"),
        ([3], "as text"),
        (["increasing in a", "decreasing in a"], "'increasing in a' and 'decreasing in a' exclude each other"),
        (["y > 1", "y < 1"], "exclude each other"),
        (["y > 0 for 0 < a < 5", "y = -1 at a = 0"], "exclude each other"),
        (["y = 1 at a = 1", "y < 0 for a > 5", "increasing in a"], "and 'increasing in a' exclude each other"),
    ],
)
def test_mistakes_are_named(shapes, message):
    with pytest.raises(InputError, match=message):
        posed(*shapes)


def test_shapes_that_only_meet_do_not_exclude_each_other():
    posed("increasing in a for a < 5", "decreasing in a for a > 5", "y > 0 for 0 < a < 10", "y = 0 at a = 0")


@pytest.mark.parametrize(("name", "message"), [("q", "not among the inputs"), ("y", "the target"), ("c", "one value")])
def test_columns_that_cannot_be_used(name, message):
    with pytest.raises(InputError, match=f"cannot use '{name}'.*{message}"):
        posed(use=name)


@pytest.mark.parametrize(
    ("formula", "shape", "verdict"),
    [
        ("b*a**2/(3 + a**2)", "increasing in a for 0 < a < 1000", "proved"),
        ("1/(1 + (2.5/a)**1.5)", "0 < y < 1 for 0 < a < 100", "proved"),
        ("1/a", "decreasing in a for a > 0", "proved"),
        ("1/a", "decreasing in a for a >= 0", "is not finite at a = 0"),
        ("abs(a - 4.1) + a**2", "convex in a", "proved"),
        ("a*b", "y = 0 at a = 0", "proved"),
        ("a*b + b - 4", "y = 0 at a = 0", "breaks it"),
        ("a**2 - 8.246*a + 16.99913", "y > 0", "proved"),
        ("sinh(a/b) - (exp(a/b) - exp(-a/b))/2", "y < 1e-9", "grid"),
        ("1/(a - 4.123)", "decreasing in a", "has a pole or a gap, or comes too close to one to tell, near a = 4.123"),
        ("1/(a - b + 0.123)**2", "y > 0", "has a pole"),
        ("a + 0.001*exp(-1e10*(a - 4.123)**2)", "increasing in a", "breaks it near a = 4.123"),
        ("a**2 - 0.0001*abs(a - 4.123)", "convex in a", "breaks it near a = 4.123"),
        ("(a - 4.123)**2 + (b - 5.5)**2 - 1e-7", "y > 0", "breaks it near a = 4.123, b = 5.5"),
    ],
)
def test_what_hides_between_the_rows(formula, shape, verdict):
    problem = posed(shape)
    finding = problem.requirements[0].check(family_of(problem, parse(formula, "abc")), thorough=True)
    if verdict in ("proved", "grid"):
        assert (finding.fault, finding.is_proved) == ("", verdict == "proved")
    else:
        assert verdict in finding.fault


def test_variants_meet_an_equality_with_no_constant_more():
    problem, formula = posed("y = 1 at a = 0"), parse("2.5*exp(-0.3*a) + 0.4*a*b + 0.7", "abc")
    anchored = canonical(problem.requirements[0].variants(formula)[0])
    assert len(anchored.constants) == 3 and meets(problem, anchored.with_constants([1.1, 2.2, 3.3]))
