"""A result in the user's terms: named columns and constants, and how sure each formula is. This is what is saved."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from numbers import Integral

import numpy as np

from srlab import tails
from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.expr.text import to_text
from srlab.problem.dataset import Column
from srlab.problem.noise import Noise
from srlab.results.bands import NO_ROOM, Unseen, bands
from srlab.results.derived import Derived
from srlab.results.knowledge import ByGroup, Filled, GroupColumn, ShapeVerdict
from srlab.results.rivals import Rival
from srlab.tables.names import plain_name
from srlab.tables.scales import Scale

LEVEL = 0.95  # of the constants' intervals
TIE_ODDS = 10  # the data tell two formulas apart at odds past these: Jeffreys' "strong" evidence


@dataclass(frozen=True)
class Equation:
    """If constants differ by group, then its values, their errors and its expression are the first group's."""

    form: Form
    values: np.ndarray  # of the form's constants
    covariance: np.ndarray  # infinite variance where the data do not determine a constant
    r2: float
    rss: float  # weighted; chi-square if the noise was given
    dof: int
    noise: Noise
    digits: int = 17  # with which the printed formula is as good as the exact one
    tied: bool = False  # the data cannot tell it from the chosen one
    probability: float = math.nan  # its share of the evidence of all formulas found; NaN in a file of version 1
    law: str | None = None  # the name of the known law that has this form
    aliases: tuple[str, ...] = ()  # that law's other names
    profiled: np.ndarray | None = None  # the profile intervals, which only the chosen formula gets
    by_group: ByGroup | None = None  # None if all constants are shared
    units: tuple[str | None, ...] = ()  # of each constant, or None if unknown; empty without units
    matches: tuple[str | None, ...] = ()  # for each constant, the physical one that it agrees with; or empty
    functions: tuple[Filled, ...] = ()  # of the template

    @cached_property
    def expression(self) -> Expression:
        return self.form.at(self.values)

    @property
    def complexity(self) -> int:
        return len(self.expression)

    @property
    def stderr(self) -> np.ndarray:
        return np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1))

    @property
    def varies(self) -> np.ndarray:
        """For each constant, whether it differs by group."""
        return np.zeros(len(self.values), bool) if self.by_group is None else self.by_group.varies

    @property
    def intervals(self) -> np.ndarray:
        """(constants, 2): the 95% profile intervals, or else the linear ones. An open side is infinite."""
        if self.profiled is not None:
            return self.profiled
        return self.values[..., None] + np.nan_to_num(self.reach(LEVEL), nan=1.0) * self.stderr[..., None] * [-1, 1]

    @property
    def freedom(self) -> float:
        """The degrees of freedom of its intervals: endless, if the noise was not estimated."""
        return math.inf if self.noise.is_known else self.dof

    @property
    def reduced_chi2(self) -> float:
        """NaN unless the size of the noise is known."""
        return self.rss / self.dof if self.noise.is_known and self.dof > 0 else math.nan

    def in_group(self, number: int) -> "Equation":
        if (own := self.by_group) is None:
            return self
        profiled = None if own.profiled is None else own.profiled[number]
        values, covariance = own.values[number], own.covariance[number]
        return replace(self, values=values, covariance=covariance, profiled=profiled, by_group=None)

    def by_group_as_columns(self) -> "Equation":
        """With only the shared constants. The others are further columns, in their order."""
        form, varies = self.form, self.varies
        if not varies.any():
            return self
        places = form.width + np.argsort(np.argsort(~varies, kind="stable"))
        expression = form.expression.substitute(list(map(Expression.variable, [*range(form.width), *places])))
        form = Form(expression, form.width + int(varies.sum()), tuple(compress(form.names, ~varies)))
        covariance = self.covariance[np.ix_(~varies, ~varies)]
        return replace(self, form=form, values=self.values[~varies], covariance=covariance, by_group=None)

    def of_function(self, function: Filled) -> "Equation":
        """One of its `functions`, as a formula in that one's arguments."""
        whole = self if function.form.names else replace(self, values=np.empty(0), by_group=None)
        return replace(whole, form=function.form)

    def on_rows(self, X: np.ndarray, groups: np.ndarray | None) -> tuple[Expression, np.ndarray]:
        """An expression, and the rows to give it, with which each row has the constants of its group.

        Its nodes are those of the form. Here and below, `groups` are numbers, and without them all are the first.
        """
        if self.by_group is None or groups is None:
            return self.expression, X
        return self.form.expression, np.vstack([X.T, self.by_group.values[groups].T]).T

    def predict(self, X: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        expression, rows = self.on_rows(X, groups)
        return expression(rows)

    def beside(self, chosen: "Equation") -> "Equation":
        return replace(self, tied=self.probability * TIE_ODDS > chosen.probability)

    def rounded(self, digits: int) -> np.ndarray:
        return np.array([float(f"{value:.{digits}g}") for value in self.values])

    def text(self, symbols: Sequence[str], digits: int | None = None, constants: Sequence[str] | None = None) -> str:
        """For reading: with the constants rounded, or by these names. The user's own numbers keep all their digits."""
        names = [*symbols, *(constants or ())]
        shown = self.form.expression if constants else self.form.at(self.rounded(digits or self.digits))
        numbers = [value for value in shown.constants if value != math.pi]
        enough = (n for n in range(digits or self.digits, 17) if all(float(f"{v:.{n}g}") == v for v in numbers))
        return to_text(shown, names, next(enough, 17))

    def reach(self, level: float) -> float:
        """How many standard errors an interval of this level spans on each side."""
        if not 0 < level < 1:
            raise InputError(f"the level of an interval must be between 0 and 1, such as 0.95, not {level}")
        return tails.reach(level, self.freedom)

    def with_slopes(self, X: np.ndarray, groups: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The formula's values, and their derivatives with respect to each row's constants: (rows, constants)."""
        if self.by_group is None or groups is None:
            return self.form.with_slopes(X, self.values)
        (expression, rows), (nodes, owners) = self.on_rows(X, groups), self.form.leaves
        prediction, slopes = expression.with_slopes(rows, nodes)
        return prediction, np.transpose([slopes[owners == place].sum(axis=0) for place in range(len(self.values))])

    def with_error(self, X: np.ndarray, groups: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The formula's values, and their standard errors to first order."""
        covariance = self.covariance if self.by_group is None or groups is None else self.by_group.covariance[groups]
        with np.errstate(all="ignore"):
            prediction, jacobian = self.with_slopes(X, groups)
            # Scaled first, since constants that lie many decades apart overflow as products.
            errors = np.sqrt(np.einsum("...jj->...j", covariance))
            errors = np.where(errors > 0, errors, 1.0)
            effects, correlation = jacobian * errors, covariance / errors[..., None, :] / errors[..., None]
            mixed = effects @ correlation if correlation.ndim == 2 else np.einsum("ij,ijk->ik", effects, correlation)
            return prediction, np.sqrt(np.maximum(np.einsum("ij,ij->i", mixed, effects), 0))


@dataclass(frozen=True)
class Model:
    target: str
    columns: tuple[Column, ...]
    front: tuple[Equation, ...]  # by rising complexity
    chosen: int
    rows: int
    method: str  # "formula" if the user gave the form
    warnings: tuple[str, ...] = ()
    others: tuple[Equation, ...] = ()  # the most probable formulas beside the chosen one, on the front or not
    rivals: tuple[Rival, ...] = ()
    derived: tuple[Derived, ...] = ()
    target_scale: Scale | None = None  # how its times or percentages became numbers
    unseen: Unseen = NO_ROOM  # none, unless a search chose the form
    groups: GroupColumn | None = None
    shapes: tuple[ShapeVerdict, ...] = ()  # those that were required
    template: str | None = None  # as the user wrote it
    continued: int = 0  # how many times its search was taken up again

    @property
    def best(self) -> Equation:
        return self.front[self.chosen]

    @property
    def is_searched(self) -> bool:
        """Whether a search chose the form, and not the user."""
        return self.method != "formula"

    @property
    def alternatives(self) -> tuple[Equation, ...]:
        """The most probable formulas, from the chosen one down."""
        return self.best, *self.others

    @property
    def contenders(self) -> tuple[Equation, ...]:
        """Those that the data cannot tell from the chosen one."""
        return tuple(equation for equation in self.others if equation.tied)

    @property
    def symbols(self) -> list[str]:
        return [column.symbol for column in self.columns]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def constant_names(self, equation: Equation) -> list[str]:
        """As they are shown: one that differs by group is `Vm[state]`."""
        by = f"[{plain_name(self.groups.name)}]" if self.groups else ""
        return [name + by * bool(varies) for name, varies in zip(equation.form.names, equation.varies)]

    def in_group(self, label: Hashable) -> "Model":
        """An ordinary model, with that group's constants."""
        if self.groups is None:
            raise InputError(f"there is no group {str(label)!r}, since the model was fitted without groups")
        number = int(self.groups.index([label])[0])
        front, others = (tuple(e.in_group(number) for e in part) for part in (self.front, self.others))
        derived = tuple(d._replace(group=None) for d in self.derived if d.group in (None, number))
        return replace(self, front=front, others=others, derived=derived, groups=None)

    def pick(self, index: int | None) -> Equation:
        if index is not None and not (isinstance(index, Integral) and -len(self.front) <= index < len(self.front)):
            raise InputError(f"there is no formula {index}; the rows of the front are 0 to {len(self.front) - 1}")
        return self.best if index is None else self.front[index]

    def averaged(self, index: int | None = None) -> tuple[Equation, ...]:
        """The formulas behind the bands: after a search its alternatives, unless one formula is picked."""
        return self.alternatives if index is None and self.is_searched else (self.pick(index),)

    def used(self, index: int | None = None, level: float | None = None) -> list[int]:
        """The columns that `predict` reads. One that only alternatives use may be NaN, which leaves those out."""
        equations = [self.pick(index)] if level is None else self.averaged(index)
        return sorted({column for equation in equations for column in equation.expression.variables})

    def predict(
        self, X: np.ndarray, index: int | None = None, level: float | None = None, groups: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """The prediction and, given a level, its bands. Given noise says nothing of new measurements."""
        table = {"prediction": self.pick(index).predict(X, groups)}
        unseen = self.unseen if index is None else NO_ROOM
        return table if level is None else table | bands(self.averaged(index), X, level, unseen, groups)

    def extrapolations(self, X: np.ndarray, index: int | None = None) -> list[str]:
        warnings = []
        for place in self.pick(index).expression.variables:
            column = self.columns[place]
            if outside := np.count_nonzero((X[:, place] < column.low) | (X[:, place] > column.high)):
                unit = f" {column.scale}" if column.scale and column.scale.unit else ""
                warnings.append(
                    f"extrapolating: {column.name!r} lies outside the fitted range, "
                    f"{column.low:.8g} to {column.high:.8g}{unit}, in {outside:,} of {len(X):,} rows"
                )
        return warnings
