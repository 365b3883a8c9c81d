"""The one way in which a file is replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def replacing(path: Path, mode: str, draft_name: str | None = None, **options: Any) -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` only once it is whole and on disk.

    By default the draft is named after `path`, so that the next attempt clears what a kill has left. Writers that
    hold no lock need a `draft_name` of their own.
    """
    draft = path.with_name(draft_name or f".{path.name}.partial")
    try:
        with draft.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
