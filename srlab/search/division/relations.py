"""Sparse polynomial relations P(t, atoms) = 0 that hold at every row, where t is the target or a function of it.

A ratio of long sums, or the root of a quadratic, is linear in its constants once it is written so. No list of monomials
could hold them all. So a set of them grows by the neighbours that would help most, and sheds those that help least. It
is kept far larger than a law, since the wrong monomials lead to the right ones, and cost nothing once those are in.

The error is the size of P over that of t dP/dt (Taubin): the relative change of t that would make P zero.
"""

from collections.abc import Iterator
from itertools import chain, combinations_with_replacement, count, islice

import numpy as np

from srlab.search.division.algebra import Polynomial

RIDGE = 1e-14  # of a monomial's length: it keeps identities among the atoms, such as sin**2 + cos**2 = 1, harmless
EXACT, ROUNDING = 1e-10, 1e-13
FEW_ROWS = 0.1  # the inverse of the number of rows that count
PROBES = 4
SHORTLIST = 120
GROWTH = 0.4  # of the set, in each step
THRIFT = 0.25  # a monomial must gain e times as much for each 1 / THRIFT factors that it has
MAX_TERMS, MAX_ROUGH_TERMS = 24, 6  # a long relation that is not exact only imitates the law
JUMP, EXACT_JUMP = 4.0, 300.0  # times the error, that the loss of a monomial must cost


class Relation:
    """Monomials are rows of exponents, of any sign. The first is that of t, from 0 to `degree`."""

    def __init__(
        self, atoms: np.ndarray, costs: np.ndarray, columns: int, degree: int, size: int, rng: np.random.Generator
    ) -> None:
        """`atoms` are (atoms, rows): t, so many columns, and functions of those. It starts with `size` monomials."""
        logs = np.log(np.maximum(np.abs(atoms), 1e-150))
        self.centres = np.median(logs, axis=1)
        self.logs, self.is_negative = logs - self.centres[:, None], (atoms < 0).astype(float)
        self.costs, self.degree, self.rng = costs, degree, rng
        self.exponents = _simplest(len(atoms), columns, degree, size)
        if rng.random() < 0.5:  # from t over the power law that fits it best
            design = np.vstack([self.logs[1 : columns + 1], np.ones(atoms.shape[1])]).T
            leading = np.clip(np.round(np.linalg.lstsq(design, self.logs[0], rcond=1e-4)[0][:-1]), -8, 8)
            self.exponents[:, 1 : columns + 1] -= np.outer(self.exponents[:, 0], leading)
        self.moves = _moves(len(atoms), columns)
        self.factors = self._values(self.moves, 0.0)
        own = self.exponents @ self.logs
        self.log_weights = -(own - own.max(axis=1, keepdims=True) / 2).max(axis=0)
        self.slopes = np.ones(atoms.shape[1])
        self.error = np.inf
        self._settle()

    def step(self, size: int) -> None:
        self.exponents = np.vstack([self.exponents, self._helpers(max(4, int(GROWTH * size)))])
        self._settle()
        if self.error > EXACT:
            self._shed(size)
            self._reweigh()
            self._solve()

    def sparse(self) -> list[Polynomial]:
        """Sheds each monomial in turn. The relations, longest first, that cannot lose one but by getting far worse."""
        found = []
        while (size := len(self.exponents)) > 1:
            shifts, error = self.exponents @ self.centres, max(self.error, ROUNDING)
            coefficients, exponents = self.coefficients / self.lengths * np.exp(shifts.min() - shifts), self.exponents
            self._shed(size - 1 - max(0, size - (MAX_TERMS if error < EXACT else 2 * MAX_ROUGH_TERMS)) // 3)
            self._solve()
            is_short = size <= MAX_ROUGH_TERMS
            if (is_short or (size <= MAX_TERMS and error < EXACT)) and not self.error < (
                JUMP if is_short else EXACT_JUMP
            ) * error:
                found.append(dict(zip(map(tuple, exponents.astype(int).tolist()), coefficients.tolist(), strict=True)))
            if not self.error < 1 / JUMP:
                break
        return [one for one in found if all(0 < abs(value) < np.inf for value in one.values())]

    def _values(self, exponents: np.ndarray, log_weights: np.ndarray | float) -> np.ndarray:
        sizes = np.exp(np.clip(exponents @ self.logs + log_weights, -150, 150))
        return sizes * (1 - 2 * ((exponents @ self.is_negative).astype(int) & 1))

    def _solve(self) -> None:
        values = self._values(self.exponents, self.log_weights)
        self.lengths = np.linalg.norm(values, axis=1)
        self.values = values / self.lengths[:, None]
        basis, triangle = np.linalg.qr(np.vstack([self.values.T, RIDGE * np.eye(len(values))]))
        self.basis, self.inverse = basis[: values.shape[1]], np.linalg.inv(triangle)
        powers = self.exponents[:, 0]
        for _ in range(4):  # the power method
            self.slopes = self.slopes / np.linalg.norm(self.slopes)
            self.parts = (powers * (self.values @ self.slopes)) @ self.inverse
            self.coefficients = self.inverse @ self.parts
            self.slopes, self.aim = (powers * self.coefficients) @ self.values, self.slopes
        self.error = 1 / np.linalg.norm(self.parts)

    def _settle(self) -> None:
        """One that seems exact may hold only at a few rows, where its terms are huge."""
        self._solve()
        for _ in range(4):
            if self.error <= EXACT and np.sum(self.aim**4) > FEW_ROWS:
                self._reweigh()
                self._solve()

    def _reweigh(self) -> None:
        """Or the relation would come to live on the few rows where its terms are large."""
        sizes = np.abs(self.slopes) + np.abs(self.basis @ self.parts) / 2
        sizes = sizes + 0.3 * np.quantile(sizes, 0.3) + 1e-300
        self.log_weights = self.log_weights - np.log(sizes / np.median(sizes))
        self.slopes = self.slopes / sizes

    def _helpers(self, wanted: int) -> np.ndarray:
        """A neighbour's gain is its pull over what the basis leaves of it, which a few random probes estimate."""
        moves, factors, residuals, powers = self.moves, self.factors, self.basis @ self.parts, self.exponents[:, :1]
        probes = self.rng.standard_normal((PROBES, len(residuals)))
        probes -= probes @ self.basis @ self.basis.T
        overlaps = (np.vstack([self.aim, residuals, probes])[:, None] * self.values).reshape(-1, len(residuals))
        overlaps = (overlaps @ factors.T).reshape(PROBES + 2, len(powers), -1)
        powers = powers + moves[:, 0]
        floors = 1e-26 * (self.values**2 @ factors.T**2)
        gains = (powers * overlaps[0] - overlaps[1]) ** 2 / ((overlaps[2:] ** 2).mean(axis=0) + floors)
        gains[(powers < 0) | (powers > self.degree)] = 0
        best = np.argpartition(-gains, min(3 * SHORTLIST, gains.size - 1), axis=None)[: 3 * SHORTLIST]
        old, move = np.divmod(best[np.argsort(-gains.ravel()[best])], len(moves))
        new = self.exponents[old] + moves[move]
        keys = self.rng.random(new.shape[1])
        firsts = np.sort(np.unique(np.vstack([self.exponents, new]) @ keys, return_index=True)[1]) - len(powers)
        firsts = firsts[firsts >= 0][:SHORTLIST]
        firsts = firsts[gains[old[firsts], move[firsts]] > 0]
        new, values = new[firsts], self.values[old[firsts]] * factors[move[firsts]]
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        pulls, thrift = new[:, 0] * (values @ self.aim) - values @ residuals, self._thrift(new)
        thrift *= (1 - np.einsum("ij,ij->i", values**2, values**2)) ** 2  # one that lives on one row explains just that
        values -= values @ self.basis @ self.basis.T
        chosen = []
        for _ in range(min(wanted, len(new))):
            left = np.einsum("ij,ij->i", values, values) + 1e-26
            chosen.append(pick := np.argmax(pulls**2 / left * thrift))
            shares, thrift[pick] = values @ values[pick] / left[pick], -1
            values, pulls = values - shares[:, None] * values[pick], pulls - shares * pulls[pick]
        return new[chosen]

    def _thrift(self, exponents: np.ndarray) -> np.ndarray:
        usual = np.round(np.median(self.exponents, axis=0))
        return np.exp(-THRIFT * (np.abs(exponents - usual) @ self.costs))

    def _shed(self, size: int) -> None:
        inverse, parts, thrift = self.inverse, self.parts, self._thrift(self.exponents)
        gone = np.zeros(len(parts))
        for _ in range(len(parts) - size):
            lengths, coefficients = np.einsum("ij,ij->i", inverse, inverse) + 1e-300, inverse @ parts
            worst = np.argmin(coefficients**2 / lengths * thrift + gone)
            own, gone[worst] = inverse[worst] / lengths[worst], np.inf
            parts, inverse = parts - coefficients[worst] * own, inverse - np.outer(inverse @ own, inverse[worst])
        self.exponents = self.exponents[gone == 0]


def _moves(atoms: int, columns: int) -> np.ndarray:
    """What a monomial may be multiplied or divided by: any one atom, or any two of t and the columns."""
    single = np.vstack([np.eye(atoms), -np.eye(atoms)])
    plain = single[single[:, : columns + 1].any(axis=1)]
    first, second = np.triu_indices(len(plain))
    double = plain[first] + plain[second]
    return np.vstack([single, double[double.any(axis=1)]])


def _simplest(atoms: int, among: int, degree: int, size: int) -> np.ndarray:
    """So many monomials in the first `among` atoms after t, each with every power of t."""
    products: Iterator[tuple[int, ...]] = chain.from_iterable(
        combinations_with_replacement(range(1, among + 1), length) for length in count()
    )
    rows = [
        np.bincount(np.array(factors + (0,) * power, int), minlength=atoms)
        for factors in islice(products, size // (degree + 1))
        for power in range(degree + 1)
    ]
    return np.array(rows, float)
