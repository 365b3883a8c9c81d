"""The layout of formulas that may call the user's own functions: the arguments are the search's, and what is around."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical, exact
from srlab.expr.expression import Expression
from srlab.expr.form import Definition, Definitions
from srlab.expr.patterns import Node, captured, from_nodes, nodes_of, spliced, table_of
from srlab.problem.layout import Layout, Price, Reading

MAX_SEARCHED = 60  # nodes of a definition; a longer one is past the size of any formula that a search writes
CALLS = 1 << 20  # the number of the first variable that stands for a call, past any table's columns


class _Tree(NamedTuple):
    """A formula with a variable in the place of each call."""

    outer: Expression
    calls: tuple[tuple[Definition, tuple["_Tree", ...]], ...]

    def trees(self) -> Iterator["_Tree"]:
        yield self
        for _, arguments in self.calls:
            for argument in arguments:
                yield from argument.trees()

    def inputs(self, parts: Iterator[Expression]) -> dict[int, Expression]:
        """What each variable of its own part stands for, given the parts that follow that."""
        columns = [Expression.variable(column) for column in self.outer.variables if column < CALLS]
        calls = [
            spliced(own.body, {place: argument.build(parts) for place, argument in enumerate(arguments)})
            for own, arguments in self.calls
        ]
        return dict(enumerate(columns + calls))

    def build(self, parts: Iterator[Expression]) -> Expression:
        return spliced(next(parts), self.inputs(parts))

    @property
    def part(self) -> Expression:
        return spliced(self.outer, {old: Expression.variable(new) for new, old in enumerate(self.outer.variables)})


class Defined(Layout):
    def __init__(self, defined: Definitions) -> None:
        searched = (own for own in defined.values() if 1 < len(own.body) <= MAX_SEARCHED)
        self.functions = sorted(searched, key=lambda own: -len(own.body))  # one that is made of another comes first
        self.decimals = frozenset(value for own in self.functions for value in own.body.constants.tolist())
        self._patterns = [(own, nodes_of(own.body)) for own in self.functions]

    def read(self, formula: Expression) -> Reading:
        if not (tree := _tree(self, formula)).calls:
            return Reading([formula])
        trees = list(tree.trees())
        parts = [one.part for one in trees]

        def tables(X: np.ndarray) -> list[np.ndarray]:
            inputs = (one.inputs(iter(parts[place:])) for place, one in enumerate(trees, 1))
            return [table_of(own.values(), X) for own in inputs]

        return Reading(parts, lambda pieces: tree.build(iter(pieces)), tables)

    def canonical(self, formula: Expression) -> Expression:
        for _ in range(2):  # an argument may fold to a number with which the call is none
            reading = self.read(formula)
            formula = reading.build(list(map(canonical, reading.parts)))
            if reading.is_whole:
                break
        return formula

    def price(self, formula: Expression, n_columns: int, of_form: Price) -> float:
        """A call costs what the commonest function does, and the choice among them all; or less, as it is written."""
        plain = of_form(formula, n_columns)
        if not (tree := _tree(self, formula)).calls:
            return plain
        extras: list[float] = []

        def as_exponentials(tree: _Tree) -> Expression:
            calls = {}
            for place, (_, arguments) in enumerate(tree.calls, CALLS):
                inside, *others = sorted(map(as_exponentials, arguments), key=lambda one: not one.variables)
                if any(len(one.constants) and not one.variables for one in others):
                    inside = _scaled(inside)
                extras.append(math.log(1 + len(self.functions)))
                extras.extend(of_form(one, n_columns) if one.variables else _number_cost(one) for one in others)
                calls[place] = Expression.apply(op.EXP, inside)
            return spliced(tree.outer, calls)

        return min(plain, of_form(as_exponentials(tree), n_columns) + sum(extras))

    def _tree(self, nodes: list[Node]) -> _Tree:
        outer, calls, node = list[Node](), dict[tuple[Definition, tuple[_Tree, ...]], int](), 0
        while node < len(nodes):
            for own, pattern in self._patterns:
                if pattern[0] == nodes[node] and (match := captured(pattern, nodes, node)) and _is_call(match[0]):
                    call = own, tuple(self._tree(match[0][place]) for place in range(own.arity))
                    outer.append((op.VARIABLE + CALLS + calls.setdefault(call, len(calls)), 0.0))
                    node = match[1]
                    break
            else:
                outer.append(nodes[node])
                node += 1
        return _Tree(from_nodes(outer), tuple(calls))


@lru_cache(64)
def _tree(layout: Defined, formula: Expression) -> _Tree:
    return layout._tree(nodes_of(formula))


def _is_call(arguments: dict[int, list[Node]]) -> bool:
    """With no column, or with a 0 or 1 for an argument, it is better simplified."""
    is_trivial = any(nodes in ([(op.NUMBER, 0)], [(op.NUMBER, 1)]) for nodes in arguments.values())
    return not is_trivial and any(op.is_column(code) for nodes in arguments.values() for code, _ in nodes)


def _scaled(argument: Expression) -> Expression:
    """With a free factor, as the function's own constant may be. An exact number must still be paid for."""
    return (
        argument
        if argument.nodes(op.NUMBER)
        else canonical(Expression.apply(op.MUL, Expression.constant(1.0), argument))
    )


def _number_cost(number: Expression) -> float:
    """Free or exact, at even odds. The fractions p/q share their half as 1/(pq)**2."""
    exact_ones: Sequence[float] = number.values[number.codes == op.NUMBER].tolist()
    fractions = (Fraction(3 if value == math.pi else exact(value)) for value in exact_ones)
    return math.log(2) + sum(2 * math.log(abs(one.numerator or 1) * one.denominator) for one in fractions)
