"""The time for each formula against the number of groups, which should be in proportion.

python experiments/solver/groups.py
"""

import time
from dataclasses import replace

import numpy as np

from srlab.expr.text import parse
from srlab.methods import Effort, solve
from srlab.methods.question import Question, pose
from srlab.scoring.scorer import Scorer
from srlab.tables.groups import Groups
from srlab.tables.table import Table

ROWS, REPEATS = 20, 3
FORMULAS = (
    "5.5*x/(1.5 + x)",
    "5.5*x**0.4",
    "5.5*(1 - exp(-0.7*x))",
    "0.1*x**2 + 1.1*x + 0.9",
    "5.5/(1 + 2.5*exp(-0.7*x))",
)
GIVEN = "a*x/(b + x)", "a[g]*x/(b + x)"


def table(groups: int) -> Table:
    rng, index = np.random.default_rng(0), np.repeat(np.arange(groups), ROWS)
    x, (a, b) = rng.uniform(0.1, 8, len(index)), rng.lognormal([2, 0], 0.3, (groups, 2))[index].T
    y = a * x / (b + x) + rng.normal(0, 0.1, len(x))
    return replace(Table.of(x[:, None], y, ["x"]), groups=Groups.of("g", index.tolist()))


def seconds(text: str, rows: Table) -> float:
    """The least processor time: of a search's fit and score on all groups, or of the whole answer to a given form."""
    problem, times = pose(rows, Question(formula=text if text in GIVEN else None)), []
    for _ in range(REPEATS):
        start = time.process_time()
        if text in GIVEN:
            solve(problem, Effort())
        else:
            Scorer(problem, problem.likelihoods[0]).candidate(parse(text, ["x"]))
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    print(f"{'formula':28}{'100 groups':>12}{'1,000':>10}{'ratio':>8}")
    with np.errstate(all="ignore"):
        for text in *FORMULAS, *GIVEN:
            few, many = (seconds(text, table(groups)) for groups in (100, 1000))
            print(f"{text:28}{1000 * few:9.1f} ms{1000 * many:7.1f} ms{many / few:8.1f}")
