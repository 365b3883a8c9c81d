"""The saved model: JSON with a version, which names its operators and is never run. docs/exporting.md describes it."""

import json
import math
import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from srlab import __version__
from srlab.errors import InputError
from srlab.export.checked_values import as_probability, finite, or_else, or_null, require, text_or_null, typed
from srlab.export.files import write_atomically
from srlab.export.formats import exports
from srlab.export.saved_formula import read_equation, write_equation
from srlab.problem.dataset import Column
from srlab.results.bands import Unseen
from srlab.results.derived import Derived
from srlab.results.knowledge import GroupColumn, ShapeVerdict
from srlab.results.model import Model
from srlab.results.rivals import Rival
from srlab.tables.names import find_column, symbols_for
from srlab.tables.scales import PERCENT, UNITS, Scale
from srlab.tables.times import Kind

FORMAT, VERSION = "srlab model", 3
PLAIN_VERSION = 2  # It has no groups and one target, and is written where it will do, since more releases read it.
SYSTEM_FORMAT = "srlab system"  # of differential equations, which have versions of their own
MAX_BYTES = 50_000_000


def save(models: Model | Sequence[Model], path: str | os.PathLike[str]) -> None:
    """Several models are those of several targets."""
    models = [models] if isinstance(models, Model) else models
    parts = list(map(_for_file, models))
    content = _heading(VERSION) | {"targets": parts} if parts[1:] else parts[0]
    write_content(content, path, indent=None if models[0].groups else 1)


def write_content(content: dict[str, Any], path: str | os.PathLike[str], indent: int | None) -> None:
    text = json.dumps(content, indent=indent, allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise InputError(f"cannot write {path}: the model has more than {MAX_BYTES:,} bytes, which is the limit")
    write_atomically(path, text)


def to_content(model: Model) -> dict[str, Any]:
    """All of the file that `from_content` reads, as plain values, but for the groups' labels."""
    content = _heading(VERSION if model.groups else PLAIN_VERSION) | {
        "target": model.target,
        "rows": model.rows,
        "method": model.method,
        "warnings": list(model.warnings),
        "columns": list(map(_write_column, model.columns)),
        "chosen": model.chosen,
        "front": [write_equation(equation) for equation in model.front],
        "others": [write_equation(equation) for equation in model.others],
        "unseen": model.unseen._asdict(),
        "rivals": [rival._asdict() | {"aicc": or_null(rival.aicc)} for rival in model.rivals],
        "derived": list(map(_write_derived, model.derived)),
        "target_scale": model.target_scale and write_scale(model.target_scale),
    }
    if groups := model.groups:
        content["groups"] = {"name": groups.name, "place": int(groups.place), "labels": list(groups.labels)}
    if model.shapes:
        content["shapes"] = [{"text": s.text, "proved": bool(s.proved), "cost": or_null(s.cost)} for s in model.shapes]
    return content | {key: value for key in ("template", "continued") if (value := getattr(model, key))}


def load(path: str | os.PathLike[str]) -> Model:
    first, *others = load_all(path)
    if others:
        raise InputError(f"{path} holds several targets: {', '.join(repr(m.target) for m in (first, *others))}")
    return first


def load_all(path: str | os.PathLike[str], target: str | None = None) -> tuple[Model, ...]:
    """One for each target, or only that of this one."""
    return models_in(read_content(path), path, target)


def read_content(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Of a saved formula or a saved system, as its "format" says."""
    try:
        with Path(path).expanduser().open("rb") as file:
            raw = b"".join(
                islice(iter(lambda: file.read(2**20), b""), MAX_BYTES // 2**20 + 1)
            )  # memory follows the file
    except OSError as error:
        raise InputError(f"cannot open the model {path}: {error.strerror}") from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"the model {path} has more than {MAX_BYTES:,} bytes, which is the limit")
    with blaming(path):
        content = json.loads(raw)
        if not isinstance(content, dict) or content.get("format") not in (FORMAT, SYSTEM_FORMAT):
            raise ValueError(f'it lacks "format": "{FORMAT}"')
    return content


def models_in(content: dict[str, Any], path: str | os.PathLike[str], target: str | None = None) -> tuple[Model, ...]:
    if content["format"] == SYSTEM_FORMAT:
        raise InputError(
            f"{path} holds differential equations, and no formula; "
            "`srlab predict`, `srlab export` and DynamicsRegressor.load take it"
        )
    check_version(content, path, VERSION)
    with blaming(path):
        models = tuple(map(from_content, typed(content["targets"], list) if "targets" in content else [content]))
        require(0 < len(models) == len({model.target for model in models}), "its targets are amiss")
    names = [model.target for model in models]
    return models if target is None else (models[names.index(find_column(target, names))],)


def check_version(content: dict[str, Any], path: str | os.PathLike[str], newest: int, command: str = "solve") -> None:
    with blaming(path, command):
        version = typed(content["version"], int)
        require(version >= 1, f"there is no version {version}")
    if version > newest:
        raise InputError(f"{path} is in format {version}, from a newer srlab; this one reads up to {newest}")


@contextmanager
def blaming(path: str | os.PathLike[str], command: str = "solve") -> Iterator[None]:
    """Whatever goes wrong with the content is the file's fault."""
    try:
        yield
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged, or is no model from `srlab {command} --save`: {cause}") from error


def _heading(version: int) -> dict[str, Any]:
    return {"format": FORMAT, "version": version, "written_by": f"srlab {__version__}"}


def _for_file(model: Model) -> dict[str, Any]:
    """With the exports, which for groups are long, and labels of only the types that JSON has."""
    content = to_content(model)
    for row in [model.chosen] if model.groups else range(len(model.front)):
        content["front"][row] = {"exports": exports(model, model.front[row])} | content["front"][row]
    if model.groups:
        content["groups"]["labels"] = list(map(_plain_label, model.groups.labels))
    return content


def _plain_label(label: Hashable) -> Hashable:
    return label if type(label) in (str, int, bool) or (type(label) is float and math.isfinite(label)) else str(label)


def _write_derived(derived: Derived) -> dict[str, Any]:
    content = derived._asdict() | {key: or_null(getattr(derived, key)) for key in ("value", "stderr", "low", "high")}
    return {key: value for key, value in content.items() if value is not None or key not in ("unit", "group")}


def _write_column(column: Column) -> dict[str, Any]:
    content = column._asdict()
    if scale := content.pop("scale"):
        content["scale"] = write_scale(scale)
    return content


def write_scale(scale: Scale) -> dict[str, Any]:
    return {f.name: value for f in fields(scale) if (value := getattr(scale, f.name)) != f.default}


def from_content(content: dict[str, Any]) -> Model:
    columns = tuple(
        Column(
            typed(c["name"], str),
            typed(c["symbol"], str),
            typed(c["place"], int),
            finite(c["low"]),
            finite(c["high"]),
            read_scale(c["scale"]) if "scale" in c else None,
        )
        for c in typed(content["columns"], list)
    )
    require(bool(columns) and min(column.place for column in columns) >= 0, "its columns are amiss")
    require(len({column.name for column in columns}) == len(columns), "two columns have one name")
    # A symbol goes into code as it stands. One that has since become a reserved word gets a new spelling.
    require(all(column.symbol.isidentifier() for column in columns), "a column's symbol is no name")
    symbols = symbols_for([column.symbol for column in columns])
    columns = tuple(column._replace(symbol=symbol) for column, symbol in zip(columns, symbols))
    groups = _read_groups(content["groups"]) if "groups" in content else None
    count = len(groups.labels) if groups else 0
    front = tuple(read_equation(entry, len(columns), count) for entry in typed(content["front"], list))
    require(0 <= typed(content["chosen"], int) < len(front), "the chosen formula is not in its front")
    warnings = tuple(typed(warning, str) for warning in typed(content["warnings"], list))
    target, method = typed(content["target"], str), typed(content["method"], str)
    model = Model(target, columns, front, content["chosen"], typed(content["rows"], int), method, warnings)

    # Version 1 has none of the rest, nor has a file of version 2 from before there were probabilities.
    others = tuple(read_equation(entry, len(columns), count) for entry in typed(content.get("others", []), list))
    require(not others or all(e.probability > 0 for e in (model.best, *others)), "an alternative has no probability")
    rivals = tuple(_read_rival(entry, len(front)) for entry in typed(content.get("rivals", []), list))
    derived = tuple(_read_derived(entry, count) for entry in typed(content.get("derived", []), list))
    scale = None if content.get("target_scale") is None else read_scale(content["target_scale"])
    unseen = Unseen(*(finite(content["unseen"][key]) for key in Unseen._fields if "unseen" in content))
    model = replace(model, others=others, unseen=unseen, rivals=rivals, derived=derived, target_scale=scale)
    shapes = tuple(map(_read_shape, typed(content.get("shapes", []), list)))
    template, continued = text_or_null(content.get("template")), typed(content.get("continued", 0), int)
    require(continued >= 0, "its count of searches is amiss")
    return replace(model, groups=groups, shapes=shapes, template=template, continued=continued)


def _read_groups(entry: dict[str, Any]) -> GroupColumn:
    groups = GroupColumn(typed(entry["name"], str), tuple(typed(entry["labels"], list)), typed(entry["place"], int))
    is_sound = 0 < len(groups.labels) == len(set(groups.labels)) == len(set(groups.texts)) and groups.place >= 0
    require(is_sound, "its groups are amiss")
    return groups


def _read_shape(entry: dict[str, Any]) -> ShapeVerdict:
    return ShapeVerdict(typed(entry["text"], str), typed(entry["proved"], bool), or_else(entry["cost"], math.inf))


def _read_rival(entry: dict[str, Any], rows: int) -> Rival:
    row = None if entry["row"] is None else typed(entry["row"], int)
    require(row is None or 0 <= row < rows, "a rival is not in its front")
    criterion, probability = or_else(entry["aicc"], math.inf), as_probability(entry["probability"])
    return Rival(typed(entry["formula"], str), criterion, probability, text_or_null(entry["law"]), row)


def _read_derived(entry: dict[str, Any], groups: int) -> Derived:
    value = or_else(entry["value"], math.nan)
    endless = math.nan if math.isnan(value) else math.inf
    errors = or_else(entry["stderr"], endless), or_else(entry["low"], -endless), or_else(entry["high"], endless)
    group, unit = entry.get("group"), text_or_null(entry.get("unit"))
    require(group is None or 0 <= typed(group, int) < groups, "a derived quantity is of no group")
    return Derived(typed(entry["name"], str), value, *errors, typed(entry["text"], str), unit, group)


def read_scale(entry: dict[str, Any]) -> Scale:
    keys = "unit", "origin", "order", "clock"
    unit, origin, order, clock = (typed(typed(entry, dict).get(key, ""), str) for key in keys)
    lead = finite(entry["lead"]) if "lead" in entry else None
    scale = Scale(entry["kind"], unit, origin, order, lead, clock, typed(entry.get("clock_place", 0), int))
    is_time = scale.kind in get_args(Kind) and scale.unit in UNITS and scale.clock_place >= 0 and bool(scale.start)
    require(is_time or scale == PERCENT, "a column's scale is amiss")
    return scale
