"""Columns on which a formula or its noise depends, though they may only number the subjects."""

import re
import shlex
from collections.abc import Iterator

import numpy as np

from srlab.expr.operators import VARIABLE
from srlab.results.model import Model
from srlab.results.residuals import Sample, chance_of_levels

_UNIT = re.compile(r"[(\[].+[)\]]")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#")
_NAMES = re.compile(
    "#|id|nr|subj(ect)?|participant|patient|person|individual|volunteer|donor|animal|mouse|rat|chick|dog|fish|plant|"
    "tree|specimen|sample|batch|lot|run|replicate|rep|experiment|session|group|cohort|block|plot|site|station|lab|"
    "plate|well|wafer|device|sensor|machine|operator|strain|condition|treatment"
)
_NUMBERING = {"no", "num", "number", "index", "code"}
UNLIKELY = 0.001


def subject_numbers(model: Model, sample: Sample) -> Iterator[str]:
    if model.groups or not model.is_searched or len(model.columns) < 2:
        return
    used, noise = model.best.expression.variables, model.best.noise
    for place, name in enumerate(model.names):
        plays_part = place in used or (noise.shared and _is_misfit(model, sample, place))
        if plays_part and _numbers_subjects(model, sample, place):
            role = "enters the formula" if place in used else "goes with the formula's errors"
            yield (
                f"{name!r} {role}, but looks like the number of a subject or batch; "
                f"if it is one, use --group {shlex.quote(name)} (groups= in Python)"
            )


def _numbers_subjects(model: Model, sample: Sample, place: int) -> bool:
    """Whole numbers that each stand in several rows. The name says so, or they count up and follow no simple rule."""
    column, x = model.columns[place], sample.X[:, place]
    levels = np.unique(x)
    if column.scale or _UNIT.search(column.name) or (levels % 1).any() or 2 * len(levels) > len(x):
        return False
    words = [word.lower() for word in _WORD.findall(column.name)]
    if (words := words[: -1 if words and words[-1] in _NUMBERING else None]) and _NAMES.fullmatch(words[-1]):
        return True
    if len(levels) < 3 or np.ptp(levels) >= len(levels) or not {*model.best.expression.variables} - {place}:
        return False
    if len(model.best.expression.nodes(VARIABLE + place)) >= len(levels):  # enough to give each what it wants
        return True
    rows = np.tile(np.median(sample.X, axis=0), (len(levels), 1))
    rows[:, place] = levels
    with np.errstate(all="ignore"):
        turns = int(np.diff(np.diff(model.best.expression(rows)) > 0).sum())
    return turns >= max(2, len(levels) / 3) or _is_misfit(model, sample, place)


def _is_misfit(model: Model, sample: Sample, place: int) -> bool:
    """Whether the residuals differ from one of the column's values to the next."""
    residuals = sample.standardised_residuals(model.best)
    return model.best.r2 < 1 - 1e-12 and chance_of_levels(sample.X[:, place], residuals) < UNLIKELY
