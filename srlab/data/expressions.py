"""Many expressions in three arrays, so that a batch of them costs Python as much as one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression


@dataclass(frozen=True)
class Expressions:
    codes: np.ndarray  # of all their nodes, one expression after the other
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Expression | Expressions]) -> Expressions:
        return cls(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.lengths if isinstance(part, Expressions) else [len(part)] for part in parts]),
        )

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def owners(self) -> np.ndarray:
        """For each node, the number of its expression."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def places(self) -> np.ndarray:
        """For each node, its position in its expression."""
        return np.arange(len(self.codes)) - self.starts[self.owners]

    def any(self, nodes: np.ndarray) -> np.ndarray:
        """For each expression, whether it holds one of the marked nodes."""
        return np.logical_or.reduceat(nodes, self.starts)

    def padded(self, of_nodes: np.ndarray, filling: float) -> np.ndarray:
        """(expressions, the greatest length), from an entry for each node."""
        table = np.full((len(self), self.lengths.max()), filling, of_nodes.dtype)
        table[self.owners, self.places] = of_nodes
        return table

    def renamed(self, columns: np.ndarray) -> Expressions:
        """In expression i, columns[i, j] takes the place of column j."""
        codes, nodes = self.codes.copy(), op.is_column(self.codes)
        codes[nodes] = op.VARIABLE + columns[self.owners[nodes], codes[nodes] - op.VARIABLE]
        return Expressions(codes, self.values, self.lengths)

    def scaled(self, inputs: np.ndarray, outputs: np.ndarray) -> Expressions:
        """With a free factor at each column, from (expressions, variables), and one before the whole."""
        nodes = np.flatnonzero(op.is_column(self.codes))
        owners = self.owners[nodes]
        factors = np.concatenate([outputs, inputs[owners, self.codes[nodes] - op.VARIABLE]])
        before = np.concatenate([self.starts, nodes]).repeat(2)
        return Expressions(
            np.insert(self.codes, before, np.tile([op.MUL, op.CONSTANT], len(factors))),
            np.insert(self.values, before, np.outer(factors, [0, 1]).ravel()),
            self.lengths + 2 + 2 * np.bincount(owners, minlength=len(self)),
        )

    def __getitem__(self, rows: np.ndarray | slice) -> Expressions:
        lengths = self.lengths[rows]
        nodes = (self.starts[rows] - lengths.cumsum() + lengths).repeat(lengths)
        nodes += np.arange(len(nodes))
        return Expressions(self.codes[nodes], self.values[nodes], lengths)

    def __iter__(self) -> Iterator[Expression]:
        for start, end in zip(self.starts, self.starts + self.lengths, strict=True):
            yield Expression(self.codes[start:end], self.values[start:end])

    def __len__(self) -> int:
        return len(self.lengths)
