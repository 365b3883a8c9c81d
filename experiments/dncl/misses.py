"""How often a brief search without the model misses a training law, by the law's length.

python experiments/dncl/misses.py [LAWS]

A law is missed if, once it is handed to the search, the best score falls by more than five nats.
"""

import math
import sys

import numpy as np
import pandas as pd

import srlab
from srlab.data.corpus import CorpusGenerator
from srlab.data.formulas import Formula
from srlab.data.noise import GaussianNoise
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.methods import Effort
from srlab.methods.lineup import built_in
from srlab.methods.question import pose
from srlab.methods.searching import run_search
from srlab.search.conversions import scheduled
from srlab.search.polish import polish
from srlab.search.schedule import Plan
from srlab.search.state import Search
from srlab.tables.table import Table

EVALUATIONS, ROWS, NOISE, NATS = 3000, 300, 0.01, 5
BOUNDS = [0, 8, 14, 20, 26, 42]  # of the classes of length


def is_missed(law: Formula, generator: CorpusGenerator, rng: np.random.Generator) -> bool:
    X, y = generator.points(law, ROWS, rng)
    problem, gains = pose(Table.of(X[:, law.high > 0], GaussianNoise(NOISE)(y, rng))), []

    def work(search: Search) -> None:
        search.run(lambda search: list(scheduled(search, Plan([make for _, make in built_in(problem.data)]))))
        found, search.budget.max_evaluations = search.best.score, math.inf
        polish(search, search.score(Expression.apply(op.MUL, Expression.constant(1.0), law.expression)))
        gains.append(found - search.best.score)

    run_search(work, problem, Effort(method="auto", max_evaluations=EVALUATIONS))
    return gains[0] > NATS


if __name__ == "__main__":
    data, rng = srlab.load_config("dncl_laws").data, np.random.default_rng(0)
    options = {key: data.generator[key] for key in ("share", "composed", "superposed")}
    generator = CorpusGenerator(data.n_variables, **options, hard=False)
    laws = generator.formulas(int(sys.argv[1]) if len(sys.argv) > 1 else 300, rng, BOUNDS[-1])
    missed = pd.Series([is_missed(law, generator, rng) for law in laws])
    print(missed.groupby(pd.cut(laws.expressions.lengths, BOUNDS)).agg(["size", "mean"]).round(2))
