import numpy as np
import pytest

from srlab.expr.text import parse
from srlab.results.poles import absurdity, find_pole

X = np.arange(1.0, 11.0)[:, None]


@pytest.mark.parametrize(
    ("formula", "pole"),
    [
        ("1/(x**2 - 8.8*x + 19.36)", 4.4),
        ("1/(1 + cos(0.5*x))", 2 * np.pi),
        ("1/(cosh(x - 4.4) - 1)", 4.4),
        ("(x**2 - 8.8*x + 19.36)**(-0.7)", 4.4),
        ("1/(1.01 + cos(0.5*x))", None),
        ("sin(0.5*x)**2/(1 + cos(0.5*x))", None),
    ],
)
def test_a_denominator_that_touches_zero_is_a_pole(formula, pole):
    found = find_pole(parse(formula, ["x"]), X)
    assert (found if pole is None else found[0]) == (pole and pytest.approx(pole, rel=1e-4))


def test_a_pole_in_two_columns_must_lie_amid_the_rows():
    rows, well = np.random.default_rng(0).uniform(0, 5, (40, 2)), parse("1/((x - 2.2)**2 + (y - 3.1)**2)", "xy")
    assert find_pole(well, rows) == pytest.approx([2.2, 3.1], abs=1e-3)
    assert find_pole(parse("1/(x - y)", "xy"), rows[rows[:, 0] > rows[:, 1] + 0.1]) is None


@pytest.mark.parametrize(
    ("formula", "what", "place"),
    [
        ("2.0/(x - 10.7)", "has a pole just outside", 10.7),
        ("2.0/(x - 0.6)**2", "has a pole just outside", 0.6),
        ("tan(0.15*x)", "has a pole just outside", 10.47),
        ("sqrt(10.5 - x)", "is not defined just outside", 10.5),
        ("log(x - 0.8) + 9.0", "is not defined just outside", 0.8),
        ("(11.0 - x)**1.3", "is not defined just outside", 11),
        ("9.0*exp(-0.6*x) - 0.015", "changes sign", 10.66),
        ("0.015 - 9.0*exp(-0.6*x)", "changes sign", 10.66),
        ("5.0 + x - 1.0e-20*x**20", "changes sign", 11.5),
    ],
)
def test_what_is_absurd_just_outside_the_data(formula, what, place):
    expression = parse(formula, ["x"])
    found = absurdity(expression, X, expression(X))
    assert found.what.startswith(what)
    assert found.point[0] == pytest.approx(place, abs=0.07)


@pytest.mark.parametrize(
    "formula",
    [
        *("10.2 - x", "3.0*x - 2.9", "2.0/x", "2.0/(3.0*x)**2", "log(2.0*x)", "2.0 + 3.0*log(x)", "(x/4.0)**0.7"),
        *("5.0*x/(x + 0.3)", "10.5*x - x**2", "9.0*exp(-0.6*x)", "2.0/(x - 14.0)", "sin(x - 10.5)/(x - 10.5)"),
    ],
)
def test_usual_laws_are_not_absurd(formula):
    expression = parse(formula, ["x"])
    assert absurdity(expression, X, expression(X)) is None


def test_a_share_ends_at_one():
    expression = parse("x/(1.02 - x)", ["x"])
    assert absurdity(expression, X / 11, expression(X / 11)) is None


def test_a_law_may_end_where_two_of_its_columns_meet():
    lens, rows = parse("2.5*x*y/(x - y)", "xy"), np.column_stack([X + 1.3, X[::-1] / 5])
    assert absurdity(lens, rows, lens(rows)) is None
