"""How often the constants' 95% intervals hold the truth, over 200 simulated tables of 25 rows for each case.

python experiments/solver/interval_coverage.py
"""

import numpy as np

from srlab.methods import Effort, solve
from srlab.methods.question import Question, pose
from srlab.tables.table import Table

TABLES, FORMULA, TRUTH = 200, "a*(1 - exp(-b*x))", np.array([238.0, 0.0055])
EVEN, UNEVEN = np.full(25, 4.0), np.linspace(1, 8, 25)
CASES = {"noise estimated": (EVEN, None, False), "sigma given": (UNEVEN, UNEVEN, False), "robust": (EVEN, None, True)}


def main() -> None:
    x = np.linspace(20, 760, 25)
    for name, (noise, sigma, robust) in CASES.items():
        rng, covered = np.random.default_rng(0), np.zeros(2)
        for _ in range(TABLES):
            y = TRUTH[0] * (1 - np.exp(-TRUTH[1] * x)) + rng.normal(0, noise)
            y[rng.choice(25, 2 * robust, replace=False)] += 100  # outliers
            table = Table(x[:, None], y, ("x",), ("x",), "y", sigma=sigma)
            best = solve(pose(table, Question(formula=FORMULA, robust=robust)), Effort()).model.best
            covered += (best.intervals[:, 0] < TRUTH) & (best.intervals[:, 1] > TRUTH)
        print(f"{name}: a {covered[0] / TABLES:.1%}, b {covered[1] / TABLES:.1%}", flush=True)


if __name__ == "__main__":
    main()
