"""Which subject, batch or condition each row belongs to."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Groups:
    name: str  # of the column
    labels: tuple[Hashable, ...]  # in order of first appearance: text from a file, and as given in Python
    index: np.ndarray  # each row's place in `labels`

    @classmethod
    def of(cls, name: str, by_row: Iterable[Hashable]) -> Self:
        places: dict[Hashable, int] = {}
        index = np.array([places.setdefault(label, len(places)) for label in by_row], dtype=np.int64)
        return cls(name, tuple(places), index)
