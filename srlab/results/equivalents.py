"""Which formulas are one function in other words. Their values decide, since algebra would miss most."""

from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.varying import Varying
from srlab.fitting.structures import Plain
from srlab.problem.dataset import Rows
from srlab.scoring.scorer import Scorer

PROBES = 16
ON_ROWS = 1e-4  # the squared distance between two fits of one function, as a share of their squared residuals
ELSEWHERE = 0.01  # and their relative distance between and beyond the rows


class _Function(NamedTuple):
    formula: Expression
    rss: float
    freedom: int  # how many constants it needs
    on_rows: np.ndarray
    elsewhere: np.ndarray


class Equivalents:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.X, rng = scorer, scorer.problem.data.X, np.random.default_rng(0)
        first, second = self.X[rng.integers(len(self.X), size=(2, PROBES))]
        between, frame = first + rng.random(first.shape) * (second - first), scorer.problem.data.frame
        stretch = np.where(np.isin(np.arange(first.shape[1]), list(frame.origins)), 1.0, 2.0)
        self.probes = np.asfortranarray(np.vstack([between, between * stretch]))
        self.known: list[_Function] = []
        self._firsts: dict[Expression, Expression] = {}

    def first(self, formula: Expression) -> Expression:
        """The first formula that came here as this function, fitted. Bring the best spelling first."""
        if formula not in self._firsts:
            new = self._function(formula)
            old = next((old for old in self.known if self._are_one(old, new)), new)
            if old is new:
                self.known.append(new)
            self._firsts[formula] = self._firsts[new.formula] = old.formula
        return self._firsts[formula]

    def _function(self, formula: Expression) -> _Function:
        fit = self.scorer.fit(formula, 30, 1e-10)
        slopes = np.nan_to_num(fit.jacobian / np.abs(fit.jacobian).max(axis=0))
        freedom = int(np.linalg.matrix_rank(slopes, 1e-10)) if slopes.shape[1] > 1 else slopes.shape[1]
        on_rows = self.scorer.problem.predict(fit.expression) * self.scorer.root_weights
        return _Function(fit.expression, fit.rss, freedom, on_rows, fit.expression(self.probes))

    def _are_one_family(self, a: _Function, b: _Function) -> bool:
        """Groups borrow a little differently in each spelling, so one is fitted to the other's typical curve."""
        exact, roots = self.scorer.exact_rss, self.scorer.root_weights
        if np.sum((a.on_rows - b.on_rows) ** 2) > min(a.rss, b.rss) / 2 + 4 * exact:
            return False
        curve = Rows(self.X, a.formula(self.X))
        is_able = Plain().descend(b.formula, curve, roots, 10, 1e-3)[0] < 1e-16 * np.sum((curve.y * roots) ** 2)
        return bool(is_able and (a.freedom == b.freedom or max(a.rss, b.rss) <= exact))

    def _are_one(self, a: _Function, b: _Function) -> bool:
        """A formula with a constant more is another claim, however well the two agree; unless both are exact."""
        exact = self.scorer.exact_rss
        if isinstance(a.formula, Varying) and isinstance(b.formula, Varying):
            return self._are_one_family(a, b)
        slack = ON_ROWS * min(a.rss, b.rss) + 4 * exact
        if abs(a.rss - b.rss) > slack or (a.freedom != b.freedom and max(a.rss, b.rss) > exact):
            return False
        apart = np.abs(a.elsewhere - b.elsewhere) > ELSEWHERE * (np.abs(a.elsewhere) + 1e-3 * np.abs(a.elsewhere).max())
        return bool(np.sum((a.on_rows - b.on_rows) ** 2) <= slack and not apart.any())
