"""Which part to put in at a node: of a library of parts, the one that to first order explains most of the residual.

To try a part so costs a hundredth of a child.
"""

import numpy as np

from srlab.expr.jit import compiled_apart, compiled_helper, compiled_reordering
from srlab.search.evolution.evaluation import CALL_EFFORT, ROW_EFFORT, differentiate, evaluate, predict
from srlab.search.evolution.lanes import WIDTH, stored
from srlab.search.evolution.memory import (
    ADDED,
    ADVISED,
    DESIGN,
    MULTIPLIED,
    PARENT_WEIGHTS,
    PART_NODES,
    REPLACED,
    TARGET,
    VALUES,
    Record,
)
from srlab.search.evolution.variation import draw, new_part, some_node, subtree_end

SLOPE, WANTED = DESIGN, DESIGN + 1  # rows that no fit needs just then
RESTOCKED = 4  # parts, for each brood
STRETCHES = 4  # of the library. A brood sees only one, so that the same node gets other advice the next time.
AS_TERM, GROWTH = 25, 85  # in percent

_finite_product = stored(lambda a, b: (a * b).where(abs(a * b) < 1e15, 0))
_weighted_gap = stored(lambda a, b, weights: (a - b) * weights)
_plus_product = stored(lambda a, b, c: a + b * c)


@compiled_apart
def advise(work: Record, parent: Record, donor: Record, leaf: Record, other: Record, part: Record) -> None:
    """Puts some new parts in the library, and then fills work.advice and work.guesses."""
    for _ in range(RESTOCKED if work.broods else 3 * work.library_size):
        start = new_part(work, parent, donor, leaf, other, part, GROWTH)
        if start >= 0:
            _shelve(work, part, start)
    n = work.library_rows
    predict(work, parent, n)
    differentiate(work, parent, 0, PARENT_WEIGHTS, n, True)
    first = draw(work, work.library_size)
    for k in range(ADVISED):
        node = some_node(work, parent) if parent.size > 1 and draw(work, 100) >= AS_TERM else 0
        kind = ADDED + draw(work, 3) if node and work.places[node] >= 0 else ADDED
        _weighted_gap(work, n, WANTED, TARGET, VALUES, PARENT_WEIGHTS)
        _finite_product(work, n, SLOPE, work.slopes[node], 1.0)
        if kind == MULTIPLIED:
            _finite_product(work, n, SLOPE, SLOPE, work.places[node])
        elif kind == REPLACED:
            _plus_product(work, n, WANTED, WANTED, SLOPE, work.places[node])
        work.advice[k, 0], work.advice[k, 1] = node, kind
        work.advice[k, 2], work.guesses[k] = _best_part(work, first)
        work.effort += work.library_size // STRETCHES * (CALL_EFFORT + n * ROW_EFFORT)


@compiled_helper
def _shelve(work: Record, part: Record, start: int) -> None:
    """Its values choose its place, so that no part is in the library twice, and the usual ones always are."""
    end, n = subtree_end(part, start), work.library_rows
    row = evaluate(work, part, start, end, n)
    if row < 0 or end - start > PART_NODES:
        return
    values, mark = work.tape[row], 0.0
    for r in range(WIDTH):
        mark += abs(values[r]) * (r + 1.1)
    place = (np.float32(mark).view(np.int32) >> 4) % work.library_size
    for r in range(n):
        work.library[np.uint64(place * n + r)] = values[r]  # an unsigned index spares the wrap-around check
    for i in range(end - start):
        work.part_codes[place, i], work.part_values[place, i] = part.codes[start + i], part.values[start + i]
    work.part_sizes[place] = end - start
    work.effort += 40 * CALL_EFFORT + n * ROW_EFFORT


@compiled_reordering
def _best_part(work: Record, first: int) -> tuple[int, float]:
    """Of a stretch of the library, by the regression of the wanted change on slope*part, beside the slope itself."""
    n, slopes, wanted, zero = np.uint64(work.library_rows), work.tape[SLOPE], work.tape[WANTED], np.float32(0)
    weight, level, total = zero, zero, zero
    for r in range(n):
        total += wanted[r] * wanted[r]
        wanted[r] *= slopes[r]
        slopes[r] *= slopes[r]
        weight, level = weight + slopes[r], level + wanted[r]
    best, most, coefficient = -1, -np.inf, 0.0
    for step in range(work.library_size // STRETCHES):
        place = first + step - (work.library_size if first + step >= work.library_size else 0)
        overlap, mean, square, start = zero, zero, zero, np.uint64(place) * n
        for r in range(n):
            value = work.library[start + r]
            overlap, mean, square = (
                overlap + value * wanted[r],
                mean + value * slopes[r],
                square + value * slopes[r] * value,
            )
        overlap, spread = overlap - mean / weight * level, square - mean / weight * mean
        gain = overlap / spread * overlap - 0.5 * work.rate * total * work.part_sizes[place]
        if gain > most and spread > 1e-5 * square and work.part_sizes[place]:
            best, most, coefficient = place, gain, float(overlap / spread)
    return best, coefficient
