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
        chosen = self._extend([], min(OVERSHOOT * most, (n_rows - len(self.fixed)) // 3))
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

    def _extend(self, chosen: list[int], count: int) -> list[int]:
        """Orthogonal least squares: adds, `count` times, the feature that leaves the least error."""
        basis = np.linalg.qr(np.vstack([self.fixed, self.features[chosen]]).T)[0].T
        residuals = self.target - (basis @ self.target) @ basis
        overlaps = single(basis) @ self.features.T
        unused = self.lengths - np.einsum("kl,kl->l", overlaps, overlaps)
        chosen = list(chosen)
        for left_to_add in reversed(range(count)):
            explained = (self.features @ single(residuals / (np.linalg.norm(residuals) or 1.0))) ** 2
            is_new = unused > 4e-6 * self.lengths
            error = np.maximum(1 - explained / np.where(is_new, unused, np.inf), 1e-4)
            chosen.append(int((error * self.penalties + 1e3 * ~is_new).argmin()))
            if left_to_add:
                direction = self.features[chosen[-1]] - (basis @ self.features[chosen[-1]]) @ basis
                direction /= np.linalg.norm(direction) or 1.0
                basis = np.vstack([basis, direction])
                residuals = residuals - (direction @ residuals) * direction
                unused -= (self.features @ single(direction)) ** 2
        return chosen

    def _swapped(self, chosen: list[int]) -> list[int]:
        unchanged = 0
        for _ in range(2 * len(chosen)):
            oldest, chosen = chosen[0], self._extend(chosen[1:], 1)
            unchanged = unchanged + 1 if chosen[-1] == oldest else 1
            if unchanged >= len(chosen):
                break
        return chosen

    def _solve(self, chosen: list[int]) -> tuple[np.ndarray, float, np.ndarray]:
        """Coefficients, the error, and by how much its square would rise without each chosen feature."""
        design = np.vstack([self.features[chosen], self.fixed])
        scales = np.linalg.norm(design, axis=1) + 1e-300
        design = design / scales[:, None]
        inverse = np.linalg.inv(design @ design.T + 1e-13 * np.eye(len(design)))
        coefficients = inverse @ (design @ self.target)
        error = float(np.linalg.norm(coefficients @ design - self.target))
        return coefficients / scales, error, (coefficients**2 / np.diag(inverse))[: len(chosen)]
