"""Celsius as kelvin, and degrees as radians."""

import numpy as np
import pytest
from solving import answer

from srlab.expr.canonical import canonical
from srlab.expr.symbolic import to_sympy
from srlab.expr.text import parse
from srlab.methods.question import pose
from srlab.scoring.converted import CONVERSION
from srlab.tables.names import symbols_for
from srlab.tables.table import Table

QUICK = {"max_evaluations": 1500, "options": {"model": False}}


def table_of(header, target, x, law, noise=0.002):
    y = law(x) * (1 + noise * np.random.default_rng(0).normal(size=len(x)))
    return Table(x[:, None], y, (header,), tuple(symbols_for([header])), target)


def rates(header="T (°C)", in_kelvin=lambda t: t + 273.15, noise=0.002):
    return table_of(header, "k (1/s)", np.linspace(10, 90, 17), lambda t: 2e6 * np.exp(-5200 / in_kelvin(t)), noise)


def test_kelvin_is_found_without_the_catalogue_and_is_no_number_to_loosen():
    found = answer(rates(), known_laws=False, **QUICK | {"max_evaluations": 3000})
    best = found.model.best
    assert best.text(["T"], constants=best.form.names) == "c1*exp(c2/(T + 273.15))"
    assert best.values == pytest.approx([2e6, -5200], rel=0.02)
    assert best.units == ("1/s", "K") and not found.unsnapped
    assert np.ptp(best.intervals[1]) < 5 * best.stderr[1]


@pytest.mark.parametrize("options", [QUICK, {"formula": "arrhenius"}])
@pytest.mark.parametrize(("unit", "in_kelvin"), [("°C", lambda t: t + 273.15), ("°F", lambda t: (t + 459.67) / 1.8)])
def test_an_activation_energy_is_in_joules_on_any_scale(unit, in_kelvin, options):
    best = answer(rates(f"T ({unit})", in_kelvin, noise=0), **options).model.best
    assert (best.law, best.units) == ("Arrhenius", ("1/s", "J/mol"))
    assert best.values == pytest.approx([2e6, 5200 * 8.314462618], rel=1e-6)


def test_sympy_keeps_the_conversion_in_sight():
    best = answer(rates(), formula="arrhenius").model.best
    assert "/(T + 273.15))" in str(to_sympy(best.expression, ["T"]))


@pytest.mark.parametrize(
    ("header", "target", "x", "law", "text"),
    [
        ("theta (°)", "y", np.linspace(5, 170, 30), lambda a: np.sin(np.radians(a)), "sin(pi*theta/180)"),
        ("x", "angle (deg)", np.linspace(-3, 4, 30), lambda x: np.degrees(np.arctan(x)), "180*atan(x)/pi"),
    ],
)
def test_degrees_cost_no_constant(header, target, x, law, text):
    found = answer(table := table_of(header, target, x, law, noise=0), **QUICK | {"max_evaluations": 6000})
    assert found.model.best.text(table.symbols) == text and not found.unsnapped


def test_the_prior_takes_out_only_a_conversion_that_is_needed():
    prior = pose(rates()).prior

    def cost(text):
        return prior.form(canonical(parse(text, ["T"])), 1)

    assert cost("2.5*exp(-9.5/(T + 5463/20))") == pytest.approx(cost("2.5*exp(-9.5/T)") + CONVERSION)
    assert cost("2.5*(T + 5463/20) + 1.5") > cost("2.5*T + 1.5") + 10


def test_strict_units_allow_a_conversion_though_no_constant_is_an_answer():
    force, angle = np.random.default_rng(0).uniform([1, 5], [9, 85], (30, 2)).T
    table = Table(np.c_[force, angle], force * np.cos(np.radians(angle)), ("F (N)", "a (deg)"), ("F", "a"), "G (N)")
    best = answer(table, strict_units=True, **QUICK).model.best
    assert "cos(pi*a/180)" in best.text(table.symbols) and not best.form.names


def test_the_users_operators_hold_for_a_conversion_too():
    best = answer(rates(), operators="*,/,exp", **QUICK | {"max_evaluations": 800}).model.best
    assert "273.15" not in best.text(["T"])
