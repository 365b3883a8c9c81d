"""Saved differential equations: JSON with a version, which is never run. docs/dynamics.md describes it."""

import math
import os
from typing import Any

import numpy as np

from srlab import __version__
from srlab.errors import InputError
from srlab.export import saved
from srlab.export.checked_values import as_probability, finite, or_else, or_null, require, text_or_null, typed
from srlab.export.saved_formula import read_form, write_form
from srlab.export.system_formats import exports
from srlab.results.system import FittedSystem, SystemModel, Variable

VERSION = 1


def save(model: SystemModel, path: str | os.PathLike[str]) -> None:
    saved.write_content(to_content(model) | {"exports": exports(model, model.best)}, path, indent=1)


def load(path: str | os.PathLike[str]) -> SystemModel:
    return model_in(saved.read_content(path), path)


def to_content(model: SystemModel) -> dict[str, Any]:
    return {
        "format": saved.SYSTEM_FORMAT,
        "version": VERSION,
        "written_by": f"srlab {__version__}",
        "time": _write_variable(model.time),
        "states": list(map(_write_variable, model.states)),
        "inputs": list(map(_write_variable, model.inputs)),
        "group": model.group,
        "labels": list(model.labels),
        "noise": model.noise,
        "warnings": list(model.warnings),
        "chosen": int(model.chosen),
        "front": list(map(_write_system, model.front)),
    }


def model_in(content: dict[str, Any], path: str | os.PathLike[str]) -> SystemModel:
    """`path` is for messages."""
    if content["format"] != saved.SYSTEM_FORMAT:
        raise InputError(f"{path} holds a formula, and no differential equations; SymbolicRegressor.load takes it")
    saved.check_version(content, path, VERSION, "dynamics")
    with saved.blaming(path, "dynamics"):
        return _read_model(content)


def _write_variable(variable: Variable) -> dict[str, Any]:
    content: dict[str, Any] = {"symbol": variable.symbol, "name": variable.name}
    content |= {"scale": saved.write_scale(variable.scale)} if variable.scale else {}
    return content | ({} if variable.rate_of is None else {"rate_of": int(variable.rate_of)})


def _write_system(system: FittedSystem) -> dict[str, Any]:
    constants = zip(system.names, system.values.tolist(), system.errors, system.low, system.high)
    return {
        "prefixes": list(map(write_form, system.forms)),
        "constants": [
            {"name": name, "value": value, "stderr": or_null(error), "low": or_null(low), "high": or_null(high)}
            for name, value, error, low, high in constants
        ],
        "starts": system.starts.tolist(),
        **{key: or_null(getattr(system, key)) for key in ("rss", "r2", "score", "probability")},
        "fits_as_well": bool(system.fits_as_well),
    }


def _read_model(content: dict[str, Any]) -> SystemModel:
    states, inputs = (list(map(_read_variable, typed(content[key], list))) for key in ("states", "inputs"))
    time, count, width = _read_variable(content["time"]), len(states), len(states) + len(inputs)
    require(count > 0 and all(v.name for v in (time, states[0], *inputs)), "its columns are amiss")
    require(all(v.rate_of is None or 0 <= v.rate_of < count for v in states), "a rate is of no state")
    headers = [v.name for v in (time, *states) if v.name] + [v.name for v in inputs if v.name != time.name]
    require(len(set(headers)) == len(headers), "two columns have one name")
    require(len({v.symbol for v in (*states, *inputs)}) == width, "two variables have one symbol")
    labels, warnings = (tuple(typed(text, str) for text in typed(content[key], list)) for key in ("labels", "warnings"))
    group = text_or_null(content["group"])
    require(len(set(labels)) == len(labels) and (group is None) == (not labels), "its runs are amiss")
    front = tuple(_read_system(e, count, width, len(labels) or 1) for e in typed(content["front"], list))
    require(0 <= typed(content["chosen"], int) < len(front), "the chosen system is not in its front")
    rest = front, content["chosen"], typed(content["noise"], str), warnings
    return SystemModel(time, tuple(states), tuple(inputs), group, labels, *rest)


def _read_variable(entry: dict[str, Any]) -> Variable:
    require(typed(typed(entry, dict)["symbol"], str).isidentifier(), "a variable's symbol is no name")
    scale = saved.read_scale(entry["scale"]) if "scale" in entry else None
    rate_of = typed(entry["rate_of"], int) if "rate_of" in entry else None
    return Variable(entry["symbol"], text_or_null(entry["name"]), scale, rate_of)


def _read_system(entry: dict[str, Any], states: int, width: int, runs: int) -> FittedSystem:
    constants = [typed(constant, dict) for constant in typed(entry["constants"], list)]
    names = tuple(typed(constant["name"], str) for constant in constants)
    forms = tuple(read_form(prefix, width, names) for prefix in typed(entry["prefixes"], list))
    require(len(forms) == states, "its equations do not fit its states")
    values = np.array([finite(constant["value"]) for constant in constants], float)
    errors, low, high = (
        np.array([or_else(constant[key], default) for constant in constants], float)
        for key, default in [("stderr", math.inf), ("low", -math.inf), ("high", math.inf)]
    )
    require(bool((errors >= 0).all() and (low <= high).all()), "a constant's errors are amiss")
    starts = [list(map(finite, typed(start, list))) for start in typed(entry["starts"], list)]
    require(list(map(len, starts)) == [states] * runs, "its starts do not fit its states and runs")
    fit = or_else(entry["rss"], math.inf), or_else(entry["r2"], -math.inf), or_else(entry["score"], math.inf)
    standing = as_probability(entry["probability"]), typed(entry["fits_as_well"], bool)
    return FittedSystem(forms, values, errors, low, high, np.array(starts), *fit, *standing)
