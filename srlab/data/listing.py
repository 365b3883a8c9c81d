"""Reading a user's list of formulas: a CSV file with the columns expression, variables, low and high."""

import csv
import keyword
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from srlab.data.formulas import Formula
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse

COLUMNS = ("expression", "variables", "low", "high")
LARGEST_FIXED = 5  # a larger integer, unless it is an exponent, is a measured value like any decimal


@dataclass(frozen=True)
class Line(Formula):
    names: tuple[str, ...]  # of its variables


def read_formulas(path: str) -> dict[int, Line]:
    """By their lines. Each box has an entry for each of the line's own variables."""
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace", newline="") as file:
            reader = csv.reader(file, skipinitialspace=True)
            rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
    except OSError as error:
        raise InputError(f"cannot read the formulas in {path}: {error.strerror}") from error
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    header = [name.strip().lower() for name in rows[0][1]] if rows else []
    if missing := [name for name in COLUMNS if name not in header]:
        raise InputError(f"{path} must begin with the header {','.join(COLUMNS)}, but has no column {missing[0]}")
    if len(rows) == 1:
        raise InputError(f"{path} has no formula below its header")
    formulas = {}
    for line, row in rows[1:]:
        with naming_line(path, line):
            if len(row) != len(header):
                hint = "Put ; between variables and between their bounds, and quotes around a formula with a comma"
                raise InputError(f"it has {len(row)} cells, and the header has {len(header)}. {hint}")
            formulas[line] = _formula(*(row[header.index(name)] for name in COLUMNS))
    return formulas


@contextmanager
def naming_line(path: str, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, line {line}: {error}") from error


def _formula(text: str, variables: str, lows: str, highs: str) -> Line:
    names = [name.strip() for name in variables.split(";")]
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise InputError(f"{name!r} is no name for a variable; put ; between names")
        if names.count(name) > 1:
            raise InputError(f"the variable {name} is named twice")
    low, high = _bounds("low", lows, len(names)), _bounds("high", highs, len(names))
    for name, least, most in zip(names, low, high, strict=True):
        if not least < most:
            raise InputError(f"the low of {name}, {least:g}, is not below its high, {most:g}")
    expression = canonical(_with_measured_integers(parse(text, names)))
    if not expression.variables:
        raise InputError(f"{text!r} is constant, or defined nowhere")
    return Line(expression, low, high, tuple(names))


def _bounds(column: str, cell: str, count: int) -> np.ndarray:
    try:
        bounds = [float(word) for word in cell.split(";")]
    except ValueError:
        bounds = [math.nan]
    if not all(map(math.isfinite, bounds)):
        raise InputError(f"{column} must hold finite numbers with ; between them, but is {cell!r}")
    if len(bounds) != count:
        raise InputError(f"{column} needs a number for each of the {count} variables, but has {len(bounds)}")
    return np.array(bounds)


def _with_measured_integers(expression: Expression) -> Expression:
    is_measured = abs(expression.values) > LARGEST_FIXED
    for power in np.flatnonzero(expression.codes == op.POW).tolist():
        exponent = power + 1 + len(expression.subtree(power + 1))
        if not expression.subtree(exponent).variables:
            is_measured[exponent : exponent + len(expression.subtree(exponent))] = False
    return Expression(np.where(is_measured, op.CONSTANT, expression.codes), expression.values)
