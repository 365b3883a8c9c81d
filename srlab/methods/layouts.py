"""What a template and the user's own functions make of a search."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.form import Definitions
from srlab.expr.template_text import Call, Skeleton, template_notes
from srlab.expr.text import to_text
from srlab.fitting.tied import Tied
from srlab.problem.dataset import Dataset
from srlab.problem.defined import Defined
from srlab.problem.dimensions import dimensions_of
from srlab.problem.layout import WHOLE
from srlab.problem.problem import Problem
from srlab.problem.template import Template
from srlab.scoring.constraints import MaxSize, Operators
from srlab.scoring.parts import ByParts, InParts
from srlab.scoring.requirements import Uses


def with_layout(problem: Problem, skeleton: Skeleton | None, defined: Definitions) -> Problem:
    """Its prior and its operators then hold for the search's own parts. Any other constraint is on the whole."""
    layout = calls if (calls := Defined(defined)).functions else WHOLE
    if (layout := Template(skeleton, layout) if skeleton else layout) is WHOLE:
        return problem
    if skeleton:
        _check_arguments(skeleton.calls, problem.data)
        _check_columns(skeleton, problem)
    data, smallest = problem.data, layout.canonical(Expression.constant(1.0))
    if not all(one.allows(smallest) for one in problem.constraints if isinstance(one, MaxSize)):
        raise InputError(f"the template alone has the size {len(smallest)}, which is past the maximum size")
    constraints = (InParts(one, layout) if isinstance(one, Operators) else one for one in problem.constraints)
    return replace(
        problem,
        structure=Tied(layout, len(problem.data.columns), skeleton),
        prior=ByParts(problem.prior, layout, data.on_rows(data.screening_rows()).X if data.groups else None),
        constraints=(layout, *constraints),
        notes=(*problem.notes, *(template_notes(skeleton, defined) if skeleton else ())),
        layout=layout,
    )


def _check_arguments(calls: Iterable[Call], data: Dataset) -> None:
    """Only a constant function could do with such an argument. One that holds a constant is left to the fit."""
    for argument in dict.fromkeys(argument for call in calls for argument in call.arguments):
        if argument.variables[-1] < len(data.columns) and (count := np.sum(~np.isfinite(argument(data.X)))):
            text = to_text(argument, data.symbols)
            raise InputError(f"the template's argument {text} has no finite value in {count:,} of {len(data.y):,} rows")


def _check_columns(skeleton: Skeleton, problem: Problem) -> None:
    data, units, columns = problem.data, problem.data.units, skeleton.columns
    for column in (one.columns[0] for one in problem.requirements if isinstance(one, Uses)):
        if column not in columns:
            raise InputError(f"{data.symbols[column]} must be used, but the template has no place for it")
    is_strict = units and units.strict and units.target and all(units.columns)
    if units and is_strict and not dimensions_of(units).reach_target(columns):
        raise InputError(
            f"the template cannot meet strict units: no product of powers of its columns, "
            f"{', '.join(data.symbols[column] for column in columns)}, has the dimension of {data.target!r}"
        )
