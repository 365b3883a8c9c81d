"""The units of a table's columns, as plain numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from srlab.tables.unit_text import WordPowers, meaning, write

BASES = ("m", "kg", "s", "A", "K", "mol", "cd")


class Unit(NamedTuple):
    """A value `x` in this unit is `factor*x + offset` in SI."""

    text: str  # as Pint reads it
    exponents: tuple[float, ...] = (0.0,) * len(BASES)  # of the bases; an angle and a percentage have none
    factor: float = 1.0
    offset: float = 0.0
    is_angle: bool = False
    powers: WordPowers = ()  # in the user's words, with the Celsius of `°C` or `°C/min` as kelvin

    @classmethod
    def of(cls, powers: WordPowers) -> Unit:
        words = [(meaning(word), float(power)) for word, power in powers]
        exponents = tuple(sum((w.exponents[base] * power for w, power in words), 0.0) for base in range(len(BASES)))
        factor = math.exp(max(-700, min(sum(math.log(abs(word.factor)) * power for word, power in words), 700)))
        steps = tuple((_step(word), power) for word, power in powers)
        if len(words) == 1 and words[0][1] == 1:
            return cls(write(powers), *words[0][0][1:], steps)
        return cls(write(steps), exponents, factor, powers=steps)

    def equals(self, other: Unit) -> bool:
        """In dimension and size, however they are spelled, and wherever their zeros lie."""
        return self.has_dimension_of(other) and math.isclose(self.factor, other.factor)

    def has_dimension_of(self, other: Unit) -> bool:
        return math.dist(self.exponents, other.exponents) < 1e-9


@dataclass(frozen=True)
class Units:
    """None is a unit that is not known, and agrees with any other."""

    columns: tuple[Unit | None, ...]
    target: Unit | None
    strict: bool = False  # no fitted constant may have a dimension


def _step(word: str) -> str:
    """The unit of a difference."""
    known = meaning(word)
    if not known.offset:
        return word
    return {"degree_Celsius": "K", "degree_Fahrenheit": "°R"}.get(known.name, f"delta_{known.name}")
