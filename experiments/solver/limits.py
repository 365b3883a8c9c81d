"""The combined solver's memory and time: on large tables, and in a long search. Linux only.

python experiments/solver/limits.py tables
python experiments/solver/limits.py memory --minutes 20 --jobs 1
"""

import argparse
import multiprocessing
import resource
import time
from pathlib import Path
from typing import Any

import numpy as np

from srlab import methods
from srlab.methods.question import pose
from srlab.results.answer import Answer
from srlab.tables.table import Table

READINGS = 10


def timed(X: np.ndarray, y: np.ndarray, limit: float, **settings: Any) -> tuple[Answer, float]:
    start = time.monotonic()
    return methods.solve(pose(Table.of(X, y)), methods.Effort(time_limit=limit, **settings)), time.monotonic() - start


def lawless(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Structure that no short formula has, so that the search runs to its limit and its formulas grow long."""
    X = np.random.default_rng(0).uniform(1, 5, (rows, columns))
    return X, np.floor(X[:, :10]).prod(axis=1) ** 0.3 + np.sort(X[:, :10], axis=1)[:, min(columns, 10) // 2]


def report(result: Answer, seconds: float) -> str:
    best, peak = result.model.best, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    size = f"size {best.complexity}, {len(best.values)} constants, R2 {best.r2:.4f}"
    return f"took {seconds:.2f} s; {size}; peak memory so far {peak:.0f} MB"


def tables(args: argparse.Namespace) -> None:
    for shape in ((30, 1), (1000, 10), (1000, 200), (1000, 2000), (1000, 5000)):
        print(f"{shape}, limit 1 s: {report(*timed(*lawless(*shape), 1))}", flush=True)
    for limit in args.limits:
        print(f"({args.rows}, 10), limit {limit:g} s: {report(*timed(*lawless(args.rows, 10), limit))}", flush=True)
    rng = np.random.default_rng(0)
    for shape in ((args.rows, 10), (1000, 200)):
        X = rng.uniform(1, 5, shape)
        y = X[:, 0] * X[:, 1] + np.sin(X[:, 2])
        result, seconds = timed(X, y + 0.01 * np.sqrt(np.mean(y**2)) * rng.standard_normal(len(y)), 10)
        print(f"{shape}, a law: {result.model.best.text(result.model.symbols)} in {seconds:.1f} s", flush=True)


def megabytes(process: int | str) -> float:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def memory(args: argparse.Namespace) -> None:
    """The speed must stay level too."""
    limit, readings = 60 * args.minutes, [(0.0, 0)]

    def read(status: methods.Status) -> None:
        if status.seconds >= len(readings) * 0.95 * limit / READINGS:
            seconds, formulas = readings[-1]
            readings.append((status.seconds, status.formulas))
            held = [megabytes(process) for process in ("self", *(one.pid for one in multiprocessing.active_children()))]
            speed = (status.formulas - formulas) / (status.seconds - seconds)
            cells = f"{status.seconds:.0f}", ", ".join(f"{one:.0f}" for one in held), f"{speed:,.0f}", len(status.best)
            print("|", *(f"{cell} |" for cell in cells), f"{status.r2:.5f} |", flush=True)

    print("| Seconds | MB of each job | Formulas a second | Size | R2 |")
    print(report(*timed(*lawless(1000, args.columns), limit, n_jobs=args.jobs, progress=read)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["tables", "memory"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large tables")
    parser.add_argument("--limits", type=float, nargs="+", default=[1, 10, 30], help="in seconds, for the large tables")
    parser.add_argument("--minutes", type=float, default=20, help="of the long search")
    parser.add_argument("--columns", type=int, default=4, help="of its table")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    timed(*lawless(30, 1), 1)  # compiles
    {"tables": tables, "memory": memory}[arguments.part](arguments)
