"""Requirements that no formula, or only a flat one, can meet together."""

from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np

from srlab.errors import InputError
from srlab.scoring.requirements import Bounded


def check_together(shapes: Sequence[Bounded]) -> None:
    for first, second in combinations(shapes, 2):
        if cause := _clash(first, second):
            raise InputError(f"the shapes {first.text!r} and {second.text!r} exclude each other: {cause}")
    levels, trends = [one for one in shapes if not one.order], [one for one in shapes if one.order == 1]
    for trend in trends:
        for above, below in permutations(levels, 2):
            if above.limits.low > below.limits.high and _leads(trend, above, below):
                raise InputError(
                    f"the shapes {above.text!r}, {below.text!r} and {trend.text!r} exclude each other: "
                    "from the one value to the other, the formula would have to go the other way"
                )


def _clash(first: Bounded, second: Bounded) -> str | None:
    low, high = np.maximum(first.box.low, second.box.low), np.minimum(first.box.high, second.box.high)
    if first.order != second.order or (low > high).any():
        return None
    if first.order:
        column = first.columns[0]
        if first.columns == second.columns and first.limits != second.limits and low[column] < high[column]:
            kind = "that does not change with" if first.order == 1 else "that is a straight line in"
            return f"only a formula {kind} {first.symbols[column]} is both"
        return None
    least, most = max(first.limits.low, second.limits.low), min(first.limits.high, second.limits.high)
    # Limits that only touch can be met where the boxes only touch, or by an equality.
    is_wide = all(((low < high) | (one.box.low == one.box.high)).all() for one in (first, second))
    is_range = all(one.limits.low < one.limits.high for one in (first, second))
    return "no value is within both limits" if least > most or (least == most and is_wide and is_range) else None


def _leads(trend: Bounded, above: Bounded, below: Bounded) -> bool:
    """Whether, where the trend holds, it leads up from a point that must be higher to one that must be lower."""
    column, boxes = trend.columns[0], [one.box for one in (above, below)]
    lows, highs = np.maximum([b.low for b in boxes], trend.box.low), np.minimum([b.high for b in boxes], trend.box.high)
    shared = np.delete(lows.max(axis=0) <= highs.min(axis=0), column).all() and (lows <= highs).all()
    start, end = (0, 1) if trend.limits.low == 0 else (1, 0)
    return bool(shared and lows[start, column] <= highs[end, column])
