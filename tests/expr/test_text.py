import numpy as np
import pytest
import sympy

from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.symbolic import to_sympy
from srlab.expr.text import parse, to_text

NAMES = ["x", "y"]


def through_sympy(text, X):
    with np.errstate(all="ignore"):
        return np.broadcast_to(sympy.lambdify(sympy.symbols(NAMES), sympy.parse_expr(text))(*X.T), len(X))


def test_text_reads_back_to_the_same_values(expressions, X, trusted):
    for expression in expressions[:1000]:
        rows = X[trusted(expression)]
        np.testing.assert_allclose(parse(to_text(expression, NAMES), NAMES)(rows), expression(rows), 1e-8, 1e-8)


def test_sympy_agrees(expressions, X, trusted):
    for original in expressions[:300]:
        rows, expression = X[trusted(original)], canonical(original)
        if len(rows):
            expected = expression(rows)
            np.testing.assert_allclose(through_sympy(to_text(expression, NAMES), rows), expected, 1e-6, 1e-6)


@pytest.mark.parametrize("text", ["-x*y", "x**(-2)", "-(x**2)", "1/(x*y)", "(-x)**2", "x - (y - 1)", "x/(1/2)"])
def test_signs_and_powers_stay_arithmetic(text):
    X = np.random.default_rng(0).uniform(1, 3, (10, 2))
    for expression in (parse(text, NAMES), canonical(parse(text, NAMES))):
        np.testing.assert_allclose(through_sympy(to_text(expression, NAMES), X), through_sympy(text, X))


@pytest.mark.parametrize(
    "text", ["exp(-(x - 2020.0)/0.5)", "3.1*exp(0.7*x - 1414.2)", "0.5*(x - 2015.37)**2 + 1", "exp(-(x - 2015.5)**2)"]
)
def test_years_survive_sympy(text):
    X = np.column_stack([np.arange(2000.0, 2031.0)] * 2)
    for expression in (parse(text, NAMES), canonical(parse(text, NAMES))):
        np.testing.assert_allclose(through_sympy(to_text(expression, NAMES), X), expression(X), rtol=1e-10)


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [
        ("1/(1 + exp(-34.2703255709799*(x/1000.0 - 1.7717)))", True),
        ("440.83/(1 + exp(-0.0216*(x - 1976.63)))", True),
        ("exp(9000.5/(x - 20.5))", True),
        ("exp(-0.01*(x - 2010.5)*(x - 2020.5))", True),
        ("exp(-(x - 2015.5)/1.1**2)", False),
        ("exp(0.09*(x - 2015.5))**5", False),
        ("*".join(["exp(0.09*(x - 2015.5))"] * 5), False),
    ],
)
def test_numbers_are_decimals_wherever_sympy_can_take_them(text, is_safe):
    expression, X = parse(text, NAMES), np.column_stack([np.arange(2000.0, 2031.0)] * 2)
    written = to_text(expression, NAMES)
    assert (written == text) == is_safe
    np.testing.assert_allclose(through_sympy(written, X), expression(X), rtol=1e-10)


@pytest.mark.parametrize(
    "text", ["sin(cos(x/(x - x)))", "(x + 0.37*y + 1.9)**40/(1 + tan(x + y)**6)", "x*(y + 2)**900000"]
)
def test_awkward_formulas_reach_sympy_unsimplified(text):
    assert to_sympy(parse(text, NAMES), NAMES) == sympy.parse_expr(text)


def test_sympy_gets_extremes_as_they_stand():
    assert to_sympy(parse("max(x, min(y, 2))", NAMES), NAMES) == sympy.parse_expr("Max(x, Min(y, 2))")
    assert str(to_sympy(parse("max(x, sqrt(-1))", NAMES), NAMES)) == "Max(I, x)"


def test_any_text_can_name_a_symbol():
    names = ["E", "lambda", "T (°C)", "sin"]
    expression = parse("a*sin(b) + c/d", ["a", "b", "c", "d"])
    a, b, c, d = map(sympy.Symbol, names)
    assert to_sympy(expression, names) == a * sympy.sin(b) + c / d


def test_constants_keep_every_digit():
    expression = parse("0.1234567890123456789*x + 6.6e-34", NAMES)
    assert parse(to_text(expression, NAMES), NAMES) == expression
    assert sorted(map(float, to_sympy(expression, NAMES).atoms(sympy.Float))) == sorted(expression.constants)
    assert to_text(expression, NAMES, digits=3) == "0.123*x + 6.6e-34"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x +", "cannot read"),
        ("z", "unknown name 'z'"),
        ("x ^ 2", "not arithmetic"),
        ("print(x)", "not arithmetic"),
        ("x.real", "not arithmetic"),
        ("x+" * 4000 + "x", "nested too deeply"),
        ("x" * 10_001, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_only_arithmetic_is_read(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, NAMES)
