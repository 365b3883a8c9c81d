"""The units of a table's columns, as plain numbers. `unit_text.py` reads them, and nothing here needs Pint."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

BASES = ("m", "kg", "s", "A", "K", "mol", "cd")


class Unit(NamedTuple):
    """A value `x` in this unit is `factor*x + offset` in SI."""

    text: str  # as Pint reads it
    exponents: tuple[float, ...] = (0.0,) * len(BASES)  # of the bases; an angle and a percentage have none
    factor: float = 1.0
    offset: float = 0.0
    is_angle: bool = False


@dataclass(frozen=True)
class Units:
    """None is a unit that is not known, and agrees with any other."""

    columns: tuple[Unit | None, ...]
    target: Unit | None
    strict: bool = False  # no fitted constant may have a dimension
