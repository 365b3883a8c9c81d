"""A file's bytes, unpacked if it is compressed. Memory follows the file's size."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO

from srlab.errors import InputError
from srlab.tables.rows import check_limit

MAX_BYTES = 1_000_000_000
MAX_WRAPPERS = 3
ZIP = b"PK\x03\x04"

_BLOCK = 2**20
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P\x90)",
    "lzma": rb"\xfd7zXZ\0|\]\0\0.\0",
    "zstd": rb"\(\xb5/\xfd",
    "lz4": rb'\x04"M\x18',
    "zip": ZIP,
    "tar": rb".{257}ustar[\0 ]",
    "7z or RAR": rb"7z\xbc\xaf|Rar!\x1a",
}


def read_bytes(source: str | Path) -> bytes:
    """The source "-" is standard input. A workbook stays packed."""
    try:
        if str(source) == "-":
            content = _read_all(sys.stdin.buffer)
        else:
            with Path(source).expanduser().open("rb") as file:
                content = _read_all(file, os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise InputError(f"cannot open it: {error.strerror}") from error
    for _ in range(MAX_WRAPPERS):
        kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)
        with reading_as("xlsx or zip" if kind == "zip" else str(kind)):
            if kind is None or (inner := _unwrap(io.BytesIO(content), kind)) is None:
                break
            content = _read_all(inner)
    return content


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(f"reading it needs the package {error.name}: pip install {error.name}") from error
    except Exception as error:  # The libraries have no common error for a damaged file.
        raise InputError(f"it is not a readable {kind} file: {error}") from error


def _read_all(stream: IO[bytes], size: int = 0) -> bytes:
    """In blocks past the size that it claims, since `read(n)` sets n bytes aside at once."""
    check_limit(size, MAX_BYTES, "bytes")
    blocks = [stream.read(size)]
    while block := stream.read(_BLOCK):
        blocks.append(block)
        check_limit(size := size + len(block), MAX_BYTES, "bytes")
    return b"".join(blocks)


def _unwrap(packed: IO[bytes], kind: str) -> IO[bytes] | None:
    if kind == "zip":
        import zipfile

        archive = zipfile.ZipFile(packed)
        if "mimetype" in archive.namelist():
            raise InputError("it is an OpenDocument file; save it as xlsx or CSV")
        if "[Content_Types].xml" in archive.namelist():
            check_limit(sum(member.file_size for member in archive.infolist()), MAX_BYTES, "bytes when unpacked")
            return None
        return archive.open(_only_file([member.filename for member in archive.infolist() if not member.is_dir()]))
    if kind == "tar":
        import tarfile

        tar = tarfile.TarFile(fileobj=packed)
        return tar.extractfile(_only_file([member.name for member in tar if member.isfile()]))
    if kind in ("zstd", "lz4"):
        return import_module("pyarrow").CompressedInputStream(packed, kind)
    if kind in ("gzip", "bz2", "lzma"):
        return import_module(kind).open(packed)
    raise InputError(f"it is a {kind} archive; unpack it first")


def _only_file(names: list[str]) -> str:
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]  # macOS adds hidden ones.
    if len(names) != 1:
        listed = "".join(f", {name!r}" for name in names[:5])
        raise InputError(f"it is an archive of {len(names)} files{listed}; unpack the one that holds the table")
    return names[0]
