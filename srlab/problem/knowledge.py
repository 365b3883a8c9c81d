"""What the user knows before the search, and how much the search may spend."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression


@dataclass(frozen=True)
class Knowledge:
    sigma: np.ndarray | None = None  # each row's absolute standard deviation
    robust: bool = False  # outliers are expected
    operators: frozenset[int] | None = None  # opcodes; None allows all
    max_size: int | None = None
    starts: tuple[Expression, ...] = ()  # formulas to begin from

    def on_rows(self, rows: np.ndarray) -> Knowledge:
        return self if self.sigma is None else replace(self, sigma=self.sigma[rows])

    def allows(self, expression: Expression) -> bool:
        if self.max_size is not None and len(expression) > self.max_size:
            return False
        return self.operators is None or self._allows_operators(expression)

    def _allows_operators(self, expression: Expression) -> bool:
        for node, code in enumerate(expression.codes.tolist()):
            if code == op.POW and code not in self._spellings:
                exponent = expression.subtree(node + 1 + len(expression.subtree(node + 1)))
                needed = {1: op.MUL, 2: op.SQRT}.get(exponent.values[0].as_integer_ratio()[1])
                if exponent.codes[0] != op.NUMBER or needed not in self._spellings:
                    return False
            elif code < op.CONSTANT and code not in self._spellings:
                return False
        return True

    @cached_property
    def _spellings(self) -> frozenset[int]:
        """The operators, and those in which the canonical form writes them: x*x becomes a square."""
        implied = {
            op.ADD: (op.SUB, op.NEG),
            op.SUB: (op.ADD, op.NEG),
            op.MUL: (op.SQUARE, op.CUBE),
            op.DIV: (op.INV,),
            op.POW: (op.SQUARE, op.CUBE, op.SQRT, op.INV),
        }
        operators = self.operators or frozenset()
        return operators.union(*(implied.get(code, ()) for code in operators))


NO_KNOWLEDGE = Knowledge()


@dataclass
class Budget:
    deadline: float = math.inf  # on the clock of time.monotonic
    max_evaluations: float = math.inf
    evaluations: int = 0  # formulas fitted so far

    def spent(self) -> bool:
        return self.evaluations >= self.max_evaluations or time.monotonic() >= self.deadline
