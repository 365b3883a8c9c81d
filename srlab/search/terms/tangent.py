"""A fitted formula to first order: what a change at any node gains or loses, once all constants are fitted again."""

from functools import cached_property

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.kernels import find_ends
from srlab.search.state import Search

RIDGE = 1e-9  # of a constant's effect; what the others leave of it must be more, or it counts as theirs


class Tangent:
    def __init__(self, formula: Expression, search: Search) -> None:
        self.formula, self.search, self.X = formula, search, search.X
        self.target = search.problem.structure.aligned(formula, search.problem.data).y
        prediction, slopes = formula.with_slopes(self.X, np.arange(len(formula)))
        self.slopes = np.nan_to_num(slopes * search.scorer.root_weights)  # (nodes, rows)
        self.free = np.flatnonzero(formula.codes == op.CONSTANT)
        effects = self.slopes[self.free]
        sizes = np.nan_to_num(np.sqrt(np.einsum("kr,kr->k", effects, effects)), posinf=0.0)
        self.scales = np.divide(1.0, sizes, np.zeros(len(sizes)), where=sizes > 0)
        effects *= self.scales[:, None]
        strengths, directions = np.linalg.eigh(effects @ effects.T)
        self.root = directions / np.sqrt(np.abs(strengths) + RIDGE)  # of the scaled constants' covariance
        self.basis = self.root.T @ effects
        self.residuals = self.left_of((self.target - prediction) * search.scorer.root_weights)
        self.rss = float(self.residuals @ self.residuals)
        self.parents = [-1] * len(formula)  # each node's parent's code
        waiting = [-1]
        for node, code in enumerate(formula.codes.tolist()):
            self.parents[node] = waiting.pop()
            waiting += [code] * op.arity(code)

    @cached_property
    def ends(self) -> np.ndarray:
        """Of each node's subtree."""
        find_ends(self.formula.codes, ends := np.empty(len(self.formula), np.int64))
        return ends

    def part(self, node: int) -> Expression:
        return Expression(self.formula.codes[node : self.ends[node]], self.formula.values[node : self.ends[node]])

    def left_of(self, changes: np.ndarray) -> np.ndarray:
        """The part of these changes in the weighted prediction that no constant can make."""
        return changes - (changes @ self.basis.T) @ self.basis

    def making_up_for(self, change: np.ndarray, share: float) -> Expression:
        """With its constants moved by this share of the way to undoing the change."""
        step = self.root @ (self.basis @ change) * self.scales
        return self.formula.with_constants(self.formula.constants - share * step)

    def without(self, nodes: list[int], changes: np.ndarray) -> np.ndarray:
        """The squared error after each of these changes, when the constants under its node have gone with it."""
        along = changes @ self.basis.T
        errors = self.rss + np.sum(changes * (changes - 2 * self.residuals), axis=1) - np.sum(along**2, axis=1)
        steps, covariance = along @ self.root.T, self.root @ self.root.T
        for place, (first, last) in enumerate(self.free.searchsorted(np.array([nodes, self.ends[nodes]])).T.tolist()):
            if (step := steps[place, first:last]).size:
                block = covariance[first:last, first:last]
                errors[place] += step @ (step / block[0] if len(step) == 1 else np.linalg.solve(block, step))
        return errors

    def optimism(self) -> float:
        """How much worse each row is foretold from the others than it would be if all pulled on the fit alike.

        A part that rests on a few rows fits them, but may be far off on the next.
        """
        pulls = np.minimum(np.einsum("kr,kr->r", self.basis, self.basis), 1 - 1e-6)
        errors = (self.residuals**2 * len(pulls) / (self.rss or 1.0) + pulls) / (1 - pulls) ** 2
        return float(errors.mean() * (1 - pulls.mean()) ** 2 / (1 + pulls.mean()))

    def error(self, formula: Expression) -> float:
        misses = (self.target - formula(self.X)) * self.search.scorer.root_weights
        return float(np.nan_to_num(misses @ misses, nan=np.inf))
