"""Which subtree of the library, put at which node, would explain the residuals best.

Adding c*g at a node changes the formula, to first order, by c * g * (derivative with respect to that node). So the
gain of every subtree at every node, with all present constants refitted, comes out of one matrix product: some
hundred thousand candidates in a few milliseconds, of which only the best few are built.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill
from srlab.search.proposers.library import Library, single
from srlab.search.state import Search

PER_SITE = 3
CELL_COST = 3e-7  # in fits, of one entry at one site in one row


class _Site(NamedTuple):
    node: int
    multiplies: bool
    effect: np.ndarray  # on the weighted prediction, of a unit added to the node or to a factor of it


def grown(
    parent: Expression,
    library: Library | Callable[[Expression | None], Library],
    search: Search,
    evidence: float,
    count: int,
    others: np.ndarray | None = None,
) -> Iterator[Expression]:
    """The `count` best insertions, where a fall in log(error) is worth `evidence` / 2 nats.

    `library` may be a function, which gives what may be added to a part, and for None what may be a factor.
    `others` are the derivatives of all constants that will be fitted again, if the parent is part of a formula.
    """
    root_weights = search.scorer.root_weights
    prediction, slopes = parent.with_slopes(search.X, np.arange(len(parent)))
    slopes *= root_weights
    refitted = slopes[parent.codes == op.CONSTANT] if others is None else others * root_weights
    basis = _orthonormal(np.vstack([refitted, prediction * root_weights]))
    residuals = (search.problem.structure.aligned(parent, search.problem.data).y - prediction) * root_weights
    residuals -= basis.T @ (basis @ residuals)
    error = np.linalg.norm(residuals)
    sites = [site for site in _sites(parent, search.X, slopes) if 0 < np.abs(site.effect).max() < np.inf]
    if not (sites and 0 < error < np.inf):
        return

    served: dict[Library, list[_Site]] = {}
    for site in sites:
        own = library(None if site.multiplies else parent.subtree(site.node)) if callable(library) else library
        served.setdefault(own, []).append(site)
    search.budget.screened += sum(CELL_COST * len(some) * own.values.size for own, some in served.items())
    targets = single(np.vstack([residuals / error, basis]))
    found = [one for pair in served.items() if len(pair[0].costs) for one in _best_entries(*pair, targets, evidence)]
    for _, site, own, entry, coefficient in sorted(found, key=lambda one: -one[0])[:count]:
        yield from _insertions(parent, site, own[entry], coefficient * error)


def _best_entries(
    library: Library, sites: list[_Site], targets: np.ndarray, evidence: float
) -> Iterator[tuple[float, _Site, Library, int, float]]:
    """For each site a few, with their gains and coefficients. The targets are the residuals and the basis."""
    sizes = np.array([np.abs(site.effect).max() for site in sites])
    effects = single(np.stack([site.effect for site in sites]) / sizes[:, None])
    overlaps = (effects[:, None] * targets).reshape(-1, targets.shape[1]) @ library.values.T
    overlaps = overlaps.reshape(len(sites), len(targets), -1)
    lengths = effects**2 @ library.squares.T
    new_lengths = lengths - np.einsum("skl,skl->sl", overlaps[:, 1:], overlaps[:, 1:]) + 1e-5 * lengths + 1e-30
    explained = np.clip(overlaps[:, 0] ** 2 / new_lengths, 0, 0.9999)
    gains = np.log(1 - explained) * np.float32(-evidence / 2) - library.costs.astype(np.float32)

    per_site = min(PER_SITE, gains.shape[1])
    best = np.argpartition(-gains, per_site - 1, axis=1)[:, :per_site]
    for s, entries in enumerate(best.tolist()):
        for entry in entries:
            coefficient = float(overlaps[s, 0, entry]) / float(new_lengths[s, entry]) / sizes[s]
            yield gains[s, entry], sites[s], library, entry, coefficient / library.sizes[entry]


def _insertions(parent: Expression, site: _Site, entry: Expression, coefficient: float) -> Iterator[Expression]:
    old = parent.subtree(site.node)
    if not site.multiplies:
        yield parent.replace(site.node, fill("u + w*v", old, entry, float(coefficient)))
        return
    # To first order these are all alike.
    for template in ("u*v", "u*(1 + w*v)", "u/(1 - w*v)", "u*exp(w*v)"):
        yield parent.replace(site.node, fill(template, old, entry, float(coefficient)))


def _sites(parent: Expression, X: np.ndarray, slopes: np.ndarray) -> Iterator[_Site]:
    """Each sum and each product once: adding to one of a sum's terms is adding to the sum."""
    codes, above = parent.codes.tolist(), [-1] * len(parent)
    for node, code in enumerate(codes):
        for operand in (node + 1, parent.second(node))[: op.arity(code)] if op.arity(code) else ():
            above[operand] = code
    for node, code in enumerate(codes):
        is_exponent = code == op.NUMBER and above[node] == op.POW
        is_coefficient = code in (op.CONSTANT, op.NUMBER) and above[node] == op.MUL
        if above[node] not in (op.ADD, op.SUB, op.NEG) and not is_exponent:
            yield _Site(node, False, slopes[node])
        if above[node] not in (op.MUL, op.DIV, op.NEG, op.INV) and not (is_exponent or is_coefficient):
            yield _Site(node, True, slopes[node] * parent.subtree(node)(X))


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    sizes = np.abs(vectors).max(axis=1)
    usable = (sizes > 0) & (sizes < np.inf)
    vectors = vectors[usable] / sizes[usable, None]
    strengths, directions = np.linalg.eigh(vectors @ vectors.T)
    kept = strengths > 1e-12 * strengths.max(initial=0)
    return (directions[:, kept] / np.sqrt(strengths[kept])).T @ vectors
