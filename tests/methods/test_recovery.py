"""The net under the solver: model-chosen laws of many kinds, at a budget that does not depend on the clock."""

import csv
import re
from pathlib import Path

from solving import solve

from srlab.bench.formula import Formula
from srlab.bench.judge import recovered
from srlab.bench.problems import Problem
from srlab.bench.suites import Benchmark
from srlab.expr.text import to_text

EVALUATIONS = 5000
AT_LEAST = 37  # Other random draws move the count by one or two. Raise this when the search gets better.


def is_recovered(law, seed=0):
    columns = {name: f"x{place}" for place, name in enumerate(law["variables"].split(";"), 1)}
    formula = re.sub(r"\w+", lambda word: columns.get(word[0], word[0]), law["expression"])
    ranges = tuple(zip(*(map(float, law[end].split(";")) for end in ("low", "high")), strict=True))
    benchmark = Benchmark("net", law["name"], formula, ranges, int(law["rows"]), len(columns) == 1)
    problem = Problem(benchmark, seed, float(law["noise"]), int(law["irrelevant"]))
    y = problem.y
    if law["kind"] == "proportional":
        y = problem.truth(problem.X) * (1 + problem.noise * problem.rng("share").standard_normal(len(y)))
    best = solve("auto", problem.X, y, max_evaluations=EVALUATIONS, options={"model": False}).model.best
    return recovered(Formula(to_text(best.expression, problem.names)), problem, problem.points(200, "judge"))


def test_recovery_has_not_fallen():
    laws = list(csv.DictReader(Path(__file__).with_name("laws.csv").read_text().splitlines()))
    missed = [law["name"] for law in laws if not is_recovered(law)]
    assert len(laws) - len(missed) >= AT_LEAST, missed
