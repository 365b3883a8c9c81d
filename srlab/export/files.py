"""Output files: checked before the work begins, and replaced only by a whole one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from srlab.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    with _draft(path) as (draft, _):
        draft.touch()


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    with _draft(path) as (draft, target):
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """A new name beside the file that `path` leads to, and that file."""
    try:
        target = Path(os.path.realpath(os.path.expanduser(path)))
        if os.fspath(path).endswith(os.sep) or (target.exists() and not target.is_file()):
            raise InputError(f"cannot write {path}: it is a folder or a device")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        draft = target.with_name(f".srlab-{secrets.token_hex(4)}.partial")
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
