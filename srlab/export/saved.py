"""The saved model: JSON with a version, which names its operators and is never run. docs/exporting.md describes it."""

import json
import math
import os
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from srlab import __version__
from srlab.errors import InputError
from srlab.export.files import write_atomically
from srlab.export.formats import exports
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form, check_depth
from srlab.problem.dataset import Column
from srlab.problem.problem import Noise
from srlab.results.model import Equation, Model
from srlab.tables.names import symbols_for
from srlab.tables.scales import PERCENT, UNITS, Scale
from srlab.tables.times import Kind

FORMAT, VERSION = "srlab model", 2
MAX_BYTES = 50_000_000
MAX_NODES = 10_000

T = TypeVar("T")


def save(model: Model, path: str | os.PathLike[str]) -> None:
    content = to_content(model)
    content["front"] = [{"exports": exports(model, e)} | entry for e, entry in zip(model.front, content["front"])]
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def to_content(model: Model) -> dict[str, Any]:
    """All of the file that `from_content` reads, as plain values."""
    return {
        "format": FORMAT,
        # A reader of version 1 would ignore a scale, and predict wrongly.
        "version": 2 if any(column.scale for column in model.columns) else 1,
        "written_by": f"srlab {__version__}",
        "target": model.target,
        "rows": model.rows,
        "method": model.method,
        "warnings": list(model.warnings),
        "columns": list(map(_write_column, model.columns)),
        "chosen": model.chosen,
        "front": [_write_equation(equation) for equation in model.front],
    }


def load(path: str | os.PathLike[str]) -> Model:
    try:
        with Path(path).expanduser().open("rb") as file:
            raw = b"".join(
                islice(iter(lambda: file.read(2**20), b""), MAX_BYTES // 2**20 + 1)
            )  # memory follows the file
    except OSError as error:
        raise InputError(f"cannot open the model {path}: {error.strerror}") from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"the model {path} has more than {MAX_BYTES:,} bytes, which is the limit")
    try:
        content = json.loads(raw)
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise ValueError(f'it lacks "format": "{FORMAT}"')
        if 1 <= (version := _typed(content["version"], int)) <= VERSION:
            return from_content(content)
        _require(version > VERSION, f"there is no version {version}")
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged, or is no model from `srlab solve --save`: {cause}") from error
    raise InputError(f"{path} is in format {version}, from a newer srlab; this one reads up to {VERSION}")


def _write_column(column: Column) -> dict[str, Any]:
    content = column._asdict()
    if scale := content.pop("scale"):
        content["scale"] = {f.name: value for f in fields(scale) if (value := getattr(scale, f.name)) != f.default}
    return content


def _write_equation(equation: Equation) -> dict[str, Any]:
    def token(code: int, value: float) -> str | dict[str, Any]:
        if not op.is_leaf(code):
            return op.OPERATORS[code].name
        if not op.is_column(code):
            return {"exact" if code == op.NUMBER else "number": value}
        place = code - op.VARIABLE
        return {"column": place} if place < form.width else {"constant": place - form.width}

    form, noise = equation.form, equation.noise
    return {
        "prefix": list(map(token, form.expression.codes.tolist(), form.expression.values.tolist())),
        "constants": [{"name": name, "value": value} for name, value in zip(form.names, equation.values.tolist())],
        "covariance": [list(map(_or_null, row)) for row in equation.covariance],
        "noise": {"kind": noise.kind, "level": _or_null(noise.level), "floor": noise.floor},
        "r2": _or_null(equation.r2),
        "rss": _or_null(equation.rss),
        "dof": int(equation.dof),
        "digits": equation.digits,
        "tied": equation.tied,
    }


def from_content(content: dict[str, Any]) -> Model:
    columns = tuple(
        Column(
            _typed(c["name"], str),
            _typed(c["symbol"], str),
            _typed(c["place"], int),
            _finite(c["low"]),
            _finite(c["high"]),
            _read_scale(c["scale"]) if "scale" in c else None,
        )
        for c in _typed(content["columns"], list)
    )
    _require(bool(columns) and min(column.place for column in columns) >= 0, "its columns are amiss")
    _require(len({column.name for column in columns}) == len(columns), "two columns have one name")
    # A symbol goes into code as it stands. One that has since become a reserved word gets a new spelling.
    _require(all(column.symbol.isidentifier() for column in columns), "a column's symbol is no name")
    symbols = symbols_for([column.symbol for column in columns])
    columns = tuple(column._replace(symbol=symbol) for column, symbol in zip(columns, symbols))
    front = tuple(_read_equation(entry, len(columns)) for entry in _typed(content["front"], list))
    _require(0 <= _typed(content["chosen"], int) < len(front), "the chosen formula is not in its front")
    warnings = tuple(_typed(warning, str) for warning in _typed(content["warnings"], list))
    target, method = _typed(content["target"], str), _typed(content["method"], str)
    return Model(target, columns, front, content["chosen"], _typed(content["rows"], int), method, warnings)


def _read_scale(entry: dict[str, Any]) -> Scale:
    keys = "unit", "origin", "order", "clock"
    unit, origin, order, clock = (_typed(_typed(entry, dict).get(key, ""), str) for key in keys)
    lead = _finite(entry["lead"]) if "lead" in entry else None
    scale = Scale(entry["kind"], unit, origin, order, lead, clock, _typed(entry.get("clock_place", 0), int))
    is_time = scale.kind in get_args(Kind) and scale.unit in UNITS and scale.clock_place >= 0 and bool(scale.start)
    _require(is_time or scale == PERCENT, "a column's scale is amiss")
    return scale


def _read_equation(entry: dict[str, Any], width: int) -> Equation:
    names = tuple(_typed(constant["name"], str) for constant in _typed(entry["constants"], list))
    values = np.array([_finite(constant["value"]) for constant in entry["constants"]], float)

    def node(token: object) -> tuple[int, float]:
        match token:
            case str(name) if name in op.OPCODES:
                return op.OPCODES[name], 0.0
            case {"column": int(place)} if 0 <= place < width:
                return op.VARIABLE + place, 0.0
            case {"constant": int(index)} if 0 <= index < len(names):
                return op.VARIABLE + width + index, 0.0
            case {"number": value}:
                return op.CONSTANT, _finite(value)
            case {"exact": value}:
                return op.NUMBER, _finite(value)
        raise ValueError(f"a formula holds {str(token)[:40]!r}, which is no operator, column or constant")

    _require(0 < len(_typed(entry["prefix"], list)) <= MAX_NODES, f"a formula must have 1 to {MAX_NODES:,} parts")
    expression = Expression(*zip(*map(node, entry["prefix"])))
    expression.check()
    check_depth(expression)
    rows = [[_or_else(cell, math.inf) for cell in row] for row in _typed(entry["covariance"], list)]
    _require([len(row) for row in rows] == [len(names)] * len(names), "a covariance does not fit its constants")
    covariance = np.array(rows, float).reshape(len(names), len(names))
    _require(bool((np.diag(covariance) >= 0).all()), "a variance is negative")
    noise = Noise(entry["noise"]["kind"], _or_else(entry["noise"]["level"], math.nan), _finite(entry["noise"]["floor"]))
    _require(type(noise.kind) is str, "the kind of noise is no name")
    _require(1 <= _typed(entry["digits"], int) <= 17, "the number of digits is amiss")
    r2, rss = _or_else(entry["r2"], math.nan), _or_else(entry["rss"], math.nan)
    dof, tied = int(_finite(entry["dof"])), _typed(entry["tied"], bool)
    return Equation(Form(expression, width, names), values, covariance, r2, rss, dof, noise, entry["digits"], tied)


def _or_null(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _or_else(value: object, default: float) -> float:
    return default if value is None else _finite(value)


def _finite(value: Any) -> float:
    _require(type(value) in (int, float) and math.isfinite(value), f"{str(value)[:40]!r} stands where a number belongs")
    return float(value)


def _typed(value: Any, kind: type[T]) -> T:
    _require(type(value) is kind, f"{str(value)[:40]!r} stands where a value of type {kind.__name__} belongs")
    return value


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
