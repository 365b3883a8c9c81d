"""Direct fits of families that are built from products of powers.

Every exponent is left free, so least squares finds them all at once where a search would try them one by one. They
are then rounded, the surest first. In the fit a product is exp(sum of exponent x centred logarithm): quick to
evaluate, and free of scale.
"""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit, fit_constants
from srlab.search.catalogue import fill, joined, power_product, shapes
from srlab.search.columns import MAX_SEARCHED
from srlab.search.polish import snap
from srlab.search.proposers import Proposer
from srlab.search.state import Search

# u is the leading product, and starts from a fit of the whole target. v and w start small and at random.
FAMILIES = (*shapes("families"), *shapes("family", "u*{}", "v"))
MAX_COLUMNS = 30
STARTS = 5
START_ROWS = 120
MAX_UNROUNDED = 6  # constants; a form that needs more only imitates the law
NO_PRODUCT = [code for code, operator in enumerate(op.OPERATORS) if operator.units in ("same", "none")]
_EXPONENTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, 4, -4, 1.5, -1.5, 5, -5, 6])
_EXPONENT_COSTS = np.array([0, 1, 1.3, 2, 2.3, 3, 3.3, 3.5, 3.8, 4.5, 4.8, 5, 5.3, 5.5, 5.8, 6])
_EXPONENT_SPREAD = 3.0  # a weak prior, which keeps the covariance finite where exponents trade against each other


class Products(Proposer):
    """A power law for each set of columns. Then all families in one turn, and after that one a turn."""

    first_round, coarse = 0, True  # a power law screens for itself
    tried = 0

    def share(self, search: Search) -> float:
        return 0.04 if len(search.columns) > 1 else 0.0  # in one column, the curves have most families

    def propose(self, search: Search) -> Iterable[Expression]:
        if len(search.columns) <= min(MAX_COLUMNS, max(len(search.y) // 3, MAX_SEARCHED)):
            products = _Fits(search)
            if products.columns and search.first_time("power law", search.columns):
                products.fit_power_law()
            for _ in range(0 if search.round == 0 else 1 if self.tried else len(FAMILIES)):
                if products.columns and len(search.y) >= 4 * len(products.columns) and not search.is_over():
                    products.fit_family(FAMILIES[self.tried % len(FAMILIES)])
                    self.tried += 1
        return ()


class _Fits:
    def __init__(self, search: Search) -> None:
        self.search, self.rng, columns = search, search.rng, search.columns
        signs = {column: np.sign(search.X[0, column]) for column in columns}
        self.columns = [column for column in columns if (search.X[:, column] * signs[column] > 0).all()]
        logs = np.log(np.abs(search.X[:, self.columns]))
        self.logs = np.asfortranarray(logs - logs.mean(axis=0))
        size = np.abs(search.y)
        trust = np.minimum(size / (np.quantile(size, 0.7) or 1.0), 1)
        design = np.column_stack([self.logs, np.ones(len(size))]) * trust[:, None]
        self.line = (np.linalg.pinv(design, rcond=1e-10) * trust)[:-1]  # from logarithms of values to exponents
        self.as_logs = [
            fill("log(u*v)", float(signs[column] * np.exp(-centre)), Expression.variable(column))
            for column, centre in zip(self.columns, logs.mean(axis=0), strict=True)
        ]

    def fit_power_law(self) -> None:
        if self.search.problem.data.looks_computed:
            self.search.score_all(self._exact_power_law())
        start = self._product(1.0, self._leading_exponents())
        for formula in [start, fill("u + 1.0", start)] if len(self.columns) <= 2 else [start]:
            self._submit(self._fit(formula))

    def _exact_power_law(self) -> Iterable[Expression]:
        """From ratios to one row, which keep every digit, so that a column that hardly varies shows its exponent."""
        table = np.column_stack([self.search.X[:, self.columns], self.search.y])
        if np.isfinite(logs := np.log(table / table[0])).all():
            sizes = np.abs(logs[:, :-1]).max(axis=0)
            exponents = np.linalg.lstsq(logs[:, :-1] / sizes, logs[:, -1], rcond=None)[0] / sizes
            if np.abs((halves := np.round(2 * exponents)) - 2 * exponents).max() < 0.01 and table[0, :-1].min() > 0:
                powers = ((column, Fraction(int(own), 2)) for column, own in zip(self.columns, halves, strict=True))
                yield fill("1.0*u", power_product(powers))

    def fit_family(self, family: str) -> None:
        """Several starts on few rows. The best goes on, if it comes near the best formula so far."""
        rows = self.rng.permutation(len(self.logs))[:START_ROWS]
        logs, y, weights = np.asfortranarray(self.logs[rows]), self.search.y[rows], self.search.weights[rows]
        groups = self._groups()
        fits = [fit_constants(self._start(family, groups), logs, y, weights, 25, 1e-4) for _ in range(STARTS)]
        self.search.budget.fitted += STARTS
        self.search.budget.screened += 2 * STARTS  # with every exponent free, a fit costs as much as three
        fit = self._fit(min(fits, key=lambda fit: fit.rss).expression)
        if fit.rss < 3 * self.search.best.rss:
            self._submit(fit)

    def _fit(self, expression: Expression) -> Fit:
        self.search.budget.fitted += 1
        return fit_constants(expression, self.logs, self.search.y, self.search.weights, 20, 1e-5)

    def _submit(self, fit: Fit) -> None:
        """Rounded as far as the errors allow, and then all the way: a nearly right family still gives a start."""
        for _ in range(2):
            if fit.rss < np.inf and (rounded := _round_exponents(fit, 3.5)) != fit.expression:
                fit = self._fit(rounded)
        partly = [fit.expression] * (len(fit.expression.constants) <= MAX_UNROUNDED)
        for formula in [*partly, _round_exponents(fit, np.inf)] if fit.rss < np.inf else []:
            snap(self.search, self.search.score(formula.substitute(self.as_logs)))

    def _leading_exponents(self, rest: np.ndarray | float = 1.0) -> np.ndarray:
        """A straight line through log(y / rest). Small targets count less, since noise may be all they are."""
        return self.line @ np.nan_to_num(np.log(np.abs(self.search.y / rest)), posinf=0, neginf=0)

    def _groups(self) -> list[np.ndarray]:
        """The exponents of the products inside the best formula. A wrong function often has the right argument."""
        best, groups = self.search.best.expression, []
        for part in map(best.subtree, best.nodes(op.MUL, op.DIV)):
            if set(part.variables) <= set(self.columns) and not part.nodes(*NO_PRODUCT):
                exponents = self.line @ np.log(np.abs(part(self.search.X)) + 1e-300)
                if 0.1 < (largest := np.abs(exponents).max()) < 10:
                    groups += [exponents, exponents / largest]
        return groups

    def _start(self, family: str, groups: list[np.ndarray]) -> Expression:
        rng, leading = self.rng, self._leading_exponents()
        is_sum, remainder, minor = fill(family, 1, 1, 1, 1).codes[0] == op.ADD, leading - np.round(leading), []
        for _ in range(2):
            if groups and rng.random() < 0.5:
                exponents = groups[rng.integers(len(groups))]
            elif rng.random() < 0.4:  # the columns that a plain power law explains least
                exponents = np.sign(remainder) * (np.abs(remainder) > 0.02)
            else:
                exponents = rng.choice([-1, 1], len(leading)) * (rng.random(len(leading)) < max(0.5, 1 / len(leading)))
            exponents = exponents * rng.choice([-1, 1]) + 0.03 * rng.standard_normal(len(leading))
            largest = np.exp(min((self.logs @ exponents).max(), 300))
            coefficient = rng.choice([-0.4 / largest, rng.lognormal(-0.5, 0.7), 3 / largest, -rng.lognormal(-0.5, 0.7)])
            coefficient = abs(coefficient) if family in shapes("positive", "u*{}", "v") else coefficient
            minor.append(self._product(coefficient, exponents + leading * is_sum))
        parts: list[Expression | float] = [*minor, float(rng.choice([-1.0, -1.0, -0.5, 0.5, 1.0, 2.0]))]
        if not is_sum and rng.random() < 0.7:
            leading = self._leading_exponents(fill(family, 1, *parts)(self.logs))
        return fill(family, self._product(1.0, leading), *parts)

    @staticmethod
    def _product(coefficient: float, exponents: np.ndarray) -> Expression:
        terms = [fill("u*v", exponent, Expression.variable(j)) for j, exponent in enumerate(exponents.tolist())]
        return fill("u*exp(v)", float(coefficient), joined(op.ADD, terms))


def _round_exponents(fit: Fit, reach: float) -> Expression:
    """Fixes exponents within `reach` standard errors, the surest first. The others follow as they covary."""
    codes, values = fit.expression.codes.copy(), fit.expression.values.copy()
    nodes = np.flatnonzero(codes == op.CONSTANT)
    is_exponent = np.array([op.is_column(code) for code in np.append(codes, 0)[nodes + 1].tolist()], bool)
    noise = max(np.sqrt(fit.rss / len(fit.jacobian)), 1e-9 * np.abs(fit.jacobian * values[nodes]).max(), 1e-300)
    precision = (fit.jacobian / noise).T @ (fit.jacobian / noise) + np.diag(is_exponent / _EXPONENT_SPREAD**2)
    if not np.isfinite(precision).all():
        return fit.expression
    scale = np.sqrt(np.diag(precision)) + 1e-150  # below that, a square has underflowed
    strengths, directions = np.linalg.eigh(precision / scale / scale[:, None])
    root = directions / np.sqrt(np.abs(strengths) + 1e-13) / scale[:, None]
    covariance = root @ root.T

    while len(open_ := np.flatnonzero(is_exponent)):
        errors = np.sqrt(np.abs(np.diag(covariance)[open_]) + (0.1**2 if reach == np.inf else 1e-18))
        distances = np.abs(values[nodes[open_], None] - _EXPONENTS) / errors[:, None]
        costs = distances**2 / 2 + _EXPONENT_COSTS
        nearest, two_best = costs.argmin(axis=1), np.sort(costs, axis=1)[:, :2]
        allowed = distances[np.arange(len(open_)), nearest] < reach
        if not allowed.any():
            break
        surest = np.argmax(np.where(allowed, two_best[:, 1] - two_best[:, 0], -1))
        j, exponent = open_[surest], _EXPONENTS[nearest[surest]]
        gain = covariance[j] / covariance[j, j]
        if distances[surest, nearest[surest]] * errors[surest] < 5 * np.sqrt(abs(covariance[j, j])):
            values[nodes] += gain * (exponent - values[nodes[j]]) * (codes[nodes] == op.CONSTANT)
        covariance = covariance - np.outer(gain, covariance[j])
        codes[nodes[j]], values[nodes[j]], is_exponent[j] = op.NUMBER, exponent, False
    return Expression(codes, values)
