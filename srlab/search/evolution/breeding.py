"""The inner loop: pick a parent, vary it, and let the children that pass each test compete with those of equal cost."""

import math

import numpy as np

from srlab.expr.jit import compiled, compiled_apart, compiled_helper
from srlab.expr.operators import CONSTANT, OPERATORS
from srlab.search.evolution.evaluation import predict
from srlab.search.evolution.fitting import fit, weigh_by
from srlab.search.evolution.guidance import GROWTH, advise
from srlab.search.evolution.lanes import summed
from srlab.search.evolution.memory import (
    ADDED,
    ADVISED,
    ANYWHERE,
    BROOD,
    MAX_COST,
    NEAR_PROBES,
    PROBES,
    RIVALS,
    ROOM,
    SEEN,
    SUMS,
    TERM,
    Record,
)
from srlab.search.evolution.simplifying import simplify
from srlab.search.evolution.variation import draw, new_part, some_node, vary

# In the pool, each cost has RIVALS members and then its best ever. The records that are worked in come last.
NICHE = RIVALS + 1
PARENT, CHILD, TREE, LEAF, PART, OTHER, RECORDS = range(MAX_COST * NICHE, MAX_COST * NICHE + 7)
STEPS, TOURNAMENT = 6, 3
NEW_TERM, OF_A_SUM, SLIGHT_GROWTH = 10, 12, 35  # in percent
# In units of cost: how far a member may be behind the front, what a brood takes from it, and what counts as equal.
BEHIND, WEAR, EQUAL = 20.0, 0.6, 0.01
BAD_LUCK = 0.08  # the loss that a child may owe to the few rows
CHILD_EFFORT = 900.0
POLES = np.array([{"x": 1, "y": 2}.get(operator.pole or "", 0) for operator in OPERATORS])  # which operand has one

_count = summed(lambda a, low, high: a.like(1).where(a > low, 0).where(a < high, 0))


@compiled
def evolve(works: np.ndarray, pool: np.ndarray, seed: int, effort: float) -> None:
    """Takes in the tree that starts at node `seed`, if there is one, and breeds until the work has come to `effort`."""
    work, parent, child = works[0], pool[PARENT], pool[CHILD]
    if seed >= 0 and simplify(work, pool[TREE], seed, pool[OTHER], child):
        _compete(work, pool, math.inf)
    while work.effort < effort:
        chosen, donor = _pick(work, pool), pool[_pick(work, pool)]
        pool[chosen].visits += 1
        pool[PARENT] = pool[CHILD] = pool[chosen]
        if work.for_law:
            weigh_by(work, parent)
        luck = fit(work, child, work.few_rows, 0, -math.inf) - parent.loss  # what the few rows do for the parent
        advise(work, parent, donor, pool[LEAF], pool[OTHER], pool[PART])
        work.broods += 1
        work.effort += BROOD * CHILD_EFFORT
        for k in range(BROOD):
            if _is_new(work, pool, _breed(work, pool, donor, k)):
                work.screened += 1
                bar = _bar(work, pool, child.cost)
                if child.cost > parent.cost:  # it must earn at least half of what it adds
                    bar = min(bar, parent.loss - work.rate * (child.cost - parent.cost) / 2)
                lenient = bar + luck + BAD_LUCK
                if work.few_rows == work.rows or fit(work, child, work.few_rows, 0, lenient) < lenient:
                    _compete(work, pool, bar)


@compiled_helper
def _breed(work: Record, pool: np.ndarray, donor: Record, k: int) -> int:
    """The parent's k-th child, as a tree. Returns where that starts, or -1."""
    parent, part, kind = pool[PARENT], pool[PART], draw(work, 100)
    if k < ADVISED and work.advice[k, 2] >= 0:
        node, lottery, place, start = work.advice[k, 0], work.advice[k, 1], work.advice[k, 2], 0
        work.guess = work.guesses[k]
        for i in range(work.part_sizes[place]):
            part.codes[i], part.values[i] = work.part_codes[place, i], work.part_values[place, i]
    else:
        lottery = ADDED if parent.size == 1 or kind < NEW_TERM else SUMS if kind < NEW_TERM + OF_A_SUM else ANYWHERE
        node, work.guess = some_node(work, parent) if lottery == ANYWHERE else 0, 1.1
        growth = GROWTH if lottery == ADDED else SLIGHT_GROWTH
        start = new_part(work, parent, donor, pool[LEAF], pool[OTHER], part, growth)
    return vary(work, parent, node, lottery, part, start, pool[TREE]) if start >= 0 else -1


@compiled_helper
def _is_new(work: Record, pool: np.ndarray, start: int) -> bool:
    """Makes the tree the child. The table of those that were seen forgets, since each takes another's place."""
    child = pool[CHILD]
    if start < 0 or not simplify(work, pool[TREE], start, pool[OTHER], child):
        return False
    place = child.key >> 8 & (SEEN - 1)
    seen, work.seen[place] = work.seen[place], child.key
    return seen != child.key


@compiled_apart
def _compete(work: Record, pool: np.ndarray, bar: float) -> None:
    """Fits the child to all rows and offers it a place; and then again without a term that does not earn its own."""
    child, tree = pool[CHILD], pool[TREE]
    while True:
        fit(work, child, work.rows, STEPS, bar)
        if not child.loss < bar:
            return
        if child.loss < _bar(work, pool, child.cost) and (work.for_law or _is_safe(work, child)):
            _admit(work, pool, child)
        if work.weakest < 0:
            return
        start = ROOM
        for i in range(child.size - 1, -1, -1):
            if not work.weakest <= i < child.ends[work.weakest + TERM]:
                start -= 1
                tree.codes[start], tree.values[start] = child.codes[i], child.values[i]
        if not _is_new(work, pool, start):
            return
        bar = _bar(work, pool, child.cost)


@compiled_helper
def _worn(work: Record, member: Record) -> float:
    """Its loss, and more for each brood that it has had: once its neighbours are known, a worse one is worth more."""
    return member.loss + WEAR * work.rate * member.visits


@compiled_helper
def _pick(work: Record, pool: np.ndarray) -> int:
    """Of a few members, the one that is nearest to the front."""
    chosen, least, left = 0, math.inf, TOURNAMENT
    while left > 0:
        place = draw(work, work.highest + 1) * NICHE + draw(work, RIVALS)
        if pool[place].size:
            left, behind = left - 1, _worn(work, pool[place]) - work.front[pool[place].cost]
            if behind < least:
                chosen, least = place, behind
    return chosen


@compiled_helper
def _bar(work: Record, pool: np.ndarray, cost: int) -> float:
    worst = -math.inf
    for place in range(cost * NICHE, cost * NICHE + RIVALS):
        worst = max(worst, _worn(work, pool[place]))
    return min(worst, work.front[cost] + BEHIND * work.rate)


@compiled_helper
def _admit(work: Record, pool: np.ndarray, child: Record) -> None:
    """In the place of the most worn. But one of the same parts or the same loss can only replace that one."""
    first = worst = child.cost * NICHE
    for place in range(first, first + RIVALS):
        if pool[place].kin == child.kin or abs(pool[place].loss - child.loss) < EQUAL * work.rate:
            if child.loss > pool[place].loss - EQUAL * work.rate:
                return
            worst = place
            break
        if _worn(work, pool[place]) > _worn(work, pool[worst]):
            worst = place
    child.visits, child.is_new, work.highest = 0, 1, max(work.highest, child.cost)
    pool[worst] = child
    if child.loss < pool[first + RIVALS].loss - 10 * EQUAL * work.rate:
        pool[first + RIVALS] = child
    for cost in range(child.cost, MAX_COST):
        work.front[cost] = min(work.front[cost], child.loss - work.rate * (cost - child.cost))


@compiled_helper
def _is_safe(work: Record, member: Record) -> bool:
    """No divisor reaches zero at the rows or between the probes, and near the rows its values are near the target's."""
    n, near = work.rows + PROBES, work.rows + NEAR_PROBES
    row = predict(work, member, n)
    for i in range(member.size):
        if member.codes[i] < CONSTANT and POLES[member.codes[i]]:
            divisor = work.places[i + 1 if POLES[member.codes[i]] == 1 else member.ends[i + 1]]
            if divisor >= 0 and _count(work, n, divisor, 0.0, math.inf) < n > _count(work, n, divisor, -math.inf, 0.0):
                return False
    return _count(work, n, row, -math.inf, math.inf) == n and _count(work, near, row, work.low, work.high) == near
