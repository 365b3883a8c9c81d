"""Putting a SLURM job back in the queue, and knowing it when it returns."""

import json
import os
import subprocess
import zlib
from pathlib import Path

from srlab.config import RunConfig, to_plain


def requeue(folder: Path, config: RunConfig) -> str:
    """What came of it, for the user."""
    job = os.environ["SLURM_JOB_ID"]
    if "SLURM_ARRAY_JOB_ID" in os.environ:  # One task has the array's own id, which would requeue them all.
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    try:
        (folder / _mark(config)).touch()
        subprocess.run(["scontrol", "requeue", job], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        return f"cannot requeue the job {job} with scontrol: {error}"
    return f"requeued the job {job}"


def requeued_folder(config: RunConfig) -> Path | None:
    """Where this very job and config stopped. It goes on there even without --resume, or it would never end."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    folders = Path("runs").glob(f"{config.method}-*") if config.run_dir is None else [Path(config.run_dir).expanduser()]
    return next((folder.absolute() for folder in folders if (folder / _mark(config)).exists()), None)


def _mark(config: RunConfig) -> str:
    return f".requeued-{os.environ['SLURM_JOB_ID']}-{zlib.crc32(json.dumps(to_plain(config)).encode()):08x}"
