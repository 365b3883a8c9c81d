"""What a system's variables are called, and its right sides as text."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral

import numpy as np

from srlab.errors import InputError
from srlab.expr.text import to_text
from srlab.problem.noise import Noise
from srlab.results.legible import in_numbers
from srlab.results.model import Equation
from srlab.results.system import FittedSystem, SystemModel

Typesetter = Callable[[str, Mapping[str, str], Mapping[str, str]], str]


def pick(model: SystemModel, index: int | None) -> FittedSystem:
    if index is not None and not (isinstance(index, Integral) and -len(model.front) <= index < len(model.front)):
        raise InputError(f"there is no system {index}; the rows of the front are 0 to {len(model.front) - 1}")
    return model.best if index is None else model.front[index]


def names(model: SystemModel) -> list[str]:
    """Of the states and then the inputs: their headers, and for a hidden state what the user wrote."""
    variables = (*model.states, *model.inputs)
    taken = {model.time.name, *model.symbols, *(variable.name for variable in variables)}
    return [v.name or (v.symbol if v.symbol.rstrip("_") in taken else v.symbol.rstrip("_")) for v in variables]


def state_names(model: SystemModel) -> list[str]:
    return names(model)[: len(model.states)]


def used_inputs(model: SystemModel, system: FittedSystem) -> list[int]:
    """The places among the inputs of those that it reads."""
    read = {place - len(model.states) for side in system.sides for place in side.variables}
    return sorted(place for place in read if place >= 0)


def exact(model: SystemModel, system: FittedSystem) -> dict[str, str]:
    """Each state's symbol, with its right side at full precision."""
    return {state.symbol: to_text(side, model.symbols) for state, side in zip(model.states, system.sides)}


def rounded(system: FittedSystem, symbols: Sequence[str], digits: int | None = None) -> list[str]:
    """For reading."""
    return [in_numbers(equation, symbols, system.names, digits) for equation in _equations(system)]


def with_names(system: FittedSystem, symbols: Sequence[str], constants: Sequence[str]) -> list[str]:
    return [equation.text(symbols, constants=constants) for equation in _equations(system)]


def typeset(
    model: SystemModel, system: FittedSystem, write: Typesetter, digits: int | None = None, named: bool = False
) -> list[tuple[str, str]]:
    """Each state's symbol and its right side. `named` shows the constants by their names."""
    symbols = {f"v{place}": symbol.rstrip("_") for place, symbol in enumerate(model.symbols)}
    constants = {f"c{place}": name for place, name in enumerate(system.names)}
    sides = with_names(system, [*symbols], [*constants]) if named else rounded(system, [*symbols], digits)
    return [(write(state, symbols, {}), write(side, symbols, constants)) for state, side in zip(symbols, sides)]


def _equations(system: FittedSystem) -> list[Equation]:
    """Only to be written, with the fewest digits from four that keep each constant within a tenth of its error."""
    values, slack = system.values, np.fmax(0.1 * system.errors, 1e-6 * np.abs(system.values))
    digits = next(
        (n for n in range(4, 7) if (np.abs([float(f"{v:.{n}g}") for v in values] - values) <= slack).all()), 7
    )
    rest = np.zeros((len(values), len(values))), system.r2, system.rss, 0, Noise("constant", np.nan)
    return [Equation(form, values, *rest, digits) for form in system.forms]
