import pytest

from srlab.expr.canonical import canonical
from srlab.expr.text import parse
from srlab.scoring.prior import Estimated


def length(text, n_columns=4):
    return Estimated().form(canonical(parse(text, list("abcd"))), n_columns)


@pytest.mark.parametrize(
    ("likelier", "other"),
    [
        ("1.3*exp(0.4*a)", "1.3*tan(0.4*a)"),
        ("1.3*a**2", "1.3*a**3"),
        ("1.3*a**(3/2)", "1.3*a**(2/3)"),
        ("1.3*sin(0.4*a)*exp(b)", "1.3*sin(0.4*a*exp(b))"),
        ("1.3*a*cos(0.4*b)", "1.3*a/cos(0.4*b)"),
        ("1.3*sin(a/b)*c", "1.3*sin(a)*b/c"),  # two columns share units more often than one has none
        ("1.3*sin(0.4*a) + 2.1*sin(1.7*a)", "1.3*sin(0.4*a) + 2.1*sin(1.7*b)"),
        ("1.3*(1 + tanh(0.4*a))", "1.3*(1 + atan(0.4*a))"),  # one radian is no special angle
        ("1.3*(a + b)/(a - b)", "1.3*(a + b)/(c - d)"),
    ],
)
def test_the_likelier_form_is_shorter(likelier, other):
    assert length(likelier) < length(other)


def test_a_wide_table_charges_for_each_column_once():
    extra = [length(text, 1000) - length(text) for text in ("1.3*a", "1.3*a*sin(a)", "1.3*a*b")]
    assert extra[0] > 0
    assert extra[1:] == pytest.approx([extra[0], 2 * extra[0]])
