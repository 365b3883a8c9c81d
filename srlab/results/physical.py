"""The physical constants that a fitted one may turn out to be."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from srlab.problem.units import Unit
from srlab.tables.unit_text import meaning, powers_in

VAGUE = 0.1  # an interval that reaches farther than this share of the value to each side would match by luck
WRITTEN = 5e-4  # a number with three or four digits is this near the constant that it stands for
ROUNDED = 1e-4  # and so is a fit to data that were computed from one with four or five


class Physical(NamedTuple):
    name: str
    value: float
    unit: Unit
    spread: float = ROUNDED

    def __str__(self) -> str:
        return f"{self.name}, {self.value:.6g} {self.unit.text}"


_CONSTANTS = {  # by Pint's names
    "speed_of_light": ("the speed of light", "m/s"),
    "newtonian_constant_of_gravitation": ("the gravitational constant G", "m**3/(kg*s**2)"),
    "standard_gravity": ("standard gravity g", "m/s**2", 3e-3),  # it varies so much over the Earth
    "planck_constant": ("the Planck constant h", "J*s"),
    "dirac_constant": ("the reduced Planck constant", "J*s"),
    "boltzmann_constant": ("the Boltzmann constant", "J/K"),
    "molar_gas_constant": ("the molar gas constant R", "J/(mol*K)"),
    "avogadro_constant": ("the Avogadro constant", "1/mol"),
    "faraday_constant": ("the Faraday constant", "C/mol"),
    "elementary_charge": ("the elementary charge", "C"),
    "electron_mass": ("the electron mass", "kg"),
    "proton_mass": ("the proton mass", "kg"),
    "vacuum_permittivity": ("the vacuum electric permittivity", "F/m"),
    "vacuum_permeability": ("the vacuum magnetic permeability", "N/A**2"),
    "coulomb_constant": ("the Coulomb constant", "N*m**2/C**2"),
    "stefan_boltzmann_constant": ("the Stefan-Boltzmann constant", "W/(m**2*K**4)"),
    "wien_wavelength_displacement_law_constant": ("Wien's displacement constant", "m*K"),
    "second_radiation_constant": ("the second radiation constant", "m*K"),
    "rydberg_constant": ("the Rydberg constant", "1/m", 6e-4),  # hydrogen's is so much less
    "bohr_magneton": ("the Bohr magneton", "J/T"),
    "von_klitzing_constant": ("the von Klitzing constant", "ohm"),
}
_RATIOS = {
    ("planck_constant", "elementary_charge"): ("the Planck constant over the elementary charge, h/e", "V*s"),
    ("elementary_charge", "electron_mass"): ("the electron's charge over its mass, e/m", "C/kg"),
    ("boltzmann_constant", "elementary_charge"): ("the Boltzmann constant over the elementary charge, k/e", "V/K"),
}


def matching(value: float, margin: float, unit: Unit) -> Physical | None:
    """The one of this dimension that lies within the margin, whatever the sign."""
    size, reach = abs(value) * unit.factor, margin * unit.factor
    if not reach < VAGUE * size:
        return None
    alike = (one for one in constants() if one.unit.has_dimension_of(unit))
    return next((one for one in alike if abs(size - one.value) <= max(reach, one.spread * one.value)), None)


def written_as(number: float) -> Physical | None:
    """The one that a formula's own number, such as 8.314, is in SI."""
    return next((one for one in constants() if abs(abs(number) / one.value - 1) < WRITTEN), None)


@cache
def constants() -> tuple[Physical, ...]:
    def described() -> Iterator[tuple[float, tuple]]:
        yield from ((meaning(word).factor, entry) for word, entry in _CONSTANTS.items())
        yield from ((meaning(above).factor / meaning(below).factor, entry) for (above, below), entry in _RATIOS.items())

    return tuple(
        Physical(name, value, Unit.of(powers_in(text) or ()), *spread) for value, (name, text, *spread) in described()
    )
