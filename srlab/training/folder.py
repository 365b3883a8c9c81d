"""The run folder: its name, and who may write to it."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from srlab.config import RunConfig, to_plain
from srlab.errors import InputError, cannot_write
from srlab.files import replacing

CONFIG, METRICS, CHECKPOINT, KEPT = "config.yaml", "metrics.csv", "last.ckpt", "checkpoints"
_HEADER = "# srlab run folder, format 1\n"


def choose_folder(config: RunConfig, resume: bool) -> Path:
    if config.run_dir is not None:
        return Path(config.run_dir).expanduser().absolute()
    if not resume:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    elif "SLURM_JOB_ID" in os.environ:  # The one thing that a requeued job keeps.
        name = f"slurm-{os.environ['SLURM_JOB_ID']}"
    else:
        raise InputError("--resume needs the folder of the run: add run_dir=FOLDER")
    return Path("runs", f"{config.method}-{name}").absolute()


def folder_of(config_file: str) -> Path | None:
    """The run that this config was saved with. It may have been copied or moved since its `run_dir` was written."""
    path = Path(config_file).expanduser()
    return path.parent if path.name == CONFIG and _is_run_config(path) else None


@contextmanager
def claim(folder: Path, resume: bool) -> Iterator[None]:
    """Hold `folder` for this process, unless that would overwrite something."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is training in {folder}") from None
    except OSError as error:
        raise cannot_write(f"to the run folder {folder}", error) from error
    try:
        found = [name for name in (CONFIG, METRICS, CHECKPOINT) if (folder / name).exists()]
        if found and not resume:
            raise InputError(f"{folder} already holds {found[0]}. Go on with --resume, or choose another run_dir")
        if found and found != [CHECKPOINT] and not _is_run_config(folder / CONFIG):
            raise InputError(f"{folder} holds a {found[0]} that no run of srlab wrote. Choose another run_dir")
        yield
    finally:
        lock.release()


def write_config(folder: Path, config: RunConfig) -> None:
    with replacing(folder / CONFIG, "w", encoding="utf-8") as file:
        file.write(_HEADER + OmegaConf.to_yaml({**to_plain(config), "run_dir": str(folder)}))


def _is_run_config(path: Path) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace").startswith(_HEADER)
