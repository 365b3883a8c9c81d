"""Constants that others make up for, as the factors of f and g do for each other in `f(x)*g(y)`."""

import math
from collections.abc import Iterator

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.operators import CONSTANT, NUMBER
from srlab.fitting.constants import UNDETERMINED


def numerical_rank(jacobian: np.ndarray) -> int:
    sizes = np.abs(jacobian).max(axis=0)
    if len(sizes) < 2 or not np.isfinite(sizes).all():
        return len(sizes)
    return int(np.linalg.matrix_rank(jacobian / np.where(sizes > 0, sizes, 1.0), rtol=UNDETERMINED))


def bare_jacobian(formula: Expression, owners: np.ndarray, X: np.ndarray) -> np.ndarray:
    """(rows, constants), of the form alone: what groups borrow from each other would hide a spare constant."""
    slopes = formula.with_slopes(X, np.flatnonzero(formula.codes == CONSTANT))[1]
    return np.nan_to_num(slopes.T @ (owners[:, None] == np.arange(owners.max(initial=-1) + 1)), posinf=0, neginf=0)


def without(
    spare: int, formula: Expression, owners: np.ndarray, jacobian: np.ndarray, loose: np.ndarray
) -> Iterator[Expression]:
    """With that constant at 0 and the other `loose` ones shifted to make up for it, or at 1 and the others scaled.

    A fit would seldom find its way back from merely dropping it.
    """
    sizes, others = np.abs(jacobian).max(axis=0), list[int]()
    for other in np.flatnonzero(loose & (sizes > 0)).tolist():
        others += [other] * (other != spare and numerical_rank(jacobian[:, [*others, other]]) > len(others))
    if not (others and np.isfinite(sizes).all()):
        return
    values, way = np.zeros(len(sizes)), np.zeros(len(sizes))
    values[owners[owners >= 0]] = formula.constants[owners >= 0]
    way[others] = np.linalg.lstsq(jacobian[:, others] / sizes[others], jacobian[:, spare])[0] / sizes[others]
    size, sign = abs(values[spare]), math.copysign(1, values[spare])
    powers = np.nan_to_num(values[spare] * way / values).round(6)
    for number, moved in (0.0, values + values[spare] * way), (1.0, values * size**powers * sign ** powers.round()):
        moved[spare], codes = number, formula.codes.copy()
        codes[np.flatnonzero(codes == CONSTANT)[owners == spare]] = NUMBER
        if np.isfinite(moved).all():
            yield Expression(
                codes, formula.with_constants(np.where(owners >= 0, moved[owners], formula.constants)).values
            )
