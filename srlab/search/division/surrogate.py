"""A smooth stand-in for the law, which can be asked between the rows: kernel regression that learns its metric.

The metric comes from the spread of its own gradients (a recursive feature machine), so it stretches along the
directions in which the law is a plane. It takes the logarithm of whatever keeps its sign, so products are among those.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from srlab.search.state import Search

ROWS, LAST_ROWS, PASSES = 200, 450, 5
NUGGETS, PLANE = (1e-9, 1e-5, 1e-2), 3.0  # variances, beside the kernel's
NOISY = 0.5  # the fall in the logarithm of the error that it takes to assume noise
FLOOR = 1e-4  # of the metric's largest value
CUBE_COST = 1.3e-6  # in fits, for rows**3


class Surrogate:
    def __init__(self, search: Search, columns: Sequence[int]) -> None:
        self.search, self.columns, y = search, list(columns), search.y
        self.is_log = np.abs(np.sign(search.X[:, self.columns]).sum(axis=0)) == len(y)
        self.sign = np.sign(y[0]) * (abs(np.sign(y).sum()) == len(y))
        coordinates, target = self._logs(search.X), np.log(np.abs(y)) if self.sign else y
        self.centres, self.spreads = coordinates.mean(axis=0), coordinates.std(axis=0)
        self.level, self.scale = target.mean(), target.std()
        self.rows = search.rng.permutation(len(y))[:LAST_ROWS]
        self.points, self.target = self._coordinates(search.X[self.rows]), (target[self.rows] - self.level) / self.scale
        self.metric = np.eye(len(columns)) / np.sqrt(len(columns))
        self.misses = np.ones(len(self.rows))  # of each row, when it is left out, as a share of the target's spread

    def learn(self) -> Iterator[None]:
        best, error, width, by_nugget = self.metric, np.inf, 0.5, {}
        for self.nugget in NUGGETS:
            by_nugget[self.nugget] = self._fit(best * width, ROWS)
        is_noisy = min(by_nugget.values()) < by_nugget[NUGGETS[0]] - NOISY
        self.nugget = min(by_nugget, key=by_nugget.__getitem__) if is_noisy else NUGGETS[0]
        for _ in range(PASSES):
            shape, errors = self.metric, {}
            for own in (width / 2, width * 2, width):
                errors[own] = self._fit(shape * own, ROWS)
            if errors[width := min(errors, key=errors.__getitem__)] < error:
                best, error = shape * width, errors[width]
            self._fit(shape * width, ROWS)
            self.metric = self._stretched()
            yield
        self._fit(best, LAST_ROWS)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        self.search.budget.screened += 1
        points = self._coordinates(X)
        values = self.level + self.scale * (self._kernel(points) + self._plane(points)) @ self.shares
        return self.sign * np.exp(values) if self.sign else values

    def _fit(self, metric: np.ndarray, rows: int) -> float:
        """The typical error of a row that is left out."""
        self.metric, self.anchors = metric, self.points[:rows]
        self.search.budget.screened += CUBE_COST * len(self.anchors) ** 3
        gram = self._kernel(self.anchors) + self._plane(self.anchors) + self.nugget * np.eye(len(self.anchors))
        solved = np.linalg.solve(gram, np.column_stack([np.eye(len(gram)), self.target[:rows]]))
        self.shares, self.misses = solved[:, -1], np.abs(solved[:, -1] / solved.diagonal())
        return float(np.mean(np.log(self.misses + 1e-12)))

    def _stretched(self) -> np.ndarray:
        pulls = self._kernel(self.anchors) * self.shares
        slopes = (pulls @ self.anchors - pulls.sum(axis=1)[:, None] * self.anchors) @ self.metric @ self.metric.T
        slopes = (slopes - np.median(slopes, axis=0))[self.misses <= np.quantile(self.misses, 0.8)]
        strengths, directions = np.linalg.eigh(np.cov(slopes.T))
        strengths = np.sqrt(np.abs(strengths) / strengths.max()) + FLOOR
        return directions * np.sqrt(strengths / strengths.sum())

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        """Rational quadratic, since a law near a pole bends on many scales."""
        left, right = points @ self.metric, self.anchors @ self.metric
        return 1 / (1 + (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T)

    def _plane(self, points: np.ndarray) -> np.ndarray:
        return PLANE * (1 + points @ self.anchors.T)

    def _coordinates(self, X: np.ndarray) -> np.ndarray:
        return (self._logs(X) - self.centres) / self.spreads

    def _logs(self, X: np.ndarray) -> np.ndarray:
        return np.where(self.is_log, np.log(np.abs(X[:, self.columns])), X[:, self.columns])
