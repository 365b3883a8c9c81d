"""Symbols for columns: as close to their headers as SymPy's plain `parse_expr` allows, and one for each."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

# `parse_expr` looks names up in these before it makes them symbols. SymPy itself is slow to import.
_SYMPY_NAMES = Path(__file__).with_name("sympy_names.txt").read_text("utf-8").split()
_RESERVED = {*keyword.kwlist, *vars(builtins), *_SYMPY_NAMES}
_UNIT = re.compile(r"(?<=\w)\s*(\(.*\)|\[.*\])$")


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
    """The header as one word, with no unit."""
    name = _UNIT.sub("", unicodedata.normalize("NFKC", column))
    name = "".join(letter if letter.isalnum() and f"x{letter}".isidentifier() else " " for letter in name)
    name = "_".join(name.split())
    return name if name.isidentifier() else f"x{name}"


def _symbol(column: str) -> str:
    name = plain_name(column)
    return f"{name}_" if name in _RESERVED else name
