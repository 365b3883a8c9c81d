"""What every method returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srlab.expr.expression import Expression


@dataclass(frozen=True)
class Candidate:
    expression: Expression
    r2: float
    description_length: float  # nats; lower is better, and only differences on one table mean anything
    stderr: np.ndarray  # of expression.constants; infinite where the data do not determine one

    @property
    def complexity(self) -> int:
        """Operators, variables and numbers."""
        return len(self.expression)


@dataclass(frozen=True)
class Result:
    front: tuple[Candidate, ...]  # by rising complexity and falling error
    chosen: int
    evaluations: int = 0
    warnings: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # plain values that are particular to the method

    @property
    def best(self) -> Candidate:
        return self.front[self.chosen]
