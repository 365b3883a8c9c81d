"""The inner loop: pick a parent, vary it, and let the children that pass each test compete with those of equal cost."""

import math

import numpy as np

from srlab.expr.jit import compiled, compiled_apart, compiled_helper
from srlab.expr.operators import CONSTANT, OPERATORS
from srlab.search.evolution.evaluation import evaluate
from srlab.search.evolution.fitting import TERM, fit, weigh_by
from srlab.search.evolution.lanes import summed
from srlab.search.evolution.memory import MAX_COST, PROBES, RIVALS, SEEN, Record
from srlab.search.evolution.simplifying import simplify
from srlab.search.evolution.variation import draw, vary

# The records that are worked in, after the members. Each cost has RIVALS members and then its best ever.
NICHE = RIVALS + 1
PARENT, CHILD, TREE, LEAF, PART, OTHER, RECORDS = range(MAX_COST * NICHE, MAX_COST * NICHE + 7)
BROOD = 24
CHILD_EFFORT = 900.0
POLES = np.array([{"x": 1, "y": 2}.get(operator.pole or "", 0) for operator in OPERATORS])  # which operand has one

_count_below = summed(lambda a, limit: a.like(1).where(a < limit, 0))


@compiled
def evolve(works: np.ndarray, pool: np.ndarray, seed: int, effort: float) -> None:
    """Takes in the tree that starts at node `seed`, if there is one, and breeds until the work has come to `effort`."""
    work, parent, child, tree = works[0], pool[PARENT], pool[CHILD], pool[TREE]
    if seed >= 0 and simplify(work, tree, seed, pool[OTHER], child):
        _compete(work, pool, math.inf)
    while work.effort < effort:
        chosen = _pick(work, pool)
        pool[chosen].visits += 1
        pool[PARENT] = pool[chosen]
        if work.is_robust:
            weigh_by(work, parent)
        pool[CHILD] = parent
        luck = fit(work, child, work.few_rows, 0, math.inf) - parent.loss  # of the few rows
        donor = pool[_pick(work, pool)]
        for _ in range(BROOD):
            work.bred += 1
            work.effort += CHILD_EFFORT
            start = vary(work, parent, donor, pool[LEAF], pool[PART], pool[OTHER], tree)
            if start < 0 or not simplify(work, tree, start, pool[OTHER], child):
                continue
            if work.seen[child.key & (SEEN - 1)] == child.key:
                continue
            work.seen[child.key & (SEEN - 1)] = child.key
            work.screened += 1
            bar = _bar(work, pool, child.cost)
            if child.cost > parent.cost:
                bar = min(bar, parent.loss - work.tune[10] * work.rate * (child.cost - parent.cost))
            if work.few_rows == work.rows or fit(work, child, work.few_rows, 0, bar) - luck < bar + work.tune[11]:
                _compete(work, pool, bar)


@compiled_apart
def _compete(work: Record, pool: np.ndarray, bar: float) -> None:
    """Fits the child to all rows and offers it a place; and then again without a term that does not earn its own."""
    child, tree = pool[CHILD], pool[TREE]
    while True:
        work.fitted += 1
        fit(work, child, work.rows, work.steps, bar)
        if not child.loss < bar:
            return
        if child.loss < _bar(work, pool, child.cost) and _is_safe(work, child):
            _admit(work, pool, child)
        if work.weakest < 0:
            return
        start = len(tree.codes)
        for i in range(child.size - 1, -1, -1):
            if not work.weakest <= i < child.ends[work.weakest + TERM]:
                start -= 1
                tree.codes[start], tree.values[start] = child.codes[i], child.values[i]
        if not simplify(work, tree, start, pool[OTHER], child) or work.seen[child.key & (SEEN - 1)] == child.key:
            return
        work.seen[child.key & (SEEN - 1)] = child.key
        bar = _bar(work, pool, child.cost)


@compiled_helper
def _worn(work: Record, member: Record) -> float:
    """Its loss, and more for each brood that it has had: once its neighbours are known, a worse one is worth more."""
    return member.loss + work.tune[12] * work.rate * member.visits


@compiled_helper
def _pick(work: Record, pool: np.ndarray) -> int:
    """Of a few members, the one that is nearest to the front."""
    chosen, least, left = 0, math.inf, work.tune[13]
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
    return min(worst, work.front[cost] + work.tune[14] * work.rate)


@compiled_helper
def _admit(work: Record, pool: np.ndarray, child: Record) -> None:
    """In the place of the most worn. But one of the same parts or the same loss can only replace that one."""
    first = worst = child.cost * NICHE
    for place in range(first, first + RIVALS):
        if pool[place].kin == child.kin or abs(pool[place].loss - child.loss) < 0.01 * work.rate:
            if child.loss > pool[place].loss - 0.01 * work.rate:
                return
            worst = place
            break
        if _worn(work, pool[place]) > _worn(work, pool[worst]):
            worst = place
    child.visits, child.is_new, work.highest = 0, 1, max(work.highest, child.cost)
    pool[worst] = child
    if child.loss < pool[first + RIVALS].loss - 0.1 * work.rate:
        pool[first + RIVALS] = child
    for cost in range(child.cost, MAX_COST):
        work.front[cost] = min(work.front[cost], child.loss - work.rate * (cost - child.cost))


@compiled_helper
def _is_safe(work: Record, member: Record) -> bool:
    """No divisor changes its sign over the rows and the probes, and the values stay near the target's."""
    if work.high == math.inf or member.size == 1:
        return True
    n = work.rows + PROBES
    row = evaluate(work, member, 0, member.size, n)
    for i in range(member.size):
        if member.codes[i] < CONSTANT and POLES[member.codes[i]]:
            divisor = work.places[i + 1 if POLES[member.codes[i]] == 1 else member.ends[i + 1]]
            if divisor >= 0 and 0 < _count_below(work, n, divisor, 0.0) < n:
                return False
    return _count_below(work, n, row, work.high) - _count_below(work, n, row, work.low) == n
