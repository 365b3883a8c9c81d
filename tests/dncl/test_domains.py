import numpy as np
import pytest

from srlab.dncl.domains import starts
from srlab.expr.text import parse

X = np.linspace(0.2, 1, 30)[:, None]


@pytest.mark.parametrize(
    ("decoded", "mended"),
    [
        ("asin(3.5*x)", "asin(0.875*x)"),
        ("2.5/sqrt(1 - 1.2*x**2)", "2.5/sqrt(1 - 0.96*x**2)"),
        ("x/(x - 0.35)", "x/(x - 0.175)"),
        ("1/(2*x - 1) + x/(x - 0.35)", "1/(2*x - 1) + x/(x - 0.175)"),
    ],
)
def test_a_gap_or_a_pole_is_moved_out_of_the_rows_by_the_least_change(decoded, mended):
    formula = parse(decoded, ["x"])
    first, second = starts(formula, X)
    assert first is formula
    np.testing.assert_allclose(second(X), parse(mended, ["x"])(X))


@pytest.mark.parametrize("text", ["asin(0.5*x)", "2.5/(2*x - 1)", "sqrt(-2.5*x)", "log(-x)"])
def test_a_formula_that_needs_no_mending_or_has_none_is_its_only_start(text):
    formula = parse(text, ["x"])
    assert starts(formula, X) == [formula]
