"""A search that goes on from a saved front. Only its formulas carry over: they are fitted and scored anew."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.varying import Varying
from srlab.methods import Effort
from srlab.problem.dataset import Column
from srlab.problem.problem import Problem
from srlab.results.by_group import as_fitted
from srlab.results.model import Equation, Model
from srlab.tables.groups import Groups
from srlab.tables.names import plain_name
from srlab.tables.rows import quote_some
from srlab.tables.scales import UNITS


def matched(saved: Sequence[Model], targets: Sequence[str]) -> list[Model | None]:
    """Each target's saved model. One at least must have one."""
    places = [_place(target, [model.target for model in saved]) for target in targets]
    if all(place is None for place in places):
        old, new = quote_some([model.target for model in saved]), quote_some(targets)
        raise InputError(f"the formulas to continue from are for the target {old}, not for {new}")
    return [None if place is None else saved[place] for place in places]


def going_on(saved: Model, problem: Problem, effort: Effort) -> tuple[Problem, Effort]:
    """The problem with notes on what carries over, and the effort with the saved formulas, the answer first."""
    if problem.rivals:
        raise InputError("a given formula is fitted with no search, so there is none to continue")
    if effort.method == "nrsr":
        raise InputError("the method nrsr learns from nothing but its own samples, so it cannot continue a saved front")
    columns = problem.data.columns
    places = [_place(column.name, [new.name for new in columns]) for column in saved.columns]
    if lacking := [saved.names[old] for old in saved.best.expression.variables if places[old] is None]:
        raise InputError(
            f"the formula to continue from needs {quote_some(lacking)}, "
            f"but the inputs are {quote_some([column.name for column in columns])}"
        )
    inputs = [_as_saved(old, columns[at or 0], at or 0) for old, at in zip(saved.columns, places)]
    every = {equation.expression: equation for equation in (*saved.alternatives, *saved.front)}
    front = tuple(
        _in_groups(old.substitute(inputs), equation, saved, problem.data.groups)
        for old, equation in every.items()
        if None not in (places[at] for at in old.variables)
    )

    notes = [f"went on from {len(every)} saved formula{'s' * (len(every) > 1)}"]
    if len(front) < len(every):
        notes[0] += f"; the table lacks columns for {len(every) - len(front)}"
    if any(barred := [not problem.allows(problem.layout.canonical(formula)) for formula in front]):
        notes[0] += f"; the options rule out {sum(barred)}" + ", the saved answer among them" * barred[0]
    if saved.groups and not problem.data.groups:
        notes.append(f"the saved formulas had constants for each {saved.groups.name!r}, but no groups are given now")
    return replace(problem, notes=(*problem.notes, *notes)), replace(effort, front=front, continued=saved.continued + 1)


def _in_groups(formula: Expression, equation: Equation, saved: Model, groups: Groups | None) -> Expression:
    """With the saved constants of each group that has its label still. Any other starts from the first group's."""
    old = as_fitted(equation)
    if not (groups and saved.groups and isinstance(old, Varying)) or len(formula) != len(old):
        return formula
    numbers = {text: number for number, text in enumerate(saved.groups.texts)}
    table = old.table[[numbers.get(str(label), 0) for label in groups.labels]]
    return Varying(formula, np.arange(len(table)), table, np.where(old.spreads > 0, np.nan, 0.0))


def _place(name: str, names: Sequence[str]) -> int | None:
    """A header may have gained or lost its unit."""
    same = [at for at, other in enumerate(names) if other == name]
    same = same or [at for at, other in enumerate(names) if plain_name(other) == plain_name(name)]
    return same[0] if len(same) == 1 else None


def _as_saved(old: Column, new: Column, place: int) -> Expression:
    """New rows can give a column of times another unit and origin."""
    column = Expression.variable(place)
    if not (old.scale and new.scale and old.scale.unit and new.scale.unit):
        return column
    if old.scale.unit != new.scale.unit:
        column = Expression.apply(op.MUL, Expression.constant(UNITS[new.scale.unit] / UNITS[old.scale.unit]), column)
    if shift := (new.scale.start.replace(tzinfo=None) - old.scale.start.replace(tzinfo=None)).total_seconds():
        column = Expression.apply(op.ADD, column, Expression.constant(shift / UNITS[old.scale.unit]))
    return column
