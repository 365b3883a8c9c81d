"""Fitting and simplifying formulas whose parts may stand in several places."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints
from srlab.fitting.constants import Fit
from srlab.fitting.least_squares import FREE
from srlab.fitting.simplify import Unsnapped, freed
from srlab.fitting.spare import bare_jacobian, without
from srlab.fitting.structures import Given, Plain
from srlab.problem.dataset import Dataset, Rows
from srlab.problem.layout import Layout, remembered

if TYPE_CHECKING:
    from srlab.expr.template_text import Skeleton


class Tied(Plain):
    """Each formula is fitted as the given form that its layout reads in it. `skeleton` has names and bounds."""

    def __init__(self, layout: Layout, width: int, skeleton: "Skeleton | None" = None) -> None:
        self.layout, self.width, self.skeleton = layout, width, skeleton

    def ties(self, formula: Expression) -> tuple[np.ndarray, np.ndarray]:
        return (given.owners, given.bounds) if (given := self.given(formula)) else FREE

    @remembered
    def given(self, formula: Expression) -> Given | None:
        """None, if it is all one part. Only the user's own constants have names."""
        if (reading := self.layout.read(formula)).is_whole:
            return None
        owners, codes, values = reading.owners, formula.codes.copy(), formula.values.copy()
        nodes = np.flatnonzero(codes == op.CONSTANT)[owners >= 0]
        codes[nodes], values[nodes] = op.VARIABLE + self.width + owners[owners >= 0], 0.0
        names = [""] * (owners.max(initial=-1) + 1)
        hints = np.repeat([[np.nan], [-np.inf], [np.inf]], len(names), axis=1)
        for place, [number] in enumerate(reading.constants[len(reading.parts) :]):
            if number >= 0 and self.skeleton:
                names[number] = self.skeleton.form.names[place]
                hints[:, number] = [own[place] for own in self.skeleton.hints]
        return Given(Form(Expression(codes, values), self.width, tuple(names)), Hints(*hints))

    def linearised(self, formula: Expression, data: Rows) -> tuple[np.ndarray, np.ndarray]:
        return (self.given(formula) or _PLAIN).linearised(formula, data)

    def descend(
        self, formula: Expression, data: Rows, root_weights: np.ndarray, steps: int, tolerance: float
    ) -> tuple[float, Expression]:
        return (self.given(formula) or _PLAIN).descend(formula, data, root_weights, steps, tolerance)

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        if not (given := self.given(formula)):
            return _PLAIN.named(formula, data)
        form, values = given.named(formula, data)
        taken = {*data.symbols, *((*self.skeleton.form.names, *self.skeleton.functions) if self.skeleton else ())}
        spare = (name for number in count(1) if (name := f"c{number}") not in taken)
        bracketed = tuple(name for name in self.skeleton.form.bracketed if name in form.names) if self.skeleton else ()
        return Form(form.expression, form.width, tuple(name or next(spare) for name in form.names), bracketed), values


_PLAIN = Plain()


@dataclass(frozen=True)
class _PartFit(Fit):
    errors: np.ndarray  # with the other parts' constants free as well

    def standard_errors(self) -> np.ndarray:
        return self.errors


def in_parts(
    layout: Layout, edit: Callable[[Fit, np.ndarray], Iterable[Expression]], fit: Fit, X: np.ndarray
) -> Iterator[Expression]:
    """As `layout.edited`, for an edit that needs the errors of the constants. Spare constants are also taken out."""
    if (reading := layout.read(fit.expression)).is_whole:
        yield from edit(fit, X)
        return
    errors = fit.standard_errors()
    yield from less_a_spare(layout, fit.expression, X)
    for place, ((part, table), own) in enumerate(zip(reading.on(X), reading.constants)):
        for new in edit(_PartFit(part, fit.rss, fit.jacobian[:, own], errors[own]), table):
            yield reading.with_part(place, new)


def less_a_spare(layout: Layout, formula: Expression, X: np.ndarray) -> Iterator[Expression]:
    """Without one of the constants that others make up for. Those that the user named stay."""
    reading = layout.read(formula)
    jacobian = bare_jacobian(formula, reading.owners, X)
    loose = Fit(formula, 0.0, jacobian).covariance(absolute=True).diagonal() == np.inf
    for own in reading.constants[: len(reading.parts)]:
        for spare in own[loose[own]].tolist():
            yield from without(spare, formula, reading.owners, jacobian, loose)


def freed_everywhere(layout: Layout, formula: Expression, number: Unsnapped) -> Expression:
    """With one free constant in all the places of that number."""
    for node in reversed(layout.read(formula).copies(number.node)):  # from the last, so that the rest keep their places
        formula = freed(formula, number._replace(node=node))
    return formula
