"""A finished model with the unit of each constant, and the physical constants that they agree with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srlab.expr import operators as op
from srlab.expr.form import Derivation, Form
from srlab.problem.conversions import Conversion
from srlab.problem.units import Unit, Units
from srlab.results.model import Equation, Model
from srlab.results.physical import matching
from srlab.results.unit_inference import infer
from srlab.tables.unit_text import WordPowers, powers_in

AGREEMENT = 0.99  # the level of the interval in which a physical constant must lie


def with_constant_units(model: Model, units: Units, derivations: Sequence[Derivation]) -> Model:
    numbers = _converting_numbers(units)
    found = {id(one): _of_constants(one, units, numbers) for one in (*model.front, *model.others)}
    known: dict[str, Unit | None] = {}
    for one in reversed((model.best, *model.others, *model.front)):  # as `derive` looks for a name
        known |= zip(one.form.names, found[id(one)])
    known |= {f"c{n}": unit for n, unit in enumerate(found[id(model.best)], 1) if model.is_searched}
    for name, form, _ in derivations:
        known[name] = _of_quantity(form, [known.get(part) for part in form.names])
    derived = tuple(one._replace(unit=(unit := known[one.name]) and unit.text) for one in model.derived)
    front, others = (tuple(_labelled(one, found[id(one)]) for one in some) for some in (model.front, model.others))
    return replace(model, front=front, others=others, derived=derived)


def _of_constants(equation: Equation, units: Units, numbers: dict[float, Unit]) -> list[Unit | None]:
    """A temperature that stands as a term is a point on the user's scale, unless the formula counts in kelvin."""
    form, expression = equation.form, equation.form.expression
    found = infer(form, equation.values, units.columns, units.target, numbers)
    used = [units.target, *(units.columns[column] for column in expression.variables if column < form.width)]
    scales = [unit for unit in used if unit and unit.offset]
    if not any(np.isclose(np.abs(expression.values), scale.offset / scale.factor, 1e-3).any() for scale in scales):
        pairs = (n for n in expression.nodes(*op.OPCODES.values()) if _joins_like_things(int(expression.codes[n])))
        terms = {0, *(term for node in pairs for term in (node + 1, expression.second(node)))}
        for name in (form.names[owner] for node, owner in zip(*form.leaves) if node in terms):
            found[name] = next((scale for scale in scales if (own := found[name]) and own.equals(scale)), found[name])
    return [found[name] for name in form.names]


def _joins_like_things(code: int) -> bool:
    return op.OPERATORS[code].units == "same" and op.arity(code) == 2


def _of_quantity(form: Form, units: list[Unit | None]) -> Unit | None:
    """Of temperatures on a scale, it may be another such or a difference."""
    found = infer(Form(form.expression, len(units), ()), np.empty(0), units, None, {})[""]
    return None if found and any(unit and unit.offset and unit.equals(found) for unit in units) else found


def _converting_numbers(units: Units) -> dict[float, Unit]:
    """The 180 of `pi*theta/180` is in degrees, and the 5/9 of Fahrenheit in kelvin for each degree."""
    numbers: dict[float, Unit] = {}
    for unit in filter(None, {*units.columns, units.target}):
        per_unit: WordPowers = tuple((word, -power) for word, power in unit.powers)
        if (conversion := Conversion.of(unit)) and conversion.half_turn:
            numbers |= {conversion.half_turn: unit, 1 / conversion.half_turn: Unit.of(per_unit)}
        elif conversion and unit.factor != 1:
            numbers[conversion.in_si] = Unit.of((*(powers_in("K") or ()), *per_unit))
    return numbers


def _labelled(equation: Equation, units: list[Unit | None]) -> Equation:
    margins = equation.reach(AGREEMENT) * equation.stderr
    varies = equation.by_group.varies if equation.by_group else np.zeros(len(units), bool)
    matches = (
        matching(value, margin, unit) if unit and not differs else None
        for value, margin, unit, differs in zip(equation.values, margins, units, varies)
    )
    texts = tuple(unit and unit.text for unit in units)
    return replace(equation, units=texts, matches=tuple(match and str(match) for match in matches))
