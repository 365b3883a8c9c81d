"""Which laws a search's formula spells, by a look at its form and at the signs of its constants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.laws.catalogue import Catalogue
from srlab.laws.law import Law

Arguments = tuple[Expression, ...]  # what stands for each of a law's inputs
_FUNCTIONS = {code: name for name, code in op.OPCODES.items() if op.is_function(code)}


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
    """The laws are read a few at a time, as formulas that might spell them come up."""

    def __init__(self, catalogue: Catalogue, from_origin: Callable[[Expression], Expression]) -> None:
        self.catalogue, self.from_origin = catalogue, from_origin
        self._by_form: defaultdict[bytes, list[Spelling]] = defaultdict(list)
        self._outlines: set[tuple] = set()
        self._entered: set[tuple[str, Arguments]] = set()

    def of(self, formula: Expression, columns: tuple[int, ...]) -> list[Spelling]:
        """`columns` are the formula's."""
        renamed = {op.VARIABLE + column: op.VARIABLE + place for place, column in enumerate(columns)}
        codes = [renamed.get(code, code) for code in formula.codes.tolist()]
        functions = frozenset(map(_FUNCTIONS.__getitem__, _FUNCTIONS.keys() & codes))
        if (outline := (columns, codes.count(op.CONSTANT), functions)) not in self._outlines:
            self._outlines.add(outline)
            self._enter(*outline)
        alike = self._by_form.get(Expression(codes, formula.values).form, ())
        return [spelling for spelling in alike if (spelling.signs * formula.constants >= 0).all()]

    def _enter(self, columns: tuple[int, ...], leaves: int, functions: frozenset[str]) -> None:
        places: Any = {column: Expression.variable(place) for place, column in enumerate(columns)}
        choices = [tuple(one.substitute(places) for one in each) for each in arguments_in(columns, self.from_origin)]
        for law in self.catalogue.with_inputs(len(columns)):
            if law in self.catalogue.own or (law.n_constants <= leaves and law.functions == functions):
                for arguments in choices:
                    if (law.name, arguments) not in self._entered:
                        self._entered.add((law.name, arguments))
                        spelling = Spelling(law, arguments)
                        self._by_form[spelling.formula.form].append(spelling)


def arguments_in(columns: Sequence[int], from_origin: Callable[[Expression], Expression]) -> list[Arguments]:
    """The ways to put these columns into a law: in any order, and years also counted from their origin."""
    choices = [dict.fromkeys([column, from_origin(column)]) for column in map(Expression.variable, columns)]
    return [order for chosen in product(*choices) for order in permutations(chosen)]
