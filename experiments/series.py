"""Real series: their given equations from no starting values, and two searches. Usage: series.py FOLDER.

FOLDER/series.csv lists each file with its equations in x0, x1..., the columns that those are, and the best known fit.
"""

import sys
import time
from pathlib import Path

import pandas as pd

from srlab import DynamicsRegressor

# What the listed fits hold fixed. The school had 763 boys, and its fit has the hidden susceptibles start at the rest.
STARTS = {
    "alpha_pinene.csv": ["x0(0) = 100", *(f"x{state}(0) = 0" for state in range(1, 5))],
    "influenza_1978.csv": ["x1(0) = 762"],
}
SEEDS = range(5)


def given(folder: Path) -> None:
    for entry in pd.read_csv(folder / "series.csv").itertuples():
        table = pd.read_csv(folder / entry.file)
        states = pd.DataFrame(
            {symbol: table[name] for symbol, name in (p.split("=") for p in entry.observed.split(";"))}
        )
        equations = [f"dx{state}/dt = {side}" for state, side in enumerate(entry.equations.split(";"))]
        ratios, start = [], time.perf_counter()
        for seed in SEEDS:
            model = DynamicsRegressor(equations + STARTS.get(entry.file, []), random_state=seed)
            ratios.append(model.fit(states, table.iloc[:, 0].to_numpy()).rss_ / entry.law_rss)
        seconds = (time.perf_counter() - start) / len(SEEDS)
        print(f"{entry.file}: RSS at most {max(ratios):.5f} of the listed; {seconds:.2f} s a fit")


def searched(folder: Path) -> None:
    for file, columns, order in ("lynx_hare.csv", ["hare", "lynx"], 1), ("pendulum.csv", ["angle"], 2):
        table = pd.read_csv(folder / file)
        model = DynamicsRegressor(order=order, random_state=0).fit(table[columns], table.iloc[:, 0].to_numpy())
        print(f"{file}:\n{model.equations_.to_string()}")


if __name__ == "__main__":
    given(Path(sys.argv[1]))
    searched(Path(sys.argv[1]))
