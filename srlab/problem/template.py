"""The layout of a template: only the bodies of its unknown functions are the search's."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression, as_columns
from srlab.expr.patterns import Node, captured, from_nodes, nodes_of, spliced, table_of
from srlab.expr.template_text import Skeleton
from srlab.problem.layout import WHOLE, Layout, Price, Reading, remembered

_CONSTANT, _TRIVIAL = Expression.constant(1.0), (Expression.number(0), Expression.number(1))


class Filling(NamedTuple):
    bodies: tuple[Expression, ...]  # the variables of each are its arguments
    named: tuple[Expression, ...]  # a leaf for each of the template's own constants

    def having(self, function: int, body: Expression) -> "Filling":
        return self._replace(bodies=(*self.bodies[:function], body, *self.bodies[function + 1 :]))


class Template(Layout):
    """`inner` is the layout of each body."""

    def __init__(self, skeleton: Skeleton, inner: Layout = WHOLE) -> None:
        self.skeleton, self.inner, self.width = skeleton, inner, skeleton.form.width
        self.template_text = skeleton.text
        self.names, (start, low, high) = skeleton.form.names, skeleton.hints
        margin = np.minimum((high - low) / 2, 1.0)
        self.start = tuple(
            map(Expression.constant, np.where(np.isnan(start), np.clip(1.0, low + margin, high - margin), start))
        )
        pieces = skeleton.form.expression, *(argument for call in skeleton.calls for argument in call.arguments)
        self.decimals = inner.decimals.union(*(piece.constants.tolist() for piece in pieces))
        self._columns = [  # for the prior, which knows the table's columns by their numbers
            {i: one if len(one) == 1 else Expression.variable(self.width + i) for i, one in enumerate(arguments)}
            for arguments in map(skeleton.arguments_of, range(len(skeleton.functions)))
        ]

    def written(self, filling: Filling) -> Expression:
        return spliced(self.skeleton.form.expression, self.meanings(filling))

    def meanings(self, filling: Filling) -> dict[int, Expression]:
        """Of the skeleton's variables for constants and calls."""
        calls = zip(self.skeleton.calls, self.arguments(filling))
        bodies = (spliced(filling.bodies[call.function], dict(enumerate(own))) for call, own in calls)
        return dict(enumerate([*filling.named, *bodies], self.width))

    def filling(self, formula: Expression) -> Filling | None:
        """None, if the formula does not obey the template."""
        return _filling(self, formula)

    def arguments(self, filling: Filling) -> list[Sequence[Expression]]:
        """Of each call, in the table's columns."""
        named = dict(enumerate(filling.named, self.width))
        return [[spliced(one, named) if named else one for one in call.arguments] for call in self.skeleton.calls]

    def table(self, filling: Filling, function: int, X: np.ndarray) -> np.ndarray:
        """Its arguments' values at one call after another."""
        arguments = self.arguments(filling)
        return as_columns(np.vstack([table_of(arguments[call], X) for call in self.skeleton.calls_of(function)])).T

    @property
    def layout(self) -> Layout:
        return self

    @remembered
    def allows(self, formula: Expression) -> bool:
        return self.filling(formula) is not None

    def read(self, formula: Expression) -> Reading:
        return _reading(self, formula)

    def canonical(self, formula: Expression) -> Expression:
        """A constant, with which every search begins, stands for constant functions."""
        if (filling := self.filling(formula)) is None:
            bodies = formula, *[Expression.number(1)] * (len(self.skeleton.functions) - 1)
            return self.written(Filling(bodies, self.start)) if formula.codes[0] == op.CONSTANT else formula
        return self.written(filling._replace(bodies=tuple(map(self.inner.canonical, filling.bodies))))

    def varied(self, formula: Expression, edit: Callable[[Expression], Iterable[Expression]]) -> list[Expression]:
        """Each function is edited as it stands at its first call."""
        if (filling := self.filling(formula)) is None:
            return []
        found, skeleton, meanings = [], self.skeleton, self.meanings(filling)
        for function in range(len(filling.bodies)):
            edits = edit(meanings[skeleton.first_call + skeleton.calls_of(function)[0]])
            bodies = (_body(nodes_of(new), skeleton.arguments_of(function), self.width, {}) for new in edits)
            found += [self.written(filling.having(function, from_nodes(body))) for body in bodies if body]
        return found

    def price(self, formula: Expression, n_columns: int, of_form: Price) -> float:
        """Each function is a law in its own arguments. One that is 0 or 1 is as probable as any constant."""
        if (filling := self.filling(formula)) is None:
            return of_form(formula, n_columns)
        bodies = zip((_CONSTANT if body in _TRIVIAL else body for body in filling.bodies), self._columns)
        return sum(self.inner.price(spliced(body, columns), len(columns), of_form) for body, columns in bodies)


@lru_cache(64)
def _filling(template: Template, formula: Expression) -> Filling | None:
    skeleton, width = template.skeleton, template.width
    if not (match := captured(nodes_of(skeleton.form.expression), nodes_of(formula), 0, width)):
        return None
    found, bodies, is_clear = match[0], [], True
    for function in range(len(skeleton.functions)):
        calls = skeleton.calls_of(function)
        readings = [_body(found[skeleton.first_call + c], skeleton.calls[c].arguments, width, found) for c in calls]
        if not all(readings):
            return None
        # Arguments may overlap at one call, as x and x*y do. The longest reading may then still hold at all of them.
        is_clear = is_clear and all(reading == readings[0] for reading in readings)
        bodies.append(from_nodes(sorted(readings, key=len)[-1]))
    named = tuple(from_nodes(found[i]) if i in found else start for i, start in enumerate(template.start, width))
    filling = Filling(tuple(bodies), named)
    holds = all(leaf.codes[0] == op.CONSTANT for leaf in named) and (is_clear or template.written(filling) == formula)
    return filling if holds else None


def _body(nodes: list[Node], arguments: Sequence[Expression], width: int, named: dict[int, list[Node]]) -> list[Node]:
    """With variables in the arguments' places; empty, if it has other columns. It adds the constants that it meets."""
    patterns = sorted(enumerate(map(nodes_of, arguments)), key=lambda pair: -len(pair[1]))
    heads, body, node = {pattern[0][0] for _, pattern in patterns}, list[Node](), 0
    while node < len(nodes):
        for place, pattern in patterns if nodes[node][0] in heads else ():
            match = captured(pattern, nodes, node, width)
            if match and all(own[0][0] == op.CONSTANT and named.get(i, own) == own for i, own in match[0].items()):
                named.update(match[0])
                body.append((op.VARIABLE + place, 0.0))
                node = match[1]
                break
        else:
            if op.is_column(nodes[node][0]):
                return []
            body.append(nodes[node])
            node += 1
    return body


@lru_cache(64)
def _reading(template: Template, formula: Expression) -> Reading:
    if (filling := template.filling(formula)) is None:
        return Reading([formula])
    inner = list(map(template.inner.read, filling.bodies))
    spans = list(pairwise(accumulate((len(reading.parts) for reading in inner), initial=0)))

    def build(pieces: Sequence[Expression]) -> Expression:
        bodies = (reading.build(pieces[start:end]) for reading, (start, end) in zip(inner, spans))
        return template.written(Filling(tuple(bodies), tuple(pieces[spans[-1][1] :])))

    def tables(X: np.ndarray) -> list[np.ndarray]:
        return [own for i, reading in enumerate(inner) for _, own in reading.on(template.table(filling, i, X))]

    return Reading([part for reading in inner for part in reading.parts], build, tables, filling.named)
