"""The edits that evolution draws from, in the letters of variation.py, and what each operator costs."""

from functools import cache

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.problem.problem import Problem
from srlab.scoring.constraints import Operators
from srlab.search.evolution.memory import TICKETS, Record
from srlab.search.evolution.variation import LETTERS

# How often each is drawn for a node of a member, and for a new part. f is any function, and g one of two operands.
# fmt: off
EDITS = {
    "v + u": (0, 0),  # the first one adds a term
    "v": (8, 0), "z*(s*v)": (2, 0), "a": (4, 0), "b": (5, 0), "-b": (1, 0), "n": (2, 0), "i": (1, 0), "z": (1, 0),
    "f(b)": (3, 0), "a + b": (0.5, 0), "a - b": (0.5, 0), "a*b": (0.5, 0), "a/b": (0.5, 0), "b/a": (0.5, 0),
    "u + v": (4, 3), "u - v": (3, 3), "v - u": (1, 0), "u*v": (8, 10), "u/v": (6, 6), "v/u": (1, 1),
    "u + 0.1*z*(s*v)": (7, 0), "u + z*(s*v)": (2, 2), "u*(1 + 0.2*(s*v))": (4, 0), "u/(1 + 0.2*(s*v))": (4, 1),
    "u*(m + v)": (1, 1), "u/(m + v)": (1, 1), "u*exp(0.3*(k*v))": (2, 1), "u*v**(0.3*r)": (1, 0.5),
    "1.01*u": (2, 0), "r*u": (2, 0), "-u": (0.5, 0), "0.1*z + u": (3, 0), "z + u": (1, 1), "m + u": (1, 1),
    "u**1.01": (1, 0), "u**r": (0.5, 1), "1/u": (1, 2), "u**2": (2, 3), "sqrt(u)": (2, 2),
    "f(u)": (4, 6), "f(k*u)": (1, 4), "z*f(s*u)": (2, 0), "f(k*(m + u))": (1, 2), "z*f(k*(m + u))": (1, 0),
    "u*f(v)": (3, 2), "u*f(k*v)": (2, 1), "u*f(k*(m + v))": (1, 1), "g(u, n)": (0.5, 0.5), "g(u, v)": (0.2, 0.2),
}
# fmt: on
USUAL = {op.EXP: 1.0, op.LOG: 1.0, op.SIN: 1.0, op.COS: 1.0, op.TANH: 0.6, op.ABS: 0.3}  # the odds of a function
UNUSUAL = 0.03


def equip(work: Record, problem: Problem) -> None:
    """With the edits that the problem allows, and the cost of each kind of node."""
    functions = list(filter(op.is_function, range(op.CONSTANT)))
    work["costs"] = 1
    work["costs"][functions] = [2 if code in USUAL else 4 for code in functions]
    odds: list[np.ndarray] = []
    for text, often in EDITS.items():
        allowed = [(edit, weight) for edit, weight in _spellings(text) if allows(problem, edit)]
        for edit, weight in allowed:
            place, size = len(odds), len(edit)
            work["edit_codes"][place, :size], work["edit_values"][place, :size] = edit.codes, edit.values
            work["edit_sizes"][place] = size
            odds.append(np.multiply(often, weight / sum(weight for _, weight in allowed)))
    work["edit_tickets"] = [tickets(one) for one in np.transpose(odds)]


def tickets(odds: np.ndarray) -> np.ndarray:
    """Each index, as often as its odds say."""
    return np.searchsorted(np.cumsum(odds), (np.arange(TICKETS) + 0.5) / TICKETS * odds.sum())


def allows(problem: Problem, edit: Expression) -> bool:
    return all(one.allows(edit) for one in problem.constraints if isinstance(one, Operators))


@cache
def _spellings(text: str) -> list[tuple[Expression, float]]:
    """The edit with each function in turn, and the odds of that."""
    edit = parse(text.replace("f(", "erf(").replace("g(", "max("), list(LETTERS))
    for blank in {op.ERF, op.MAX}.intersection(edit.codes.tolist()):
        codes = [code for code in range(op.CONSTANT) if op.is_function(code) and op.arity(code) == op.arity(blank)]
        filled = (Expression(np.where(edit.codes == blank, code, edit.codes), edit.values) for code in codes)
        return [(one, USUAL.get(code, UNUSUAL)) for one, code in zip(filled, codes, strict=True)]
    return [(edit, 1.0)]
