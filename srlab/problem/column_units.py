"""Each column's unit: as it is given, or else as its header or its cells have it."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from srlab.errors import InputError
from srlab.problem.units import Unit, Units
from srlab.tables.names import find_column, name_and_unit
from srlab.tables.rows import name_some
from srlab.tables.scales import Scale
from srlab.tables.table import Table
from srlab.tables.unit_text import powers_in

_TEMPERATURE = r"(?i:temp)|^[Δd]?T(?![a-z]{4})"
# What only the column's name can settle. With none of these names, a header's is not understood.
_AMBIGUOUS = {
    "C": {_TEMPERATURE: "°C", r"(?i:charge|^q)": "C"},
    "F": {_TEMPERATURE: "°F", r"(?i:capacit)|^C(?![a-z])": "F"},
    "AU": {r"(?i:dist|axis|radius|helion|orbit|sep|^[adr]$)": "au"},  # or absorbance, or arbitrary units
    "ms^-1": {r"(?i:speed|velo|^[uv]$)": "m/s"},
    "ms^-2": {"": "m/s^2"},
}
_MULTIPLES = "K", "M"  # `12K` may be twelve thousand
_PAIRS = {"min": "max", "in": "out", "L": "R", "A": "B", "M": "F", "1": "2"}  # `T (min)` beside `T (max)` is no time


def read_units(
    table: Table, given: Mapping[Any, Any] | None, target_unit: Any, strict: bool
) -> tuple[Units | None, tuple[str, ...]]:
    """And notes. `given` goes by a column's name or place, and may name the target. None if no unit is known."""
    scale = next((table.scales[name] for name in table.scales.keys() - set(table.columns)), None)
    texts = _by_place(table, {} if given is None else given)
    texts |= {} if target_unit is None else {len(table.columns): target_unit}
    units, unread = list[Unit | None](), []
    parts = {header: name_and_unit(header) for header in (*table.headers, *table.columns, table.target)}
    written = set(parts.values())
    quantities = {name for header, (name, text) in parts.items() if not _is_slashed(header, text)}
    for place, header in enumerate((*table.columns, table.target)):
        name, text = parts[header]
        if place in texts:
            units.append(_given(texts[place], header, name))
        elif own := table.scales.get(header) if place < len(table.columns) else scale:
            units.append(_of_scale(own))
        elif (in_cells := table.cell_units.get(header)) and not text:
            units.append(None if in_cells in _MULTIPLES else _in_header(in_cells, name))
        elif not text or (name, _PAIRS.get(text)) in written or (text in parts and f"{name}({text})" == header):
            units.append(None)  # the last is a function of another column, as in F(s)
        elif _is_slashed(header, text) and not quantities.isdisjoint((name, text)):
            units.append(None)  # a ratio, as `P / V` is beside P or V
        else:
            units.append(_in_header(text, name))
            unread += [header] * (units[-1] is None)
    notes = (f"understood no unit in {name_some(unread)}; if there is one, give it with --units",) * bool(unread)
    return (Units(tuple(units[:-1]), units[-1], strict) if strict or any(units) else None), notes


def _is_slashed(header: str, unit: str) -> bool:
    return bool(unit) and header.endswith((f"/{unit}", f"/ {unit}"))


def _by_place(table: Table, given: Mapping[Any, Any]) -> dict[int, Any]:
    """The target's place is after the inputs'. A column of the file that is not fitted needs no unit."""
    if not isinstance(given, Mapping):
        raise InputError(f"units must map columns to their units, as {{'v': 'km/h'}} does, not {str(given)[:60]!r}")
    fitted, texts = [*table.columns, table.target], dict[int, Any]()
    for column, text in given.items():
        if (place := _place(column, fitted, table)) is not None and texts.setdefault(place, text) != text:
            raise InputError(f"the column {fitted[place]!r} is given two units, {texts[place]!r} and {text!r}")
    return texts


def _place(column: Any, fitted: Sequence[str], table: Table) -> int | None:
    if isinstance(column, Integral):
        if not 0 <= int(column) < len(table.columns):
            raise InputError(f"there is no column {column}; those of X are 0 to {len(table.columns) - 1}")
        return int(column)
    if column in table.symbols and column not in (*fitted, *table.headers):
        return table.symbols.index(column)
    # A target of times has its scale added to its header.
    others = [header for header in table.headers if header not in fitted and not table.target.startswith(f"{header} (")]
    name = find_column(str(column), list(dict.fromkeys([*fitted, *others])))
    return fitted.index(name) if name in fitted else None


def _given(text: Any, header: str, name: str) -> Unit | None:
    """None leaves it unknown, whatever the header says. One of Pint's own units serves as well as its text."""
    if text is None:
        return None
    if (powers := powers_in(_settled(str(text), name) or str(text), any_word=True)) is None:
        raise InputError(
            f"cannot read {str(text)[:60]!r} as the unit of {header!r}; "
            "write it as km/h, kg*m**2/s**2 or degC, or 1 for no dimension"
        )
    return Unit.of(powers)


def _in_header(text: str, name: str) -> Unit | None:
    powers = powers_in(_settled(text, name))
    return None if powers is None else Unit.of(powers)


def _settled(text: str, name: str) -> str:
    """Empty if it stays ambiguous."""
    readings = _AMBIGUOUS.get(re.sub(r"\^?[-−⁻]([12¹²])$", lambda end: "^-" + "12"[end[1] in "2²"], text), {"": text})
    return next((unit for names, unit in readings.items() if re.search(names, name)), "")


def _of_scale(scale: Scale) -> Unit | None:
    return _in_header(scale.unit.removesuffix("s") or "1", "")
