"""What each declaration claims, held to its NumPy reference. A new operator is tested here without a new line."""

import math
import re
from itertools import product

import numpy as np
import pytest
import sympy
import torch

from srlab.bench.formula import Formula
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import read_form
from srlab.expr.symbolic import to_sympy
from srlab.expr.text import FUNCTIONS, parse, to_text

pytestmark = [
    pytest.mark.parametrize("operator", op.OPERATORS, ids=list(op.OPCODES)),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
GRID = np.linspace(-7.01, 6.97, 1001)


def applied(operator):
    return Expression.apply(op.OPCODES[operator.name], *map(Expression.variable, range(operator.arity)))


def anywhere(operator):
    return np.random.default_rng(0).uniform(-7, 7, (operator.arity, 500))


def inside(operator):
    """Points of the domain, at which a power is defined too."""
    low, high = operator.domain
    start = max(low, 0.0) if high > 0 else high - 1
    return start + np.random.default_rng(0).uniform(0.1, 0.9, (2, 20)) * min(high - start, 1)


def test_the_kernel_is_the_reference_and_is_not_protected(operator):
    edges = [-np.inf, -1e308, -2.5, -1.0, 0.0, 1.0, 2.5, 1e308, np.inf, np.nan]
    operands = np.hstack([np.array(list(product(edges, repeat=operator.arity))).T, anywhere(operator)])
    np.testing.assert_allclose(applied(operator)(operands.T), operator.function(*operands), rtol=1e-12)


def test_the_slopes_are_the_references(operator, derivatives):
    operands = inside(operator)[: operator.arity]
    shifted = applied(operator).substitute([parse(text, "xy") for text in ("x + 0.0", "y + 0.0")])
    for slope, step in zip(derivatives(shifted, operands.T), 1e-6 * np.eye(operator.arity)[..., None], strict=True):
        difference = operator.function(*operands + step) - operator.function(*operands - step)
        np.testing.assert_allclose(slope, difference / 2e-6, rtol=1e-7, atol=1e-8)


def test_the_domain(operator):
    if operator.arity == 1:
        low, high = operator.domain
        np.testing.assert_array_equal(np.isnan(operator.function(GRID)), (low > GRID) | (high < GRID))


def test_the_parity(operator):
    if operator.parity:
        sign = -1 if operator.parity == "odd" else 1
        np.testing.assert_allclose(operator.function(-GRID), sign * operator.function(GRID), rtol=1e-12)


def test_the_monotony(operator):
    if operator.monotony:
        values = operator.function(*np.meshgrid(*[GRID[::5]] * operator.arity))
        for axis in range(operator.arity):
            assert not (np.diff(values, axis=axis) * (1 if operator.monotony == "increasing" else -1) < 0).any()


def test_the_rule_for_intervals(operator):
    rng, tight = np.random.default_rng(0), 0
    for _ in range(100):
        ranges = [np.sort(rng.uniform(-4, 4) + rng.normal(size=2) * rng.choice([0.1, 3])) for _ in operator.slopes]
        if operator.arity == 2 and rng.random() < 0.3:
            ranges[1] = np.full(2, rng.integers(-6, 7) / 2)  # a number, as an exponent often is
        values = operator.function(*np.meshgrid(*(np.linspace(*ends, 101) for ends in ranges)))
        if (values := values[~np.isnan(values)]).size:
            low, high = operator.bounds(*map(tuple, ranges))
            assert low - 1e-12 * abs(low) <= values.min() and values.max() <= high + 1e-12 * abs(high), ranges
            tight += high - low < 1.1 * np.ptp(values)
    assert tight > 10 or not (operator.interval or operator.monotony)


def test_the_rule_for_units(operator):
    x, y = inside(operator)
    value = operator.function(*[x, y][: operator.arity])
    if operator.units == "power":
        np.testing.assert_allclose(value, x ** (operator.exponent or y))
    elif operator.units != "none":
        second, result = {"same": (3, 3), "product": (5, 15), "quotient": (5, 0.6)}[operator.units]
        np.testing.assert_allclose(operator.function(*[3 * x, second * y][: operator.arity]), result * value)


def test_it_selects(operator):
    if operator.selects:
        f, (x, y) = operator.function, anywhere(operator)
        assert ((f(x, y) == x) | (f(x, y) == y)).all() and (f(x, f(y, 1.0)) == f(f(1.0, x), y)).all()


def test_it_is_large_beside_the_zeros_of_its_pole(operator):
    if operator.pole:
        X = np.array(list(product([1e-9, np.pi / 2 + 1e-9, -1.0], repeat=2)))
        assert np.nanmax(np.abs(applied(operator)(X[np.abs(parse(operator.pole, "xy")(X)) < 1e-8]))) > 1e6


def test_each_language_has_it_or_gets_its_definition(operator):
    for language, modules in {"sympy": [sympy], "numpy": [np, math], "torch": [torch]}.items():
        if operator.name in FUNCTIONS and (language in operator.names or not operator.definition):
            name = re.split(r"[.(]", operator.name_in(language))[0]
            cure = f"{language} has no {name}: declare its name there in `names`, or give a `definition`"
            assert any(hasattr(module, name) for module in modules), cure


def test_every_reader_knows_it(operator):
    X, names = inside(operator).T, ["x1", "x2"]
    expected, text = applied(operator)(X), to_text(applied(operator), names)
    for formula in (sympy.parse_expr(text), to_sympy(applied(operator), names)):
        np.testing.assert_allclose([float(formula.subs(zip(names, row))) for row in X[:3]], expected[:3], rtol=1e-12)
    np.testing.assert_allclose(Formula(text)(X), expected, rtol=1e-12)  # the benchmark's judge
    np.testing.assert_allclose(parse(text, names)(X), expected, rtol=1e-12)
    if operator.name in FUNCTIONS:
        call = f"{operator.name}({', '.join(names[: operator.arity])})"
        assert read_form(call, {"x1": 0, "x2": 1}, 2, {})[0].expression == applied(operator)
    if operator.definition:
        np.testing.assert_allclose(parse(operator.definition, "xy")(X), expected, rtol=1e-12)
