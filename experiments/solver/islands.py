"""What further jobs bring: formulas a second, and laws at equal total work.

python experiments/solver/islands.py speed              # on idle cores
python experiments/solver/islands.py laws --every 2     # counted work, so the machine's load does not matter

The DN-CL model stays off, since only one job asks it. The laws are model-chosen, or drawn at random here.
"""

import argparse
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from limits import lawless, timed
from proposers import Case, cases
from scipy.stats import binomtest

from srlab.bench.problems import Problem
from srlab.bench.suites import Benchmark

TERMS = "{}*{}", "{}/{}", "{}**2*{}", "{}*sin({})", "exp(-{})*{}", "sqrt({} + {})", "log({})*{}", "cos({}*{})"
TERMS += "{}/(1 + {})", "{}*exp(-0.7*{}**2)", "sin(1.6*{} + {})", "tanh({} - {})"
JOINS = "{} + {} - {}", "{} + {}*{}", "{} + {}/(2 + ({})**2)", "{} + sqrt(1 + ({})**2) + {}"


def speed(args: argparse.Namespace) -> None:
    """Over several seeds and tables, since some searches meet dearer formulas."""
    timed(*lawless(30, 1), 1)  # compiles
    formulas, seconds = np.zeros((2, 2))
    for seed in range(args.seed, args.seed + args.seeds):
        for place, n_jobs in enumerate((1, args.jobs)):
            settings = {"n_jobs": n_jobs, "seed": seed, "scheduler": args.scheduler if place else None}
            found, took = timed(*lawless(1000, 2 + seed % 3), args.seconds, options={"model": False}, **settings)
            formulas[place], seconds[place] = formulas[place] + found.details["formulas"], seconds[place] + took
    one, more = formulas / seconds
    print(f"formulas a second: {one:,.0f} with one job, and {more / one:.2f} times that with {args.jobs}")


def long_laws(count: int) -> Iterator[Case]:
    """Few of them fall to a direct fit, so they show what the rest of the search does."""
    rng = np.random.default_rng(0)
    for index in range(count):
        pairs = rng.permuted([["x1", "x2"], ["x2", "x3"], ["x1", "x3"]], axis=1)
        terms = (f"{rng.uniform(0.5, 3):.1f}*{rng.choice(TERMS).format(*pair)}" for pair in pairs)
        formula = JOINS[index % len(JOINS)].format(*terms)
        yield Case("Long", Problem(Benchmark("fresh", f"long {index}", formula, ((0.5, 3.0),) * 3, 300, False)))


def laws(args: argparse.Namespace) -> None:
    chosen = (case for case in chain(long_laws(40), cases()) if case.group in args.groups)
    every = list(islice(chosen, 0, None, args.every))
    settings = {"max_evaluations": args.evaluations, "seed": args.seed}
    one, more = (np.array([case.is_recovered(n_jobs=n, **settings) for case in every]) for n in (1, args.jobs))
    lost, gained = int(sum(one & ~more)), int(sum(more & ~one))
    chance = binomtest(lost, lost + gained).pvalue if lost + gained else 1.0
    print(f"of {len(every)} laws in {args.evaluations:,} evaluations, one job finds {sum(one)}, and {args.jobs} find")
    print(f"{sum(more)}: {lost} lost and {gained} gained, p = {chance:.1g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["speed", "laws"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=3, help="for the speed")
    parser.add_argument("--seconds", type=float, default=10, help="for the speed")
    parser.add_argument("--scheduler", help="for the speed")
    parser.add_argument("--evaluations", type=int, default=20_000, help="for each law, of all jobs together")
    parser.add_argument("--groups", nargs="+", default=["Long", "Feynman", "Powers"], help="of laws; see proposers.py")
    parser.add_argument("--every", type=int, default=1, help="take one law in so many")
    arguments = parser.parse_args()
    {"speed": speed, "laws": laws}[arguments.part](arguments)
