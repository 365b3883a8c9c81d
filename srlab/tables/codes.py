"""Numbers that stand for a missing value, such as -999."""

import numpy as np

_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(3, 10) for decimals in range(5)]
_REPEATED = [float(digit * length) for digit in "78" for length in range(3, 7)]
_FILLERS = [999.25, 998, 9998, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 6999, 7999]  # of loggers and integers
_LARGEST = [3.4e38, 3.40282e38, 3.402823e38, 3.4028235e38, 3.4028234663852886e38, 1.7976931348623157e308]
_HUGE = [1e20, 1e30, 1e31, 1e32, 1e34, 1e35, 1e36, 1e37, 1e38, 1e99, 9.9e37, 9.91e37, 9.96921e36, 9.969209968386869e36]
_RARE = np.array(
    [-99, -99.9, -99.99, -99.999, *np.outer([1, -1], _NINES + _REPEATED + _FILLERS + _HUGE + _LARGEST).flat]
)
_COMMON = np.array([-1, -9, -9.9, -9.99, -9.999, -77, -88, 99, 99.9, 99.99, 99.999])  # also as measurements
_CODES = np.r_[_RARE, _COMMON]


@np.errstate(all="ignore")
def find_codes(values: np.ndarray) -> list[float]:
    """The customary codes, and the like of them, that do not belong among the column's other values."""
    sample = np.r_[values[:2000], np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)]
    suspects = set(sample.tolist()).intersection(_CODES.tolist())
    suspects |= {end for end in sample[-2:].tolist() if end and end % 1 == 0 and np.count_nonzero(sample == end) > 3}
    if not suspects:
        return []
    if suspects.isdisjoint(sample[-2:].tolist()):  # A code amid the values shows by how often it comes.
        values = values[:20_000]
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    found = []
    for code in sorted(suspects):
        others = (distinct != code) & ~np.isin(distinct, _RARE[np.abs(_RARE) >= abs(code) / 20])
        if _is_code(code, counts[distinct == code][0], distinct[others], counts[others]):
            found.append(code)
    return found


def _is_code(code: float, count: int, others: np.ndarray, counts: np.ndarray) -> bool:
    """`others` are the column's other values, sorted, and `counts` says how often each occurs."""
    is_rare = code in _RARE
    if code not in _CODES:  # Any other whole number must come again and again, and lie quite elsewhere.
        is_elsewhere = len(others) >= 8 and (code < -1 < 0 < others[0] or abs(code) > 100 * np.abs(others).max())
        return is_elsewhere and count > 2 * counts.max()
    if code < 0 and is_rare and (others >= 0).all():
        return True
    if len(others) < 4:
        return is_rare and len(others) > 1 and abs(code) > 100 * np.abs(others).max()
    if abs(code) in _NINES and np.mean(others % 1 != 0) > 0.4 and np.abs(others - code).min() >= 1 and code % 1 == 0:
        is_on_grid = np.count_nonzero(np.isclose(np.diff(others), np.abs(others - code).min())) > len(others) / 2
        if not is_on_grid:  # Sparse measurements with decimals hardly ever hit it.
            return True
    if others[0] < code < others[-1]:
        return count > 2 * counts.max() and len(others) >= 8
    stands_out = count > counts.max() and counts.mean() < 1.5
    if code < 0 <= others[0] and stands_out:
        return True
    inward = others[::-1] if code > others[-1] else others
    gap, is_ladder = (
        abs(code - inward[0]),
        inward[1] != 0 and 1 < code / (inward[0] or code) <= (inward[0] / inward[1]) ** 2,
    )
    if is_ladder and not stands_out:  # as in 1, 10, 100, 999
        return False
    if is_rare and stands_out and gap > abs(inward[0] - inward[1]):
        return True
    return gap > 5 * np.diff(others).max() and (stands_out or gap > np.ptp(others)) and (is_rare or count > 1)
