"""Finished runs, one JSON line each, keyed by their settings."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from srlab import __version__
from srlab.errors import InputError, cannot_write

FORMAT_VERSION = 1
_LINE_START = b'{"format":'


@dataclass(frozen=True)
class Outcome:
    """What one run found. A value that is unknown or not finite is None."""

    recovered: bool = False
    formula: str | None = None
    nmse: float | None = None  # on fresh clean points
    r2_noisy: float | None = None  # on the same points, with the table's level of noise
    complexity: int | None = None
    evaluations: int | None = None
    distinct: int | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class Record:
    settings: dict[str, Any]
    outcome: Outcome
    srlab: str = field(default=__version__)


def key_of(settings: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


class Records:
    """A file that only grows, so that a kill loses at most the line being written and benchmarks can share it."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def read(self) -> dict[str, Outcome]:
        """The latest outcome for each key."""
        try:
            lines = self.path.read_bytes().splitlines()
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise InputError(f"cannot read the records {self.path}: {error.strerror}") from error
        records = (self._parse(line, number) for number, line in enumerate(lines, 1) if line.strip())
        return {key_of(record.settings): record.outcome for record in records if record}

    def append(self, record: Record) -> None:
        outcome = {name: value for name, value in asdict(record.outcome).items() if value is not None}
        content = {"format": FORMAT_VERSION, **asdict(record), "outcome": outcome}
        line = json.dumps(content, separators=(",", ":"), allow_nan=False).encode() + b"\n"
        try:
            with self.path.open("a+b") as file:  # Unbuffered, a full disk could take half a line and raise nothing.
                file.seek(max(file.tell() - 1, 0))
                after_torn_line = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * after_torn_line + line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise cannot_write(f"the records {self.path}", error) from error

    def _parse(self, line: bytes, number: int) -> Record | None:
        place = f"line {number} of {self.path}"
        if not _LINE_START.startswith(line[: len(_LINE_START)]):
            raise InputError(f"{place} is not a benchmark record")
        try:
            content = json.loads(line)
        except ValueError:  # Cut off by a kill. Its run is simply made again.
            return None
        if content["format"] != FORMAT_VERSION:
            raise InputError(f"{place} has record format {content['format']}; this srlab reads format {FORMAT_VERSION}")
        try:
            return Record(content["settings"], Outcome(**content["outcome"]), content["srlab"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{place} is damaged: {error}") from error
