import numpy as np
import pytest
from solving import answer

from srlab.expr.text import parse
from srlab.results.poles import find_pole
from srlab.tables.table import Table

X = np.linspace(1, 10, 60)


def fitted(formula, x, y, sigma=None, **options):
    return answer(Table(x[:, None], y, ("x",), ("x",), "y", sigma=sigma), formula=formula, **options)


def noise(seed=0, size=60):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize(
    ("formula", "x", "y", "sigma", "warning"),
    [
        ("a*x + b", X[:4], 3 * X[:4] + 0.01 * noise(size=4), None, "too few rows"),
        ("a*x + b", X, X + 5 * noise(), None, "poor fit: the formula leaves"),
        ("a*x + b", X, X + 0.3 * noise(), np.full(60, 0.1), "poor fit: the reduced chi-square"),
        ("a*x + b", X, X + 0.02 * X**2 + 0.1 * noise(), None, "structure along 'x'"),
        ("a*x + b", X, X + 0.2 * np.sin(5 * X) + 0.05 * noise(), None, "structure along 'x'"),
        ("a/(x - b)", X, 2 / (X - 4.4) + 0.01 * noise(), None, "pole inside the data's range, near x = 4.4"),
        ("a*b*x", X, X + 0.1 * noise(), None, "do not determine a, b"),
    ],
)
def test_each_fault_gets_its_warning_and_no_other(formula, x, y, sigma, warning):
    [found] = fitted(formula, x, y, sigma).model.warnings
    assert warning in found


def test_good_fits_are_seldom_blamed_even_under_uneven_noise():
    tables = (3 * X + 0.1 * X ** (seed % 2) * noise(seed) for seed in range(200))
    assert sum(bool(fitted("a*x + b", X, y).model.warnings) for y in tables) <= 5
    assert not fitted("a*exp(-x/b)", X, 3 * np.exp(-X / 7)).model.warnings


@pytest.mark.parametrize(
    ("formula", "pole"),
    [
        ("1/(x - 4.4)**2", 4.4),
        ("(x - 4.4)**(-1)", 4.4),
        ("1/(x**2 - 9.0*x + 20.24)", 4.4),
        ("tan(x/4)", 2 * np.pi),
        ("1/(x + 0.5)", None),
        ("sin(x - 4.4)/(x - 4.4)", None),
        ("atan(1/(x - 4.4))", None),
        ("1/((x - 4.4)**2 + 0.01)", None),
    ],
)
def test_a_pole_is_where_the_whole_formula_blows_up(formula, pole):
    found = find_pole(parse(formula, ["z", "x"]), np.column_stack([noise(size=10), np.arange(1.0, 11.0)]))
    assert (found if pole is None else found[1]) == pytest.approx(pole)


def test_relevance_is_each_columns_share_of_the_variance():
    inputs = np.random.default_rng(0).normal(size=(2000, 3))
    table = Table(inputs, inputs @ [3.0, 0.0, 1.0], ("u", "v", "w"), ("u", "v", "w"), "y")
    assert answer(table, formula="a*u + b*w").relevance == pytest.approx([0.9, 0, 0.1], abs=0.03)
