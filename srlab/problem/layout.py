"""Which parts of a formula are the search's own. A template, or a function that the user defined, fixes the rest.

A formula is always written out in full, so that whatever evaluates, stores or exports it needs no layout. The parts are
read back from it, and a part that stands in several places has the same constants in all.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, wraps
from itertools import accumulate
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.operators import CONSTANT, is_column

REMEMBERED = 512  # formulas

T = TypeVar("T")
Price = Callable[[Expression, int], float]  # of a form in so many columns


@dataclass(frozen=True)
class Reading:
    """One formula, taken apart."""

    parts: Sequence[Expression]  # each in variables of its own
    build: Callable[[Sequence[Expression]], Expression] = itemgetter(0)  # from the parts, and then the named constants
    tables: Callable[[np.ndarray], Sequence[np.ndarray]] | None = None  # from X, each part's; None if it is all one
    named: Sequence[Expression] = ()  # the constants to which the user gave names

    @property
    def is_whole(self) -> bool:
        """Whether its one part is the formula itself."""
        return self.tables is None

    def with_part(self, place: int, part: Expression) -> Expression:
        return self.build([*self.parts[:place], part, *self.parts[place + 1 :], *self.named])

    def on(self, X: np.ndarray) -> Iterable[tuple[Expression, np.ndarray]]:
        """Each part, with the values of its variables."""
        return zip(self.parts, self.tables(X) if self.tables else [X], strict=True)

    @property
    def owners(self) -> np.ndarray:
        """Which constant stands at each free leaf, counted from the left; -1 at the user's own numbers."""
        return self._numbered[0]

    @property
    def constants(self) -> list[np.ndarray]:
        """Which ones each part has, and then each named one: -1, if the formula does without that."""
        return self._numbered[1]

    def copies(self, node: int) -> list[int]:
        """Where an operator or number of the formula stands, with all that repeat it; nowhere, if it is the user's."""
        if self.is_whole:
            return [node]
        return np.flatnonzero(self._traced == self._traced[node]).tolist() if self._traced[node] < 0 else []

    @cached_property
    def _marked(self) -> list[Expression]:
        """With a negative code of its own for each node but the variables, which `build` lets pass."""
        pieces = *self.parts, *self.named
        firsts = accumulate(map(len, pieces), initial=1)
        return [
            Expression(np.where(is_column(piece.codes), piece.codes, -first - np.arange(len(piece))), piece.values)
            for piece, first in zip(pieces, firsts)
        ]

    @cached_property
    def _traced(self) -> np.ndarray:
        return self.build(self._marked).codes

    @cached_property
    def _numbered(self) -> tuple[np.ndarray, list[np.ndarray]]:
        pieces = zip(self._marked, (*self.parts, *self.named))
        marks = [marked.codes[piece.codes == CONSTANT].tolist() for marked, piece in pieces]
        free = set().union(*marks)
        leaves = [code for code in self._traced.tolist() if code in free or code == CONSTANT]
        numbers = {mark: number for number, mark in enumerate(dict.fromkeys(mark for mark in leaves if mark < 0))}
        owners, *constants = (np.array([numbers.get(m, -1) for m in some], np.int64) for some in (leaves, *marks))
        return owners, constants


class Layout:
    """By default, the whole formula is one part."""

    template_text: str | None = None
    names: tuple[str, ...] = ()  # of the constants that the user wrote
    decimals: frozenset[float] = frozenset()  # that the user wrote, which stand as free leaves but stay as they are

    def likeness(self, formula: Expression) -> Hashable:
        """Equal for formulas that read alike: of one form, with the same signs, and the same constants equal."""
        values = formula.constants.tolist()
        places = dict(zip(values, range(len(values))))
        return formula.form, *(value if value in self.decimals else (places[value], value > 0) for value in values)

    def read(self, formula: Expression) -> Reading:
        return Reading([formula])

    def allows(self, formula: Expression) -> bool:
        return True

    def canonical(self, formula: Expression) -> Expression:
        return canonical(formula)

    def price(self, formula: Expression, n_columns: int, of_form: Price) -> float:
        """In nats, for what the search had to choose."""
        return of_form(formula, n_columns)

    def edited(
        self, formula: Expression, X: np.ndarray, edit: Callable[[Expression, np.ndarray], Iterable[Expression]]
    ) -> Iterator[Expression]:
        """With one part at a time changed in each of the ways that `edit` gives."""
        reading = self.read(formula)
        for place, (part, table) in enumerate(reading.on(X)):
            yield from (reading.with_part(place, new) for new in edit(part, table))

    def varied(self, formula: Expression, edit: Callable[[Expression], Iterable[Expression]]) -> list[Expression]:
        """By an edit that speaks of the table's columns, wherever the layout allows its results."""
        return list(edit(formula))

    def rewritten(
        self, formula: Expression, X: np.ndarray, rewrite: Callable[[Expression, np.ndarray], Expression]
    ) -> Expression:
        """In every part. It is the same object, if each part is."""
        reading = self.read(formula)
        parts = [rewrite(part, table) for part, table in reading.on(X)]
        is_same = all(new is old for new, old in zip(parts, reading.parts))
        return formula if is_same else reading.build([*parts, *reading.named])


WHOLE = Layout()


@dataclass(frozen=True)
class _Alike:
    likeness: Hashable
    formula: Expression = field(compare=False)


def remembered(method: Callable[..., T]) -> Callable[..., T]:
    """For a method of something that has a `layout`, whose result no fit changes. Reading costs more than a fit."""

    @lru_cache(REMEMBERED)
    def of_alike(owner: Any, alike: _Alike, *more: Hashable) -> T:
        return method(owner, alike.formula, *more)

    @wraps(method)
    def of_formula(owner: Any, formula: Expression, *more: Hashable) -> T:
        return of_alike(owner, _Alike(owner.layout.likeness(formula), formula), *more)

    return of_formula
