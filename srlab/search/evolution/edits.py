"""The edits that evolution draws from, in the letters of variation.py, and what each operator costs."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.problem.problem import Constraint
from srlab.scoring.constraints import Operators
from srlab.search.evolution.memory import (
    ADDED,
    ANYWHERE,
    LOTTERIES,
    MAX_COST,
    MAX_EDITS,
    MULTIPLIED,
    NEW_PART,
    REPLACED,
    SUMS,
    TICKETS,
    Record,
)
from srlab.search.evolution.variation import LETTERS

# For each lottery, the odds of its edits. f is any function, and g any of two operands.
# fmt: off
EDITS: dict[int, dict[str, float]] = {
    ANYWHERE: {
        "v": 8, "z*(s*v)": 2, "a": 4, "b": 5, "-b": 1, "n": 2, "i": 1, "z": 1,
        "f(b)": 3, "sqrt(b)": 1, "1/b": 0.5, "b**2": 0.5, "z*sqrt(1 + b)": 1, "z*log(1 + b)": 0.5, "z/(1 - b)": 1,
        "a + b": 0.5, "a - b": 0.5, "a*b": 0.5, "a/b": 0.5, "b/a": 0.5,
        "u + v": 4, "u - v": 3, "v - u": 1, "u*v": 8, "u/v": 6, "v/u": 1,
        "u + 0.1*z*(s*v)": 3, "u + z*(s*v)": 2, "u*(1 + 0.2*(s*v))": 2, "u/(1 + 0.2*(s*v))": 2,
        "u*(m + v)": 1, "u/(m + v)": 2, "u*exp(0.3*(k*v))": 1, "u*v**(0.3*r)": 1,
        "1.01*u": 2, "r*u": 2, "-u": 0.5, "0.1*z + u": 3, "z + u": 1, "m + u": 1,
        "u**1.01": 1, "u**r": 0.5, "1/u": 1, "u**2": 2, "u**3": 0.5, "sqrt(u)": 2, "sqrt(u**2 + 0.1*z*z*(s*v))": 1,
        "f(u)": 4, "f(k*u)": 1, "z*f(s*u)": 2, "f(k*(m + u))": 1, "z*f(k*(m + u))": 1,
        "u*f(v)": 3, "u*f(k*v)": 2, "u*f(k*(m + v))": 1, "g(u, n)": 0.5, "g(u, v)": 0.2,
    },
    NEW_PART: {
        "u + v": 3, "u - v": 3, "u*v": 10, "u/v": 6, "v/u": 2, "1/u": 4, "1/(u*v)": 2, "u**2": 3, "sqrt(u)": 3,
        "sqrt(u + v)": 0.5, "sqrt(u - v)": 0.5, "u + z*(s*v)": 2, "z + u": 1, "m + u": 1,
        "u/(1 + 0.2*(s*v))": 1, "u*(m + v)": 1, "u/(m + v)": 1, "u*exp(0.3*(k*v))": 1, "u*v**(0.3*r)": 0.5, "u**r": 1,
        "u**3": 0.5,
        "f(u)": 6, "f(k*u)": 4, "f(k*(m + u))": 2, "u*f(v)": 2, "u*f(k*v)": 1, "u*f(k*(m + v))": 1,
        "g(u, n)": 0.5, "g(u, v)": 0.2,
    },
    ADDED: {"u + c*v": 6, "u + c*v + 0.01*z": 1},
    MULTIPLIED: {"u*(1 + c*v)": 3, "u + c*u*v": 2, "u/(1 - c*v)": 2, "u*exp(c*v)": 1, "u*v": 1},
    REPLACED: {"c*v": 2, "c*v + 0.1*z": 1, "v": 1},
    SUMS: {  # most start as a slight bend
        "sqrt(1 + 0.3*(k*u))": 3, "log(1 + 0.3*(k*u))": 2, "1/(1 + 0.3*(k*u))": 2, "(1 + 0.3*(k*u))**2": 1,
        "exp(0.3*(k*u))": 2, "f(k*(m + u))": 3, "f(u)": 1, "u**1.01": 1, "b": 1,
        "u*v": 1, "u/v": 1, "u*(1 + 0.2*(s*v))": 1, "u/(1 + 0.2*(s*v))": 3, "u*exp(0.3*(k*v))": 1,
    },
}
# fmt: on
USUAL = {op.EXP: 1.0, op.LOG: 1.0, op.SIN: 1.0, op.COS: 1.0, op.TANH: 0.6, op.ABS: 0.3}  # the odds of a function
UNUSUAL = 0.03


def equip(work: Record, constraints: Sequence[Constraint]) -> None:
    """With the edits that are allowed, and the cost of each kind of node."""
    functions = list(filter(op.is_function, range(op.CONSTANT)))
    work["costs"] = 1
    work["costs"][functions] = [2 if code in USUAL else 4 for code in functions]
    for code in range(op.CONSTANT):  # an edit of an allowed x**2 may still make a power that is not
        if not allows(constraints, Expression.apply(code, *[Expression.variable(0)] * op.arity(code))):
            work["costs"][code] = MAX_COST
    odds = np.zeros((LOTTERIES, MAX_EDITS))
    count = 0
    for text in dict.fromkeys(text for lottery in EDITS.values() for text in lottery):
        allowed = [(edit, weight) for edit, weight in _spellings(text) if allows(constraints, edit)]
        often = np.array([EDITS[lottery].get(text, 0) for lottery in range(LOTTERIES)])
        for edit, weight in allowed:
            work["edit_codes"][count, : len(edit)], work["edit_values"][count, : len(edit)] = edit.codes, edit.values
            work["edit_sizes"][count], odds[:, count] = len(edit), often * weight / sum(w for _, w in allowed)
            count += 1
    work["edit_tickets"] = list(map(tickets, odds))


def tickets(odds: np.ndarray) -> np.ndarray:
    """Each index, as often as its odds say."""
    return np.searchsorted(np.cumsum(odds), (np.arange(TICKETS) + 0.5) / TICKETS * odds.sum())


def allows(constraints: Sequence[Constraint], edit: Expression) -> bool:
    return all(one.allows(edit) for one in constraints if isinstance(one, Operators))


@cache
def _spellings(text: str) -> list[tuple[Expression, float]]:
    """The edit with each function in turn, and the odds of that."""
    edit = parse(re.sub(r"\b[fg]\(", lambda call: {"f(": "erf(", "g(": "max("}[call[0]], text), list(LETTERS))
    for blank in {op.ERF, op.MAX}.intersection(edit.codes.tolist()):
        codes = [code for code in range(op.CONSTANT) if op.is_function(code) and op.arity(code) == op.arity(blank)]
        filled = (Expression(np.where(edit.codes == blank, code, edit.codes), edit.values) for code in codes)
        return [(one, USUAL.get(code, UNUSUAL)) for one, code in zip(filled, codes, strict=True)]
    return [(edit, 1.0)]
