"""Steps of `srlab fit` in a second of the training process's CPU time, on one thread. It runs on any release.

python experiments/dncl/steps.py CONFIG [key=value ...]
"""

import os
import sys
import tempfile
import time
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"

from srlab.cli.main import main
from srlab.dncl.module import DnclModule

WARM, TIMED = 10, 100

if __name__ == "__main__":
    marks, step = [], DnclModule.training_step

    def timed_step(module: DnclModule, batch: Any) -> Any:
        marks.append(time.process_time())
        return step(module, batch)

    DnclModule.training_step = timed_step
    with tempfile.TemporaryDirectory() as folder:
        trainer = f"trainer={{accelerator: cpu, max_steps: {WARM + TIMED + 1}, limit_val_batches: 0}}"
        if code := main(["fit", "--config", *sys.argv[1:], f"run_dir={folder}", trainer]):
            sys.exit(code)
    print(f"{TIMED / (marks[-1] - marks[WARM]):.2f} steps a second")
