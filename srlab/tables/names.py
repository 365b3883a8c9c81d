"""The names of columns, and their symbols: as close to the headers as SymPy's plain `parse_expr` allows."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from srlab.errors import InputError
from srlab.options import unknown
from srlab.tables.unit_text import powers_in

# `parse_expr` looks names up in these before it makes them symbols. SymPy itself is slow to import.
_SYMPY_NAMES = Path(__file__).with_name("sympy_names.txt").read_text("utf-8").split()
_RESERVED = {*keyword.kwlist, *vars(builtins), *_SYMPY_NAMES}
_UNIT = re.compile(r"(?<=\w)\s*(\(.*\)|\[.*\])$")
_FUNCTION = re.compile(r"(?i:log\d*|lg|ln|exp|sqrt|a?(sin|cos|tan))(?![^\W_])")


def symbols_for(columns: Sequence[str]) -> list[str]:
    """`T (°C)` becomes `T`, `wire length` becomes `wire_length`, and `E`, which SymPy knows, becomes `E_`."""
    wishes = [_symbol(column) for column in columns]
    # A header that is a symbol already keeps its name, wherever it stands.
    order = sorted(range(len(columns)), key=lambda i: wishes[i] != columns[i])
    symbols, taken = list(wishes), set()
    for i in order:
        number = 1
        while symbols[i] in taken:
            number += 1
            symbols[i] = f"{wishes[i].rstrip('_')}_{number}"
        taken.add(symbols[i])
    return symbols


def plain_name(column: str) -> str:
    """The header as one word, with no unit in brackets."""
    if column.isascii() and column.isalnum() and column.isidentifier():  # a table may have very many
        return column
    name = _UNIT.sub("", unicodedata.normalize("NFKC", column))
    name = "".join(letter if letter.isalnum() and f"x{letter}".isidentifier() else " " for letter in name)
    name = "_".join(name.split())
    return name if name.isidentifier() else f"x{name}"


def name_and_unit(header: str) -> tuple[str, str]:
    """Of `T (°C)`, `v [km/h]`, `a / m s^-2` or `t/s`. What is in brackets may be no unit; with none, it is empty."""
    header, depth = header.strip(), 0
    if header.isalnum() or _FUNCTION.match(header):  # the unit of `log P (Pa)` is that of P
        return header, ""
    name, _, unit = header.partition(" / ")
    if powers_in(unit):
        return name, unit
    name, _, unit = header.partition("/")
    # `q/m` and `x/L` are more often ratios, and `m/s` and `g/mL` are units alone.
    if len(name) == 1 and name not in "1mg" and (unit[1:] or unit in ("s", "K")) and powers_in(unit):
        return name, unit
    for place in reversed(range(1, len(header) if header.endswith((")", "]")) else 0)):
        depth += (header[place] in ")]") - (header[place] in "([")
        if not depth:
            return header[:place].strip(" /"), header[place + 1 : -1].strip()
    return header, ""


def distinct_names(headers: Sequence[str], notes: list[str]) -> list[str]:
    names: list[str] = []
    for place, header in enumerate(headers, 1):
        name = header or f"column{place}"
        while name in names:
            name = f"{name} {place}"
        if header and name != header:
            notes.append(f"two columns are named {header!r}; the one in place {place} is now {name!r}")
        names.append(name)
    return names


def find_column(wanted: str, names: list[str]) -> str:
    """The column with this header or, failing that, the only one with it in another case or as its symbol."""
    if wanted in names:
        return wanted
    folded = " ".join(wanted.split()).casefold()
    matches = [name for name in names if folded in (name.casefold(), symbols_for([name])[0].casefold().rstrip("_"))]
    matches = matches or [name for name in names if folded.lstrip("%# ") == name.casefold().lstrip("%# ")]
    if len(matches) > 1:
        raise InputError(f"{wanted!r} could be any of the columns {', '.join(map(repr, matches))}")
    if not matches:
        raise unknown("column", wanted, names)
    return matches[0]


def _symbol(column: str) -> str:
    name = plain_name(column)
    return f"{name}_" if name in _RESERVED else name
