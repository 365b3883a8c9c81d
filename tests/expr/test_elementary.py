import numpy as np
import pytest

from srlab.expr import operators as op
from srlab.expr.expression import Expression

OVERFLOWS = [709.78, 709.79, 710.47, 710.48, 745.1, 745.2]
EDGES = np.array([0, 5e-324, 1e-310, 1e-20, 0.5, 1, 2, 3, 8, 9, *OVERFLOWS, 2e6, 1e308, np.inf, np.nan])
EDGES = np.concatenate([EDGES, -EDGES])


def arguments(rng, n=20_000):
    """Every magnitude, the ordinary ones densely, and those at which a result nearly cancels."""
    sizes = [
        2.0 ** rng.uniform(-1074, 1023, n),
        2.0 ** rng.uniform(-30, 25, n),
        rng.uniform(0, 4, n),
        rng.uniform(0, 760, n),
        1 + rng.standard_normal(n) * 2.0 ** rng.uniform(-52, 0, n),
        np.round(2.0 ** rng.uniform(0, 22, n)) * (np.pi / 2),
    ]
    return np.concatenate(sizes) * rng.choice([-1, 1], len(sizes) * n)


def compiled(name, *operands):
    return Expression.apply(op.OPCODES[name], *map(Expression.variable, range(len(operands))))(np.transpose(operands))


def assert_as_numpy(name, operands, ulps):
    ours = compiled(name, *operands)
    with np.errstate(all="ignore"):
        theirs = op.OPERATORS[op.OPCODES[name]].function(*operands)
    finite, signed = np.isfinite(theirs), ~np.isnan(theirs)
    np.testing.assert_array_equal(ours[~finite], theirs[~finite])
    np.testing.assert_array_equal(np.signbit(ours[signed]), np.signbit(theirs[signed]))
    np.testing.assert_array_max_ulp(ours[finite], theirs[finite], ulps)


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "tanh", "sinh", "cosh", "erf", "log2"])
def test_a_function_is_numpys_to_the_last_places(name):
    assert_as_numpy(name, [np.concatenate([EDGES, arguments(np.random.default_rng(0))])], ulps=4)


def test_a_power_is_numpys_to_the_last_places():
    rng = np.random.default_rng(0)
    base = arguments(rng)
    for exponent in rng.uniform(-10, 10, len(base)), rng.integers(-20, 21, len(base)) / 2, rng.permutation(base):
        assert_as_numpy("pow", [base, exponent], ulps=12)
    assert_as_numpy("pow", [grid.ravel() for grid in np.meshgrid(EDGES, EDGES)], ulps=12)


@pytest.mark.parametrize(
    ("name", "x", "value"),
    [("exp", 0, 1), ("log", 1, 0), ("cos", 0, 1), ("tanh", 30, 1), ("cosh", 0, 1), ("erf", 6, 1), ("log2", 8, 3)],
)
def test_values_on_which_a_domain_can_hang_are_exact(name, x, value):
    assert compiled(name, [x]) == value
