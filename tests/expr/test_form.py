"""The names of functions in a user's formula."""

import pytest

from srlab.errors import InputError
from srlab.expr.form import read_form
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
