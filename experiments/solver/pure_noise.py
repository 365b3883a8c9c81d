"""How often the search claims a law in a table of noise alone.

python experiments/solver/pure_noise.py --count 200 --jobs 2
"""

import argparse
from collections import Counter

import numpy as np
from joblib import Parallel, delayed

from srlab import methods
from srlab.methods.question import pose
from srlab.tables.table import Table

ROWS, COLUMNS = (10, 20, 30, 50, 100, 300), (1, 1, 2, 3, 5)
WALKS = 30, 50, 80, 150, 300  # rows
NOISES = {
    "gaussian": lambda rng, rows: rng.normal(rng.choice([0, 5]), 1, rows),
    "log-normal": lambda rng, rows: rng.lognormal(0, rng.choice([0.5, 1, 1.5]), rows),
    "student": lambda rng, rows: rng.choice([0, 5]) + rng.standard_t(rng.choice([2, 3]), rows),
    "walk": lambda rng, rows: rng.choice([0, 50]) + rng.standard_normal(rows).cumsum(),
}


def claim(noise: str, seed: int, effort: dict) -> tuple[str, str, str]:
    """The table's shape, the likelihood that was chosen, and the law if one was claimed."""
    rng = np.random.default_rng([seed, list(NOISES).index(noise)])
    if noise == "walk":
        X = np.arange(1.0, rng.choice(WALKS) + 1)[:, None]
    else:
        X = rng.uniform(1, 10, (rng.choice(ROWS), rng.choice(COLUMNS)))
        X = X[X[:, 0].argsort()] if rng.random() < 0.5 else X
    table = Table.of(X, NOISES[noise](rng, len(X)))
    best = methods.solve(pose(table), methods.Effort(seed=seed, **effort)).model.best
    return f"{len(X)} x {X.shape[1]}", best.noise.kind, best.text(table.symbols) if best.expression.variables else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--noises", nargs="+", choices=NOISES, default=list(NOISES))
    parser.add_argument("--count", type=int, default=100, help="tables of each noise")
    parser.add_argument("--first", type=int, default=0, help="the first table's seed")
    parser.add_argument("--evaluations", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    effort = {"max_evaluations": args.evaluations}
    seeds = range(args.first, args.first + args.count)
    for noise in args.noises:
        found = Parallel(args.jobs)(delayed(claim)(noise, seed, effort) for seed in seeds)
        claims = [f"  seed {seed}, {shape}, {kind}: {law}" for seed, (shape, kind, law) in zip(seeds, found) if law]
        kinds = ", ".join(f"{kind} {count}" for kind, count in Counter(kind for _, kind, _ in found).most_common())
        print(f"{noise}: a law in {len(claims)} of {args.count} ({len(claims) / args.count:.1%}); {kinds}", flush=True)
        print(*claims, sep="\n", end="\n" * bool(claims))


if __name__ == "__main__":
    main()
