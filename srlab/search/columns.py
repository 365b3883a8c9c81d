"""Which columns still explain something: tests of the best formula's residuals, asked again in every round."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations, islice, product

import numpy as np

from srlab.expr.expression import Expression
from srlab.search.catalogue import power_product
from srlab.search.state import Search
from srlab.tails import normal_tail, two_sided_tails

FEW_COLUMNS = 3  # searching these costs less than testing them
FEW_ROWS = 60  # tests on fewer rows would miss real columns
MAX_SEARCHED = 10
FALSE_ALARMS, MORE_FALSE_ALARMS = 0.03, 1.0  # expected over all columns, in each round
LIKE_NOISE, CERTAIN, CLEAR_MISFIT = 1e-3, 1e-7, 1e-20  # chances
POOR_R2 = 0.8
MANY_COLUMNS = 50
MAX_TESTED, BLOCK = 2000, 256  # of more, the tests would outlast a time limit; columns that are copied at a time
PARTNERS = 200  # the likeliest columns, which are paired with every other
SCANNED_PRODUCTS = 2500

SecondScreen = Callable[[Search], Sequence[int]]  # asked once, when the fit is poor and the tests have no lead


class Screen:
    """A column is searched while the best formula uses it or its residuals depend on it, so a weak one can return."""

    def __init__(self, search: Search, gate: SecondScreen | None = None) -> None:
        every = np.flatnonzero(np.ptp(search.X, axis=0))
        self.search, self.varying, self.count = search, _likeliest(every, search), len(every)
        ranks = _centred_ranks(search.X[:, self.varying])
        first = np.cos(np.pi * (ranks + 0.5))
        second = 2 * first**2 - 1  # cosines of multiples of that angle
        shapes = np.stack([first, second, first * (2 * second - 1), 2 * second**2 - 1])
        self.shapes = shapes - shapes.mean(axis=1, keepdims=True)  # (degrees, rows, columns)
        self.squares = self.shapes**2
        self.certain: set[int] = set()
        self.gate = gate
        self.partners = None
        if units := search.data.units:
            from srlab.search.partners import Partners

            self.partners = Partners(search, units)
        self.scanned = b""  # the form whose residuals were last scanned
        self._tested: tuple[object, np.ndarray] = None, np.empty(0)

    def columns(self, lenient: bool) -> tuple[int, ...]:
        """`lenient` lets doubtful columns in too."""
        search = self.search
        if len(self.varying) <= FEW_COLUMNS:
            return tuple(self.varying.tolist())
        chances = dict(zip(self.varying.tolist(), self.chances().tolist(), strict=True))
        self.certain |= {column for column, chance in chances.items() if chance < CERTAIN}
        if self._r2() < 0.5:
            self._look_for_a_fast_wave(search)
            if self.gate and self.certain.issubset(search.best.expression.variables):
                self.certain.update(self.gate(search))
                self.gate = None
        limit = (MORE_FALSE_ALARMS if lenient else FALSE_ALARMS) / self.count if len(search.y) >= FEW_ROWS else 1.0
        ordered = sorted(chances, key=chances.__getitem__)
        suspects = [column for column in ordered if chances[column] <= limit or column in self.certain]
        if len(used := search.best.expression.variables) > MAX_SEARCHED:  # a model; a law may be in its main columns
            used = _main_columns(search)
        chosen = list(dict.fromkeys([*used, *suspects])) or ordered[:FEW_COLUMNS]
        if self.partners:
            chosen = self.partners.completed(chosen[:MAX_SEARCHED], ordered, limit * self.count)
        return tuple(sorted(chosen[:MAX_SEARCHED]))

    def _look_for_a_fast_wave(self, search: Search) -> None:
        """One of a product of columns shows in no test of one or two of them."""
        if self.scanned != search.best.expression.form:
            self.scanned = search.best.expression.form
            residuals = search.y - search.best.expression(search.X)
            argument, chance = smoothest_product(residuals, search.X, self.varying.tolist(), SCANNED_PRODUCTS)
            self.certain.update(argument.variables if chance < CERTAIN else ())

    def has_misfit(self) -> bool:
        """A poor fit of many rows counts as one, since a fast wave can pass every test for noise."""
        return (len(self.search.y) >= FEW_ROWS and self._r2() < POOR_R2) or self._noise_would_look_so() <= LIKE_NOISE

    def has_clear_misfit(self) -> bool:
        return self._noise_would_look_so() <= CLEAR_MISFIT

    def chances(self) -> np.ndarray:
        """For each varying column, the chance of so much structure in the residuals if it did not matter."""
        if self._tested[0] is not self.search.best:
            self._tested = self.search.best, self._test(self.search)
        return self._tested[1]

    def _noise_would_look_so(self) -> float:
        return float(self.chances().min() * self.count)

    def _r2(self) -> float:
        return self.search.data.r_squared(self.search.best.expression(self.search.X))

    def _test(self, search: Search) -> np.ndarray:
        root_weights = search.scorer.root_weights
        prediction = search.best.expression(search.X)
        residuals = (search.y - prediction) * root_weights
        residuals /= np.abs(residuals).max() or 1.0
        sizes = _centred_ranks(np.abs(residuals))
        # Added to the formula, multiplied into it, free of outliers, or only in the residuals' spread.
        signals = np.stack([residuals, residuals * _unit(prediction * root_weights), _centred_ranks(residuals), sizes])
        signals -= signals.mean(axis=1, keepdims=True)
        overlaps = signals @ self.shapes
        statistic = overlaps**2 / (signals**2 @ self.squares + 1e-300)
        half = statistic.sum(axis=0).max(axis=0) / 2  # of a chi-square with four degrees of freedom
        trend, curve = two_sided_tails(statistic[0].max(axis=0)), np.exp(-half) * (1 + half)
        in_pairs = self._in_pairs(signals[0], np.sort(np.argsort(curve)[:PARTNERS]))
        return np.minimum(1, 2 * len(signals) * np.minimum(np.minimum(trend, curve), in_pairs))

    def _in_pairs(self, residuals: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """For each column, the chance of its strongest interaction. The weights of a mean show in no other way."""
        n_columns = self.shapes.shape[2]
        degrees = self.shapes[: 2 if n_columns <= MANY_COLUMNS else 1]
        shapes, others = np.hstack(degrees), np.hstack(degrees[:, :, partners]).T * residuals
        statistic = (others @ shapes) ** 2 / (others**2 @ shapes**2 + 1e-300)
        strongest = statistic.max(axis=0).reshape(-1, n_columns).max(axis=0)
        return two_sided_tails(strongest) * len(statistic)


def _main_columns(search: Search) -> tuple[int, ...]:
    """Those of the largest formula on the front that leaves room for suspects."""
    each = (member.expression.variables for member in reversed(search.archive.front()))
    return next((columns for columns in each if len(columns) < MAX_SEARCHED), ())


def _likeliest(columns: np.ndarray, search: Search) -> np.ndarray:
    """Of too many, those along which the target's ranks rise or bend most, and any that the user requires."""
    if len(columns) <= MAX_TESTED:
        return columns
    ranks, frame, strengths = _centred_ranks(search.y), search.data.frame, []
    for start in range(0, len(columns), BLOCK):
        some = columns[start : start + BLOCK]
        shape, total = (search.X[:, some] - frame.middles[some]) / frame.widths[some], np.zeros(len(some))
        for _ in range(2):
            shape -= shape.mean(axis=0)
            total += (ranks @ shape) ** 2 / (np.einsum("rc,rc->c", shape, shape) + 1e-300)
            shape *= shape
        strengths.append(total)
    needed = np.isin(columns, [column for one in search.problem.requirements for column in one.columns])
    return np.sort(columns[np.argsort(-np.where(needed, np.inf, np.concatenate(strengths)))[:MAX_TESTED]])


def smoothest_product(
    residuals: np.ndarray, X: np.ndarray, columns: Sequence[int], count: int
) -> tuple[Expression, float]:
    """Of the `count` shortest products and ratios, the one along which the residuals are smoothest, and its chance."""
    every = (
        tuple(zip(factors, (1, *exponents), strict=True))
        for n_factors in range(1, 5)
        for factors in combinations(columns, n_factors)
        for exponents in product((1, -1), repeat=n_factors - 1)
    )
    products, ranks, correlations = list(islice(every, count)), _centred_ranks(residuals), []
    for powers in products:
        along = ranks[reduce(np.multiply, (X[:, column] ** exponent for column, exponent in powers)).argsort()]
        correlations.append(along[1:] @ along[:-1])
    best = int(np.argmax(correlations))
    return power_product(products[best]), normal_tail(correlations[best] / (ranks @ ranks) * np.sqrt(len(X)))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """From -1/2 to 1/2 in each column. Equal values share a rank, or the order of the rows would show in them."""
    if values.ndim == 2:
        return np.array([_centred_ranks(column) for column in values.T]).reshape(-1, len(values)).T
    order, ranks = values.argsort(), np.empty(len(values))
    ordered = values[order]  # looked up in order, which is several times as fast
    ranks[order] = ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right")
    return ranks / (2 * len(values)) - 0.5


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.abs(values).max() or 1.0)
