"""Where each column lies. It is worked out once, and serves the starting values, the proposers and the prior."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression

DISTANT = 0.06  # a width under this share of the middle, such as 120 years, says that zero is only a convention


class Frame(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    middles: np.ndarray
    widths: np.ndarray
    origins: dict[int, float]  # of the distant columns: a round value at the start of the range
    flags: frozenset[int]  # the columns of only 0 and 1

    @classmethod
    def of(cls, X: np.ndarray) -> Frame:
        low, high = X.min(axis=0), X.max(axis=0)
        with np.errstate(over="ignore"):
            middles, widths = low / 2 + high / 2, high - low
        distant = np.flatnonzero((widths > 0) & (widths < DISTANT * np.abs(middles))).tolist()
        origins = {c: round(float(low[c]), 1 - int(np.ceil(np.log10(widths[c])))) for c in distant}
        flags = (c for c in np.flatnonzero((low == 0) & (high == 1)).tolist() if np.isin(X[:, c], (0, 1)).all())
        return cls(low, high, middles, widths, origins, frozenset(flags))

    def from_origin(self, part: Expression) -> Expression:
        """The part itself; but a column of years or Unix times counts from its origin."""
        if len(part) > 1 or not part.variables or (origin := self.origins.get(part.variables[0])) is None:
            return part
        return Expression.apply(op.SUB, part, (Expression.number if origin % 1 == 0 else Expression.constant)(origin))
