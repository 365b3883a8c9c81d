"""`auto` with the model against without, at equal CPU time, by the outside judge.

python experiments/dncl/versus.py JUDGES_FOLDER RECORDS.jsonl --seconds 1 --seed 0 [--suites feynman laws]

`alone` is the method dncl, and `either` what it or the plain search finds: as if asking about the table were free.
It resumes, and several processes may share the suites and one file. Each loads the model once, before the clock starts.
"""

import argparse
import csv
import json
import signal
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from scipy.stats import binomtest

from srlab.dncl.models import open_model
from srlab.methods import auto

NOISE = {"feynman": 0.01, "laws": 0.03, "synth": 0.01, "phybench": 0.01}
PLAIN = {"rows": 1000, "relative": False, "distractors": 0, "groups": 0, "units": None, "unaware": False}


def measure(args: argparse.Namespace) -> None:
    sys.path.insert(0, str(args.judge))
    import harness
    import scorecard
    import solvers

    def is_solved(row: dict[str, str], settings: argparse.Namespace, solver: str) -> bool:
        with patch("time.monotonic", time.process_time):
            settings.solver = solver
            return bool(harness._guarded(scorecard.score, settings, row)["solved"])

    warnings.simplefilter("ignore")  # the solver's advice about each table
    signal.signal(signal.SIGALRM, harness._give_up)
    solvers.warm_up("srlab")
    open_model()
    solve, done = auto.solve, {(one["suite"], one["name"]) for one in records(args.records)}
    for suite in args.suites:
        path = args.judge / "suites" / f"{suite}.csv"
        settings = argparse.Namespace(suite=path, seconds=args.seconds, seed=args.seed, noise=NOISE[suite], **PLAIN)
        for row in csv.DictReader(path.read_text().splitlines()):
            if (suite, row["name"]) in done:
                continue
            record = {"suite": suite, "name": row["name"], "alone": is_solved(row, settings, "srlab-dncl")}
            for name, options in {"with": {"model": True}, "without": {"model": False}}.items():
                switched = lambda problem, effort, options=options: solve(problem, replace(effort, options=options))  # noqa: E731
                with patch.object(auto, "solve", switched):
                    record[name] = is_solved(row, settings, "srlab")
            with args.records.open("a") as file:
                print(json.dumps(record), file=file)


def records(path: Path) -> list[dict[str, str | bool]]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def report(runs: pd.DataFrame) -> None:
    runs = runs.assign(either=runs["alone"] | runs["without"])
    runs = runs.assign(gained=runs["with"] > runs["without"], lost=runs["with"] < runs["without"], problems=1)
    counts = runs.drop(columns="name").groupby("suite").sum()
    gained, lost = counts["gained"].sum(), counts["lost"].sum()
    print(pd.concat([counts, counts.sum().to_frame("all").T]))
    print(f"sign test: p = {binomtest(gained, gained + lost).pvalue if gained + lost else 1:.2g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("records", type=Path)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--suites", nargs="*", default=list(NOISE), choices=list(NOISE))
    arguments = parser.parse_args()
    measure(arguments)
    report(pd.DataFrame(records(arguments.records)))
