"""A one-variable model on DN-CL's benchmarks, and on measured tables whose law is accepted.

python experiments/dncl/quality.py CHECKPOINT [INDEX_CSV]

The index lists tables beside it, with the columns file, law_rss and law_size (the law's SymPy node count).
"""

import csv
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import sympy

from srlab import methods
from srlab.bench.problems import make_problem
from srlab.bench.suites import select
from srlab.expr.symbolic import to_sympy
from srlab.expr.text import to_text
from srlab.methods.question import pose
from srlab.tables.table import Table, read_table

SEEDS = 2
TABLES = ("kepler.csv", "hubble.csv", "nist_danwood.csv", "nist_boxbod.csv", "nist_misra1a.csv")


def benchmarks(checkpoint: str, noise: float) -> None:
    chosen = [benchmark for benchmark in select(["dncl"]) if benchmark.n_variables == 1]
    scores, start = [], time.process_time()
    for benchmark, seed in product(chosen, range(SEEDS)):
        problem = make_problem(benchmark, seed=seed, noise=noise, ranges="dncl")
        found = methods.solve(
            pose(Table.of(problem.X, problem.y)), methods.Effort("dncl", seed, checkpoint=checkpoint)
        ).model.best.expression
        fresh = problem.points(1000, "test")
        truth = problem.truth(fresh)
        scores.append(np.nan_to_num(1 - np.mean((found(fresh) - truth) ** 2) / truth.var(), nan=-np.inf))
    print(
        f"noise {noise}: {len(chosen)} problems, median R2 {np.median(scores):.5f}, "
        f"{np.mean(np.greater(scores, 0.99)):.0%} above 0.99, {(time.process_time() - start) / len(scores):.2f} s each"
    )


def measured(checkpoint: str, index: Path) -> None:
    for row in csv.DictReader(index.read_text().splitlines()):
        if row["file"] in TABLES:
            table = read_table(str(index.parent / row["file"]))
            best = methods.solve(pose(table), methods.Effort("dncl", checkpoint=checkpoint)).model.best
            law_r2 = 1 - float(row["law_rss"]) / (table.y.var() * len(table.y))
            size = len(list(sympy.preorder_traversal(to_sympy(best.expression, table.symbols))))
            print(
                f"{row['file']}: {to_text(best.expression, table.symbols, 4)}; "
                f"R2 {best.r2:.5f} against {law_r2:.5f}, size {size} against {row['law_size']}"
            )


if __name__ == "__main__":
    if len(sys.argv) > 2:
        measured(sys.argv[1], Path(sys.argv[2]))
    for level in (0.0, 0.1):
        benchmarks(sys.argv[1], level)
