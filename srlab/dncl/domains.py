"""A decoded constant is only roughly right, and no fit crosses a pole or starts where a formula is undefined."""

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression

FACTORS = (0.8, 1.25, 0.5, 2.0, 0.25, 4.0, 0.1, 10.0)  # the least change first


def starts(formula: Expression, X: np.ndarray) -> list[Expression]:
    """The formula; and if it is undefined or a divisor crosses zero, also with one constant moved to mend that."""
    if _is_regular(formula, X):
        return [formula]
    constants = formula.constants
    moves = (np.where(moved, factor, 1) for factor in FACTORS for moved in np.eye(len(constants), dtype=bool))
    trials = (formula.with_constants(constants * move) for move in moves)
    mended = next((trial for trial in trials if _is_regular(trial, X)), None)
    return [formula, mended] if mended else [formula]


def _is_regular(formula: Expression, X: np.ndarray) -> bool:
    """A divisor that holds no constant may change its sign, since nothing could move it."""
    divisors = (formula.operands(node)[-1] for node in formula.nodes(op.DIV, op.INV))
    movable = (divisor(X) for divisor in divisors if len(divisor.constants))
    return bool(np.isfinite(formula(X)).all()) and not any(values.min() < 0 < values.max() for values in movable)
