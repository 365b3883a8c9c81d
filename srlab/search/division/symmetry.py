"""What a surrogate's slopes tell of the law: arguments that stand for several columns, and parts that share none."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill, joined

STEP, WIDE_STEP = 1e-3, 0.5  # of the way to another row
ALIKE, APART = 0.03, 0.01  # shares within which slopes are equal, and columns do not interact
GAP = 6.0  # times better than with one argument fewer
DENOMINATOR = 6  # of an exponent

Smooth = Callable[[np.ndarray], np.ndarray]


class Substitution(NamedTuple):
    """The law is the factor times a function of the arguments."""

    factor: Expression
    arguments: list[Expression]


def substitution(law: Smooth, X: np.ndarray, columns: Sequence[int]) -> Substitution | None:
    """First sums and differences, along which two slopes are alike. Then products, of those and the other columns."""
    slopes = {}
    for column in columns:
        step = STEP * np.minimum(np.abs(X[:, column]) + 1e-300, X[:, column].std())
        ahead, behind = (law(_moved(X, {column: X[:, column] + way})) for way in (step, -step))
        slopes[Expression.variable(column)] = (ahead - behind) / (2 * step)
    while pair := _summed(slopes):
        slopes[fill(*pair)] = (slopes.pop(pair[1]), slopes.pop(pair[2]))[0]
    atoms = list(slopes)
    found = _groups(np.column_stack([slope * atom(X) for atom, slope in slopes.items()]) / law(X)[:, None])
    if found is None:
        return Substitution(Expression.number(1), atoms) if len(atoms) < len(columns) else None
    factor, *arguments = (_product(atoms, exponents) for exponents in found)
    return Substitution(factor, arguments)


def separate(law: Smooth, X: np.ndarray, columns: Sequence[int], code: int) -> list[list[int]]:
    """The columns of each term, or of each factor, the fewest first."""
    goals = X + WIDE_STEP * (np.roll(X, 1, axis=0) - X)
    here, moved = law(X), {column: law(_moved(X, {column: goals[:, column]})) for column in columns}
    blocks = [[column] for column in columns]
    for u, v in combinations(columns, 2):
        expected = moved[u] + moved[v] - here if code == op.ADD else moved[u] * moved[v] / here
        miss = law(_moved(X, {u: goals[:, u], v: goals[:, v]})) - expected
        if not np.median(np.abs(miss) / np.minimum(np.abs(moved[u] - here), np.abs(moved[v] - here))) < APART:
            joint = sorted(column for block in blocks if u in block or v in block for column in block)
            blocks = [*(block for block in blocks if block[0] not in joint), joint]
    return sorted(blocks, key=len)


def _moved(X: np.ndarray, columns: dict[int, np.ndarray]) -> np.ndarray:
    X = X.copy()
    for column, values in columns.items():
        X[:, column] = values
    return X


def _summed(slopes: dict[Expression, np.ndarray]) -> tuple[str, Expression, Expression] | None:
    for (u, along_u), (v, along_v) in combinations(slopes.items(), 2):
        for template, sign in ("u + v", 1), ("u - v", -1):
            if np.median(np.abs(sign * along_v / along_u - 1)) < ALIKE:
                return template, u, v
    return None


def _groups(elasticities: np.ndarray) -> np.ndarray | None:
    """The exponents of the factor and of each argument. The elasticities are the first plus multiples of the others."""
    design = np.column_stack([np.ones(len(elasticities)), elasticities])
    design = design[np.isfinite(design).all(axis=1)]
    design /= np.linalg.norm(design, axis=1, keepdims=True)
    pivots, last, best, found = [0], 0.0, GAP, None
    for _ in range(elasticities.shape[1] if len(design) > 4 * design.shape[1] else 0):
        weights = np.ones((len(design), 1))
        for _ in range(3):  # the surrogate is far off at some rows
            exponents = np.linalg.lstsq(design[:, pivots] * weights, design * weights, rcond=None)[0]
            misses = np.abs(design - design[:, pivots] @ exponents)
            weights = 1 / np.maximum(size := misses.max(axis=1, keepdims=True), np.median(size) + 1e-300)
        simple = _simple(exponents)
        error = np.median(np.abs(design - design[:, pivots] @ simple), axis=0).max() + 1e-12
        if last / error > best:
            best, found = last / error, simple[:, 1:]
        last = np.median(misses, axis=0).max()
        pivots.append(int(np.median(misses, axis=0).argmax()))
    return found


def _simple(exponents: np.ndarray) -> np.ndarray:
    halves = np.round(2 * exponents) / 2
    return np.where(np.abs(exponents - halves) < 0.12, halves, np.round(DENOMINATOR * exponents) / DENOMINATOR)


def _product(atoms: list[Expression], exponents: np.ndarray) -> Expression:
    powers = (fill("u**v", atom, Expression.number(p)) for atom, p in zip(atoms, exponents.tolist(), strict=True) if p)
    return canonical(joined(op.MUL, powers))
