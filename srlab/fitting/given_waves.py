"""Of the constants with which a given form's waves fit alike: the lowest frequency, above zero, and the least phase."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from srlab.expr.expression import only_columns
from srlab.expr.form import Form
from srlab.fitting.landscape import Landscape
from srlab.fitting.waves import ALIAS_SLACK, PERIODS, alias_ratio
from srlab.problem.dataset import SCREENING_ROWS

PHASES = np.linspace(0, math.tau, 8, endpoint=False)  # starts, once a wave's frequency has changed


def lowest_aliases(land: Landscape, values: np.ndarray, X: np.ndarray) -> np.ndarray:
    """X has all the rows, since a sample hides their steps. A constant that the user gave a start stays."""
    form = land.given.form
    for node in form.expression.nodes(*PERIODS):
        angle = replace(form, expression=form.expression.subtree(node + 1))
        used, period = angle.at(values).variables, PERIODS[form.expression.codes[node]]
        for column in used:
            levels = np.unique(X[:, column])[:SCREENING_ROWS]
            line = only_columns(X[:1], used).repeat(len(levels), axis=0)
            line[:, column] = levels
            for turn in (period, period / 2):  # a wave's square has half its period
                if np.isfinite(angles := angle.at(values)(line)).all() and (ratio := alias_ratio(angles, turn)):
                    values = _slowed(land, values, angle, line, abs(ratio))
    return values


def _slowed(land: Landscape, values: np.ndarray, angle: Form, line: np.ndarray, ratio: float) -> np.ndarray:
    """With the frequency along the rows of `line` times this ratio, if that fits as well."""
    (angles, slopes), is_free = angle.with_slopes(line, values), np.isnan(land.given.start)
    is_phase = (slopes[0] != 0) & np.isclose(slopes, slopes[0], rtol=1e-9, atol=0).all(axis=0)
    rates, phase = np.flatnonzero(slopes.any(axis=0) & ~is_phase & is_free), np.flatnonzero(is_phase & is_free)[:1]

    def turned(one: np.ndarray, turn: float = 0.0) -> np.ndarray:
        """By this angle, and then to within half a turn of zero; or, as in w*(x - x0), of the first row."""
        one = one.copy()
        for constant in phase:
            slope, places = angle.with_slopes(line[:1], one)[1][0, constant], land.guesses.offsets.get(constant)
            centre = 0.0 if places is None or abs(slope) == 1 else places.min()
            one[constant] = centre + (((one[constant] - centre) * slope + turn + math.pi) % math.tau - math.pi) / slope
        return np.clip(one, *land.given.bounds)

    def has_frequency(one: np.ndarray) -> bool:
        return math.isclose(np.ptp(angle.at(one)(line)), ratio * np.ptp(angles), rel_tol=1e-3)

    def oddness(one: np.ndarray) -> tuple[int, bool, float]:
        return (one[~is_phase] < 0).sum(), not np.allclose(one, turned(one)), np.abs(one[phase]).sum()

    places = np.arange(len(values))
    scaled = (np.where(places == rate, np.abs(values) * by, values) for rate, by in product(rates, (ratio, 1 / ratio)))
    starts = filter(has_frequency, np.unique([values, *scaled], axis=0))
    found = [values]
    for start, turn in product(starts, PHASES if len(phase) else [0.0]):
        found += [fitted := land.descend(turned(start, turn), 60, 1e-12)[1], turned(fitted)]
    alike = (one for one in found if has_frequency(one) and land.is_as_good(one, values, ALIAS_SLACK * (ratio < 1)))
    return min(alike, key=oddness, default=values)
