"""Whether the doubt after a search is honest: how often 95% bands hold the truth, and forms are as probable as said.

python experiments/solver/calibration.py runs/calibration.jsonl --tables 300 --seed 1 --jobs 2

Each table has 10 to 50 rows of a law from the files beside this one, with Gaussian noise of 1 to 10%: of the target's
RMS in two tables of three, and of each value in the third. Tables that the output file holds are not solved again.
"""

import argparse
import csv
import json
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from srlab.bench.formula import Formula
from srlab.bench.judge import recovered
from srlab.bench.problems import Problem
from srlab.bench.suites import Benchmark
from srlab.expr.text import to_text
from srlab.methods import Effort, solve
from srlab.methods.question import Question, pose
from srlab.tables.table import Table

FILES, FRESH_ROWS, BINS = ("fresh.csv", "laws.csv", "tables.csv"), 200, 5


def laws() -> list[dict[str, str]]:
    texts = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in FILES)
    return [row for text in texts for row in csv.DictReader(text.splitlines())]


def draw(number: int, seed: int) -> tuple[Problem, bool]:
    """The laws take turns. Also whether the noise is proportional."""
    every, rng = laws(), np.random.default_rng([seed, number])
    law = every[np.random.default_rng(seed).permutation(len(every))[number % len(every)]]
    symbols = {name: f"x{place}" for place, name in enumerate(law["variables"].split(";"), 1)}
    formula = re.sub(r"\b[A-Za-z_]\w*", lambda name: symbols.get(name[0], name[0]), law["expression"])
    ranges = tuple(zip(*(map(float, law[end].split(";")) for end in ("low", "high"))))
    benchmark = Benchmark("calibration", law["name"], formula, ranges, int(rng.integers(10, 51)))
    return Problem(benchmark, int(rng.integers(2**31)), 10 ** rng.uniform(-2, -1)), bool(rng.random() < 1 / 3)


def measure(problem: Problem, proportional: bool, X: np.ndarray, purpose: str) -> np.ndarray:
    clean = problem.truth(X)
    sizes = np.abs(clean) if proportional else np.sqrt(np.mean(problem.truth(problem.X) ** 2))
    return clean + problem.noise * sizes * problem.rng(purpose).standard_normal(len(X))


def judge(model, problem: Problem, proportional: bool) -> dict:
    """Bands are tried on fresh points within the range of the table's rows."""
    X = problem.rng("fresh").uniform(problem.X.min(axis=0), problem.X.max(axis=0), (FRESH_ROWS, problem.X.shape[1]))
    X = X[np.isfinite(problem.truth(X))]
    truths = {"confidence": problem.truth(X), "prediction": measure(problem, proportional, X, "fresh noise")}
    record = {}
    for prefix, index in ("", None), ("own ", model.chosen):
        bands = model.predict(X, index, 0.95)
        for kind, truth in truths.items():
            record[prefix + kind] = float(np.mean((bands[f"{kind}_low"] <= truth) & (truth <= bands[f"{kind}_high"])))
    texts = [to_text(equation.expression, problem.names) for equation in model.alternatives]
    record["forms"] = [
        (equation.probability, recovered(Formula(text), problem, X), text)
        for equation, text in zip(model.alternatives, texts)
        if equation.probability >= 0.01
    ]
    return record


def run(number: int, options: argparse.Namespace) -> dict:
    problem, proportional = draw(number, options.seed)
    table = Table.of(problem.X, measure(problem, proportional, problem.X, "noise"), problem.names)
    effort = Effort(max_evaluations=options.max_evaluations)
    model = solve(pose(table, Question(known_laws=options.known_laws)), effort).model
    return {"law": problem.benchmark.name, "rows": len(table.y)} | judge(model, problem, proportional)


def report(records: list[dict]) -> None:
    print(f"{len(records)} tables")
    for kind in ("confidence", "prediction", "own confidence", "own prediction"):
        shares = np.array([record[kind] for record in records])
        print(f"{kind} bands cover {shares.mean():.1%} ± {shares.std() / len(shares) ** 0.5:.1%}")
    for title, count in ("answers", 1), ("all forms of 1% or more", None):
        said, true = np.array([form[:2] for record in records for form in record["forms"][:count]], float).T
        bins, gaps = np.minimum(said * BINS, BINS - 1).astype(int), []
        print(f"{title}: mean probability, share that is true, count")
        for rows in (bins == each for each in np.unique(bins)):
            print(f"  {said[rows].mean():.2f}  {true[rows].mean():.2f}  {rows.sum()}")
            gaps.append(abs(said[rows].mean() - true[rows].mean()))
        print(f"  off by {np.mean(gaps):.3f} on average")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="one line of JSON for each table")
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--max-evaluations", type=int, default=6000)
    parser.add_argument("--no-known-laws", dest="known_laws", action="store_false")
    options = parser.parse_args()
    setting = [options.seed, options.max_evaluations, options.known_laws]
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with options.output.open("a+", encoding="utf-8") as file, ProcessPoolExecutor(options.jobs) as pool:
        file.seek(0)
        whole = (json.loads(line) for line in file if line.endswith("}\n"))
        done = {record["table"]: record for record in whole if record["setting"] == setting}
        missing = [number for number in range(options.tables) if number not in done]
        for number, record in zip(missing, pool.map(partial(run, options=options), missing)):
            done[number] = {"setting": setting, "table": number} | record
            print(json.dumps(done[number]), file=file, flush=True)
    report([done[number] for number in range(options.tables)])


if __name__ == "__main__":
    main()
