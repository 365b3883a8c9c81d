"""Resident memory of `srlab fit` over the full budget, on Nguyen-12, which the search does not solve. Linux only."""

import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = ["data.problem=Nguyen-12", f"run_dir={folder}", "trainer.log_every_n_steps=200"]
        command = [sys.executable, "-m", "srlab", "fit", "--config", "nrsr_nguyen", *settings]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr or ():
                if row := re.search(r" formulas=(\d+)", line):
                    print(f"{int(row[1]):>9,} formulas: {resident_megabytes(process.pid):.0f} MB", flush=True)
    print(f"peak: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6:.0f} MB")
    sys.exit(process.returncode)


if __name__ == "__main__":
    main()
