"""The formulas that have been fitted to one table, each form with its best fit and description length."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression, as_columns
from srlab.fitting.constants import Fit, fit_constants
from srlab.problem.knowledge import Budget, Knowledge
from srlab.scoring.description import description_length, rounding_error
from srlab.scoring.likelihood import NoiseModel, noise_models, plain_noise
from srlab.scoring.origins import Ranges
from srlab.scoring.simplify import simpler, snapped

ITERATIONS = 30
TOLERANCE = 1e-5
CARRIED_OVER = 30  # forms that are fitted again when the noise model changes, beside the front
MAX_RELATIVE_NOISE = 0.25  # residuals past this share of the values are a wrong formula, not proportional noise
WITNESSES, REWEIGHTINGS = 5, 12
MAX_FORMS = 20_000
SNAP_GAIN = 6.0  # nats that one constant may cost


class Scored(NamedTuple):
    length: float  # the description length
    rss: float
    expression: Expression


def by_length(scored: Scored) -> float:
    return scored.length


class Pool:
    """A constant is always a member, so there is always an answer."""

    best: Scored

    def __init__(self, X: np.ndarray, y: np.ndarray, knowledge: Knowledge, budget: Budget) -> None:
        self.X, self.y = as_columns(X).T, np.array(y, np.float64)  # laid out as the kernels read them
        self.knowledge, self.budget, self.ranges = knowledge, budget, Ranges.of(self.X)
        self._restart(plain_noise(len(y), knowledge), [])

    def fit(self, expression: Expression, iterations: int = ITERATIONS) -> Fit:
        self.budget.evaluations += 1
        return fit_constants(expression, self.X, self.y, self.noise.weights, iterations, TOLERANCE)

    def score(self, expression: Expression, iterations: int = ITERATIONS) -> Scored:
        """Fits the expression's canonical form, and keeps it. One that is invalid or not allowed has endless length."""
        expression = canonical(expression)
        if not self.knowledge.allows(expression):
            return Scored(math.inf, math.inf, expression)
        fit = self.fit(expression, iterations)
        length = description_length(fit, self.exact_rss, self.ranges) + self.noise.cost
        scored, form = Scored(length, fit.rss, fit.expression), expression.form
        if length < (self.forms[form].length if form in self.forms else math.inf):
            self.forms[form] = scored
            self.best = min(self.best, scored, key=by_length)
            if len(self.forms) > MAX_FORMS:
                self._forget()
        return scored

    def score_all(self, expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            if self.budget.spent():
                return
            self.score(expression)

    def polish(self, current: Scored) -> Scored:
        """Takes the best simplification for as long as one shortens the description."""
        while (
            current.length < math.inf and (visit := (current.expression.form, round(current.length))) not in self.seen
        ):
            self.seen.add(visit)
            for expression in dict.fromkeys(simpler(self.fit(current.expression, 0), self.X)):
                if self.budget.spent():
                    return current
                current = min(current, self.score(expression, iterations=10), key=by_length)
        return current

    def snap(self, current: Scored) -> Scored:
        """The cheap part of polishing, for a formula that it could make the best: constants become exact numbers."""
        while current.length - SNAP_GAIN * len(current.expression.constants) < self.best.length:
            if self.budget.spent():
                break
            trials = map(self.score, snapped(self.fit(current.expression, 0)))
            if (best := min(trials, key=by_length, default=current)).length >= current.length:
                break
            current = best
        return current

    def polish_best(self, count: int) -> None:
        for scored in self.ranked()[:count]:
            self.polish(scored)

    def reconsider_noise(self) -> bool:
        """Moves to the noise model that gives the shortest description, if that is another."""
        if self.is_exact() and not self.knowledge.robust:
            return False
        # The best formula may have bent to the outliers, and then only a simpler one shows them.
        witnesses = [self.best, *self.front()[:WITNESSES]] if self.knowledge.robust else [self.best]
        trials = (trial for witness in witnesses for trial in self._noise_trials(witness.expression))
        chosen = min(trials, key=lambda trial: trial[0])[1]
        if np.abs(np.log(chosen.weights / self.noise.weights)).mean() < 0.1:
            return False
        self.adopt_noise(chosen)
        return True

    def _noise_trials(self, expression: Expression) -> Iterator[tuple[float, NoiseModel]]:
        for _ in range(REWEIGHTINGS if self.knowledge.robust else 0):
            weights = noise_models(self.y, expression(self.X), self.knowledge)[0].weights
            expression = fit_constants(expression, self.X, self.y, weights, 5, TOLERANCE).expression
        for model in noise_models(self.y, expression(self.X), self.knowledge):
            fit = fit_constants(expression, self.X, self.y, model.weights, ITERATIONS, TOLERANCE)
            if model.kind != "proportional" or fit.rss < MAX_RELATIVE_NOISE**2 * (model.weights @ self.y**2):
                exact_rss = rounding_error(self.y, model.weights)
                yield description_length(fit, exact_rss, self.ranges) + model.cost, model

    def adopt_noise(self, noise: NoiseModel) -> None:
        carried = [*self.ranked()[:CARRIED_OVER], *self.front()]
        self._restart(noise, dict.fromkeys(scored.expression for scored in carried))

    def sample(self, rows: np.ndarray) -> "Pool":
        """An empty pool on some of the rows, which draws on the same budget."""
        return Pool(self.X[rows], self.y[rows], self.knowledge.on_rows(rows), self.budget)

    def is_exact(self) -> bool:
        return self.best.rss <= self.exact_rss

    def ranked(self) -> list[Scored]:
        return sorted(self.forms.values(), key=by_length)

    def front(self) -> list[Scored]:
        """The shortest description, and around it each size's best where error clearly falls as size grows."""

        def in_order(a: Scored, b: Scored) -> bool:
            small, large = sorted((a, b), key=lambda scored: len(scored.expression))
            return len(a.expression) != len(b.expression) and max(large.rss, self.exact_rss) < 0.99 * small.rss

        by_size: dict[int, Scored] = {}
        for scored in self.ranked():
            if not by_size or len(scored.expression.constants) <= max(2, len(self.y) / 2):  # more only interpolates
                by_size.setdefault(len(scored.expression), scored)
        front: list[Scored] = []
        for scored in by_size.values():
            if all(in_order(scored, member) for member in front):
                front.append(scored)
        return sorted(front, key=lambda member: len(member.expression))

    def _restart(self, noise: NoiseModel, expressions: Iterable[Expression]) -> None:
        self.noise, self.exact_rss = noise, rounding_error(self.y, noise.weights)
        self.forms: dict[bytes, Scored] = {}
        self.seen: set[tuple[bytes, int]] = set()
        self.best = Scored(math.inf, math.inf, Expression.constant(1.0))
        for expression in (self.best.expression, *expressions):
            self.score(expression, iterations=10)

    def _forget(self) -> None:
        kept = [*self.ranked()[: MAX_FORMS // 2], *self.front()]
        self.forms = {scored.expression.form: scored for scored in kept}
        self.seen.clear()
