"""The tail probabilities that every answer needs. Importing scipy.special would take an eighth of a short run."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

_ERFC = np.frompyfunc(math.erfc, 1, 1)


def normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def two_sided_tails(squares: np.ndarray) -> np.ndarray:
    """Of chi-square with one degree of freedom."""
    return np.array([math.erfc(root) for root in np.sqrt(squares / 2).tolist()])


def chi2_tail(dof: float, value: float) -> float:
    from scipy.special import chdtrc  # only a table with standard deviations comes here

    return float(chdtrc(dof, value))


def f_tail(above: float, below: float, ratio: float) -> float:
    """Of Fisher's F with these degrees of freedom: the incomplete beta function, as a continued fraction."""
    if not 0 < ratio < math.inf:
        return math.nan if math.isnan(ratio) else float(ratio <= 0)
    a, b, odds = below / 2, above / 2, above * ratio / below
    x, log_x, log_rest = 1 / (1 + odds), -math.log1p(odds), -math.log1p(1 / odds)
    front = math.exp(a * log_x + b * log_rest + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b))
    if x < (a + 1) / (a + b + 2):  # where the fraction converges quickly
        return front / a / _fraction(a, b, x)
    return 1 - front / b / _fraction(b, a, odds / (1 + odds))


@lru_cache
def reach(level: float, dof: float = math.inf) -> float:
    """How many standard errors hold this share of Student's distribution; by default, of the normal one."""
    low = NormalDist().inv_cdf((1 + level) / 2)
    if not 0 < dof < math.inf:
        return low if dof > 0 else math.nan
    high = 2 * math.tan(level * math.pi / 2)  # past Cauchy's, which has one degree of freedom
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if f_tail(1, dof, middle**2) > 1 - level else (low, middle)
    return middle


def profile_t(excess: float, rows: int, dof: float) -> float:
    """How many standard errors a rise in deviance stands for. With `dof` finite the noise was estimated, as for F."""
    excess = max(excess, 0.0)
    return math.sqrt(dof * math.expm1(min(excess / rows, 600.0)) if dof < math.inf else excess)


def cdf(z: np.ndarray, dof: float = math.inf) -> np.ndarray:
    """Of Student's distribution; by default, of the normal one."""
    if dof == math.inf:
        return np.asarray(_ERFC(-z / math.sqrt(2)), float) / 2
    from scipy.special import stdtr  # only intervals for new measurements come here

    return stdtr(dof, z)


def quantile(p: np.ndarray, dof: float = math.inf) -> np.ndarray:
    def one(p: float) -> float:
        if 0 < p < 1:
            return math.copysign(reach(abs(2 * p - 1), dof), p - 0.5) if dof < math.inf else NormalDist().inv_cdf(p)
        return math.copysign(math.inf, p - 0.5) if p in (0, 1) else math.nan

    return np.vectorize(one, [float])(p)


def quartile_ratio(dof: float) -> float:
    """How much farther out the quartiles of Student's distribution lie than those of the normal one."""
    return reach(0.5, dof) / reach(0.5)


def poisson_cdf(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    from scipy.special import pdtr  # only intervals for new counts come here

    return pdtr(np.floor(np.maximum(count, 0)), mean) * (count >= 0)


def poisson_quantile(p: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The least count whose cdf reaches p. For a large mean, by the series of Giles (2016) where its error allows."""
    if p.ndim or not 1e-9 < p < 1 - 1e-9:
        return _poisson_root(p, mean)
    z, root = NormalDist().inv_cdf(float(p)), np.sqrt(np.maximum(mean, 1))
    series = mean + z * root + 1 / 3 + z**2 / 6 - (z / 36 + z**3 / 72) / root
    is_sure = np.abs(series - np.rint(series)) * mean > 1 / 40 + z**2 / 80 + z**4 / 160
    counts, is_large = np.array(np.floor(series)), mean > 100
    for rows in ~is_large, is_large & ~is_sure:
        counts[rows] = _poisson_root(p, mean[rows])
    return counts


def _poisson_root(p: np.ndarray, mean: np.ndarray) -> np.ndarray:
    from scipy.special import pdtri, pdtrik

    most = np.max(mean, initial=0, where=np.isfinite(mean))
    if p.ndim == 0 and 1e-9 < p < 1 - 1e-9 and (top := most + 7 * math.sqrt(most) + 20) < mean.size:
        counts = np.searchsorted(pdtri(np.arange(int(top)), p), mean)  # one root for each count, and not for each row
        return np.where(mean >= 0, counts + 0 * mean, np.nan)
    above = np.ceil(np.where((mean == 0) | (p == 0), 0 * mean, np.where(p == 1, np.inf, pdtrik(p, mean))))
    return above - ((poisson_cdf(above - 1, mean) >= p) & (above > 0))


def _fraction(a: float, b: float, x: float) -> float:
    """1 + d1/(1 + d2/(1 + ...)), by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 10_000):
        m = step // 2
        term = x * (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) / ((a + step - 1) * (a + step))
        upper, lower = (1 + term / upper) or 1e-300, 1 / ((1 + term * lower) or 1e-300)
        value *= upper * lower
        if step % 2 and abs(upper * lower - 1) < 1e-15:
            break
    return value
