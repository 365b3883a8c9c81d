"""From a benchmark formula to a table: points, noise on the target, and irrelevant columns."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srlab.bench.formula import Formula, column_names
from srlab.bench.suites import Benchmark, Ranges, find
from srlab.errors import InputError

MAX_CELLS = 100_000_000

_FULL, _NEGATIVE, _POSITIVE = (-5.0, 5.0), (-5.0, 0.0), (0.0, 5.0)
_FALLBACKS: dict[int, list[Ranges]] = {
    1: [(_FULL,), (_NEGATIVE,), (_POSITIVE,)],
    2: [
        *[(_FULL, _FULL), (_FULL, _NEGATIVE), (_NEGATIVE, _FULL), (_FULL, _POSITIVE), (_POSITIVE, _FULL)],
        *[(_NEGATIVE, _NEGATIVE), (_NEGATIVE, _POSITIVE), (_POSITIVE, _NEGATIVE), (_POSITIVE, _POSITIVE)],
    ],
}


@dataclass(frozen=True)
class Problem:
    """The table that a solver is given (`X`, `y`), and what only the judge may know.

    Points, noise and irrelevant columns have random streams of their own, so two problems that differ in one of them
    are alike in the rest.
    """

    benchmark: Benchmark
    seed: int = 0
    noise: float = 0.0  # the deviation of Gaussian noise on y, as a share of RMS(y)
    irrelevant: int = 0

    @cached_property
    def X(self) -> np.ndarray:
        return self._widen(self._grid(), "table") if self.benchmark.grid else self.points(self.benchmark.rows, "table")

    @cached_property
    def y(self) -> np.ndarray:
        return self.add_noise(self.truth(self.X), "table")

    @property
    def names(self) -> list[str]:
        return column_names(self.benchmark.n_variables + self.irrelevant)

    @cached_property
    def real_columns(self) -> tuple[int, ...]:
        """Where the formula's first, second, ... variable stands in X."""
        return tuple(self._places[: self.benchmark.n_variables].tolist())

    def truth(self, X: np.ndarray) -> np.ndarray:
        return self._formula(X[:, self.real_columns])

    def points(self, rows: int, purpose: str) -> np.ndarray:
        """Uniform rows with the table's columns. Each `purpose` gets other points."""
        rng = self.rng(f"{purpose} points")
        real = np.empty((0, self.benchmark.n_variables))
        for _ in range(1000):
            drawn = _uniform(self.benchmark.ranges, rows, rng)
            real = np.vstack([real, drawn[np.abs(self._formula(drawn)) < self.benchmark.y_limit]])
            if len(real) >= rows:
                return self._widen(real[:rows], purpose)
        raise InputError(f"{self.benchmark.name} has almost no usable values on {self.benchmark.ranges}")

    def add_noise(self, y: np.ndarray, purpose: str) -> np.ndarray:
        return y + self.noise * np.sqrt(np.mean(y**2)) * self.rng(f"{purpose} noise").standard_normal(len(y))

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(f"{self.benchmark.name} {purpose}".encode())])

    @cached_property
    def _formula(self) -> Formula:
        return Formula(self.benchmark.formula)

    @cached_property
    def _places(self) -> np.ndarray:
        width = len(self.names)
        return self.rng("order").permutation(width) if self.irrelevant else np.arange(width)

    def _grid(self) -> np.ndarray:
        steps = round(self.benchmark.rows ** (1 / self.benchmark.n_variables))
        axes = np.meshgrid(*[np.linspace(low, high, steps) for low, high in self.benchmark.ranges])
        return np.column_stack([axis.ravel() for axis in axes])

    def _widen(self, real: np.ndarray, purpose: str) -> np.ndarray:
        """Mix in the irrelevant columns. Each has a real column's range, so that its range does not give it away."""
        ranges = tuple(self.benchmark.ranges[i % real.shape[1]] for i in range(self.irrelevant))
        X = np.empty((len(real), len(self._places)))
        X[:, self._places] = np.hstack([real, _uniform(ranges, len(real), self.rng(f"{purpose} irrelevant"))])
        return X


def make_problem(
    benchmark: Benchmark | str,
    *,
    seed: int = 0,
    noise: float = 0.0,
    irrelevant: int = 0,
    rows: int | None = None,
    ranges: str = "standard",
) -> Problem:
    """A problem on the benchmark's "standard" ranges or on DN-CL's ("dncl"). Given `rows`, points are uniform."""
    if isinstance(benchmark, str):
        benchmark = find(benchmark)
    if ranges not in ("standard", "dncl"):
        raise InputError(f"ranges must be 'standard' or 'dncl', not {ranges!r}")
    for name, value in {"seed": seed, "noise": noise, "irrelevant": irrelevant}.items():
        if not 0 <= value < math.inf:
            raise InputError(f"{name} must be zero or more, not {value}")
    if ranges == "dncl":
        benchmark = _on_dncl_ranges(benchmark)
    if rows is not None:
        benchmark = replace(benchmark, rows=rows, grid=False)
    if benchmark.rows < 2:
        raise InputError(f"rows must be at least 2, not {rows}")
    if benchmark.rows * (benchmark.n_variables + irrelevant) > MAX_CELLS:
        raise InputError(f"{benchmark.rows:,} rows with {irrelevant:,} irrelevant columns exceed {MAX_CELLS:,} cells")
    return Problem(benchmark, seed, float(noise), irrelevant)


def _on_dncl_ranges(benchmark: Benchmark) -> Benchmark:
    """SymFormer's rule: 100 points a variable, on [-5, 5] or the first half of it on which all values are finite."""
    formula = Formula(benchmark.formula)
    for ranges in _FALLBACKS.get(benchmark.n_variables, []):
        if np.isfinite(formula(_uniform(ranges, 2000, np.random.default_rng(0)))).all():
            return replace(benchmark, ranges=ranges, rows=100 * benchmark.n_variables, grid=False, y_limit=math.inf)
    raise InputError(f"{benchmark.name} has no DN-CL range: it needs one or two variables and finite values there")


def _uniform(ranges: Ranges, rows: int, rng: np.random.Generator) -> np.ndarray:
    low, high = np.reshape(ranges, (-1, 2)).T
    return rng.uniform(low, high, (rows, len(ranges)))
