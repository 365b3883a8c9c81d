"""What every method returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.scoring.likelihood import NoiseKind


class Unsnapped(NamedTuple):
    """A number or exponent that the formula takes as exact, and what the data say when it alone is set free."""

    node: int  # of the number; of the operator, for a square, cube or square root
    exact: float
    value: float
    stderr: float


@dataclass(frozen=True)
class Candidate:
    expression: Expression
    r2: float
    description_length: float  # nats; lower is better, and only differences within one result mean anything
    covariance: np.ndarray  # of expression.constants; infinite variance where the data do not determine one
    rss: float  # weighted by the result's weights; chi-square, if sigma was given

    @property
    def complexity(self) -> int:
        """Operators, variables and numbers."""
        return len(self.expression)

    @property
    def stderr(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


@dataclass(frozen=True)
class Result:
    front: tuple[Candidate, ...]  # by rising complexity and falling error
    chosen: int
    evaluations: int = 0
    warnings: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # plain values that are particular to the method
    noise: NoiseKind = "constant"
    weights: np.ndarray | None = None  # of the rows: 1 / sigma**2 if given, else relative; None if all are 1
    unsnapped: tuple[Unsnapped, ...] = ()  # of the chosen formula

    @property
    def best(self) -> Candidate:
        return self.front[self.chosen]


def verdict(gate: float, cut: float, kept: bool) -> str:
    """What became of a column at NRSR's gate, in words."""
    if kept:
        return "kept" if gate > cut else "kept, though under the cut"
    return "masked" if gate else "masked: constant or a copy"
