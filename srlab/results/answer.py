"""What every method returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from srlab.fitting.simplify import Unsnapped
from srlab.results.bands import NO_ROOM, Unseen
from srlab.results.derived import Source, derive
from srlab.results.diagnostics import Sample, doubts, relevance
from srlab.results.equations import equation, with_digits
from srlab.results.experiment import most_telling
from srlab.results.intervals import intervals_of
from srlab.results.knowledge import GroupColumn
from srlab.results.model import Equation, Model
from srlab.results.profile import Quantity
from srlab.scoring.scorer import Scorer

__all__ = ["LARGE_TABLE", "REWEIGHTINGS", "Answer", "answer", "equation"]

SAMPLE_ROWS = 2_000
LARGE_TABLE = 10_000  # rows; from the constants of the search, a few steps finish such a fit
REWEIGHTINGS = 50


@dataclass(frozen=True)
class Answer:
    model: Model
    sample: Sample
    relevance: np.ndarray  # of each column, to the chosen formula
    notes: tuple[str, ...]  # on how the table and the question were read
    unsnapped: tuple[Unsnapped, ...] = ()
    evaluations: int = 0
    details: dict[str, Any] = field(default_factory=dict)  # plain values that are particular to the method
    next_measurement: dict[str, float] | None = None  # by symbol: where the contenders disagree most against the noise
    refusals: tuple[str, ...] = ()  # those of its warnings that say that something asked for is missing

    def warning(self, *warnings: str) -> "Answer":
        """With these before its own."""
        every = tuple(dict.fromkeys([*warnings, *self.model.warnings]))
        return replace(self, model=replace(self.model, warnings=every))


def answer(
    front: Sequence[Equation],
    chosen: Equation,
    scorer: Scorer,
    method: str,
    others: Sequence[Equation] | None = None,
    unsnapped: tuple[Unsnapped, ...] = (),
    deadline: float = math.inf,
    lenders: Sequence[tuple[Equation, Scorer]] = (),
) -> Answer:
    """`scorer` is the chosen formula's. The `others` are its alternatives: by default, the rest of the front.

    The `lenders` have constants with names of their own, for what cannot be derived from the chosen one.
    """
    data = scorer.problem.data
    part = data.on_rows(data.random_rows(SAMPLE_ROWS))
    sample = Sample(part.X, part.y, part.sigma, part.weights, part.trials, dict(part.input_sigmas) or None)
    sample, formula = sample._replace(groups=part.group_index), chosen.expression
    if chosen.by_group:
        from srlab.results.by_group import as_fitted

        formula = as_fitted(chosen)
    front = sorted(front, key=lambda member: member.complexity)
    if others is None:
        front = [member if member is chosen else member.beside(chosen) for member in front]
        others = [member for member in front if member is not chosen and member.probability > 0]
    place = [member is chosen for member in front].index(True)
    intervals = intervals_of(chosen, scorer, searched := method != "formula", deadline)
    front[place] = intervals.applied()
    sources = [Source(chosen, intervals.of)] + [
        Source(lender, partial(_interval, cache(partial(intervals_of, lender, own, searched, deadline))))
        for lender, own in sorted(lenders, key=lambda pair: -pair[0].probability)
    ]
    derived, remarks, refusals = derive(scorer.problem.derivations, sources, data.symbols, searched)
    model = Model(
        data.target,
        data.columns,
        tuple(with_digits(member, sample) for member in front),
        place,
        len(data.y),
        method,
        others=tuple(with_digits(member, sample) for member in sorted(others, key=lambda e: -e.probability)),
        derived=derived,
        template=scorer.problem.layout.template_text,
        target_scale=data.target_scale,
        unseen=Unseen.of(chosen.predict(data.X, data.group_index), scorer.deviations(formula)) if searched else NO_ROOM,
        groups=GroupColumn(data.groups.name, data.groups.labels, data.groups.place) if data.groups else None,
    )
    if data.units:
        from srlab.results.constant_units import with_constant_units

        model = with_constant_units(model, data.units, scorer.problem.derivations)
    warnings = *scorer.remarks(formula), *doubts(model, sample, scorer.likelihood.robust, unsnapped)
    shares = relevance(model.best, sample.X, sample.groups)
    found = Answer(model, sample, shares, scorer.problem.notes, unsnapped).warning(*warnings)
    setting = most_telling([model.best, *model.contenders], sample, data.frame)
    found = replace(found.warning(*refusals, *remarks), refusals=refusals)
    return replace(found, next_measurement={data.symbols[column]: at for column, at in setting.items()} or None)


def _interval(intervals: Callable[[], Any], quantity: Quantity, group: int) -> tuple[float, float]:
    return intervals().of(quantity, group)
