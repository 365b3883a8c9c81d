"""What each part of the combined solver adds: the same tables with all of them, and with each switched off.

python experiments/solver/proposers.py

The budget is counted work, so the counts do not depend on the machine's load. The laws of laws.csv,
powers.csv and tables.csv are model-chosen, and in no published suite. The DN-CL model stays off.
"""

import csv
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from srlab import methods
from srlab.bench.formula import Formula
from srlab.bench.judge import recovered
from srlab.bench.problems import Problem
from srlab.bench.suites import Benchmark, suites
from srlab.expr.text import to_text
from srlab.methods.question import pose
from srlab.tables.table import Table

EVALUATIONS = 4000
SWITCHES = ("screening", "products", "pursuit", "curves", "local_search", "noise_model")


class Case(NamedTuple):
    group: str
    problem: Problem
    proportional: bool = False

    @property
    def y(self) -> np.ndarray:
        problem = self.problem
        if not self.proportional:
            return problem.y
        return problem.truth(problem.X) * (1 + problem.noise * problem.rng("share").standard_normal(len(problem.X)))

    def is_recovered(self, off: str = "model", **settings: Any) -> bool:
        problem, options = self.problem, {"model": False, off: False}
        best = methods.solve(pose(Table.of(problem.X, self.y)), methods.Effort(options=options, **settings)).model.best
        return recovered(Formula(to_text(best.expression, problem.names)), problem, problem.points(200, "judge"))


def laws(file: str) -> Iterator[tuple[Benchmark, dict[str, str]]]:
    for row in csv.DictReader((Path(__file__).parent / file).read_text().splitlines()):
        columns = {name: f"x{i + 1}" for i, name in enumerate(row["variables"].split(";"))}
        formula = "".join(columns.get(word, word) for word in re.split(r"(\w+)", row["expression"]))
        ranges = tuple(zip(*(map(float, row[end].split(";")) for end in ("low", "high")), strict=True))
        grid = "rows" in row and len(columns) == 1
        yield Benchmark("fresh", row["name"], formula, ranges, int(row.get("rows", 300)), grid), row


def cases() -> Iterator[Case]:
    for benchmark in suites()["Feynman"][::2]:
        if re.search(r"[-+]|[a-z]{3}\(", benchmark.formula.lstrip("-")):  # any proposer finds a plain product of powers
            yield Case("Feynman", Problem(replace(benchmark, rows=300)))
    for index, (benchmark, _) in enumerate(laws("laws.csv")):
        if index % 2:
            yield Case("Proportional", Problem(benchmark, noise=0.03), proportional=True)
        else:
            yield Case("Irrelevant", Problem(benchmark, noise=0.01, irrelevant=20))
    for benchmark, row in laws("tables.csv"):
        yield Case("Short", Problem(benchmark, noise=float(row["noise"])), row["kind"] == "proportional")
    for benchmark, _ in laws("powers.csv"):
        yield Case("Powers", Problem(benchmark, noise=0.01, irrelevant=3))


if __name__ == "__main__":
    every = list(cases())
    every[0].is_recovered(max_evaluations=1)  # compiles
    groups = np.array([case.group for case in every])
    names = list(dict.fromkeys(groups.tolist()))
    print("| Off |", *(f"{name} ({sum(groups == name)}) |" for name in names), "Lost | Gained | p | CPU seconds |")
    outcomes: dict[str, np.ndarray] = {}
    for stage in ("", *SWITCHES):
        start = time.process_time()
        solved = np.array([case.is_recovered(stage or "model", max_evaluations=EVALUATIONS) for case in every])
        outcomes[stage] = solved
        lost, gained = int(sum(outcomes[""] & ~solved)), int(sum(solved & ~outcomes[""]))
        chance = binomtest(lost, lost + gained).pvalue if lost + gained else 1.0
        cells = [*(sum(solved[groups == name]) for name in names), lost, gained, f"{chance:.1g}"]
        print(f"| {stage or 'Nothing'} |", *(f"{cell} |" for cell in cells), f"{time.process_time() - start:.0f} |")
