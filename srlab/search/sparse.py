"""Least squares on a few of very many features."""

from collections.abc import Iterator

import numpy as np

from srlab.search.library import single

OVERSHOOT = 3
COST_SCALE = 25.0  # a feature that is this many nats dearer must leave e times less error
SINGLE_PRECISION = 1e-5


class SparseFit:
    """The rows of `nuisance` are always in the fit, and their coefficients come last."""

    def __init__(
        self,
        features: np.ndarray,
        costs: np.ndarray,
        target: np.ndarray,
        root_weights: np.ndarray,
        nuisance: np.ndarray | None = None,
    ) -> None:
        root_weights = root_weights / (root_weights.max() or 1.0)
        self.features, self.target = features * single(root_weights), target * root_weights
        self.fixed = np.empty((0, len(target))) if nuisance is None else nuisance * root_weights
        self.lengths = np.einsum("ij,ij->i", self.features, self.features)
        self.penalties = single(np.exp(costs / COST_SCALE))

    def path(self, most: int) -> Iterator[tuple[list[int], np.ndarray]]:
        """The features and their coefficients, for each count up to `most` that clearly beats the smaller ones.

        The features are so alike that the first greedy picks are mostly wrong. So it picks three times too many, among
        which the right ones show, then drops the least useful in turn, and swaps what is left for better ones.
        """
        n_rows = len(self.target)
        if not (np.isfinite(self.target).all() and np.isfinite(self.fixed).all() and len(self.features)):
            return
        chosen = self._greedy(min(OVERSHOOT * most, (n_rows - len(self.fixed)) // 3))
        fits = []
        while chosen:
            if len(chosen) <= most:
                chosen = self._swapped(chosen)
            coefficients, error, usefulness = self._solve(chosen)
            if len(chosen) <= most:
                fits.append((error, list(chosen), coefficients))
            del chosen[int(usefulness.argmin())]
        lowest, floor = np.inf, SINGLE_PRECISION * np.linalg.norm(self.target)
        for error, chosen, coefficients in reversed(fits):
            if lowest > floor and error < lowest * np.exp(-8 / n_rows):
                lowest = error
                yield chosen, coefficients

    def _greedy(self, count: int) -> list[int]:
        """Orthogonal least squares: adds, `count` times, the feature that leaves the least error."""
        basis, _, residuals, _, unused = self._projected([])
        chosen: list[int] = []
        for _ in range(count):
            correlations = self.features @ single(residuals / (np.linalg.norm(residuals) or 1.0))
            chosen.append(int(self._merits(correlations, unused).argmin()))
            direction = self.features[chosen[-1]] - (basis @ self.features[chosen[-1]]) @ basis
            direction /= np.linalg.norm(direction) or 1.0
            basis = np.vstack([basis, direction])
            residuals = residuals - (direction @ residuals) * direction
            unused -= (self.features @ single(direction)) ** 2
        return chosen

    def _swapped(self, chosen: list[int]) -> list[int]:
        """Makes the best exchange of a chosen feature for another, while there is one. All are scored at once."""
        chosen, places = list(chosen), np.arange(len(chosen))
        for _ in range(2 * len(chosen)):
            basis, triangle, residuals, overlaps, unused = self._projected(chosen)
            # In terms of the basis, the direction that only each chosen feature provides.
            own = np.linalg.pinv(triangle / (np.linalg.norm(triangle, axis=0) + 1e-300))[len(self.fixed) :]
            own /= np.linalg.norm(own, axis=1, keepdims=True) + 1e-300
            size = np.linalg.norm(residuals) or 1.0
            lost, freed = (own @ (basis @ self.target) / size)[:, None], own @ overlaps
            correlations = (self.features @ single(residuals / size) + lost * freed) / np.hypot(1, lost)
            merits = self._merits(correlations, unused + freed**2)
            ratios = merits.min(axis=1) / merits[places, chosen]
            if not ratios.min() < 0.999:
                break
            chosen[ratios.argmin()] = int(merits[ratios.argmin()].argmin())
        return chosen

    def _projected(self, chosen: list[int]) -> tuple[np.ndarray, ...]:
        """Their QR factors, what they leave of the target, each feature's parts along them, and its length beyond."""
        basis, triangle = np.linalg.qr(np.vstack([self.fixed, self.features[chosen]]).T)
        overlaps = single(basis.T) @ self.features.T
        unused = self.lengths - np.einsum("kl,kl->l", overlaps, overlaps)
        return basis.T, triangle, self.target - basis @ (self.target @ basis), overlaps, unused

    def _merits(self, correlations: np.ndarray, unused: np.ndarray) -> np.ndarray:
        """The share of the squared error that adding each feature would leave, times its penalty."""
        is_new = unused > 4e-6 * self.lengths
        left = np.maximum(1 - correlations**2 / np.where(is_new, unused, np.inf), 1e-4)
        return left * self.penalties + 1e3 * ~is_new

    def _solve(self, chosen: list[int]) -> tuple[np.ndarray, float, np.ndarray]:
        """Coefficients, the error, and by how much its square would rise without each chosen feature."""
        design = np.vstack([self.features[chosen], self.fixed])
        scales = np.linalg.norm(design, axis=1) + 1e-300
        design = design / scales[:, None]
        inverse = np.linalg.inv(design @ design.T + 1e-13 * np.eye(len(design)))
        coefficients = inverse @ (design @ self.target)
        error = float(np.linalg.norm(coefficients @ design - self.target))
        return coefficients / scales, error, (coefficients**2 / np.diag(inverse))[: len(chosen)]
