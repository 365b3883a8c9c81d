"""One formula of a saved model. What only some formulas have is written only for those."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from srlab.export.checked_values import as_probability, finite, or_else, or_null, require, text_or_null, typed
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form, check_depth
from srlab.problem.noise import Noise
from srlab.results.knowledge import ByGroup, Filled
from srlab.results.model import Equation

MAX_NODES = 10_000
MAX_COVARIANCES = 10_000_000  # of one formula, in all its groups


def write_equation(equation: Equation) -> dict[str, Any]:
    content = {
        "prefix": write_form(equation.form),
        "constants": [_write_constant(equation, place) for place in range(len(equation.values))],
        "covariance": _write_table(equation.covariance),
        "noise": equation.noise.to_content(),
        "r2": or_null(equation.r2),
        "rss": or_null(equation.rss),
        "dof": int(equation.dof),
        "digits": equation.digits,
        "tied": bool(equation.tied),
        "probability": or_null(equation.probability),
        "law": equation.law,
        "aliases": list(equation.aliases),
        "intervals": None if equation.profiled is None else _write_table(equation.profiled),
    }
    functions = [
        {"name": f.name, "arguments": [*f.arguments], "prefix": write_form(f.form)} for f in equation.functions
    ]
    return content | ({"functions": functions} if functions else {})


def read_equation(entry: dict[str, Any], width: int, groups: int) -> Equation:
    constants = [typed(constant, dict) for constant in typed(entry["constants"], list)]
    names = tuple(typed(constant["name"], str) for constant in constants)
    values = np.array([finite(constant["value"]) for constant in constants], float)
    covariance = _read_covariance(entry["covariance"], len(names), len(names))
    require(bool((np.diag(covariance) >= 0).all()), "a variance is negative")
    described = typed(entry["noise"], dict)
    noise = Noise.from_content({key: float(v) if type(v) is int else v for key, v in described.items()})
    require(1 <= typed(entry["digits"], int) <= 17, "the number of digits is amiss")
    r2, rss = or_else(entry["r2"], math.nan), or_else(entry["rss"], math.nan)
    dof, tied, form = int(finite(entry["dof"])), typed(entry["tied"], bool), read_form(entry["prefix"], width, names)
    units, matches = (tuple(text_or_null(constant.get(key)) for constant in constants) for key in ("unit", "matches"))
    found = replace(
        Equation(form, values, covariance, r2, rss, dof, noise, entry["digits"], tied),
        probability=as_probability(entry.get("probability")),
        law=text_or_null(entry.get("law")),
        aliases=tuple(typed(alias, str) for alias in typed(entry.get("aliases", []), list)),
        profiled=None if entry.get("intervals") is None else _read_intervals(entry["intervals"], len(names)),
        units=units if any(units) else (),
        matches=matches if any(matches) else (),
        functions=tuple(_read_function(function, names) for function in typed(entry.get("functions", []), list)),
    )
    own = {place: constant["by_group"] for place, constant in enumerate(constants) if "by_group" in constant}
    return replace(found, by_group=_read_by_group(own, found, groups)) if own else found


def write_form(form: Form) -> list[str | dict[str, Any]]:
    def token(code: int, value: float) -> str | dict[str, Any]:
        if not op.is_leaf(code):
            return op.OPERATORS[code].name
        if not op.is_column(code):
            return {"exact" if code == op.NUMBER else "number": value}
        place = code - op.VARIABLE
        return {"column": place} if place < form.width else {"constant": place - form.width}

    return list(map(token, form.expression.codes.tolist(), form.expression.values.tolist()))


def _write_constant(equation: Equation, place: int) -> dict[str, Any]:
    content: dict[str, Any] = {"name": equation.form.names[place], "value": float(equation.values[place])}
    content |= {
        key: texts[place] for key, texts in [("unit", equation.units), ("matches", equation.matches)] if any(texts)
    }
    if (own := equation.by_group) and own.varies[place]:
        content["by_group"] = {
            "values": own.values[:, place].tolist(),
            "covariance": _write_table(own.covariance[:, place]),
            "intervals": None if own.profiled is None else _write_table(own.profiled[:, place]),
            "spread": None if own.spread is None else or_null(own.spread[place]),
        }
    return content


def _write_table(numbers: np.ndarray) -> list[list[float | None]]:
    return [list(map(or_null, row)) for row in numbers.tolist()]


def read_form(prefix: list[Any], width: int, names: tuple[str, ...]) -> Form:
    def node(token: object) -> tuple[int, float]:
        match token:
            case str(name) if name in op.OPCODES:
                return op.OPCODES[name], 0.0
            case {"column": int(place)} if 0 <= place < width:
                return op.VARIABLE + place, 0.0
            case {"constant": int(index)} if 0 <= index < len(names):
                return op.VARIABLE + width + index, 0.0
            case {"number": value}:
                return op.CONSTANT, finite(value)
            case {"exact": value}:
                return op.NUMBER, finite(value)
        raise ValueError(f"a formula holds {str(token)[:40]!r}, which is no operator, column or constant")

    require(0 < len(typed(prefix, list)) <= MAX_NODES, f"a formula must have 1 to {MAX_NODES:,} parts")
    expression = Expression(*zip(*map(node, prefix)))
    expression.check()
    check_depth(expression)
    return Form(expression, width, names)


def _read_function(entry: dict[str, Any], names: tuple[str, ...]) -> Filled:
    arguments = tuple(typed(argument, str) for argument in typed(entry["arguments"], list))
    return Filled(typed(entry["name"], str), arguments, read_form(entry["prefix"], len(arguments), names))


def _read_by_group(entries: dict[int, dict[str, Any]], first: Equation, groups: int) -> ByGroup:
    """The shared constants are as in the first group. Those at these places have an entry for each group."""
    for entry in entries.values():  # before memory is taken for so many
        require(0 < len(typed(entry["values"], list)) == groups, "a constant's values do not fit the groups")
    count = len(first.values)
    require(groups * count**2 <= MAX_COVARIANCES, f"it has more than {MAX_COVARIANCES:,} covariances")
    values, covariance = np.tile(first.values, (groups, 1)), np.tile(first.covariance, (groups, 1, 1))
    has_intervals = first.profiled is not None and all(entry["intervals"] is not None for entry in entries.values())
    profiled = np.tile(first.intervals, (groups, 1, 1)) if has_intervals else None
    for place, entry in entries.items():
        values[:, place] = list(map(finite, entry["values"]))
        covariance[:, place] = covariance[:, :, place] = _read_covariance(entry["covariance"], groups, count)
        require(bool((covariance[:, place, place] >= 0).all()), "a variance is negative")
        if profiled is not None:
            profiled[:, place] = _read_intervals(entry["intervals"], groups)
    spreads = [entries[place]["spread"] if place in entries else None for place in range(count)]
    spread = np.array([or_else(size, 0.0) for size in spreads]) if spreads != [None] * count else None
    return ByGroup(values, np.isin(range(count), list(entries)), covariance, profiled, spread)


def _read_covariance(entry: list[Any], height: int, width: int) -> np.ndarray:
    rows = [[or_else(cell, math.inf) for cell in row] for row in typed(entry, list)]
    require([len(row) for row in rows] == [width] * height, "a covariance does not fit its constants")
    return np.array(rows, float).reshape(height, width)


def _read_intervals(entry: list[Any], count: int) -> np.ndarray:
    ends = [(or_else(low, -math.inf), or_else(high, math.inf)) for low, high in typed(entry, list)]
    require(len(ends) == count and all(low <= high for low, high in ends), "the intervals do not fit their constants")
    return np.array(ends, float).reshape(count, 2)
