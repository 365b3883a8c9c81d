"""Tries every function of a dimensionless group as a factor of a good formula, or in the place of a part of it.

Under noise many of them fit alike, so no step that follows the residuals leads from one to another. Here they are all
fitted at once, and the prior chooses.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.simplify import pruned
from srlab.search.catalogue import fill
from srlab.search.polish import snap
from srlab.search.proposers import Proposer
from srlab.search.proposers.buckingham import (
    fits,
    fitting_leaders,
    leading_monomials,
    libraries_for,
    promise,
)
from srlab.search.proposers.library import single
from srlab.search.state import Search

LEADERS = 20
PER_PLACE, PRICED, SCORED = 24, 40, 5
LENGTH_WEIGHT = 0.2  # of an entry's rough length, before the prior is asked
NEAR_ONE = 1.5  # a constant within this factor of 1 may only have made up for what was missing
CELL_COST = 2e-6  # in fits


class DimensionlessFactors(Proposer):
    """One formula a turn: the leading monomials, and then the best that is new."""

    def share(self, search: Search) -> float:
        return 0.3 * promise(search)

    def propose(self, search: Search) -> Iterable[Expression]:
        if not promise(search):
            return ()
        leaders = fitting_leaders(search, LEADERS)
        for formula in (*leading_monomials(search), *leaders):
            if places := [place for place in _places(formula, search) if _is_new(*place, search)]:
                found = sorted((one for place in places for one in _best(*place, search)), key=lambda one: one[0])
                cores = libraries_for(search).cores
                rough = (
                    (rss, frame.replace(node, fill("u*v", scale, cores[entry])))
                    for _, rss, frame, node, scale, entry in found[:PRICED]
                )
                search.budget.screened += PRICED
                for candidate in search.score_all(search.shortlist(rough, len(search.y) / 2, SCORED), steps=15):
                    snap(search, candidate)
                break
        return ()


def _places(formula: Expression, search: Search) -> Iterator[tuple[Expression, int]]:
    """Frames, each with the node of a pure number: a part of the formula, or a factor of it or of what a cut leaves."""
    for node in formula.nodes(*op.OPCODES.values()):
        if not libraries_for(search).dimension(part := formula.subtree(node)) and part.variables:
            yield formula, node
    for cut in (formula, *pruned(formula, search.X)):
        if fits(cut, search):
            yield from ((fill("1.0*u", base), 1) for base in map(canonical, (cut, _with_ones(cut))))


def _with_ones(formula: Expression) -> Expression:
    sizes = np.abs(formula.values)
    is_one = (formula.codes == op.CONSTANT) & (sizes < NEAR_ONE) & (sizes > 1 / NEAR_ONE)
    return Expression(
        np.where(is_one, op.NUMBER, formula.codes), np.where(is_one, np.sign(formula.values), formula.values)
    )


def _is_new(frame: Expression, node: int, search: Search) -> bool:
    hole = Expression.variable(search.X.shape[1])
    return search.first_time("group factors", frame.replace(node, hole).form, libraries_for(search).columns)


def _best(frame: Expression, node: int, search: Search) -> Iterator[tuple[float, float, Expression, int, float, int]]:
    """The entries whose multiples do best at the node, with the frame linearised about what stands there."""
    libraries, root_weights = libraries_for(search), search.scorer.root_weights
    cores, entries = libraries.cores, libraries.kinds.get(0.0, np.zeros(0, int))
    prediction, slopes = frame.with_slopes(search.X, np.array([node]))
    effect = slopes[0] * root_weights
    target = (search.y - prediction) * root_weights + effect * frame.subtree(node)(search.X)
    size, length = np.abs(effect).max(), np.linalg.norm(target)
    if not (0 < size < np.inf and 0 < length < np.inf):
        return
    search.budget.screened += 1 + CELL_COST * cores.values.size
    overlaps = (cores.values @ single(effect / size * target / length))[entries].astype(float)
    scales = overlaps / ((cores.squares @ single((effect / size) ** 2))[entries] + 1e-30)
    errors = length**2 * np.maximum(1 - overlaps * scales, 1e-6)
    merits = len(target) / 2 * np.log(errors) + LENGTH_WEIGHT * cores.costs[entries]
    for best in np.argsort(merits)[:PER_PLACE].tolist():
        scale = float(scales[best] * length / size / cores.sizes[entries[best]])
        yield merits[best], errors[best], frame, node, scale, entries[best]
