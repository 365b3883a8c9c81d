"""Output files: checked before the work begins, and replaced only by a whole one."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from srlab.errors import InputError, cannot_write
from srlab.files import replacing


def check_writable(path: str | os.PathLike[str]) -> None:
    with _target(path) as target:
        tempfile.TemporaryFile(dir=target.parent).close()


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Text is written as UTF-8."""
    with _target(path) as target, replacing(target, "wb", f".srlab-{secrets.token_hex(4)}.partial") as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def _target(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The file that `path` leads to."""
    try:
        target = Path(os.path.realpath(os.path.expanduser(path)))
        if os.fspath(path).endswith(os.sep) or (target.exists() and not target.is_file()):
            raise InputError(f"cannot write {path}: it is a folder or a device")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        yield target
    except OSError as error:
        raise cannot_write(path, error) from error
