"""Changes of units that bring a table into the domain that the model was trained on, and its formulas back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srlab.data.formulas import BOUND, MAX_TARGET
from srlab.expr import operators as op
from srlab.expr.expression import Expression


@dataclass(frozen=True)
class Frame:
    """The model sees (value - shift) / scale. Both have an entry for each column, with the target's last."""

    shift: np.ndarray
    scale: np.ndarray

    def to_model(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) / self.scale

    def to_user(self, expression: Expression, columns: Sequence[int]) -> Expression:
        """The changes of units become free constants, which fitting may move and simplifying may remove."""
        inputs = [
            _affine(Expression.variable(column), 1 / scale, -shift / scale)
            for column, shift, scale in zip(columns, self.shift[:-1], self.scale[:-1], strict=True)
        ]
        return _affine(expression.substitute(inputs), self.scale[-1], self.shift[-1])


def frames(points: np.ndarray) -> list[Frame]:
    """No one frame suits every law: centring shows a shape in full, but hides a power law. So there are several.

    `points` is (rows, columns) with the target last, and no column is constant.
    """
    X, y = points[:, :-1], points[:, -1]
    reach, half_range, middle = np.abs(X).max(0), np.ptp(X, axis=0) / 2, (X.max(0) + X.min(0)) / 2
    height, unshifted = np.abs(y).max(), np.zeros(points.shape[1])
    found = [
        Frame(unshifted, np.r_[reach / BOUND, height / 2]),  # saturations and waves are low in training,
        Frame(unshifted, np.r_[reach / BOUND, height / 30]),  # and powers are high
        Frame(np.r_[middle, np.median(y)], np.r_[half_range / BOUND, np.ptp(y) / 4]),
    ]
    if ((reach > BOUND / 10) & (reach < 2 * BOUND)).all() and 1e-3 < height < MAX_TARGET:
        found.insert(0, Frame(unshifted, np.ones(points.shape[1])))
    return found


def _affine(expression: Expression, factor: float, offset: float) -> Expression:
    if factor != 1:
        expression = Expression.apply(op.MUL, Expression.constant(factor), expression)
    return Expression.apply(op.ADD, expression, Expression.constant(offset)) if offset else expression
