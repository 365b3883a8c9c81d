"""Fits each measured data set's accepted law with no starting values, and compares with the certified results.

python experiments/solver/nist.py FOLDER [SEEDS]

FOLDER holds the tables and measured.csv (file, law, law_rss); FOLDER/raw holds Misra1a.dat and Nelson.dat from NIST's
Statistical Reference Datasets.
"""

import csv
import math
import re
import sys
import time
from pathlib import Path

import numpy as np

from srlab.methods import Effort, solve
from srlab.methods.question import Question, pose
from srlab.tables.table import read_table


def digits(value: float, certified: float) -> float:
    return -math.log10(max(abs(value / certified - 1), 1e-10))


def main(folder: Path, seeds: int) -> None:
    certified = {f"nist_{path.stem.lower()}.csv": path.read_text() for path in (folder / "raw").glob("*.dat")}
    reached = np.zeros(seeds, int)
    for law in csv.DictReader((folder / "measured.csv").read_text().splitlines()):
        if not law["file"].startswith("nist_"):
            continue
        table, start = read_table(folder / law["file"]), time.process_time()
        fits = [solve(pose(table, Question(formula=law["law"])), Effort(seed=seed)).model.best for seed in range(seeds)]
        agreement = np.array([digits(fit.rss, float(law["law_rss"])) for fit in fits])
        reached += agreement >= 6
        line = f"{law['file']:20} {(time.process_time() - start) / seeds:4.1f} s  digits of RSS: {agreement.round(1)}"
        if law["file"] in certified:
            errors = map(float, re.findall(r"^ *b\d =.* (\S+) *$", certified[law["file"]], re.MULTILINE))
            line += f"  of standard errors: {min(map(digits, fits[0].stderr, errors)):.1f}"
        print(line, flush=True)
    print("data sets with 6 digits, for each seed:", reached)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
