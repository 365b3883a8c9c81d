"""Whether one turn of the catalogue's proposer finds each law in a table of its own, and whether it is recognised.

python experiments/solver/known_laws.py [SEED [LAW ...]]
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from srlab.laws import Catalogue
from srlab.results.naming import recognise
from srlab.scoring.scorer import Scorer
from srlab.search.proposers.known import KnownLaws
from srlab.search.state import Budget, Search

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from law_tables import problem_with_laws, table_of


def main(seed: int, names: list[str]) -> None:
    counts, laws = Counter[str](), Catalogue.load().laws
    for number, law in enumerate(laws):
        if names and law.name not in names:
            continue
        rng = np.random.default_rng([seed, number])
        X, y, values = table_of(law, rng)
        problem = problem_with_laws(X, y, noise="constant")
        search = Search(Scorer(problem, problem.likelihoods[0]), Budget(), rng)
        truth, start = search.scorer.candidate(law.as_searched(values)), time.process_time()
        search.score_all(KnownLaws().propose(search))
        counts["milliseconds"] += round(1000 * (time.process_time() - start))
        named, best = (recognise(one.expression, search.scorer) for one in (truth, search.best))
        checks = {
            "scores as well as the truth": search.best.score < truth.score + 1,
            "the truth is recognised": named is not None and named.law == law,
            "the best is that law": best is not None and best.law == law,
        }
        counts.update(name for name, holds in checks.items() if holds)
        if not all(checks.values()):
            print(law.name, [*map(int, checks.values())], named and named.law.name, "|", best and best.law.name)
    print(f"of {len(names or laws)} laws:", dict(counts))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(int(sys.argv[1]) if sys.argv[1:] else 0, sys.argv[2:])
