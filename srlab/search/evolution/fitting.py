"""A member's constants: the terms' coefficients exactly, and the rest by Gauss-Newton steps with variable projection.

The derivative along a constant inside a term is taken without the term's coefficient, which only scales it. So one
Cholesky factor serves both parts: the terms come first in it, and the constants' rows are added if they are wanted.
"""

import math

import numpy as np

from srlab.expr.jit import compiled_apart, compiled_helper
from srlab.expr.operators import ADD, CONSTANT
from srlab.search.evolution.evaluation import CALL_EFFORT, ROW_EFFORT, differentiate, evaluate, predict
from srlab.search.evolution.lanes import stored, summed
from srlab.search.evolution.memory import (
    DESIGN,
    OWN_WEIGHTS,
    PARENT_WEIGHTS,
    RESIDUAL,
    TABLE_WEIGHTS,
    TARGET,
    TERM,
    Record,
)

DEPENDENT = 1e-6  # a column of which the others leave less than this share is left out
DAMPING = 1e-5
CLOSE = -6.0  # a loss under which one solve has too few digits
# In units of loss: from the bar, at which a failed step is worth a shorter one; and what new weights may yet bring.
WORTH_RETRYING, REWEIGHTING = 0.1, 0.05
PROGRESS, WEAK = 0.1, 4.0  # in units of cost: what a step must gain, and a term
LEVERAGE = 0.5

_dot = summed(lambda a, b: a * b)
_four_dots = summed(lambda a, *others: [a * other for other in others], 4)
_weighted_sum = summed(lambda a, weights: a * weights * weights)
_sum_of_roots = summed(lambda residual, factor: abs(residual / factor).sqrt())
_sum_of_product_roots = summed(lambda a, b: abs(a * b).sqrt())
_plus_square = stored(lambda total, a, b, scale: total + (a * b * scale) * (a * b * scale))
_over_root = stored(lambda a, b: a / b.sqrt() + 1e-12)
_copy = stored(lambda a: a)
_product = stored(lambda a, b: a * b)
_less = stored(lambda a, b, times: a - times * b)
_weighted_gap = stored(lambda a, b, weights: (a - b) * weights)
_finite = stored(lambda a: a.where(abs(a) < 1e18, 0))
_quotient = stored(lambda a, b: a / b)
_cauchy = stored(lambda residual, scale: 1 / (1 + (residual * scale) * (residual * scale)).sqrt() + 1e-12)


@compiled_apart
def fit(work: Record, member: Record, n: int, steps: int, bar: float) -> float:
    """Sets its constants and its loss on the first n rows. It gives up once the next step cannot reach the `bar`.

    Returns that loss; but with no steps, and a loss over the bar, the one that a step promises.
    """
    values, kept, weights = member.values, work.kept, PARENT_WEIGHTS
    member.loss, promised, damping = math.inf, math.inf, DAMPING
    for step in range(steps + 1):
        _evaluate_terms(work, member, n)
        if step == 0 and work.for_law:
            weights = OWN_WEIGHTS
            _guard_against_leverage(work, member, n)
        loss = _solve_terms(work, member, n, weights)
        gain = member.loss - loss
        if not gain > 0:
            if step == 0 or member.loss > bar + WORTH_RETRYING:
                break
            damping = 30 * damping + 1e-3
            for i in range(member.size):
                values[i] = kept[i] + 0.3 * (values[i] - kept[i])
            continue
        member.loss = promised = loss
        for i in range(member.size):
            kept[i] = values[i]
        if steps:
            _find_weakest(work, member, n)
        if (step == steps or gain < PROGRESS * work.rate) if steps else loss < bar:
            break
        promised = _step(work, member, n, weights, damping, loss)
        hope = promised - REWEIGHTING * work.for_law
        if steps == 0 or hope > bar or loss - hope < PROGRESS * work.rate:
            break
        if work.for_law:
            _quotient(work, n, RESIDUAL, RESIDUAL, weights + 1)
            weights = OWN_WEIGHTS
            _reweigh(work, n, weights, promised)
    if member.loss < math.inf:
        for i in range(member.size):
            values[i] = kept[i]
    return promised


@compiled_helper
def weigh_by(work: Record, parent: Record) -> None:
    """A child's fit starts by all but ignoring the rows that its parent misses by far."""
    _weighted_gap(work, work.rows, RESIDUAL, TARGET, predict(work, parent, work.rows), TABLE_WEIGHTS)
    _reweigh(work, work.rows, PARENT_WEIGHTS, parent.loss)


@compiled_helper
def _reweigh(work: Record, n: int, weights: int, loss: float) -> None:
    _cauchy(work, n, weights + 1, RESIDUAL, math.exp(-loss))
    _product(work, n, weights, weights + 1, TABLE_WEIGHTS)


@compiled_helper
def _evaluate_terms(work: Record, member: Record, n: int) -> None:
    work.terms, i = 1, 0
    while member.codes[i] == ADD:
        work.nodes[work.terms], end = i + TERM - 1, member.ends[i + TERM]
        evaluate(work, member, i + TERM, end, n)
        work.terms, i = work.terms + 1, end


@compiled_helper
def _guard_against_leverage(work: Record, member: Record, n: int) -> None:
    """A term that is right but for a misplaced pole would otherwise get no coefficient."""
    _copy(work, n, RESIDUAL, 1.0)
    for k in range(1, work.terms):
        row = work.places[work.nodes[k] + 1]
        size = (_sum_of_product_roots(work, n, row, PARENT_WEIGHTS) / n) ** 2
        _plus_square(work, n, RESIDUAL, RESIDUAL, row, PARENT_WEIGHTS, LEVERAGE / (size + 1e-30))
    _over_root(work, n, OWN_WEIGHTS + 1, PARENT_WEIGHTS + 1, RESIDUAL)
    _product(work, n, OWN_WEIGHTS, OWN_WEIGHTS + 1, TABLE_WEIGHTS)
    work.effort += 3 * work.terms * (CALL_EFFORT + n * ROW_EFFORT)


@compiled_helper
def _solve_terms(work: Record, member: Record, n: int, weights: int) -> float:
    """The terms are centred first, since single precision has few digits to spare."""
    values, nodes, means = member.values, work.nodes, work.means
    _copy(work, n, DESIGN, weights)
    total, count, i = _dot(work, n, weights, weights), work.terms, member.size - 1
    for k in range(1, count):
        row, values[nodes[k]] = work.places[nodes[k] + 1], 0.0
        means[k] = _weighted_sum(work, n, row, weights) / total
        if not abs(means[k]) < 1e17:
            return math.inf
        _weighted_gap(work, n, DESIGN + k, row, means[k], weights)
    level = _weighted_sum(work, n, TARGET, weights) / total
    _weighted_gap(work, n, RESIDUAL, TARGET, level, weights)
    nodes[0], means[0], loss = i, -1.0, math.inf
    _factorise(work, n, 0, count, 0.0)
    for _ in range(2):  # a close fit is refined
        loss = _project(work, n, count, weights)
        for k in range(count):
            values[nodes[k]] += work.solution[k]
            level -= work.solution[k] * means[k]
        if not loss < CLOSE:
            break
    values[i] = level
    return loss


@compiled_helper
def _step(work: Record, member: Record, n: int, weights: int, damping: float, loss: float) -> float:
    """Moves the constants inside the terms, and returns the loss that this would bring if all were linear."""
    count, nodes, values = work.terms, work.nodes, member.values
    for term in range(1, work.terms):
        start, before = nodes[term] + 1, count
        for i in range(start, member.ends[start]):
            if member.codes[i] == CONSTANT and values[start - 1] != 0:
                nodes[count], work.owners[count] = i, term
                count += 1
        if count > before:
            differentiate(work, member, start, weights, n, False)
        for k in range(before, count):
            _finite(work, n, DESIGN + k, work.slopes[nodes[k]])
    if count == work.terms:
        return loss
    _factorise(work, n, work.terms, count, damping)
    promised = _project(work, n, count, weights)
    for k in range(work.terms, count):
        values[nodes[k]] += work.solution[k] / values[nodes[work.owners[k]]]
    return promised if promised < loss else loss


@compiled_helper
def _factorise(work: Record, n: int, first: int, count: int, damping: float) -> None:
    """Adds these rows to L and to 1/D, where L D L' holds the products of the design's rows."""
    gram, pivots, scaled = work.gram, work.pivots, work.solution
    for i in range(first, count):
        for j in range(0, i + 1, 4):
            k = DESIGN + j
            gram[i, j], gram[i, j + 1], gram[i, j + 2], gram[i, j + 3] = _four_dots(
                work, n, DESIGN + i, k, k + 1, k + 2, k + 3
            )
        left = gram[i, i] * (1 + damping)
        for j in range(i):
            entry = gram[i, j]
            for k in range(j):
                entry -= scaled[k] * gram[j, k]
            scaled[j], gram[i, j] = entry, entry * pivots[j]
            left -= entry * gram[i, j]
        pivots[i] = 1 / left if left > DEPENDENT * gram[i, i] + 1e-30 else 0.0
        work.effort += (4 + i / 3) * (CALL_EFFORT + n * ROW_EFFORT) + i * i / 2


@compiled_helper
def _project(work: Record, n: int, count: int, weights: int) -> float:
    """Takes from the residual what so many rows of the design explain, and returns the loss of the rest."""
    gram, solution = work.gram, work.solution
    for i in range(count):
        entry = _dot(work, n, DESIGN + i, RESIDUAL)
        for j in range(i):
            entry -= gram[i, j] * solution[j]
        solution[i] = entry
    for i in range(count - 1, -1, -1):
        entry = solution[i] * work.pivots[i]
        for j in range(i + 1, count):
            entry -= gram[j, i] * solution[j]
        solution[i] = entry
        _less(work, n, RESIDUAL, RESIDUAL, DESIGN + i, entry)
    work.effort += (2 * count + 6) * (CALL_EFFORT + n * ROW_EFFORT) + count * count
    if work.for_law:
        error = (_sum_of_roots(work, n, RESIDUAL, weights + 1) / n) ** 2
    else:
        error = math.sqrt(_dot(work, n, RESIDUAL, RESIDUAL) / n)
    return math.log(work.floor if error < work.floor else error)


@compiled_helper
def _find_weakest(work: Record, member: Record, n: int) -> None:
    """The node of the term that would be missed least, if it does not earn the least that a term costs."""
    gram, column = work.gram, work.solution
    least, work.weakest = WEAK * work.rate * (_dot(work, n, RESIDUAL, RESIDUAL) + n * work.floor**2), -1
    for term in range(1, work.terms):
        column[term], variance = 1.0, work.pivots[term]
        for i in range(term + 1, work.terms):
            column[i] = 0.0
            for j in range(term, i):
                column[i] -= gram[i, j] * column[j]
            variance += column[i] * column[i] * work.pivots[i]
        missed = np.float64(member.values[work.nodes[term]]) ** 2 / variance if work.pivots[term] else 0.0
        if missed < least:
            least, work.weakest = missed, work.nodes[term] + 1 - TERM
