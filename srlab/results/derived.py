"""Quantities that follow from the constants, such as a half-life, with their errors."""

from collections.abc import Sequence
from typing import NamedTuple

from srlab.errors import InputError
from srlab.expr.form import Derivation, read_derivation


class Derived(NamedTuple):
    """All its numbers are NaN if the answer lacks one of the constants that it needs."""

    name: str
    value: float
    stderr: float
    low: float  # The 95% profile interval.
    high: float
    text: str = ""  # its formula in the constants


def read_derivations(texts: str | Sequence[str] | None) -> tuple[Derivation, ...]:
    derivations = tuple(map(read_derivation, [texts] if isinstance(texts, str) else texts or ()))
    names = [derivation.name for derivation in derivations]
    for place, name in enumerate(names):
        if name in names[:place]:
            raise InputError(f"{name!r} is derived twice")
    return derivations
