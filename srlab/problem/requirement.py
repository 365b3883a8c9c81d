"""A constraint that only a fitted formula can meet, such as a shape. `scoring/requirements.py` has them."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from srlab.expr import operators as op
from srlab.expr.boxes import Limits, Points
from srlab.expr.expression import Expression
from srlab.expr.form import Form


class Family(NamedTuple):
    """A form with its constants in each group; without groups, there is one."""

    expression: Expression  # its variables are the constants, and then the columns that it reads
    columns: tuple[int, ...]
    values: np.ndarray  # (groups, constants)

    @classmethod
    def of(cls, form: Form, values: np.ndarray) -> Family:
        codes, columns = form.expression.codes.copy(), [c for c in form.expression.variables if c < form.width]
        places = codes[is_variable := op.is_column(codes)] - op.VARIABLE
        among_columns = len(form.names) + np.searchsorted(columns, places)
        codes[is_variable] = op.VARIABLE + np.where(places < form.width, among_columns, places - form.width)
        return cls(Expression(codes, form.expression.values), tuple(columns), np.atleast_2d(values))

    def variable(self, column: int) -> int:
        return self.values.shape[1] + self.columns.index(column)


class Breach(NamedTuple):
    """Places at which a quantity, such as a slope, is outside its limits."""

    quantity: Expression  # of the family's variables, and perhaps more
    limits: Limits
    points: Points  # the worst first; their owners are groups


class Finding(NamedTuple):
    fault: str = ""  # empty if it holds; or else it follows "the formula"
    is_proved: bool = False
    breach: Breach | None = None  # if other constants might mend the fault


class Requirement(Protocol):
    text: str
    columns: tuple[int, ...]  # that a formula is likely to need for it

    def check(self, family: Family, thorough: bool) -> Finding:
        """Unless `thorough`, it may miss a small fault."""

    def variants(self, formula: Expression) -> list[Expression]:
        """Formulas like this one that meet it by their form."""
        return []
