"""One curve often has several sets of constants: a frequency has aliases, and two like terms can change places."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import only_columns
from srlab.expr.form import Form
from srlab.fitting.constants import fit
from srlab.fitting.guesses import Guesses
from srlab.fitting.structures import Given
from srlab.fitting.waves import ALIAS_SLACK, PERIODS, alias_ratio
from srlab.problem.dataset import Dataset

PHASES = 24  # starts for the other constants of a wave whose frequency has changed
SAME_FIT, SAME_VALUE = 1e-6, 1e-3

Swap = tuple[tuple[int, int], ...]  # pairs of constants


@dataclass
class Symmetries:
    given: Given
    X: np.ndarray  # all the rows, since a sample hides their steps
    sample: Dataset
    weights: np.ndarray
    guesses: Guesses
    searched: np.ndarray  # for each constant, whether the form is not linear in it
    is_late: Callable[[], bool]

    def usual(self, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """With the lowest frequencies and like terms in order, and the swaps that fit as well. A start overrules."""
        form = self.given.form
        for node in form.expression.nodes(*PERIODS):
            angle, period = (
                replace(form, expression=form.expression.subtree(node + 1)),
                PERIODS[form.expression.codes[node]],
            )
            columns = [column for column in angle.expression.variables if column < form.width]
            for column, turn in product(columns, (period, period / 2)):  # a wave's square has half its period
                values = self._lowest(values, angle, column, turn)
        return self._in_order(values)

    def _lowest(self, values: np.ndarray, angle: Form, column: int, period: float) -> np.ndarray:
        used, members = angle.at(values).variables, np.unique(angle.leaves[1])
        line = only_columns(self.X[:1], used).repeat(len(levels := np.unique(self.X[:, column])[:1000]), axis=0)
        line[:, column] = levels
        angles = angle.at(values)(line)
        if not np.isfinite(angles).all() or not 0 < (ratio := abs(alias_ratio(angles, period))) < 1:
            return values
        bar = self._bar(values) * math.exp(2 * ALIAS_SLACK / len(self.weights))
        for rate, factor in product(members[np.isnan(self.given.start[members])], (ratio, 1 / ratio)):
            is_rate = np.arange(len(values)) == rate
            lower = np.where(is_rate, values * factor, values)
            if math.isclose(np.ptp(angle.at(lower)(line)), ratio * np.ptp(angles), rel_tol=1e-6):
                is_phase = np.isin(np.arange(len(values)), members) & ~is_rate
                starts = np.unique([lower, *np.where(is_phase, self.guesses.draw(PHASES), lower)], axis=0)
                fits = (fitted for error, fitted in map(self._descend, starts) if error <= bar)
                slower = (one for one in fits if np.ptp(angle.at(one)(line)) < (1 + ratio) / 2 * np.ptp(angles))
                return min(slower, key=self.guesses.oddness, default=values)
        return values

    def _in_order(self, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        if self.searched.sum() < 2:
            return values, []
        errors = fit(self.given, self.given.form.at(values), self.sample, np.sqrt(self.weights), None, 0.0)
        movable, bar = self.searched & np.isfinite(errors.covariance(absolute=True).diagonal()), self._bar(values)
        swaps: list[Swap] = []
        for swap in _swaps(self.given.form):
            moved = {pair for pair in swap if movable[list(pair)].all()}
            if moved and not any(moved <= set(other) for other in swaps) and not self.is_late():
                swaps += [swap] * (self._swapped(values, swap, bar) is not None)
        free = [swap for swap in swaps if np.isnan(self.given.start[np.ravel(swap)]).all()]
        for swap in free * len(free):  # enough passes to sort any number of terms
            if not self.is_late() and (other := self._swapped(values, swap, bar)) is not None:
                values = min(values, other, key=self._rank)
        names = self.given.form.names
        return values, [" and ".join(f"{names[one]} with {names[other]}" for one, other in swap) for swap in swaps]

    def _swapped(self, values: np.ndarray, swap: Swap, bar: float) -> np.ndarray | None:
        """If that fits as well, once the other constants have followed. A rate may also swap with a time."""
        ones, others = np.array([pair for pair in swap if self.searched[list(pair)].all()]).T
        moved, back = np.r_[ones, others], np.r_[others, ones]
        for power in (1, -1)[: 1 + (len(ones) == 1)]:
            start = values.copy()
            start[moved] = values[back] ** power
            if not np.allclose(start, values, rtol=10 * SAME_VALUE, atol=0):
                error, fitted = self._descend(start)
                if error <= bar and np.allclose(fitted[moved], start[moved], rtol=SAME_VALUE, atol=0):
                    return fitted
        return None

    def _rank(self, values: np.ndarray) -> tuple[float, ...]:
        """Fewer minus signs first; then peaks from left to right, and rates or times from the smallest."""
        places = sorted(self.guesses.offsets)
        sizes = (float(f"{size:.3g}") for size in np.abs(values[self.searched]))
        return int((values < 0).sum()), *(float(f"{place:.12g}") for place in values[places]), *sizes

    def _bar(self, values: np.ndarray) -> float:
        """The error up to which a fit is as good as this one."""
        misses = self.given.form.at(values)(self.sample.X) - self.sample.y
        return float(self.weights @ misses**2) * (1 + SAME_FIT) + 1e6 * self.sample.exact_rss(self.weights)

    def _descend(self, start: np.ndarray) -> tuple[float, np.ndarray]:
        error, formula = self.given.descend(self.given.form.at(start), self.sample, np.sqrt(self.weights), 60, 1e-12)
        return error, self.given.named(formula, self.sample)[1]


def _swaps(form: Form) -> Iterator[Swap]:
    """Those that turn one part of the form into another of the same shape, from the largest parts to lone constants."""
    first, alike = op.VARIABLE + form.width, defaultdict(list)
    for part in sorted(map(form.expression.subtree, range(len(form.expression))), key=len, reverse=True):
        shape = np.minimum(part.codes, first).tobytes(), part.values.tobytes()
        alike[shape].append(tuple((part.codes[part.codes >= first] - first).tolist()))
    for constants in alike.values():
        for ones, others in combinations(dict.fromkeys(constants), 2):
            swap = tuple(sorted({(min(pair), max(pair)) for pair in zip(ones, others) if pair[0] != pair[1]}))
            if len(set(np.ravel(swap))) == 2 * len(swap):
                yield swap
