"""What every method returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from srlab.fitting.simplify import Unsnapped
from srlab.results.derived import derive
from srlab.results.diagnostics import Sample, doubts, relevance
from srlab.results.equations import equation, with_digits
from srlab.results.experiment import most_telling
from srlab.results.model import Equation, Model
from srlab.results.profile import Intervals
from srlab.scoring.scorer import Scorer

__all__ = ["LARGE_TABLE", "REWEIGHTINGS", "Answer", "answer", "equation"]

SAMPLE_ROWS = 2_000
LARGE_TABLE = 10_000  # rows; from the constants of the search, a few steps finish such a fit
REWEIGHTINGS = 50
TIE_ODDS = 10  # the data tell two formulas apart at odds past these: Jeffreys' "strong" evidence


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
    **extras: Any,
) -> Answer:
    """`scorer` is the chosen formula's. The `others` are its alternatives: by default, the rest of the front."""
    data = scorer.problem.data
    part = data.on_rows(data.random_rows(SAMPLE_ROWS))
    sample = Sample(part.X, part.y, part.sigma, part.weights, part.trials, dict(part.input_sigmas) or None)
    front = sorted(front, key=lambda member: member.complexity)
    if others is None:
        others = [member for member in front if member is not chosen and member.probability > 0]
    others, place = sorted(others, key=lambda member: -member.probability), [e is chosen for e in front].index(True)

    def finished(member: Equation) -> Equation:
        if member is chosen:
            return replace(with_digits(member, sample), profiled=intervals.of_constants())
        return replace(with_digits(member, sample), tied=member.probability * TIE_ODDS > chosen.probability)

    intervals = Intervals(chosen, scorer)
    model = Model(data.target, data.columns, tuple(map(finished, front)), place, len(data.y), method)
    model = replace(model, others=tuple(map(finished, others)), target_scale=data.target_scale)
    model = replace(model, derived=derive(scorer.problem.derivations, chosen, intervals.of))
    warnings = (
        *scorer.remarks(chosen.expression),
        *doubts(model, sample, scorer.likelihood.robust, extras.get("unsnapped", ())),
    )
    if setting := most_telling([model.best, *model.contenders], sample, data.frame):
        extras["next_measurement"] = {data.symbols[column]: value for column, value in setting.items()}
    return Answer(model, sample, relevance(model.best, sample.X), scorer.problem.notes, **extras).warning(*warnings)
