"""A law that is asked for by its name alone, and that holds the gas constant, takes its temperature in kelvin."""

from dataclasses import replace

from srlab.expr.form import Hints
from srlab.fitting.laws import GivenLaw
from srlab.fitting.structures import Given
from srlab.problem.conversions import Conversion, Conversions
from srlab.problem.units import Units

GAS_CONSTANT = "8.314"


def in_kelvin(given: Given, text: str, units: Units | None) -> Given:
    """`arrhenius(T)` says what the law is to take, and stays as it is."""
    if not isinstance(given, GivenLaw) or GAS_CONSTANT not in given.law.formula or "(" in text.partition(";")[0]:
        return given
    temperatures = {place: one for place, one in Conversions.of(units).columns.items() if one.shift}
    expression = Conversions(temperatures, None).inside(given.form.expression, Conversion.to_si)
    return GivenLaw(given.law, replace(given.form, expression=expression), Hints(given.start, *given.bounds))
