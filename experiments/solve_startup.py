"""Times the whole process of `srlab solve` on the planets against `python -c "import torch"`.

python experiments/solve_startup.py
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

PLANETS = Path(__file__).parents[1] / "examples" / "planets.csv"
COMMANDS = {"import torch": ["-c", "import torch"], "srlab solve": ["-m", "srlab", "solve", str(PLANETS)]}


def seconds(arguments: list[str]) -> tuple[float, float]:
    """On the clock, and of CPU."""
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu


def main() -> None:
    runs = [[seconds(arguments) for arguments in COMMANDS.values()] for _ in range(4)][1:]  # The first compiles.
    for kind, clock in enumerate(["clock", "CPU"]):
        theirs, ours = (statistics.median(run[command][kind] for run in runs) for command in range(2))
        print(f"{clock}: import torch {theirs:.2f} s, srlab solve {ours:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
