"""One named curve. Its text is read only when it is needed, since most runs need few of the laws."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints, read_form
from srlab.expr.text import to_text

TITLE_ALIASES = 2
_NOT_CALLED = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()")


@dataclass(frozen=True)
class Law:
    name: str
    formula: str  # as for --formula, with its hints
    field: str = "general"
    fame: float = 10.0  # how often it is met, where a straight line has 100
    inputs: tuple[str, ...] = ("x",)
    searched: str = ""  # the same function, spelled so that its constants fold to as few numbers as can be
    also: tuple[str, ...] = ()  # "name", or "name: formula" if that name has constants of its own

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(other.partition(":")[0].strip() for other in self.also)

    @property
    def title(self) -> str:
        return f"{self.name} ({', '.join(self.aliases[:TITLE_ALIASES])})" if self.also else self.name

    def called(self, name: str) -> Law:
        """Under any of its names."""
        if name == self.name:
            return self
        others = list(self.also)
        formula = others.pop(self.aliases.index(name)).partition(":")[2].strip()
        renamed = replace(self, name=name, also=(f"{self.name}: {self.formula}", *others))
        return replace(renamed, formula=formula, searched="") if formula else renamed

    @cached_property
    def n_constants(self) -> int:
        return len(self.constants)

    @property
    def constants(self) -> set[str]:
        """Their names, without the cost of reading the formula."""
        return set(_NOT_CALLED.findall(self.formula)) - {"pi", "π", *self.inputs}

    @property
    def form(self) -> Form:
        """Its columns are the law's inputs."""
        return self._read[0]

    @property
    def hints(self) -> Hints:
        return self._read[1]

    def form_in(self, arguments: Sequence[Expression], width: int, taken: Collection[str]) -> Form:
        """Of these formulas in a table's columns. No constant keeps a name that is `taken`."""
        names = list(self.form.names)
        for place, name in enumerate(self.form.names):
            while name in taken or name in names[:place] + names[place + 1 :]:
                name += "_"
            names[place] = name
        constants = [Expression.variable(width + place) for place in range(len(names))]
        return Form(self.form.expression.substitute([*arguments, *constants]), width, tuple(names))

    def text(self, symbols: Sequence[str]) -> str:
        """With these in place of its inputs."""
        form = self.form_in(list(map(Expression.variable, range(len(symbols)))), len(symbols), symbols)
        return to_text(form.expression, [*symbols, *form.names])

    def as_searched(self, values: np.ndarray, arguments: Sequence[Expression] | None = None) -> Expression:
        """At these constants, as a search holds it: canonical, and each free leaf a constant of its own."""
        formula = self._searched_form.at(values)
        return canonical(formula if arguments is None else formula.substitute(arguments))

    @cached_property
    def typical(self) -> np.ndarray:
        """Constants within the bounds, with no coincidence among them."""
        return self._inside(0.5 + np.sqrt(np.arange(2, 2 + len(self.form.names)) + 0.1) / 7)

    @cached_property
    def typical_formula(self) -> Expression:
        return self.as_searched(self.typical)

    def extremes(self) -> Iterator[np.ndarray]:
        """The typical constants, with one at a time far down and far up."""
        for share in (0.03, 0.97):
            yield from np.where(np.eye(len(self.typical), dtype=bool), self._inside(np.array(share)), self.typical)

    def _inside(self, share: np.ndarray) -> np.ndarray:
        """So far from the lower bound to the upper. An infinite range is squeezed to make that possible."""
        low, high, share = self.hints.low, self.hints.high, np.minimum(share, 0.97 + share / 1000)
        with np.errstate(invalid="ignore"):
            places = low + (high - low) * share, low + share / (1 - share), high - (1 - share) / share
        return np.select(np.isfinite(places), places, np.tan(np.pi * (share - 0.5)))

    @cached_property
    def _read(self) -> tuple[Form, Hints]:
        return read_form(self.formula, {name: place for place, name in enumerate(self.inputs)}, len(self.inputs), {})

    @cached_property
    def _searched_form(self) -> Form:
        if not self.searched:
            return self.form
        known = {name: place for place, name in enumerate(self.inputs + self.form.names)}
        form = read_form(self.searched, known, len(known), {})[0]
        if form.names:
            raise InputError(f"'searched' has {form.names[0]}, which is not in the formula")
        return replace(self.form, expression=form.expression)
