"""The saved model: JSON with a version, which names its operators and is never run. docs/exporting.md describes it."""

import json
import math
import os
from dataclasses import fields, replace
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
from srlab.problem.noise import Noise
from srlab.results.bands import Unseen
from srlab.results.derived import Derived
from srlab.results.model import Equation, Model
from srlab.results.rivals import Rival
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
        "version": VERSION,
        "written_by": f"srlab {__version__}",
        "target": model.target,
        "rows": model.rows,
        "method": model.method,
        "warnings": list(model.warnings),
        "columns": list(map(_write_column, model.columns)),
        "chosen": model.chosen,
        "front": [_write_equation(equation) for equation in model.front],
        "others": [_write_equation(equation) for equation in model.others],
        "unseen": model.unseen._asdict(),
        "rivals": [rival._asdict() | {"aicc": _or_null(rival.aicc)} for rival in model.rivals],
        "derived": list(map(_write_derived, model.derived)),
        "target_scale": model.target_scale and _write_scale(model.target_scale),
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
        content["scale"] = _write_scale(scale)
    return content


def _write_scale(scale: Scale) -> dict[str, Any]:
    return {f.name: value for f in fields(scale) if (value := getattr(scale, f.name)) != f.default}


def _write_derived(derived: Derived) -> dict[str, Any]:
    return derived._asdict() | {key: _or_null(getattr(derived, key)) for key in ("value", "stderr", "low", "high")}


def _write_equation(equation: Equation) -> dict[str, Any]:
    def token(code: int, value: float) -> str | dict[str, Any]:
        if not op.is_leaf(code):
            return op.OPERATORS[code].name
        if not op.is_column(code):
            return {"exact" if code == op.NUMBER else "number": value}
        place = code - op.VARIABLE
        return {"column": place} if place < form.width else {"constant": place - form.width}

    form, profiled = equation.form, equation.profiled
    return {
        "prefix": list(map(token, form.expression.codes.tolist(), form.expression.values.tolist())),
        "constants": [{"name": name, "value": value} for name, value in zip(form.names, equation.values.tolist())],
        "covariance": [list(map(_or_null, row)) for row in equation.covariance],
        "noise": equation.noise.to_content(),
        "r2": _or_null(equation.r2),
        "rss": _or_null(equation.rss),
        "dof": int(equation.dof),
        "digits": equation.digits,
        "tied": bool(equation.tied),
        "probability": _or_null(equation.probability),
        "law": equation.law,
        "aliases": list(equation.aliases),
        "intervals": None if profiled is None else [list(map(_or_null, ends)) for ends in profiled],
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
    model = Model(target, columns, front, content["chosen"], _typed(content["rows"], int), method, warnings)

    # Version 1 has none of the rest, nor has a file of version 2 from before there were probabilities.
    others = tuple(_read_equation(entry, len(columns)) for entry in _typed(content.get("others", []), list))
    _require(not others or all(e.probability > 0 for e in (model.best, *others)), "an alternative has no probability")
    rivals = tuple(_read_rival(entry, len(front)) for entry in _typed(content.get("rivals", []), list))
    derived = tuple(map(_read_derived, _typed(content.get("derived", []), list)))
    scale = None if content.get("target_scale") is None else _read_scale(content["target_scale"])
    unseen = Unseen(*(_finite(content["unseen"][key]) for key in Unseen._fields if "unseen" in content))
    return replace(model, others=others, unseen=unseen, rivals=rivals, derived=derived, target_scale=scale)


def _read_rival(entry: dict[str, Any], rows: int) -> Rival:
    row = None if entry["row"] is None else _typed(entry["row"], int)
    _require(row is None or 0 <= row < rows, "a rival is not in its front")
    criterion, probability = _or_else(entry["aicc"], math.inf), _probability(entry["probability"])
    return Rival(_typed(entry["formula"], str), criterion, probability, _name(entry["law"]), row)


def _read_derived(entry: dict[str, Any]) -> Derived:
    value = _or_else(entry["value"], math.nan)
    endless = math.nan if math.isnan(value) else math.inf
    errors = _or_else(entry["stderr"], endless), _or_else(entry["low"], -endless), _or_else(entry["high"], endless)
    return Derived(_typed(entry["name"], str), value, *errors, _typed(entry["text"], str))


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
    described = _typed(entry["noise"], dict)
    noise = Noise.from_content({key: float(v) if type(v) is int else v for key, v in described.items()})
    _require(1 <= _typed(entry["digits"], int) <= 17, "the number of digits is amiss")
    r2, rss = _or_else(entry["r2"], math.nan), _or_else(entry["rss"], math.nan)
    dof, tied = int(_finite(entry["dof"])), _typed(entry["tied"], bool)
    found = Equation(Form(expression, width, names), values, covariance, r2, rss, dof, noise, entry["digits"], tied)
    return replace(
        found,
        probability=_probability(entry.get("probability")),
        law=_name(entry.get("law")),
        aliases=tuple(_typed(alias, str) for alias in _typed(entry.get("aliases", []), list)),
        profiled=None if entry.get("intervals") is None else _read_intervals(entry["intervals"], len(names)),
    )


def _read_intervals(entry: list[Any], count: int) -> np.ndarray:
    ends = [(_or_else(low, -math.inf), _or_else(high, math.inf)) for low, high in _typed(entry, list)]
    _require(len(ends) == count and all(low <= high for low, high in ends), "the intervals do not fit their constants")
    return np.array(ends, float).reshape(count, 2)


def _probability(value: object) -> float:
    _require(value is None or 0 <= _finite(value) <= 1, "a probability is not between 0 and 1")
    return _or_else(value, math.nan)


def _name(value: object) -> str | None:
    return None if value is None else _typed(value, str)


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
