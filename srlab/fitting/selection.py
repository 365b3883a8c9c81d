"""From a method's proposals to its result: fit each, simplify the best, and choose by description length."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit, fit_constants
from srlab.fitting.description import description_length, r_squared, rounding_error
from srlab.fitting.result import Candidate, Result
from srlab.fitting.simplify import simpler

SCREENING_ROWS = 500  # proposals are compared on this many rows; only the front is fitted to all of them
SCREENING_ITERATIONS = 30
POLISHED = 8
TARGET_DECADES = 130  # past this, squared errors leave the range of doubles


class _Scored(NamedTuple):
    length: float
    fit: Fit


def choose(
    expressions: Iterable[Expression],
    X: np.ndarray,
    y: np.ndarray,
    deadline: float = math.inf,
    polish: bool = True,
    max_evaluations: int | None = None,
) -> Result:
    """Give the likeliest proposals first: at `deadline`, on the clock of `time.monotonic`, the rest are skipped.

    `polish` prunes and snaps the best ones. A constant is always a candidate, so there is always an answer.
    """
    size = float(np.abs(y).max())
    if size and abs(math.log10(size)) > TARGET_DECADES:
        raise InputError(f"the target reaches {size:.3g}; give it in units that keep it within 1e±{TARGET_DECADES}")
    rows = spread_rows(len(y), SCREENING_ROWS)
    pool = _Pool(X[rows], y[rows], deadline, max_evaluations or math.inf)
    constant = pool.score(Expression.constant(1.0))
    varies = bool(np.ptp(y))  # if not, the constant is exact, and nothing shorter should stand in for it
    for expression in expressions if varies else ():
        if pool.exhausted():
            break
        pool.score(expression)
    for start in pool.ranked()[: POLISHED if polish and varies else 0]:
        pool.polish(start)

    front = _front(pool.ranked(), pool.y)
    if len(rows) < len(y):
        front = _front(_refit([*sorted(front, key=_length), constant], X, y, deadline), y)
    chosen = min(range(len(front)), key=lambda index: front[index].length)
    candidates = tuple(
        Candidate(fit.expression, r_squared(fit.rss, y), length, fit.standard_errors()) for length, fit in front
    )
    unexplained = not candidates[chosen].expression.variables and candidates[chosen].r2 < 1
    warnings = ("no law was found: no formula explains the target better than a constant",) if unexplained else ()
    return Result(candidates, chosen, pool.evaluations, warnings)


def spread_rows(n_rows: int, limit: int) -> np.ndarray:
    """At most `limit` rows, the same ones every time, and in step with no pattern in the table's order."""
    if n_rows <= limit:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, limit, replace=False))


class _Pool:
    """The best fit so far of every form that has been tried."""

    def __init__(self, X: np.ndarray, y: np.ndarray, deadline: float, max_evaluations: float) -> None:
        self.X, self.y = np.asfortranarray(X), y
        self.deadline, self.max_evaluations = deadline, max_evaluations
        self.evaluations = 0
        self.forms: dict[bytes, _Scored] = {}
        self.tried: dict[Expression, _Scored] = {}
        self.polished: set[bytes] = set()

    def exhausted(self) -> bool:
        return self.evaluations >= self.max_evaluations or time.monotonic() >= self.deadline

    def score(self, expression: Expression) -> _Scored:
        expression = canonical(expression)
        if expression not in self.tried:
            self.evaluations += 1
            fit = fit_constants(expression, self.X, self.y, max_iterations=SCREENING_ITERATIONS)
            scored = self.tried[expression] = _Scored(description_length(fit, self.y), fit)
            self.forms[expression.form] = min(self.forms.get(expression.form, scored), scored, key=_length)
        return self.tried[expression]

    def polish(self, current: _Scored) -> None:
        """Takes the best simplification for as long as one shortens the description."""
        while current.fit.expression.form not in self.polished:
            self.polished.add(current.fit.expression.form)
            for expression in simpler(current.fit, self.X):
                if self.exhausted():
                    return
                current = min(current, self.score(expression), key=_length)

    def ranked(self) -> list[_Scored]:
        return sorted((scored for scored in self.forms.values() if scored.length < math.inf), key=_length)


def _length(scored: _Scored) -> float:
    return scored.length


def _refit(candidates: list[_Scored], X: np.ndarray, y: np.ndarray, deadline: float) -> list[_Scored]:
    """Fits to every row. Past the deadline only linear constants are solved, and two valid candidates will do."""
    X = np.asfortranarray(X)
    refitted: list[_Scored] = []
    for _, screened in candidates:
        late = time.monotonic() >= deadline
        if late and len(refitted) >= 2 and screened.expression.variables:
            continue
        fit = fit_constants(screened.expression, X, y, max_iterations=0 if late else SCREENING_ITERATIONS)
        if (length := description_length(fit, y)) < math.inf:
            refitted.append(_Scored(length, fit))
    return refitted


def _front(candidates: list[_Scored], y: np.ndarray) -> list[_Scored]:
    """The shortest description, and around it each size's best where error falls as size grows."""
    floor = rounding_error(y)

    def in_order(a: Fit, b: Fit) -> bool:
        return (len(a.expression) - len(b.expression)) * (max(a.rss, floor) - max(b.rss, floor)) < 0

    front: list[_Scored] = []
    for candidate in sorted(candidates, key=_length):
        if all(in_order(candidate.fit, member.fit) for member in front):
            front.append(candidate)
    return sorted(front, key=lambda member: len(member.fit.expression))
