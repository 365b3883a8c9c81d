"""`srlab solve --method nrsr` on clean laws of six tokens, each in a table of 2,000 rows and 22 input columns.

The time is that of the whole command, imports included. A law counts as recovered if the printed formula equals it
on fresh rows from a wider range.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from srlab.bench.formula import Formula, column_names
from srlab.bench.judge import EXACT, nmse

LAWS = [
    "2.5*x4*sin(x17)",
    "6.674*x20/x3**2",
    "x9*exp(-0.7*x12)",
    "6.283*sqrt(x1/x22)",
    "x15 + 1.38*log(x6)",
    "cos(1.7*x8) - x13",
]
ROWS, COLUMNS, TIME_LIMIT, SEEDS = 2000, 22, 60, 2


def solve(law: str, seed: int, folder: str) -> tuple[str, bool, float]:
    rng, table = np.random.default_rng(seed), Path(folder, "table.csv")
    X, fresh = rng.uniform(1, 5, (ROWS, COLUMNS)), rng.uniform(0.5, 10, (ROWS, COLUMNS))
    pd.DataFrame(X, columns=column_names(COLUMNS)).assign(y=Formula(law)(X)).to_csv(table, index=False)
    options = ["--method", "nrsr", "--time-limit", str(TIME_LIMIT), "--seed", str(seed), "--json"]
    start = time.perf_counter()
    output = subprocess.run([sys.executable, "-m", "srlab", "solve", table, *options], capture_output=True, check=True)
    seconds, found = time.perf_counter() - start, json.loads(output.stdout)["formula"]
    return found, nmse(Formula(found)(fresh), Formula(law)(fresh)) < EXACT, seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for law in LAWS:
            for seed in range(SEEDS):
                found, recovered, seconds = solve(law, seed, folder)
                verdict = "recovered" if recovered else "missed"
                print(f"{law:20} seed {seed}: {verdict:9} in {seconds:4.1f} s as {found}", flush=True)


if __name__ == "__main__":
    main()
