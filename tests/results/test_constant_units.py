import numpy as np
import pytest
import scipy.constants
from solving import answer

from srlab.expr.form import read_form
from srlab.problem.units import Unit
from srlab.results import physical
from srlab.results.unit_inference import infer
from srlab.tables.names import symbols_for
from srlab.tables.table import Table
from srlab.tables.unit_text import powers_in
from srlab.tables.unit_words import _registry


def unit(text):
    return None if text is None or (powers := powers_in(text)) is None else Unit.of(powers)


@pytest.mark.parametrize(
    ("formula", "x", "z", "y", "expected"),
    [
        ("V*x/(K + x)", "mM", None, "nmol/min", ["nmol/min", "mM"]),
        ("V*x**n/(K**n + x**n)", "mM", None, "%", ["%", "1", "mM"]),
        ("a*(x/b)**n", "s", None, "m", ["m", "s", "1"]),
        ("a*x**n", "s", None, "m", [None, "1"]),
        ("a*x**(3/2)", "au", None, "yr", ["yr/au**1.5"]),
        ("a*x**(1/3)", "kg", None, "m", ["m/kg**(1/3)"]),
        ("a*sin(w*x + p) + b", "s", None, "V", ["V", "1/s", "1", "V"]),
        ("a*log(x + b)", "s", None, None, [None, "s"]),
        ("a*x + b", None, None, "m", [None, "m"]),
        ("a*x*z", "kg", "m/s^2", "N", ["1"]),
        ("a*x", "m", None, "km", ["km/m"]),
        ("a*(x + z)", "m", "s", "kg", [None]),
        ("a*x/(b + c*x)", "m", None, "kg", [None, None, None]),
        ("a/(1 + b*x)", "m", None, "kg", ["kg", "1/m"]),
        ("a*exp(B*(1/298.15 - 1/x))", "K", None, "ohm", ["ohm", "K"]),
        ("a*x/9.81", "m/s", None, "s", ["1"]),
    ],
)
def test_each_constant_has_a_unit_in_the_users_words_or_none(formula, x, z, y, expected):
    form, _ = read_form(formula, {"x": 0, "z": 1}, 2, {})
    found = infer(form, np.full(len(form.names), 1.2345), [unit(x), unit(z)], unit(y), {})
    assert [found[name] and found[name].text for name in form.names] == expected
    for text in filter(None, expected):
        _registry().Unit(text)


def fitted(header, target, law, noise, **question):
    x = np.linspace(1, 40, 20)
    y = law(x) * (1 + noise * np.cos(7 * x))
    return answer(Table(x[:, None], y, (header,), tuple(symbols_for([header])), target), **question).model


def test_a_temperature_is_a_point_or_a_difference_and_derived_quantities_have_units():
    question = {"formula": "end + drop*exp(-k*t)", "derive": ["half = log(2)/k", "start = end + drop"]}
    model = fitted("t (min)", "T (°C)", lambda t: 20 + 60 * np.exp(-t / 9), 0.001, **question)
    assert model.best.units == ("°C", "K", "1/min")
    assert [one.unit for one in model.derived] == ["min", None]


@pytest.mark.parametrize(
    ("target", "g", "noise", "matches"),
    [
        ("v (km/h)", 9.81 * 3.6, 0.01, True),
        ("v (km/h)", 9.81, 0.01, False),
        ("x (m)", 9.81, 0.01, False),
        ("v (m/s)", 9.6, 0.002, False),
        ("v (m/s)", 9.81, 0.9, False),
    ],
)
def test_a_constant_matches_in_unit_and_value_unless_its_error_is_huge(target, g, noise, matches):
    [match] = fitted("t (s)", target, lambda t: g * t, noise, formula="a*t").best.matches
    assert match == ("standard gravity g, 9.80665 m/s**2" if matches else None)


def test_the_physical_constants_are_scipys_in_value_and_unit():
    known = [(value, unit(text or "1")) for value, text, _ in scipy.constants.physical_constants.values()]
    c = scipy.constants
    known += [(1 / (4 * np.pi * c.epsilon_0), unit("m/F")), (c.h / c.e, unit("J/A")), (c.k / c.e, unit("J/(K C)"))]
    for one in physical.constants():
        values = [abs(value) * own.factor for value, own in known if own and own.has_dimension_of(one.unit)]
        assert one.unit.factor == pytest.approx(1) and np.isclose(values, one.value, 1e-7, 0).any(), one
