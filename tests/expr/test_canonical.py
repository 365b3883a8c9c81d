import numpy as np
import pytest

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse, to_text

NAMES = ["x", "y"]


def tidy(text, expand=False):
    return to_text(canonical(parse(text, NAMES), expand), NAMES)


@pytest.mark.parametrize("expand", [False, True])
def test_values_are_kept_wherever_the_original_is_defined(expressions, X, trusted, expand):
    for expression in expressions:
        rows = trusted(expression)
        actual, message = canonical(expression, expand)(X[rows]), to_text(expression, NAMES)
        np.testing.assert_allclose(actual, expression(X[rows]), rtol=1e-6, atol=1e-6, err_msg=message)


def test_it_adds_no_free_constant_to_a_product():
    assert tidy("(2 - 2*exp(x))*2.5") == "5.0*(1 - exp(x))"
    assert tidy("(6**8 + 6**8*x)*0.5") == "839808.0*(x + 1)"
    assert tidy("2.0*(x + 1.5)") == "2.0*x + 3.0"


def test_a_second_pass_changes_no_form(expressions):
    for expression in expressions:
        once = canonical(expression)
        assert canonical(once).form == once.form, to_text(expression, NAMES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + x + x*x", "x**2 + x + 1"),
        ("y*x + x*y", "2*x*y"),
        ("x - x + 2*3", "6"),
        ("x*y/x**3", "y/x**2"),
        ("sqrt(x)*x", "x**(3/2)"),
        ("sqrt(x**2)", "sqrt(x**2)"),
        ("sqrt(x*y)**2", "x*y"),
        ("exp(x)**2/exp(y)", "exp(2*x - y)"),
        ("log(exp(x + 1)) - 1", "x"),
        ("exp(1.5*log(x) - y)", "exp(-y)*x**1.5"),
        ("sin(-x) + sin(x) + cos(-y)", "cos(y)"),
        ("(x + 1)*(1 + x)", "(x + 1)**2"),
        ("1.0*x", "1.0*x"),
        ("sin(cos(x/(x - x)))", "nan"),
        ("max(y, x) - max(x, y) + min(x, x)", "x"),
        ("max(1/2, max(max(y, 1/3), x)) + min(2, 3)", "Max(x, Max(y, 1/2)) + 2"),
        ("min(max(0, x), 1.5)", "Min(Max(x, 0), 1.5)"),
        ("sinh(-x)*cosh(-x) + erf(-y)*log2(8)", "-3*erf(y) - sinh(x)*cosh(x)"),
        ("5**5**5**5*x", "nan"),
    ],
)
def test_examples(text, expected):
    assert tidy(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sqrt(x)*p*2", "2*pi*sqrt(x)"),
        ("p*x/p", "x"),
        ("p*x*2.0", "6.283*x"),
        ("2.0*(p*x + 1.0*x)", "8.283*x"),
        ("(p*x)**2.0", "9.87*x**2"),
    ],
)
def test_pi_stays_exact_until_a_free_constant_absorbs_it(text, expected):
    expression = parse(text, ["x", "p"]).substitute([Expression.variable(0), Expression.number(np.pi)])
    assert to_text(canonical(expression), NAMES, digits=4) == expected


def test_multiplying_out_is_an_option_and_is_bounded():
    assert tidy("(x + 1)*(x - 1)", expand=True) == "x**2 - 1"
    assert tidy("(x + 1)**-2", expand=True) == tidy("1/(x + 1)**2", expand=True) == "1/(x**2 + 2*x + 1)"
    assert len(canonical(parse("((((x + y + 1)**6 + x)**6 + sin(x))**-5 + y)**6", NAMES), expand=True)) < 1000
