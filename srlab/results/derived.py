"""Quantities that follow from the constants, such as a half-life, with their errors."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr.form import Derivation, read_derivation
from srlab.options import unknown

if TYPE_CHECKING:
    from srlab.results.model import Equation
    from srlab.results.profile import Quantity

NUMBERED = re.compile(r"c[1-9]\d*")  # as a search names constants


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


def check_given(derivations: Sequence[Derivation], constants: Collection[str]) -> None:
    """Before formulas with these constants are fitted."""
    for derivation, name, earlier in _unknown_names(derivations, constants):
        raise InputError(f"cannot derive {derivation.name}: {unknown('constant', name, {*constants, *earlier})}")
    if taken := [derivation.name for derivation in derivations if derivation.name in constants]:
        raise InputError(f"cannot derive {taken[0]}: a constant has that name")


def check_searched(derivations: Sequence[Derivation], of_laws: Collection[str]) -> None:
    """Before a search, whose answer may be a known law with some of these constants."""
    for derivation, name, earlier in _unknown_names(derivations, of_laws):
        if not NUMBERED.fullmatch(name):
            choices = ", ".join([*earlier, "c1, c2 and so on", *["or a known law's constants"] * bool(of_laws)])
            raise InputError(f"cannot derive {derivation.name}: unknown constant {name!r}. Choices: {choices}")


def derive(
    derivations: Sequence[Derivation], equation: "Equation", interval: Callable[["Quantity"], tuple[float, float]]
) -> tuple[Derived, ...]:
    """Errors are by the delta method. `interval` profiles a function of the constants."""
    found = []
    for count, derivation in enumerate(derivations, 1):
        quantity = partial(_evaluate, derivations[:count], _places(equation))
        (value, gradient), error, ends = quantity(equation.values), math.nan, (math.nan, math.nan)
        if math.isfinite(value) and np.isfinite(gradient).all():
            used = gradient != 0  # an undetermined constant that plays no part must not spoil the rest
            variance = gradient[used] @ equation.covariance[np.ix_(used, used)] @ gradient[used]
            error, ends = math.sqrt(max(variance, 0.0)), interval(quantity)
        found.append(Derived(derivation.name, value, error, *ends, derivation.text))
    return tuple(found)


def doubts(derivations: Sequence[Derivation], equation: "Equation", derived: Sequence[Derived]) -> Iterator[str]:
    places, names = _places(equation), equation.form.names
    missing = {derivation.name: name for derivation, name, _ in _unknown_names(derivations, places)}
    for name in (record.name for record in derived if not math.isfinite(record.value)):
        if name in missing:
            choices = ", ".join(names) or "none"
            yield f"could not derive {name}: the answer has no constant {missing[name]!r}; it has {choices}"
        else:
            yield f"could not derive {name}: it has no finite value at the fitted constants"
    asked = {name for derivation in derivations for name in derivation.form.names}
    if taken := [f"{name} as {names[place]}" for name, place in places.items() if name in asked - {*names}]:
        yield f"in what was derived, took {', '.join(taken)}"


def _places(equation: "Equation") -> dict[str, int]:
    """A law's constants also go by c1, c2 and so on, since nobody knows before a search that it will find a law."""
    names = equation.form.names
    is_renamed = equation.law is not None and not any(map(NUMBERED.fullmatch, names))
    numbered = {f"c{place + 1}": place for place in range(len(names) * is_renamed)}
    return numbered | {name: place for place, name in enumerate(names)}


def _evaluate(derivations: Sequence[Derivation], places: dict[str, int], at: np.ndarray) -> tuple[float, np.ndarray]:
    """The last one's value, and its gradient along the constants."""
    basis, lacking = np.eye(len(at)), (math.nan, np.zeros(len(at)))
    known = {name: (float(at[place]), basis[place]) for name, place in places.items()}
    for name, form, _ in derivations:
        parts = [known.get(part, lacking) for part in form.names]
        value, slopes = form.with_slopes(np.zeros((1, 1)), np.array([value for value, _ in parts]))
        gradient = sum((slope * along for slope, (_, along) in zip(slopes[0], parts)), np.zeros(len(at)))
        known[name] = float(value[0]), gradient
    return known[derivations[-1].name]


def _unknown_names(
    derivations: Sequence[Derivation], constants: Collection[str]
) -> Iterator[tuple[Derivation, str, list[str]]]:
    """Each with the derivation that has it, and the names of those before."""
    for place, derivation in enumerate(derivations):
        earlier = [other.name for other in derivations[:place]]
        yield from ((derivation, name, earlier) for name in derivation.form.names if name not in [*constants, *earlier])
