"""Start-up, the first run's compilation and formulas fitted a second, beside an older checkout, in alternation.

python experiments/solver/against_release.py OLDER_CHECKOUT
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parents[2]
SOLVE = ["-m", "srlab", "solve", str(HERE / "examples" / "planets.csv")]
# No short formula has this structure, so the search runs to its limit; and that is too short to load the model.
RATE = """
import sys, time, warnings, numpy as np, srlab
warnings.simplefilter("ignore")
X = np.random.default_rng(0).uniform(1, 5, (1000, 3))
model = srlab.SymbolicRegressor(time_limit=0.1, random_state=int(sys.argv[1])).fit(X, X[:, 0])
start = time.perf_counter()
answer = model.set_params(time_limit=4).fit(X, np.floor(X).prod(axis=1) ** 0.3)._answer
print(answer.details.get("fitted", answer.evaluations) / (time.perf_counter() - start))
"""


def run(checkout: Path, arguments: list[str], **environment: str) -> tuple[float, str]:
    start, env = time.perf_counter(), os.environ | environment | {"PYTHONPATH": str(checkout)}
    output = subprocess.run([sys.executable, *arguments], cwd=checkout, env=env, check=True, capture_output=True).stdout
    return time.perf_counter() - start, output.decode()


def first_run(checkout: Path, _: int) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return run(checkout, SOLVE, NUMBA_CACHE_DIR=cache)[0]


def compare(what: str, measure: Callable[[Path, int], float], repeats: int) -> None:
    runs = [[measure(checkout, seed) for checkout in (OLDER, HERE)] for seed in range(repeats)]
    older, newer = map(statistics.median, zip(*runs, strict=True))
    print(f"{what}: {older:,.2f} then, {newer:,.2f} now, ratio {newer / older:.2f}", flush=True)


if __name__ == "__main__":
    OLDER = Path(sys.argv[1]).resolve()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    run(OLDER, SOLVE), run(HERE, SOLVE)  # these compile
    compare("seconds for the planets, warm", lambda checkout, _: run(checkout, SOLVE)[0], 9)
    compare("seconds for the first run", first_run, 1)
    compare("formulas fitted a second", lambda checkout, seed: float(run(checkout, ["-c", RATE, str(seed)])[1]), 5)
