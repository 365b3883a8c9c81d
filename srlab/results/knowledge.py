"""What became of the things that the user knew: groups, a template's functions and required shapes."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr.form import Form
from srlab.tables.rows import quote_some


class ByGroup(NamedTuple):
    """A formula's constants in each group. A shared one has the same value, and the same error, in all."""

    values: np.ndarray  # (groups, constants)
    varies: np.ndarray  # (constants,)
    covariance: np.ndarray  # (groups, constants, constants): each group's own part of the whole
    profiled: np.ndarray | None = None  # (groups, constants, 2): the profile intervals
    spread: np.ndarray | None = None  # (constants,): their scatter over their size; None unless groups borrow


@dataclass(frozen=True)
class GroupColumn:
    name: str
    labels: tuple[Hashable, ...]  # text from a file, and as they were given in Python
    place: int  # among the table's columns, from 0

    @cached_property
    def texts(self) -> list[str]:
        return list(map(str, self.labels))

    def index(self, labels: Iterable[Hashable]) -> np.ndarray:
        """The number of each label's group. A label's text does as well as the label, since a file has only text."""
        labels, numbers = list(labels), self._numbers
        found = [numbers[label] if label in numbers else numbers.get(str(label), -1) for label in labels]
        if unseen := list(dict.fromkeys(str(label) for label, number in zip(labels, found) if number < 0)):
            raise InputError(
                f"the model has not seen the group{'s' * (len(unseen) > 1)} {quote_some(unseen)} of {self.name!r}; "
                f"it was fitted to {quote_some(self.texts)}"
            )
        return np.array(found, int)

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {label: number for labels in (self.texts, self.labels) for number, label in enumerate(labels)}


class Filled(NamedTuple):
    """A template's function, as the search found it."""

    name: str
    arguments: tuple[str, ...]  # names, which are the columns of its form
    form: Form  # its names are those of the whole formula's constants, or it has none

    @property
    def head(self) -> str:
        return f"{self.name}({', '.join(self.arguments)})"


class ShapeVerdict(NamedTuple):
    """A shape that was required of the answer."""

    text: str  # with the range over which it holds
    proved: bool  # by interval arithmetic; otherwise it was only checked on a grid
    cost: float = 0.0  # in nats, against the best formula found that breaks it; 0 unless the data speak against it
