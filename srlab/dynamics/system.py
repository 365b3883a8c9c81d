"""A right side for each state, and the constants that they share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srlab.dynamics.flow import Program
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints
from srlab.fitting.terms import expanded, product_of, sum_of
from srlab.scoring.rates import processes

UNTIED = 1e-9  # constants that differ by this share are two


def in_numbers(form: Form, values: np.ndarray) -> Expression:
    """A constant's minus sign goes into its value."""
    side = form.at(values)
    for node in reversed(side.nodes(op.NEG)):
        if side.codes[node + 1] == op.CONSTANT:
            side = side.replace(node, Expression.constant(-side.values[node + 1]))
    return side


@dataclass(frozen=True)
class Known:
    """What the user gave. The forms have the same names, and are None for the sides to be searched for."""

    forms: tuple[Form | None, ...]
    hints: Hints
    width: int  # states and inputs

    @property
    def searched(self) -> list[int]:
        return [place for place, form in enumerate(self.forms) if form is None]


@dataclass(frozen=True)
class System:
    known: Known
    bodies: tuple[Expression, ...]  # the variables past the states and inputs are the constants, the user's first
    values: np.ndarray

    @classmethod
    def of(cls, known: Known, given: np.ndarray, found: Sequence[Expression]) -> System:
        """From the user's constants and the searched sides. Equal constants in a term of two sides become one."""
        values, bodies, earlier, sides = given.tolist(), [], dict[tuple[bytes, float], int](), iter(found)
        for form in known.forms:
            if form:
                bodies.append(form.expression)
                continue
            side, own = next(sides), {}
            body = Expression(side.codes, np.where(side.codes == op.CONSTANT, 0.0, side.values))
            negated = []
            for process in processes(side):
                for node in process.constants:
                    key = process.shape, abs(value := float(side.values[node]))
                    if (owner := earlier.get(key)) is None:
                        own[key] = owner = len(values)
                        values.append(value)
                    body.codes[node] = op.VARIABLE + known.width + owner
                    negated += [node] * (values[owner] != value)
            for node in sorted(negated, reverse=True):
                body = body.replace(node, Expression.apply(op.NEG, body.subtree(node)))
            bodies.append(body)
            earlier |= own
        return cls(known, tuple(bodies), np.array(values))

    def at(self, values: np.ndarray) -> System:
        moved = replace(self, values=values)
        vars(moved).update(program=self.program, bounds=self.bounds)
        return moved

    def with_sides(self, sides: dict[int, Expression]) -> System:
        found = [sides[place] if place in sides else self.sides[place] for place in self.known.searched]
        return System.of(self.known, self.values[: len(self.known.hints.start)], found)

    @cached_property
    def sides(self) -> tuple[Expression, ...]:
        """With the constants' values."""
        return tuple(in_numbers(Form(body, self.known.width, ()), self.values) for body in self.bodies)

    def freed(self) -> System:
        """With a coefficient of its own for each term that was searched for."""
        sides = {}
        for place in self.known.searched:
            terms = expanded(self.sides[place])
            nudged = (product_of(Expression.constant(1 + UNTIED * (place + 1)), term.written()) for term in terms)
            sides[place] = canonical(sum_of(nudged))
        return self.with_sides(sides)

    def owners(self, place: int) -> np.ndarray:
        """The constant at each leaf of a side that has one."""
        return Form(self.bodies[place], self.known.width, ()).leaves[1]

    @property
    def form(self) -> tuple[bytes, ...]:
        return tuple(body.form for body in self.bodies)

    @property
    def size(self) -> int:
        """Its nodes, and once more its constants."""
        return sum(map(len, self.sides)) + len(self.values)

    @cached_property
    def bounds(self) -> np.ndarray:
        bounds, hints = np.repeat([[-math.inf], [math.inf]], len(self.values), axis=1), self.known.hints
        bounds[:, : len(hints.low)] = hints.low, hints.high
        return bounds

    @cached_property
    def program(self) -> Program:
        leaves = []
        for body in self.bodies:
            columns = body.codes - op.VARIABLE
            leaves.append(
                np.flatnonzero((columns >= 0) & ((columns < len(self.bodies)) | (columns >= self.known.width)))
            )
        return Program(
            np.concatenate([body.codes for body in self.bodies]),
            np.concatenate([body.values for body in self.bodies]),
            np.cumsum([0, *map(len, self.bodies)]),
            np.concatenate(leaves),
            np.cumsum([0, *map(len, leaves)]),
        )
