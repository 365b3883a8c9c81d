"""Which laws a search's formula spells, by a look at its form and at the signs of its constants.

Working those out for every law takes a third of a second, so spellings.tsv has them for the shipped ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import permutations, product
from pathlib import Path
from typing import Any

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.laws.catalogue import Catalogue
from srlab.laws.law import Law

Arguments = tuple[Expression, ...]  # what stands for each of a law's inputs
STORED = Path(__file__).with_name("spellings.tsv")
_WORDS = {code: name for name, code in op.OPCODES.items()} | {op.CONSTANT: "c"}


@dataclass(frozen=True)
class Spelling:
    law: Law
    arguments: Arguments  # of the formula's first column and its second, called 0 and 1

    @cached_property
    def key(self) -> str:
        way = ", ".join(_form_in_words(argument, range(2)) for argument in self.arguments)
        return f"{self.law.formula} | {self.law.searched} | {way}"

    @cached_property
    def form(self) -> str:
        return _form_in_words(self.law.as_searched(self.law.typical, self.arguments), range(2))

    @cached_property
    def signs(self) -> str:
        """Of each free leaf: +, -, or ? if the law's bounds leave it open."""
        law = self.law
        formulas = [law.as_searched(values, self.arguments) for values in (law.typical, *law.extremes())]
        signs = np.sign([one.constants for one in formulas if one.form == formulas[0].form])
        return "".join("?+-"[int(sign)] for sign in signs[0] * (signs == signs[0]).all(axis=0))

    def allows(self, constants: np.ndarray) -> bool:
        signs = _stored()[self.key][1] if self.key in _stored() else self.signs
        return not any(sign == ("-" if value > 0 else "+") for sign, value in zip(signs, constants.tolist()))


class Spellings:
    """For any columns of one table."""

    def __init__(self, catalogue: Catalogue, from_origin: Callable[[Expression], Expression]) -> None:
        self.catalogue, self.from_origin = catalogue, from_origin
        self._by_columns: dict[tuple[int, ...], dict[str, list[Spelling]]] = {}

    def of(self, formula: Expression, columns: tuple[int, ...]) -> list[Spelling]:
        """`columns` are the formula's."""
        if columns not in self._by_columns:
            places: Any = {column: Expression.variable(place) for place, column in enumerate(columns)}
            ways = (tuple(one.substitute(places) for one in way) for way in arguments_in(columns, self.from_origin))
            self._by_columns[columns] = _by_form(self.catalogue, tuple(ways))
        alike = self._by_columns[columns].get(_form_in_words(formula, columns), ())
        return [spelling for spelling in alike if spelling.allows(formula.constants)]


def arguments_in(columns: Sequence[int], from_origin: Callable[[Expression], Expression]) -> list[Arguments]:
    """The ways to put these columns into a law: in any order, and years also counted from their origin."""
    choices = [dict.fromkeys([column, from_origin(column)]) for column in map(Expression.variable, columns)]
    return [order for chosen in product(*choices) for order in permutations(chosen)]


@lru_cache(32)
def _by_form(catalogue: Catalogue, ways: tuple[Arguments, ...]) -> dict[str, list[Spelling]]:
    """Most columns are alike once they are renamed, and share this."""
    found, stored = defaultdict(list), _stored()
    for law, way in product(catalogue.with_inputs(len(ways[0])), ways):
        spelling = Spelling(law, way)
        found[stored[spelling.key][0] if spelling.key in stored else spelling.form].append(spelling)
    return dict(found)


def _form_in_words(formula: Expression, columns: Sequence[int]) -> str:
    """In prefix order, with no opcode, since those are never stored."""
    return " ".join(
        [
            _WORDS.get(code) or (repr(value) if code == op.NUMBER else "xz"[columns.index(code - op.VARIABLE)])
            for code, value in zip(formula.codes.tolist(), formula.values.tolist())
        ]
    )


@cache
def _stored() -> dict[str, tuple[str, str]]:
    rows = (line.split("\t") for line in STORED.read_text(encoding="utf-8").splitlines()[1:])
    return {key: (form, signs) for key, form, signs in rows}


def table() -> str:
    """What spellings.tsv should hold."""
    every = [
        Spelling(law, way) for law in Catalogue.load().laws for way in arguments_in(range(len(law.inputs)), lambda x: x)
    ]
    lines = [f"{spelling.key}\t{spelling.form}\t{spelling.signs}\n" for spelling in every]
    return "# Written by `python -m srlab.laws.spellings`: law and inputs, form, signs.\n" + "".join(lines)


if __name__ == "__main__":
    STORED.write_text(table(), encoding="utf-8")
