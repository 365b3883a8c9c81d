"""The steps by which a model grows and shrinks, each with the squared error that it promises to first order."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.scoring.frequencies import NODE_COST
from srlab.search.catalogue import fill
from srlab.search.terms.pieces import BENDS, CONSTANT_COST, PLAIN, Piece, allowed, drawn, price
from srlab.search.terms.tangent import Tangent

SITES, EACH_BEND, EACH_PLAIN, WRAPPED = 20, 10, 6, 3  # that one look takes in
BEST_SITES = 4  # for each shape
SHARED_SIZE = 9  # nodes of a part that may stand a second time, as an argument
LINK_COST = CONSTANT_COST + 3.6  # nats for a piece's coefficient and the two operators that tie it in
CELL_COST = 1.5e-7  # in fits, of one piece at one site in one row, for each constant
_SUMS, _PRODUCTS, _NUMBERS = (op.ADD, op.SUB, op.NEG), (op.MUL, op.DIV, op.INV), (op.CONSTANT, op.NUMBER)


class Move(NamedTuple):
    rss: float
    cost: float  # nats that it adds to the formula's price
    kind: object  # those of one kind are much alike
    made: Callable[[], Expression]


class _Site(NamedTuple):
    node: int
    multiplies: bool
    column: Expression | None = None  # by which the piece is multiplied first


def insertions(tangent: Tangent, columns: Sequence[int]) -> Iterator[Move]:
    """For each shape at each of some sites, the best piece to add there or to multiply by."""
    search, rng = tangent.search, tangent.search.rng
    arguments, chances = _arguments(tangent, columns)
    blocks = [("u", np.arange(len(arguments)))]
    for shapes, count in (PLAIN[1:], EACH_PLAIN), (BENDS, EACH_BEND):
        blocks += [(shape, rng.choice(len(arguments), count, p=chances)) for shape in allowed(shapes, search)]
    pieces, sites = drawn(search, arguments, blocks), _sites(tangent, columns)
    effects = np.array([_effect(tangent, site) for site in sites])
    weights, left = _best_weights(tangent, effects, pieces.values)
    merits = len(search.y) / 2 * np.log(left) + pieces.costs

    def inserted(s: int, p: int) -> Expression:
        site, piece = sites[s], pieces.entries[p]
        slope, mean = weights[s, p] / pieces.deviations[p], pieces.means[p]
        template, new = "u + w*(v - p)" if site.column is None else "u + w*q*(v - p)", piece.written()
        if site.multiplies:
            template = _as_factor(piece.shape, slope * mean, rng)
            new = piece.argument if "**" in template else new

        def by(share: float) -> Expression:
            moved = tangent.making_up_for(weights[s, p] * effects[s] * pieces.values[p], share)
            parts = moved.subtree(site.node), new, share * slope, mean, site.column or 1 / (share * slope) - mean
            return moved.replace(site.node, fill(template, *parts))

        return min(map(by, (1.0, 0.4, 0.1)), key=tangent.error)

    for shape in dict.fromkeys(piece.shape for piece in pieces.entries):
        own = np.flatnonzero([piece.shape == shape for piece in pieces.entries])
        best = own[merits[:, own].argmin(axis=1)]
        for s in np.argsort(merits[np.arange(len(sites)), best])[:BEST_SITES].tolist():
            p = int(best[s])
            cost = pieces.costs[p] + LINK_COST * (1 if sites[s].column is None else 2)
            yield Move(tangent.rss * float(left[s, p]), cost, (shape, sites[s].multiplies), partial(inserted, s, p))


def bends(tangent: Tangent) -> Iterator[Move]:
    """A part gives way to the multiple of a shape of it that is most like it."""
    search, formula = tangent.search, tangent.formula
    inner = [n for n in range(len(formula)) if not (tangent.parents[n] == formula.codes[n] == op.ADD)]
    inner = search.rng.permutation([node for node in inner if formula.codes[node] not in _NUMBERS]).tolist()
    if not (nodes := list(dict.fromkeys([0, *inner[:WRAPPED]])) * bool(inner)):
        return
    parts, places = [tangent.part(node) for node in nodes], np.repeat(np.arange(len(nodes)), 3)
    pieces = drawn(search, parts, [(shape, places) for shape in allowed(BENDS, search)])
    search.budget.screened += 2e-4 * pieces.values.size
    for node, part in zip(nodes, parts, strict=True):
        own = [p for p, piece in enumerate(pieces.entries) if piece.argument is part]
        slopes, values, old = tangent.slopes[node], pieces.values[own], part(tangent.X)
        weights, own_price = slopes**2 / (slopes @ slopes), price(part)
        middles, middle = values @ weights, old @ weights
        values, old = values - middles[:, None], old - middle
        factors = values @ (weights * old) / (values**2 @ weights)
        errors = np.sum((tangent.residuals - tangent.left_of(slopes * (factors[:, None] * values - old))) ** 2, axis=1)
        for p, factor, offset, rss in zip(own, factors.tolist(), middles.tolist(), errors.tolist(), strict=True):
            piece, slope = pieces.entries[p], float(factor / pieces.deviations[p])
            made = partial(_scaled, formula, node, piece, slope, middle - factor * offset - slope * pieces.means[p])
            yield Move(rss, pieces.costs[p] - own_price + CONSTANT_COST, "bend", made)


def removals(tangent: Tangent) -> Iterator[Move]:
    """A term of any sum goes, a factor gives way to its typical value, or a function to a line or a parabola."""
    formula, codes = tangent.formula, tangent.formula.codes.tolist()
    nodes = [
        node
        for node, (code, parent) in enumerate(zip(codes, tangent.parents, strict=True))
        if (parent in _SUMS and code not in _SUMS) or (parent in _PRODUCTS and code not in (*_PRODUCTS, *_NUMBERS))
    ]
    if not nodes:
        return
    parts, slopes = list(map(tangent.part, nodes)), tangent.slopes[nodes]
    values, weights = np.array([part(tangent.X) for part in parts]), slopes**2
    weights /= weights.sum(axis=1, keepdims=True) + 1e-300
    typical = np.sum(values * weights, axis=1) * [codes[node] not in _NUMBERS for node in nodes]
    errors = tangent.without(nodes, slopes * (typical[:, None] - values))
    for place, (node, part, level) in enumerate(zip(nodes, parts, typical.tolist(), strict=True)):
        new = Expression.constant(level) if level else Expression.number(0)
        yield Move(errors[place], -price(part) - NODE_COST, node, partial(formula.replace, node, new))
        if len(part) > 1 and codes[node] not in (*_SUMS, *_PRODUCTS) and (inner := tangent.part(node + 1)).variables:
            line = inner(tangent.X)
            line -= (middle := float(line @ weights[place]))
            slope = float(values[place] @ (weights[place] * line) / (line**2 @ weights[place]))
            rss = tangent.rss + np.sum(tangent.left_of(slopes[place] * (level + slope * line - values[place])) ** 2)
            made = partial(_scaled, formula, node, inner, slope, level - slope * middle)
            yield Move(rss, price(inner) - price(part) - CONSTANT_COST, node, made)
            if len(part.variables) == 1 and len(part.constants) > 1:
                yield from _to_parabola(tangent, node, weights[place])


def _to_parabola(tangent: Tangent, node: int, weights: np.ndarray) -> Iterator[Move]:
    """A slow wave or a wide peak only imitates one, with huge constants that cancel."""
    part, roots = tangent.part(node), np.sqrt(weights)
    x, values = tangent.X[:, part.variables[0]], part(tangent.X)
    powers = np.vander((x - x.mean()) / np.ptp(x), 3)
    if np.isfinite(design := powers * roots[:, None]).all():
        curve, slope, level = fitted = np.linalg.lstsq(design, values * roots)[0]
        square = fill("(u - v)**2", Expression.variable(part.variables[0]), x.mean() - np.ptp(x) * slope / (2 * curve))
        rss = tangent.rss + np.sum(tangent.left_of(tangent.slopes[node] * (powers @ fitted - values)) ** 2)
        made = partial(_scaled, tangent.formula, node, square, curve / np.ptp(x) ** 2, level - slope**2 / (4 * curve))
        yield Move(rss, price(square) - price(part), node, made)


def _best_weights(tangent: Tangent, effects: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each piece at each site, and the share of the squared error that it leaves: all from one matrix product."""
    sizes, error = np.abs(effects).max(axis=1, keepdims=True), np.sqrt(tangent.rss)
    targets = _single(np.vstack([tangent.residuals / error, tangent.basis]))
    effects, pieces = _single(effects / sizes), pieces.astype(np.float32)
    overlaps = (effects[:, None] * targets).reshape(-1, pieces.shape[1]) @ pieces.T
    tangent.search.budget.screened += CELL_COST * overlaps.size * pieces.shape[1] + 1e-4 * pieces.size
    overlaps = overlaps.reshape(len(effects), len(targets), -1)
    along, taken = overlaps[:, 0].astype(float), np.einsum("skp,skp->sp", overlaps[:, 1:], overlaps[:, 1:])
    weights = along / ((1 + 1e-5) * (effects**2 @ (pieces**2).T) - taken + 1e-30)
    return weights * error / sizes, 1 - np.clip(np.nan_to_num(weights * along), 0, 0.9999)


def _scaled(formula: Expression, node: int, new: Expression | Piece, slope: float, offset: float) -> Expression:
    return formula.replace(node, fill("v*u + w", new.written() if isinstance(new, Piece) else new, slope, offset))


def _as_factor(shape: str, level: float, rng: np.random.Generator) -> str:
    """To first order these are alike. In them, w is the slope, p the piece's mean and q = 1/w - p."""
    chance = rng.random()
    if shape == "log(u)" and chance < 0.7:
        return "u*v**w/exp(w*p)"
    if shape == "u" and chance < 0.3 and abs(level) < 30:
        return "u*exp(w*v)/exp(w*p)"
    return "w*u*(v + q)"


def _arguments(tangent: Tangent, columns: Sequence[int]) -> tuple[list[Expression], np.ndarray]:
    """The columns, their logarithms, short parts of the formula and some pairs, with the chances of a shape of each."""
    formula, rng, frame = tangent.formula, tangent.search.rng, tangent.search.data.frame
    used = formula.variables or columns
    found = {
        Expression.variable(c): (c not in frame.flags) / (len(used) if c in used else 2 * len(columns)) for c in columns
    }
    for column in used:
        if 0 < 8 * frame.low[column] < frame.high[column]:
            found[fill("log(u)", Expression.variable(column))] = 0.5 / len(used)
    inner = [node for node in formula.nodes(*op.OPCODES.values()) if tangent.parents[node] not in _SUMS]
    parts = [part for part in map(formula.subtree, rng.permutation(inner)[:6].tolist()) if len(part) <= SHARED_SIZE]
    found |= {part: 0.2 / len(parts) for part in parts}
    for _ in range(4 if len(used) > 1 else 0):
        a, b = rng.choice(used, 2, replace=False).tolist()
        template = ("u*v", "u/v" if frame.low[b] > 0 else "u*v", "u + w*v")[rng.integers(3)]
        ratio = float(rng.choice([-1, 1]) * frame.widths[a] / frame.widths[b])
        found[fill(template, Expression.variable(a), Expression.variable(b), ratio)] = 0.08
    chances = np.array(list(found.values())) + 1e-9
    return list(found), chances / chances.sum()


def _sites(tangent: Tangent, columns: Sequence[int]) -> list[_Site]:
    """The whole sum, and some others. Adding to one of a sum's terms is adding to the sum, and so with products."""
    formula, rng, sites = tangent.formula, tangent.search.rng, []
    for node, (code, parent) in enumerate(zip(formula.codes.tolist(), tangent.parents, strict=True)):
        is_number = code in (op.CONSTANT, op.NUMBER)
        if node and parent not in _SUMS and not (is_number and parent in (op.MUL, op.POW)):
            sites.append(_Site(node, False))
        if parent not in _PRODUCTS and not is_number and not (parent in _SUMS and code in _SUMS):
            sites.append(_Site(node, True))
    partners = rng.permutation(columns)[: max(2, (SITES - len(sites)) // 2)].tolist()
    others = [sites[place] for place in rng.permutation(len(sites))[:SITES]]
    return [_Site(0, False), *others, *(_Site(0, False, Expression.variable(column)) for column in partners)]


def _effect(tangent: Tangent, site: _Site) -> np.ndarray:
    """On the weighted prediction, of a piece of 1."""
    factor = tangent.part(site.node) if site.multiplies else site.column
    return tangent.slopes[site.node] * (1.0 if factor is None else factor(tangent.X))


def _single(values: np.ndarray) -> np.ndarray:
    """Less what is so small that its products would be subnormal, and slow."""
    return np.where(np.abs(values) > 1e-9, values, 0.0).astype(np.float32)
