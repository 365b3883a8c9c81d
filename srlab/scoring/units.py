"""What the columns' units say about a formula: as evidence in its prior, or strictly, as a constraint."""

import math
from bisect import bisect
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.expr.text import to_text
from srlab.fitting.structures import Given
from srlab.problem.dataset import Dataset, Frame
from srlab.problem.dimensions import ALIKE, Dimensions, dimensions_of
from srlab.problem.problem import Prior, Problem
from srlab.problem.units import BASES, Units
from srlab.scoring.outline_prior import outlines
from srlab.tables.rows import quote_some

if TYPE_CHECKING:
    from srlab.problem.template import Template

COMPLETE = 0.5  # the share of tables that hold every quantity of their law, so that no constant has a dimension
OUTLINED = 0.5  # of their laws, those that follow the corpus's outlines; the rest follow the other prior
UNAIDED = 0.3  # in other tables, the share of places where dimensions must agree and the law has no constant to help
DRAWS, LONGEST = 16_384, 8  # random monomials, and their most columns
REMEMBERED = 50_000  # forms


def with_units(problem: Problem) -> Problem:
    """With their evidence in a search's prior. Strict ones also constrain it, and any given form."""
    if not (units := problem.data.units):
        return problem
    if units.strict:
        strict = StrictUnits(_strict_dimensions(problem.data, units))
        for form in (cast(Given, given).form for given in (*problem.rivals, *problem.starts)):
            text = to_text(form.expression, [*problem.data.symbols, *form.names])
            _check_form(form, f"the formula {text}", strict.dimensions)
        if problem.layout.template_text:
            _check_form(cast("Template", problem.layout).skeleton.form, "the template", strict.dimensions)
        problem = replace(problem, constraints=(*problem.constraints, strict))
    return problem if problem.rivals else replace(problem, prior=WithUnits(problem.prior, units))


class WithUnits(Prior):
    """Another prior, times how much likelier the table's units are under the formula than under no law.

    Wherever dimensions must agree, the law either makes them, or has a constant there and leaves them to chance. So an
    agreement gains by how seldom random columns would give it, and a disagreement pays for the constant. Over random
    units that ratio is 1 on average, so formulas as a whole gain nothing on the constant, and noise yields no more.
    """

    def __init__(self, others: Prior, units: Units) -> None:
        self.others, self.dimensions = others, dimensions_of(units)
        columns = self.dimensions.columns
        self._drawn = _random_monomials(columns[~np.isnan(columns)])
        # A constant that every formula needs tells nothing, and then the table is known not to be complete.
        self._needed = int(not self.dimensions.reach_target(range(len(columns))))
        self._complete = 0.0 if self._needed or np.isnan(self.dimensions.target) else COMPLETE
        self._outlined: dict[tuple[bytes, bytes], float] = {}

    def form(self, formula: Expression, n_columns: int) -> float:
        cost = self.others.form(formula, n_columns)
        if not formula.variables:
            return cost
        dimensioned, _, agreements = self.dimensions.analyse(formula)
        chances = list(map(self._chance, agreements.tolist()))
        if_not = max(dimensioned - self._needed, 0) * math.log1p(-UNAIDED) + math.log1p(-self._complete) - cost
        if_not += sum(math.log(1 - UNAIDED + UNAIDED / chance) for chance in chances)
        if dimensioned or not self._complete:
            return -if_not
        if_complete = np.logaddexp(math.log1p(-OUTLINED) - cost, self._by_outline(formula, n_columns))
        return -float(np.logaddexp(if_not, if_complete + math.log(self._complete) - sum(map(math.log, chances))))

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return self.others.constants(formula, sensitivity, signal, frame)

    def _chance(self, dimension: float) -> float:
        """That a monomial has it."""
        drawn = self._drawn
        return (bisect(drawn, dimension + ALIKE) - bisect(drawn, dimension - ALIKE) + 1) / (len(drawn) + 1)

    def _by_outline(self, formula: Expression, n_columns: int) -> float:
        """The logarithm of its share. As under the other prior, the odds are even that there is no law."""
        if (key := (formula.form, np.signbit(formula.values).tobytes())) not in self._outlined:
            if len(self._outlined) > REMEMBERED:
                self._outlined.clear()
            share = OUTLINED / 2 * outlines().probability(formula, n_columns)
            self._outlined[key] = math.log(share) if share else -math.inf
        return self._outlined[key]


def _random_monomials(columns: np.ndarray) -> list[float]:
    """The sorted dimensions of products of these columns, with as many factors and such powers as the corpus's have."""
    if not (longest := min(LONGEST, len(columns))):
        return []
    rng, each = np.random.default_rng(0), len(columns) // longest
    picks = rng.permuted(np.tile(columns, (-(-DRAWS // each), 1)), axis=1)[:, : each * longest].reshape(-1, longest)

    def drawn(context: str, *shape: int) -> np.ndarray:
        seen = outlines().counts[context]
        return rng.choice(np.array([*seen], float), shape, p=np.array([*seen.values()]) / sum(seen.values()))

    factors = picks * drawn("power", *picks.shape) * (np.arange(longest) < drawn("columns top", len(picks), 1))
    return sorted((factors.sum(axis=1) * drawn("degree", len(picks))).tolist())


@dataclass(frozen=True)
class StrictUnits:
    """No constant has a dimension, and none that would have one is missing."""

    dimensions: Dimensions

    def allows(self, formula: Expression) -> bool:
        return not self.dimensions.analyse(formula).dimensioned


def _check_form(form: Form, what: str, dimensions: Dimensions) -> None:
    """A template's calls come past its constants, and may have any dimension."""
    codes = np.where(form.expression.codes == op.CONSTANT, op.NUMBER, form.expression.codes)  # decimals are fixed
    nodes, owners = form.leaves
    codes[nodes[owners < len(form.names)]] = op.CONSTANT
    if count := dimensions.analyse(Expression(codes, form.expression.values)).dimensioned:
        needs = f"{count} constants that have a dimension" if count > 1 else "a constant that has a dimension"
        raise InputError(f"{what} breaks strict units: it needs {needs}")


def _strict_dimensions(data: Dataset, units: Units) -> Dimensions:
    """It refuses a table on which no formula could meet them."""
    names = [*(column.name for column in data.columns), data.target]
    if unknown := [name for name, unit in zip(names, [*units.columns, units.target], strict=True) if unit is None]:
        listed = quote_some(unknown)
        raise InputError(
            f"strict units need the unit of every column, and none is known for {listed}; 1 is a pure number"
        )
    assert units.target
    dimensions, varying = dimensions_of(units), np.flatnonzero(data.frame.widths).tolist()
    if not dimensions.reach_target(varying):
        held = [any(unit.exponents[place] for unit in units.columns if unit) for place in range(len(BASES))]
        lacking = [base for base, own, has in zip(BASES, units.target.exponents, held, strict=True) if own and not has]
        cause = f", since none of their units holds {' or '.join(lacking)}" if lacking else ""
        raise InputError(
            f"no formula can meet strict units: no product of powers of the columns has the dimension of "
            f"{data.target!r}, which is in {units.target.text}{cause}; add the quantity that is missing as a column, "
            "or let a constant have a dimension"
        )
    if dimensions.rank(varying) == len(varying) and abs(dimensions.target) < ALIKE:
        raise InputError(
            f"no formula can meet strict units: {data.target!r} has no dimension, and every product of powers of the "
            "columns has one; add the quantity that is missing as a column, or let a constant have a dimension"
        )
    return dimensions
