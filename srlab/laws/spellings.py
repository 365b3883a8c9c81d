"""Which laws a search's formula spells, by a look at its form and at the signs of its constants.

Reading all the laws takes a tenth of a second. So outlines.tsv says beforehand which operators each form has.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import permutations, product
from pathlib import Path
from typing import Any

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.laws.catalogue import Catalogue
from srlab.laws.law import Law

Arguments = tuple[Expression, ...]  # what stands for each of a law's inputs
OUTLINES = Path(__file__).with_name("outlines.tsv")
_NAMES = {code: name for name, code in op.OPCODES.items()} | {op.CONSTANT: "c", op.NUMBER: "n"}


@dataclass(frozen=True)
class Spelling:
    law: Law
    arguments: Arguments  # of the formula's first column and its second, called 0 and 1

    @cached_property
    def formula(self) -> Expression:
        is_plain = self.arguments == (Expression.variable(0),)
        return self.law.typical_formula if is_plain else self.law.as_searched(self.law.typical, self.arguments)

    @cached_property
    def signs(self) -> np.ndarray:
        """Of each free leaf, or 0 if the law's bounds leave it open."""
        others = (self.law.as_searched(values, self.arguments) for values in self.law.extremes())
        signs = np.sign([one.constants for one in (self.formula, *others) if one.form == self.formula.form])
        return signs[0] * (signs == signs[0]).all(axis=0)


class Spellings:
    """For any columns of one table."""

    def __init__(self, catalogue: Catalogue, from_origin: Callable[[Expression], Expression]) -> None:
        self.catalogue, self.from_origin = catalogue, from_origin
        self._by_columns: dict[tuple[int, ...], _Index] = {}
        self._by_ways: dict[tuple[Arguments, ...], _Index] = {}  # most columns are alike once they are renamed

    def of(self, formula: Expression, columns: tuple[int, ...]) -> list[Spelling]:
        """`columns` are the formula's."""
        renamed = {op.VARIABLE + column: op.VARIABLE + place for place, column in enumerate(columns)}
        index = self._by_columns.get(columns) or self._index_for(columns)
        alike = index.find([renamed.get(code, code) for code in formula.codes.tolist()], formula.values)
        return [spelling for spelling in alike if (spelling.signs * formula.constants >= 0).all()]

    def _index_for(self, columns: tuple[int, ...]) -> _Index:
        places: Any = {column: Expression.variable(place) for place, column in enumerate(columns)}
        ways = tuple(tuple(one.substitute(places) for one in way) for way in arguments_in(columns, self.from_origin))
        if ways not in self._by_ways:
            self._by_ways[ways] = _Index(self.catalogue.with_inputs(len(columns)), ways)
        return self._by_columns.setdefault(columns, self._by_ways[ways])


class _Index:
    """A law is read when a formula with its outline comes up. One with no outline on file is read at once."""

    def __init__(self, laws: Sequence[Law], ways: Sequence[Arguments]) -> None:
        self.by_form: defaultdict[bytes, list[Spelling]] = defaultdict(list)
        self.unread: defaultdict[str | None, list[Spelling]] = defaultdict(list)
        for way in ways:
            outlines = _stored_outlines() if all(len(argument) == 1 for argument in way) else {}
            for law in laws:
                self.unread[outlines.get(law.searched or law.formula)].append(Spelling(law, way))

    def find(self, codes: list[int], values: np.ndarray) -> list[Spelling]:
        for spelling in self.unread.pop(_outline(codes), []) + self.unread.pop(None, []):
            self.by_form[spelling.formula.form].append(spelling)
        return self.by_form.get(Expression(codes, values).form, [])


def arguments_in(columns: Sequence[int], from_origin: Callable[[Expression], Expression]) -> list[Arguments]:
    """The ways to put these columns into a law: in any order, and years also counted from their origin."""
    choices = [dict.fromkeys([column, from_origin(column)]) for column in map(Expression.variable, columns)]
    return [order for chosen in product(*choices) for order in permutations(chosen)]


def _outline(codes: list[int]) -> str:
    """A form's operators and numbers, in no order."""
    return " ".join(sorted([_NAMES[code] for code in codes if code in _NAMES]))


@cache
def _stored_outlines() -> dict[str, str]:
    return dict(line.split("\t") for line in OUTLINES.read_text(encoding="utf-8").splitlines()[1:])


def outlines_text() -> str:
    laws = Catalogue.load().laws
    lines = [f"{law.searched or law.formula}\t{_outline(law.typical_formula.codes.tolist())}\n" for law in laws]
    return "# Written by `python -m srlab.laws.spellings`.\n" + "".join(lines)


if __name__ == "__main__":
    OUTLINES.write_text(outlines_text(), encoding="utf-8")
