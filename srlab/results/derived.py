"""Quantities that follow from the constants, such as a half-life, with their errors."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr.form import NONE, Definitions, Derivation, read_derivation
from srlab.options import unknown

if TYPE_CHECKING:
    from srlab.results.model import Equation
    from srlab.results.profile import Quantity

NUMBERED = re.compile(r"c[1-9]\d*")  # as a search names constants


class Derived(NamedTuple):
    """All its numbers are NaN if no formula has the constants that it needs."""

    name: str
    value: float
    stderr: float
    low: float  # The 95% profile interval.
    high: float
    text: str = ""  # its formula in the constants
    unit: str | None = None
    group: int | None = None  # its number; each group has its own, if it needs a constant that differs


class Source(NamedTuple):
    """A fitted formula whose constants may be used."""

    equation: "Equation"
    interval: Callable[["Quantity", int], tuple[float, float]]  # profiles a function of one group's constants


class Findings(NamedTuple):
    derived: tuple[Derived, ...]
    remarks: tuple[str, ...]
    refusals: tuple[str, ...]  # one for each that needs a constant which no formula has


def read_derivations(texts: str | Sequence[str] | None, defined: Definitions = NONE) -> tuple[Derivation, ...]:
    derivations = tuple(read_derivation(text, defined) for text in ([texts] if isinstance(texts, str) else texts or ()))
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


def check_unchanged(derivations: Sequence[Derivation], changed: Collection[str], advice: str) -> None:
    """Once a given formula has been rewritten, these constants no longer mean what the user wrote."""
    for derivation in derivations:
        for name in filter(changed.__contains__, derivation.form.names):
            raise InputError(f"cannot derive {derivation.name}: as it is written, {name} is too extreme; {advice}")


def derive(
    derivations: Sequence[Derivation], sources: Sequence[Source], symbols: Sequence[str], searched: bool
) -> Findings:
    """Each from the first source that has all its constants. The answer is first, and the rest go by probability."""
    places = [_places(source.equation, searched and source is sources[0]) for source in sources]
    needs, found, remarks, refusals = dict[str, set[str]](), [], [], []
    for count, (name, form, text) in enumerate(derivations, 1):
        needs[name] = set().union(*(needs.get(part, {part}) for part in form.names))
        owner = next((place for place, own in enumerate(places) if needs[name] <= own.keys()), None)
        if owner is None:
            found.append(Derived(name, math.nan, math.nan, math.nan, math.nan, text))
            refusals.append(f"could not derive {name}: {_lack(needs[name], places, sources[0].equation)}")
            continue
        equation, names = sources[owner].equation, sources[owner].equation.form.names
        quantity, own = partial(_evaluate, derivations[:count], places[owner]), equation.by_group
        varies = own is not None and any(own.varies[places[owner][part]] for part in needs[name])
        groups = range(len(own.values)) if own and varies else [None]
        found += [Derived(name, *_estimate(quantity, sources[owner], one or 0), text, group=one) for one in groups]
        if not any(math.isfinite(one.value) for one in found[-len(groups) :]):
            remarks.append(f"could not derive {name}: it has no finite value at the fitted constants")
        elif owner:
            called = equation.text(symbols, constants=names) + f" [{equation.law}]" * bool(equation.law)
            remarks.append(
                f"derived {name} from {called}, which is not the "
                f"answer (its probability is {100 * equation.probability:.2g}%), but has the constants for it"
            )
        if taken := [f"{part} as {names[places[owner][part]]}" for part in sorted(needs[name] - {*names})]:
            remarks.append(f"in what was derived, took {', '.join(taken)}")
    return Findings(tuple(found), tuple(remarks), tuple(refusals))


def _estimate(quantity: "Quantity", source: Source, group: int) -> tuple[float, float, float, float]:
    """Its value, its error by the delta method, and its interval."""
    value, gradient = quantity((equation := source.equation.in_group(group)).values)
    if not (math.isfinite(value) and np.isfinite(gradient).all()):
        return value, math.nan, math.nan, math.nan
    used = gradient != 0  # an undetermined constant that plays no part must not spoil the rest
    size = float(np.abs(gradient).max(initial=0))  # whose square may be more than a double holds
    variance = (gradient[used] / size) @ equation.covariance[np.ix_(used, used)] @ (gradient[used] / size)
    return value, size * math.sqrt(max(variance, 0.0)), *source.interval(quantity, group)


def _lack(needed: set[str], places: Sequence[dict[str, int]], answer: "Equation") -> str:
    if unheard := sorted(needed.difference(*places)):
        others = ", nor has a probable alternative" * bool(places[1:])
        return f"the answer has no constant {unheard[0]!r}{others}; it has {', '.join(answer.form.names) or 'none'}"
    return f"no one formula has all of {', '.join(sorted(needed))}"


def _places(equation: "Equation", by_number: bool) -> dict[str, int]:
    """A search's answer has c1, c2 and so on even if it is a law, since nobody knows beforehand that it will be."""
    names = equation.form.names
    is_renamed = by_number and not any(map(NUMBERED.fullmatch, names))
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
