"""The names of functions in a user's formula."""

import re

import pytest

from srlab.errors import InputError
from srlab.expr.form import grouping_column, read_form
from srlab.expr.text import to_text


def read(text):
    columns = ["x", "min"]
    form, _ = read_form(text, {"x": 0, "min": 1}, 2, {"y": "is the target"})
    return to_text(form.expression, [*columns, *form.names])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("max*x/(erf + min) + log2^cosh; max = 3, 0 < erf < 1", "max*x/(erf + min) + log2**cosh"),
        ("max(t) = sinh*x", "sinh*x"),
        ("max*max(min, min(x, 1))", "max*Max(min, Min(x, 1))"),
        ("Max(x, a, 0) + log(x, 2) - log2(x)", "Max(Max(x, a), 0) + log(x, 2) - log(x, 2)"),
        ("arcsin(x) + ln(x) + Abs(x)", "asin(x) + log(x) + Abs(x)"),
    ],
)
def test_a_name_is_a_function_where_it_is_called(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a*sinh x", "needs its argument in round brackets"),
        ("a*exp^x", "needs its argument in round brackets"),
        ("log2(y) = a*x", "the left side must be the target itself"),
        ("max(x)", "max takes two arguments, but .* gives it 1"),
        ("exp(-0,5*x)", "exp takes one argument, but .* gives it 2"),
        ("log(x, 7)", "log takes one argument"),
        ("0,5*x", "',' is not arithmetic"),
    ],
)
def test_a_slip_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("2x + a", "'x' (character 2)", "a product needs a *"),
        ("y = a*(x + (b)", "'(' (character 7)", "never closed"),
        ("a*x)", "')' (character 4)", "never opened"),
        ("a*x +", "its end", "a number or a name is missing"),
        ("a*x//2", "'/' (character 5)", "a number or a name is missing"),
        ("a*expp(b*x)", "'expp' (character 3)", "unknown function"),
        ("a*x[batch]", "'x[batch]' (character 3)", "only a constant can differ by group"),
        ("a[batch]*x + a", "'a' (character 14)", "the same way"),
        ("x + " * 500 + "x $", "'$' (character 2003)", "not arithmetic"),
    ],
    ids=lambda value: value[:16],
)
def test_a_mistake_is_pointed_at(text, place, cause):
    with pytest.raises(InputError, match=f"at {re.escape(place)}: .*{re.escape(cause)}") as error:
        read(text)
    assert len(str(error.value)) < 300


def test_signs_bind_as_in_python():
    assert read("-x^2*a/b/c - -3 + 2^-x^a*x²") == "-x**2*a/b/c - (-3) + 2**(-x**a)*x**2"


@pytest.mark.parametrize(("written", "column"), [("state", "state"), ("`line (no.)`", "line (no.)"), ("a b", "a b")])
def test_a_constant_may_differ_by_group(written, column):
    text = f"Vm[{written}]*x/(K + x) + Vm[{written}]; Vm[{written}] > 0"
    form, hints = read_form(text, {"x": 0}, 1, {})
    assert (form.names, form.bracketed, hints.low[0]) == (("Vm", "K"), ("Vm",), 0)
    assert grouping_column(["a*x", text]) == column


def test_only_a_constants_bracket_names_a_grouping_column():
    assert grouping_column(["a*`v[km]` + Exp[x] + b[0]"]) is None
    with pytest.raises(InputError, match="both 'u' and 'v'"):
        grouping_column(["a[u]*x", "b[v]*x"])
