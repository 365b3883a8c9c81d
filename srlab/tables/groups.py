"""Which subject, batch or condition each row belongs to."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Groups:
    name: str  # of the column
    labels: tuple[Hashable, ...]  # in order of first appearance: text from a file, and as given in Python
    index: np.ndarray  # each row's place in `labels`
    place: int = 0  # of the column in its table, from 0

    @classmethod
    def of(cls, name: str, by_row: Iterable[Hashable], place: int = 0) -> Self:
        numbers: dict[Hashable, int] = {}
        index = np.array([numbers.setdefault(label, len(numbers)) for label in by_row], dtype=np.int64)
        return cls(name, tuple(numbers), index, place)

    @cached_property
    def present(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the groups that have rows, rising, and each row's place among those."""
        return np.unique(self.index, return_inverse=True)

    def lone_note(self) -> str:
        return f"all rows are of the group {str(self.labels[0])!r} of {self.name!r}, so no constant can differ"

    def on_rows(self, rows: np.ndarray) -> Self:
        """Without the groups that have no row left."""
        return self.of(self.name, map(self.labels.__getitem__, self.index[rows].tolist()), self.place)
