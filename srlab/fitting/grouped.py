"""One form for all groups, with constants that may differ among them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.expr.operators import CONSTANT
from srlab.expr.varying import Varying, by_row
from srlab.fitting import hierarchy
from srlab.fitting.common_factors import with_common_factors
from srlab.fitting.group_fitter import fit_groups, linear_step
from srlab.fitting.structures import Plain
from srlab.problem.dataset import Dataset, Rows
from srlab.problem.problem import Likelihood, Structure
from srlab.tables.groups import Groups

NEW_STEPS = 30  # at least, for groups that have not been fitted yet
UNSEEN = 1e20  # a spread past this is of a constant whose derivative has underflowed, so that it would vary for free
REMEMBERED = 1_000_000  # numbers


class Grouped(Structure):
    """Its fitted formulas are `Varying`, unless all constants are shared.

    If it `decides`, the evidence says which constants differ. Otherwise those do that the form has in brackets.
    """

    slack = 0.3  # the spreads are not quite those of the least cost

    def __init__(self, base: Plain, decides: bool = True) -> None:
        self._base, self.decides = base, decides
        self._shares: dict[float, np.ndarray] = {}  # by a typical value's size: each group's value, over the typical
        self._members = np.empty(0, int)

    @property
    def base(self) -> Plain:
        return self._base

    def steady(self) -> "Grouped":
        return Grouped(self.base, decides=False)

    def around(self, other: Structure) -> "Grouped":
        return Grouped(cast(Plain, other), self.decides)

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        return self.base.named(formula, data)

    def predict(self, formula: Expression, data: Dataset) -> np.ndarray:
        expression, X = by_row(formula, data.X, data.group_index)
        return expression(X)

    def linearised(self, formula: Expression, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Each row's derivatives are with respect to the constants of its group."""
        (expression, X), owners = by_row(formula, data.X, data.group_index), self.owners(formula)
        prediction, slopes = expression.with_slopes(X, np.flatnonzero(formula.codes == CONSTANT))
        return prediction, (owners == np.arange(owners.max(initial=-1) + 1)[:, None]) @ slopes

    def descend(
        self, formula: Expression, data: Rows, root_weights: np.ndarray, steps: int, tolerance: float
    ) -> tuple[float, Expression]:
        members, places = present(data)
        if isinstance(formula, Varying):
            table, spreads = formula.of_groups(members).copy(), formula.spreads.copy()
            if formula.members is not members and not np.isin(members, formula.members).all():
                steps = max(steps, NEW_STEPS)
        else:
            spreads = np.where(self.may_vary(formula, data), math.nan, 0.0)
            if len(members) == 1 or not spreads.any():
                return self.base.descend(formula, data, root_weights, steps, tolerance)
            rss, pooled = self.base.descend(formula, data, root_weights, 0, 0.0)  # it solves for the linear constants
            if not rss < math.inf:
                return rss, formula
            table = pooled.constants * self._inherited(formula, members, spreads)
        formula.check_columns(data.X.T)
        model = formula.codes, formula.values, *self.base.ties(formula), data.X.T, data.y, root_weights, places
        chooses = self.decides and math.inf not in spreads
        if not (rss := fit_groups(*model, table, spreads, chooses, steps, tolerance)) < math.inf:
            return rss, formula
        if chooses and spreads.max(initial=0) > UNSEEN:
            return math.inf, formula
        return rss, self._remembered(varying(formula, members, table, spreads))

    def stepped(self, formula: Expression, data: Dataset, likelihood: Likelihood) -> Expression | None:
        """Gauss and Newton's, under correlated noise, whose aim would hide the residuals that the spreads need."""
        if not likelihood.columns:
            return None
        (members, places), (prediction, derivatives) = present(data), self.linearised(formula, data)
        system = likelihood.decorrelated(data, data.resolved(prediction), derivatives)
        table, spreads = self.by_constant(formula, members)
        chooses = self.decides and math.inf not in spreads and len(members) > 1
        table, spreads = linear_step(np.ascontiguousarray(system), places, table, spreads, chooses)
        return self.with_table(
            formula, members, np.clip(table, *self.base.ties(formula)[1][:, : len(spreads)]), spreads
        )

    def integrated(
        self, formula: Expression, data: Rows, sensitivity: np.ndarray, has_scale: bool
    ) -> tuple[float, np.ndarray]:
        if not isinstance(formula, Varying):
            return 0.0, sensitivity
        members, places = present(data)
        table, spreads = self.by_constant(formula, members)
        return hierarchy.integral(np.ascontiguousarray(sensitivity), places, table, spreads, has_scale)

    def own_cost(self, formula: Expression, data: Dataset, likelihood: Likelihood, prediction: np.ndarray) -> float:
        if not isinstance(formula, Varying) or math.inf in formula.spreads:
            return 0.0
        whitened = likelihood.whitened(data, prediction, self.linearised(formula, data)[1])
        return self.integrated(formula, data, whitened, not likelihood.parameters)[0]

    def count(self, formula: Expression, data: Dataset) -> float:
        """A group's constant counts for the share of it that is not borrowed."""
        table, spreads = self.by_constant(formula, present(data)[0])
        squares = (hierarchy.centred(table)[2][:, spreads > 0] / spreads[spreads > 0]) ** 2
        own = np.where(spreads[spreads > 0] < math.inf, squares.sum(axis=0), math.inf)
        return len(spreads) + float(np.minimum(own, len(table) - 1).sum())

    def aligned(self, formula: Expression, data: Dataset) -> Dataset:
        if not isinstance(formula, Varying):
            return data
        differences = self.predict(formula, data) - formula(data.X)
        return replace(data, y=data.y - np.where(np.isfinite(differences), differences, 0.0))

    def respelled(self, formula: Expression, data: Dataset) -> Iterator[Expression]:
        return with_common_factors(formula) if len(present(data)[0]) > 1 else iter(())

    def owners(self, formula: Expression) -> np.ndarray:
        return self.base.ties(formula)[0][: np.count_nonzero(formula.codes == CONSTANT)]

    def leaves(self, formula: Expression) -> np.ndarray:
        """For each constant, a free leaf at which it stands."""
        found = {owner: leaf for leaf, owner in enumerate(self.owners(formula).tolist()) if owner >= 0}
        return np.array([found[constant] for constant in range(len(found))], int)

    def by_constant(self, formula: Expression, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values in these groups, (members, constants), and the spreads."""
        leaves = self.leaves(formula)
        if isinstance(formula, Varying):
            return formula.of_groups(members).take(leaves, axis=1), formula.spreads[leaves]
        return np.tile(formula.constants[leaves], (len(members), 1)), np.zeros(len(leaves))

    def with_table(
        self, formula: Expression, members: np.ndarray, table: np.ndarray, spreads: np.ndarray
    ) -> Expression:
        """The reverse of `by_constant`."""
        if not (is_free := (owners := self.owners(formula)) >= 0).any():
            return formula
        by_leaf = np.where(is_free, table[:, owners], formula.constants)
        return varying(formula, members, by_leaf, np.where(is_free, spreads[owners], 0.0))

    def may_vary(self, formula: Expression, data: Rows) -> np.ndarray:
        if self.decides:
            return self.owners(formula) >= 0
        form = self.base.named(formula, cast(Dataset, data))[0]
        return np.isin(self.owners(formula), [form.names.index(name) for name in form.bracketed])

    def _inherited(self, formula: Expression, members: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """An edit keeps most typical values to the last digit, so each tells which fitted constant it comes from."""
        shares = np.ones((len(members), len(spreads)))
        for leaf, size in enumerate(np.abs(formula.constants).tolist() if members is self._members else ()):
            if size in self._shares and spreads[leaf]:
                shares[:, leaf] = self._shares[size] = self._shares.pop(size)  # the last to be forgotten
        return shares

    def _remembered(self, formula: Expression) -> Expression:
        if isinstance(formula, Varying):
            if formula.members is not self._members:
                self._members, self._shares = formula.members, {}
            for typical, values, spread in zip(formula.constants.tolist(), formula.table.T, formula.spreads.tolist()):
                if spread and typical:
                    self._shares[abs(typical)] = values / typical
            if len(self._shares) * (len(formula.members) + 20) > REMEMBERED:
                self._shares = dict([*self._shares.items()][len(self._shares) // 2 :])
        return formula


@cache
def warm_up() -> None:
    """Compiles the kernels, or loads them from their cache, before any clock runs."""
    y, places, table, spreads = np.arange(4.0), np.arange(4) // 2, np.ones((2, 1)), np.ones(1)
    level, system = Expression.constant(1.0), np.ones((2, 4))
    fit_groups(level.codes, level.values, *Plain().ties(level), system, y, y + 1, places, table, spreads, True, 1, 1.0)
    linear_step(system, places, table, spreads, True)
    hierarchy.integral(system[:1], places, table, spreads, True)


def present(data: Rows) -> tuple[np.ndarray, np.ndarray]:
    return cast(Groups, cast(Dataset, data).groups).present


def varying(formula: Expression, members: np.ndarray, table: np.ndarray, spreads: np.ndarray) -> Expression:
    """With these constants, (members, free leaves)."""
    typical = formula.with_constants(hierarchy.centred(table := np.ascontiguousarray(table))[0])
    return Varying(typical, members, table, spreads) if spreads.any() else typical
