"""The laws of laws.toml and of the user's files, by name."""

from __future__ import annotations

import difflib
import math
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from srlab.errors import InputError
from srlab.laws.law import Law
from srlab.options import unknown

MAX_INPUTS = 2
MAX_FILE_SIZE = 1_000_000
_KINDS = {"formula": str, "field": str, "fame": int | float, "inputs": list, "searched": str, "also": list}
_WANTED = {str: "text", int | float: "a number", list: "a list of texts"}
_GENERIC_ENDING = re.compile(r"s?(law|equation|model|curve|function|isotherm|kinetics)$")


class Catalogue:
    def __init__(self, laws: Iterable[Law], own: Iterable[Law] = ()) -> None:
        self.own = tuple(own)  # the user's, which go first
        self.laws = (*self.own, *laws)
        self._by_inputs = {n: [law for law in self.laws if len(law.inputs) == n] for n in range(1, MAX_INPUTS + 1)}

    @classmethod
    def load(cls, files: Iterable[str | os.PathLike[str]] = (), shipped: bool = True) -> Catalogue:
        """The laws of these files, and the shipped ones whose names those leave free."""
        own: dict[str, Law] = {}
        for file in files:
            for law in _users_laws(Path(file)):
                if own.setdefault(_key(law.name), law) != law:
                    raise InputError(f"{file} has a second law called {law.name!r}")
        if shipped and not own:
            return _shipped()
        others = _shipped().laws if shipped else ()
        return cls((law for law in others if _key(law.name) not in own), own.values())

    def find(self, name: str) -> Law | None:
        """By any of its names, whatever the case, accents, spaces and hyphens, with or without a word like "law"."""
        key = _key(name)
        for spelling in key, key + "law", _GENERIC_ENDING.sub("", key):
            if spelling in self._by_name:
                name, law = self._by_name[spelling]
                return law.called(name)
        return None

    def nearest(self, name: str) -> list[str]:
        """The names that a misspelt or shortened one may stand for."""
        key = _GENERIC_ENDING.sub("", _key(name))
        longer = [known for known in self._by_name if len(key) > 4 and key in known]
        close = difflib.get_close_matches(key, self._by_name, cutoff=0.75)
        return [self._by_name[known][0] for known in dict.fromkeys(close + longer)][:3]

    def with_inputs(self, count: int) -> list[Law]:
        return self._by_inputs.get(count, [])

    @property
    def constants(self) -> frozenset[str]:
        """The names that a recognised law's constants can have. One that a column has taken gains an underscore."""
        return frozenset(name + ending for law in self.laws for name in law.constants for ending in ("", "_"))

    @cached_property
    def _by_name(self) -> dict[str, tuple[str, Law]]:
        return {_key(name): (name, law) for law in reversed(self.laws) for name in (*law.aliases, law.name)}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name.casefold()))


@cache
def _shipped() -> Catalogue:
    entries = tomllib.loads(Path(__file__).with_name("laws.toml").read_text(encoding="utf-8"))
    return Catalogue(_law(name, entry) for name, entry in entries.items())


def _law(name: str, entry: dict[str, Any]) -> Law:
    fields: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}
    return Law(name, **fields)


def _users_laws(file: Path) -> Iterator[Law]:
    try:
        with file.open("rb") as stream:
            if len(content := stream.read(MAX_FILE_SIZE + 1)) > MAX_FILE_SIZE:
                raise InputError(f"it is larger than {MAX_FILE_SIZE:,} bytes")
        entries = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the laws in {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read the laws in {file}, which must be TOML in UTF-8: {error}") from None
    if not entries:
        raise InputError(f"{file} holds no law")
    for name, entry in entries.items():
        try:
            yield _checked(name, entry)
        except InputError as error:
            raise InputError(f"the law {name!r} in {file}: {error}") from None


def _checked(name: str, entry: Any) -> Law:
    if not isinstance(entry, dict) or "formula" not in entry:
        raise InputError("a law is a line with its [name], and under it a line such as formula = 'a*x/(b + x)'")
    for key, value in entry.items():
        if key not in _KINDS:
            raise unknown("key", key, _KINDS)
        texts = value if isinstance(value, list) else []
        if not isinstance(value, _KINDS[key]) or not all(isinstance(text, str) for text in texts):  # type: ignore[arg-type]
            raise InputError(f"{key} must be {_WANTED[_KINDS[key]]}, not {value!r}")
    law = _law(name, entry)
    if not 0 < law.fame < math.inf:
        raise InputError(f"fame must be above zero, not {law.fame}")
    if not 0 < len(set(law.inputs)) == len(law.inputs) <= MAX_INPUTS:
        raise InputError("it must have one input, or two different ones")
    for called in (law.name, *law.aliases):
        if not (_key(called) and called.isprintable()):
            raise InputError(f"{called!r} is no name")
        variant = law.called(called)
        if "=" in variant.formula.partition(";")[0]:
            raise InputError("give only the right side of the formula")
        if missing := [one for place, one in enumerate(law.inputs) if place not in variant.form.expression.variables]:
            raise InputError(f"{variant.formula!r} has no {missing[0]}; name its inputs, as in inputs = ['t']")
    points = np.geomspace([1e-2, 3e-2], [1e3, 2e2], 30)[:, : len(law.inputs)]
    written, searched = law.form.at(law.typical)(points), law.as_searched(law.typical)(points)
    if not np.allclose(written[np.isfinite(written)], searched[np.isfinite(written)], rtol=1e-6, atol=1e-9):
        raise InputError("'searched' is not the same function as the formula")
    return law
