"""What Pint knows of one word, such as `nmol`.

Loading Pint takes half a second, so unit_words.tsv has its answers for the words that a header may hold. That is far
from all that Pint reads: to it, `rat` is a ronto-atmosphere, `k` is Boltzmann's constant and `a.u.` has a year in it.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

STORED = Path(__file__).with_name("unit_words.tsv")
_DIMENSIONS = "[length]", "[mass]", "[time]", "[current]", "[temperature]", "[substance]", "[luminosity]"

# What is stored. Each pair is of prefixes, and of the symbols or names that take them.
_PREFIXED = (
    ("f p n u µ μ m k M G", "m g s A V W J N F Hz Pa eV mol L l Ω ohm"),
    ("f p n u µ μ m", "M S T C Gy Sv Ci kat rad"),
    ("n u µ μ m k", "H K bar cal Bq Da U Ah Wh"),
    ("k M G", "pc yr Wh Bq"),
    ("T", "Hz W J eV Wh"),
    ("c d", "m L l"),
    ("nano micro milli centi kilo mega", "meter metre gram second ampere amp volt watt joule newton liter litre mole"),
    ("micro milli kilo mega", "pascal hertz ohm molar bar calorie"),
)
_SHORT = (
    "% ‰ °C °F °K °R Å G Gy Sv Ci Bq Da H K M S T U Wb Wh Ah VA Oe St cP cSt hPa ha d h hr min sec day yr ly pc au "
    "mas cd lm lx lux sr deg rad rpm rps cps in ft yd mi nmi mph kph kn lb lbf kgf oz gal cc psi ksi atm bar cal Btu "
    "BTU erg dyn hp amp amu kat ppm mmHg cmHg cmH2O"
)
_SHORT_NAMES = "hr", "min", "sec", "day", "yr", "lb", "amp", "ohm"
# Of Pint's longer names, those that more often mean something else.
_OTHERWISE = (
    "alpha gamma lambda sigma zeta ln10 point pixel link chain hand section shot pole circle turn cycle grade grad "
    "grain stone strain quarter fifth decade octave blob candle league pond shake gravity particle minim perch quad "
    "gill slug byte baud pica cicero didot jute aberdeen barrie rads stokes gray darcy"
)


class Word(NamedTuple):
    """A value `x` in this unit is `factor*x + offset` in SI."""

    name: str  # Pint's own, for all its spellings
    exponents: tuple[float, ...]
    factor: float
    offset: float
    is_angle: bool


@lru_cache(256)
def stored(word: str) -> Word | None:
    if (line := _lines().get(word)) is None:
        return None
    name, _, exponents, factor, offset, kind = line.split("\t")
    return Word(name, tuple(map(float, exponents.split())), float(factor), float(offset), kind == "angle")


@cache
def from_pint(word: str) -> Word | None:
    """None if Pint does not know it. One on a logarithmic scale, such as dB, is a pure number."""
    import pint

    registry = _registry()
    try:
        name = registry.get_name(word)
    except pint.PintError:
        return None
    unit = registry.Unit(name)
    exponents = tuple(float(unit.dimensionality[dimension]) for dimension in _DIMENSIONS)
    if name.startswith("decibel") or name in ("neper", "octave", "decade"):
        return Word(name, (0.0,) * len(exponents), 1.0, 0.0, False)
    zero, one = (registry.Quantity(value, unit).to_base_units() for value in (0.0, 1.0))
    factor, offset = (float(f"{value:.12g}") for value in (abs(one - zero).magnitude, zero.magnitude + 0.0))
    return Word(name, exponents, factor, offset, one.units == registry.radian)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@cache
def _lines() -> dict[str, str]:
    lines = STORED.read_text(encoding="utf-8").splitlines()[1:]
    return {word: line for line in lines for word in line.split("\t", 2)[1].split()}


def _usual_words() -> Iterator[str]:
    names = [name for name in dir(_registry()) if len(name) > 3 and name not in _OTHERWISE.split()]
    for prefixes, units in _PREFIXED:
        names += [prefix + unit for prefix in ["", *prefixes.split()] for unit in units.split()]
    for name in [*names, *_SHORT.split()]:
        has_plural = name.isalpha() and name.islower() and (len(name) > 3 or name in _SHORT_NAMES)
        yield from (name, f"{name}s")[: 1 + (has_plural and not name.endswith("s"))]


def table() -> str:
    """What unit_words.tsv should hold."""
    spellings = defaultdict(list)
    for spelling in sorted(set(_usual_words())):
        if not spelling.startswith("_") and (word := from_pint(spelling)):
            spellings[word].append(spelling)
    lines = ["# Written by `python -m srlab.tables.unit_words`: name, spellings, exponents, factor, offset, kind.\n"]
    for (name, exponents, factor, offset, is_angle), words in sorted(spellings.items()):
        powers = " ".join(f"{exponent:g}" for exponent in exponents)
        lines.append(
            f"{name}\t{' '.join(words)}\t{powers}\t{factor:.12g}\t{offset:.12g}\t{'angle' if is_angle else '-'}\n"
        )
    return "".join(lines)


if __name__ == "__main__":
    STORED.write_text(table(), encoding="utf-8")
