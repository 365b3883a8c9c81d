"""What the shipped model costs the solver, in CPU time: loading it with its imports, and one question before fitting.

python experiments/dncl/asking.py
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.bench.problems import Problem
from srlab.bench.suites import suites
from srlab.dncl.proposer import BEAMS
from srlab.methods.searching import warm_up


def main() -> None:
    warm_up()
    start = time.process_time()
    from srlab.dncl.config import DecodingConfig
    from srlab.dncl.models import open_model
    from srlab.dncl.proposals import propose

    model = open_model()
    print(f"loading: {time.process_time() - start:.2f} s; torch imported: {'torch' in sys.modules}")
    times, rng = [], np.random.default_rng(0)
    for benchmark in suites()["Feynman"]:
        if benchmark.n_variables <= model.data.n_variables:
            problem = Problem(benchmark, noise=0.01)
            X, y, start = problem.X, problem.y, time.process_time()
            list(propose(model, X, y, range(X.shape[1]), DecodingConfig(width=BEAMS), rng, views=1))
            times.append(1e3 * (time.process_time() - start))
    print(f"a question, on {len(times)} Feynman tables: median {np.median(times):.0f} ms, longest {max(times):.0f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
