"""Standard deviations, from a column of their own or from the figures after ±."""

import numpy as np

from srlab.errors import InputError
from srlab.tables.columns import Column
from srlab.tables.rows import name_lines


def given_deviations(
    name: str, sigma: Column, target: Column, rows: np.ndarray, lines: np.ndarray, notes: list[str]
) -> np.ndarray:
    values = sigma.values[rows]
    if sigma.times:
        raise InputError(f"the sigma column {name!r} holds times; give it as numbers")
    if sigma.scale and not target.scale:
        notes.append(f"read the percentages of {name!r} as shares of the target")
        values = values * np.abs(target.values[rows])
    if (values <= 0).any():
        place = name_lines(lines[rows][values <= 0].tolist())
        raise InputError(f"the sigma column {name!r} is not above zero on {place}")
    return values


def input_deviations(
    name: str, sigma: Column, owner: str, column: Column, rows: np.ndarray, notes: list[str]
) -> np.ndarray:
    if sigma.times:
        raise InputError(f"the sigma column {name!r} holds times; give it as numbers")
    if sigma.scale and not column.scale:
        notes.append(f"read the percentages of {name!r} as shares of {owner!r}")
        return sigma.values[rows] * np.abs(column.values[rows])
    if column.times:
        notes.append(f"took {name!r} to be in the unit of {owner!r}: {column.scale}")
    return sigma.values[rows]


def written_deviations(
    name: str, target: Column, rows: np.ndarray, lines: np.ndarray, notes: list[str]
) -> np.ndarray | None:
    if target.errors is None:
        return None
    if (lacking := ~(target.errors[rows] > 0)).any():
        place = name_lines(lines[rows][lacking].tolist())
        notes.append(f"left out the errors of {name!r}, since there is none above zero on {place}")
        return None
    notes.append(f"took the errors (±) of {name!r} as its standard deviations")
    return target.errors[rows]
