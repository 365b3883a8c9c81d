"""Time, memory and waiting for data over a whole run of `srlab fit`. Linux only.

python experiments/dncl/training.py CONFIG RUN_DIR [key=value ...]
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd


def megabytes(pid: int) -> float:
    """Of a process and its workers, with the pages that they share counted once."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1000
    return own + sum(megabytes(int(child)) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split())


def main(config: str, folder: str, *overrides: str) -> None:
    command = [sys.executable, "-m", "srlab", "fit", "--config", config, f"run_dir={folder}", *overrides]
    start, samples = time.monotonic(), []
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            with suppress(OSError):  # it ended since the poll
                samples.append(megabytes(process.pid))
            time.sleep(2)
    if process.returncode:
        sys.exit(process.returncode)
    metrics = pd.read_csv(Path(folder) / "metrics.csv")
    print(f"{metrics.step.max():,} steps in {(time.monotonic() - start) / 60:.1f} minutes")
    print(f"{metrics.views_per_second.mean():,.0f} views/s, {metrics.data_wait_share.mean():.1%} waiting for data")
    print("peak MB in each tenth of the run:", *(f"{part.max():.0f}" for part in np.array_split(samples, 10)))


if __name__ == "__main__":
    main(*sys.argv[1:])
