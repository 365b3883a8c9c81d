"""The two screens of `auto`, on made-up tables whose columns act only together.

`screens` asks each which columns it keeps, with a constant as the best formula. `solve` runs `auto` with the option
`gate` on and off, at equal CPU time. Its runs are forked from a process without torch, and so pay for the import.
"""

import argparse
import multiprocessing
import time
from itertools import product

import numpy as np

from srlab import methods
from srlab.bench.formula import Formula
from srlab.bench.judge import nmse
from srlab.methods.question import pose
from srlab.nrsr.gated_columns import gated_columns
from srlab.problem.problem import Problem
from srlab.scoring.scorer import Scorer
from srlab.search.columns import Screen
from srlab.search.state import Budget, Search
from srlab.tables.table import Table

# Each law, and whether its columns are settings of -1 and 1, as in a factorial design. Otherwise they are in [-2, 2].
LAWS = {
    "sin(x1*x2)": False,
    "sin(4*x1*x2)": False,
    "x1*x2*x3": False,
    "x1*x2*x3*x4": False,
    "sin(2*x1*x2*x3)": False,
    "tanh(9*x1*x2*x3)": False,
    "sin(1.6*(x1 + x2 + x3))": False,
    "x1 + 3*x2*x3*x4": True,
}
ROWS, NOISE, IRRELEVANT = 1000, 0.05, (10, 25, 50)
CLOSE = NOISE**2 / 10  # the NMSE on fresh clean rows, under which an answer in the right columns counts


def table(law: str, irrelevant: int, seed: int) -> tuple[Problem, set[int], np.ndarray, np.ndarray]:
    """With its real columns, and fresh rows without noise."""
    rng, real = np.random.default_rng(seed), law.count("x")
    X = rng.uniform(-2, 2, (2 * ROWS, real + irrelevant))
    X = np.sign(X) if LAWS[law] else X
    y, order = Formula(law)(X), rng.permutation(X.shape[1])
    X, noisy = X[:, order], y[:ROWS] + rng.normal(0, NOISE * y.std(), ROWS)
    return pose(Table.of(X[:ROWS], noisy)), set(np.flatnonzero(order < real).tolist()), X[ROWS:], y[ROWS:]


def screens(law: str, irrelevant: int, seed: int) -> list[bool]:
    """Whether the tests, and the gate, keep every real column."""
    problem, real, *_ = table(law, irrelevant, seed)
    search = Search(Scorer(problem, problem.likelihoods[0]), Budget(), np.random.default_rng(seed))
    return [real <= set(kept) for kept in (Screen(search).columns(lenient=False), gated_columns(search))]


def solve(law: str, irrelevant: int, seed: int, seconds: float, gate: bool) -> tuple[bool, float]:
    problem, real, X, y = table(law, irrelevant, seed)
    start, effort = time.process_time(), methods.Effort(seed=seed, time_limit=seconds, options={"gate": gate})
    found = methods.solve(problem, effort).model.best.expression
    return set(found.variables) == real and nmse(found(X), y) < CLOSE, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["screens", "solve"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[20])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--laws", nargs="+", choices=LAWS, default=LAWS)
    args = parser.parse_args()
    time.monotonic = time.process_time  # so that other work on the machine does not count
    solve("x1*x2*x3", 1, 0, 1.0, False)  # loads the kernels
    for case in product(args.laws, IRRELEVANT, args.seeds):
        if args.what == "screens":
            verdicts = zip(("tests", "gate"), screens(*case), strict=True)
            words = [f"{name} {'kept' if kept else 'lost'}" for name, kept in verdicts]
        else:
            with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
                runs = {name: pool.apply(solve, (*case, args.seconds, name == "on")) for name in ("off", "on")}
            words = [f"{name} {'found' if found else 'missed'} in {cpu:.1f} s" for name, (found, cpu) in runs.items()]
        print("{:24} {} irrelevant, seed {}:".format(*case), ", ".join(words), flush=True)


if __name__ == "__main__":
    main()
