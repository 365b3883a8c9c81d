"""The combined solver on large tables, against its time limit, and on two cores.

python experiments/solver/limits.py
"""

import resource
import time
from typing import Any

import numpy as np

from srlab import methods
from srlab.methods.question import pose
from srlab.results.answer import Answer
from srlab.tables.table import Table


def timed(X: np.ndarray, y: np.ndarray, limit: float, **settings: Any) -> tuple[Answer, float]:
    start = time.monotonic()
    return methods.solve(pose(Table.of(X, y)), methods.Effort(time_limit=limit, **settings)), time.monotonic() - start


def lawless(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Structure that no short formula has, so that the search runs to its limit."""
    X = np.random.default_rng(0).uniform(1, 5, (rows, columns))
    return X, np.floor(X[:, :8]).prod(axis=1) ** 0.3


def formulas_a_second(n_jobs: int) -> float:
    """Over several seeds, since some searches meet dearer formulas. The model, which only one job asks, is off."""
    runs = [timed(*lawless(1000, 3), 4, n_jobs=n_jobs, seed=seed, options={"model": False}) for seed in range(4)]
    return sum(result.details["fitted"] for result, _ in runs) / sum(seconds for _, seconds in runs)


if __name__ == "__main__":
    timed(*lawless(30, 1), 1)  # compiles
    rng = np.random.default_rng(0)
    for shape in ((1_000_000, 10), (1000, 200)):
        X = rng.uniform(1, 5, shape)
        y = X[:, 0] * X[:, 1] + np.sin(X[:, 2])
        result, seconds = timed(X, y + 0.01 * np.sqrt(np.mean(y**2)) * rng.standard_normal(len(y)), 10)
        print(f"{shape}: {result.model.best.text(result.model.symbols)} in {seconds:.1f} s")
    for shape in ((30, 1), (1000, 10), (1000, 200), (1000, 2000), (1000, 5000), (1_000_000, 10)):
        print(f"{shape}, limit 1 s: took {timed(*lawless(*shape), 1)[1]:.2f} s")
    print(f"1,000,000 rows, limit 10 s: took {timed(*lawless(1_000_000, 10), 10)[1]:.2f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")
    one, two = formulas_a_second(1), formulas_a_second(2)
    print(f"formulas a second: {one:,.0f} with one job, {two / one:.2f} times that with two")
