"""Changes of units that bring a table into the domain that the model was trained on, and its formulas back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srlab.data.formulas import BOUND, MAX_TARGET
from srlab.expr import operators as op
from srlab.expr.expression import Expression

NARROW = 0.7  # a column whose smallest size is over this share of its largest may count from an arbitrary zero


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
    """For SymFormer's domain. No one frame suits every law: centring shows a shape in full, but hides a power law.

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
    if _is_in_symformers_domain(X) and 1e-3 < height < MAX_TARGET:
        found.insert(0, Frame(unshifted, np.ones(points.shape[1])))
    return found


def reduced_frames(points: np.ndarray, with_symformer: bool) -> list[Frame]:
    """For the science generator's domain, in which each column reaches 1 and the target is mostly positive."""
    low, high = points.min(0), points.max(0)
    reach = np.maximum(high, -low) * np.where(high <= 0, -1, 1)
    reach[-1] = np.copysign(reach[-1], np.median(points[:, -1]))
    found = [Frame(np.zeros(len(reach)), reach)]
    narrow = np.minimum(low / reach, high / reach) > NARROW
    if narrow.any():
        found.append(Frame(np.where(narrow, low, 0), np.where(narrow, high - low, reach)))
    if with_symformer and len(reach) <= 3 and _is_in_symformers_domain(points[:, :-1]):
        found.append(Frame(np.zeros(len(reach)), np.r_[np.ones(len(reach) - 1), abs(reach[-1])]))
    return found


def _is_in_symformers_domain(X: np.ndarray) -> bool:
    reach = np.abs(X).max(0)
    return bool(((reach > BOUND / 10) & (reach < 2 * BOUND)).all())


def _affine(expression: Expression, factor: float, offset: float) -> Expression:
    if factor != 1:
        expression = Expression.apply(op.MUL, Expression.constant(factor), expression)
    return Expression.apply(op.ADD, expression, Expression.constant(offset)) if offset else expression
