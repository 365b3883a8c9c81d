"""Numbers that stand for a missing value, such as -999."""

import numpy as np

_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(3, 10) for decimals in range(5)]
_HUGE = [1e20, 1e30, 1e35, 1e36, 1e37, 1e38, 1e99, 9.9e37, 9.91e37, 9.96921e36, 9.969209968386869e36, 3.4028235e38]
_NEGATIVE = [-99, -99.9, -99.99, -777, -888, -7777, -8888, -999.25, -32767, -32768, -(2**31)]
_CODES = {*_NINES, *_HUGE, *np.negative(_NINES + _HUGE).tolist(), *_NEGATIVE, 32767, 65535}
_EVERYDAY = {-1, -9, 99, 99.9}  # far more often measurements than codes


def find_codes(values: np.ndarray) -> tuple[list[float], list[float]]:
    """The customary codes that lie apart from the column's other values, and those that only come oddly often."""
    ends = [np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)]
    if (_CODES | _EVERYDAY).isdisjoint([*values[:2000].tolist(), *ends]):
        return [], []
    if _CODES.isdisjoint(ends):  # Then there can only be doubts, for which a sample will do.
        values = values[:20_000]
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_data = ~np.isin(distinct, [*_CODES, *_EVERYDAY])
    codes, doubted = [], []
    for at in sorted(np.flatnonzero(~is_data), key=lambda at: (abs(distinct[at]), -distinct[at])):
        code, is_frequent = distinct[at], is_data.sum() > 3 and counts[at] > 2 * counts[is_data].max()
        if code in _CODES and is_data.sum() > 1 and _lies_apart(code, distinct[is_data], is_frequent):
            codes.append(code)
        else:
            doubted += [code] * bool(is_frequent)
            is_data[at] = not is_frequent
    return codes, doubted


def _lies_apart(code: float, others: np.ndarray, is_frequent: bool) -> bool:
    """Far past one end of the others, and no next step from there, whether they step by sums or by factors."""
    size, near = abs(code), np.sort(np.sign(code) * others)[-4:]
    gap, steps = size - near[-1], np.diff(near)
    if code < 0 and near[-1] <= 0 and (size > 100 or is_frequent):  # Its sign sets it apart.
        return not np.isclose(gap, steps[-1])
    factors = np.diff(np.log([*near[near > 0], size]))
    is_ladder = len(factors) > 1 and factors[-1] <= 2 * factors[:-1].max()
    least = 1e9 if size in _HUGE else 1.2 if is_frequent else 2
    return size > least * near[-1] and gap > 4 * steps.max() and not is_ladder
