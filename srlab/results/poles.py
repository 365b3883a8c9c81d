"""Points between the data's rows at which a formula grows without bound."""

from collections.abc import Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse

STEPS = 8  # into which the way between two neighbouring rows is cut
BRACKETS = 50
BLOW_UP = 1e3  # times the formula's range on the rows


def find_pole(expression: Expression, X: np.ndarray) -> np.ndarray | None:
    """Follows each part of the formula to where it changes sign, and looks at the whole formula there.

    So sin(x)/x and atan(1/x), which stay bounded, have no pole.
    """
    used = list(expression.variables)
    compact = expression.substitute([Expression.variable(used.index(i) if i in used else 0) for i in range(X.shape[1])])
    values = expression(X)
    box = [(X[:, column].min(), X[:, column].max()) for column in used]
    for part in dict.fromkeys(_parts(compact)):
        low, high = part.bounds(box)
        if low > 0 or high < 0:
            continue
        rows = X[np.argsort(X[:, used[part.variables[0]]])][:, used]
        path = np.linspace(rows[:-1], rows[1:], STEPS, endpoint=False, axis=1).reshape(-1, len(used))
        path = np.vstack([path, rows[-1]])
        signs = np.sign(part(path))
        crossings = np.flatnonzero((signs[:-1] * signs[1:] <= 0) & (signs[:-1] != 0))[:BRACKETS]
        before, after = path[crossings], path[crossings + 1]
        for _ in range(36 if len(crossings) else 0):
            middle = (before + after) / 2
            same = (np.sign(part(middle)) == signs[crossings])[:, None]
            before, after = np.where(same, middle, before), np.where(same, after, middle)
        heights = np.fmax(*(np.abs(compact(side) - np.median(values)) for side in (before, 2 * after - before)))
        if (poles := np.flatnonzero(heights > BLOW_UP * np.ptp(values))).size:
            point = np.full(X.shape[1], np.nan)
            point[used] = before[poles[0]]
            return point
    return None


def _parts(expression: Expression) -> Iterator[Expression]:
    """All that stands in a denominator, under a power, or wherever else an operator has a pole."""
    for node, code in enumerate(expression.codes.tolist()):
        if not op.is_leaf(code) and (pole := op.OPERATORS[code].pole):
            risky = parse(pole, "xy").substitute(expression.operands(node))
            yield from (part for part in map(risky.subtree, range(len(risky))) if part.variables)
