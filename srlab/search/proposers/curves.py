"""Takes a promising view of the best formula as one curve, and tries shapes in its place."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.search.pool import Pool, by_length
from srlab.search.proposers.library import from_origin
from srlab.search.proposers.local import cost
from srlab.search.proposers.shapes import ShapeFitter, shapes
from srlab.search.proposers.views import Curve, View, views
from srlab.search.templates import fill

BATCH = 150  # shapes in one step
SCORED, SNAPPED, RIVALS = 8, 4, 10
EVIDENCE = 3, 40  # nats for a floor that is e times lower; each step draws its own
SMOOTH = 1e-6  # floors under this share of the target's squares are all alike
VISIT_COST = 2.0
CARRIED_OVER = 20  # views, when the noise model changes
MAX_FRAME = 36  # nodes


class Option(NamedTuple):
    error: float  # the logarithm of the curve's floor
    length: float  # of the frame and the argument
    view: View
    curve: Curve

    def guess(self, evidence: float) -> float:
        """At the description length that the right shape would give."""
        return evidence * self.error + self.length


class Curves:
    def __init__(self, pool: Pool, rng: np.random.Generator) -> None:
        self.pool, self.rng, self.shapes = pool, rng, shapes(rng)
        self.visits: Counter[tuple] = Counter()
        self.noise = pool.noise
        self.viewed: set[tuple] = set()
        self.options: dict[tuple[bytes, bytes], Option] = {}

    def steps(self, columns: tuple[int, ...], count: int) -> Iterator[None]:
        """Views the best formula, and one more: a spare part can hide what a plainer formula shows."""
        pool = self.pool
        if self.noise is not pool.noise:
            earlier, self.noise, self.viewed, self.options = self.options, pool.noise, set(), {}
            for option in sorted(earlier.values(), key=lambda option: option.guess(EVIDENCE[0]))[:CARRIED_OVER]:
                self._consider(option.view)
        rivals = [*pool.ranked()[:RIVALS], *pool.front()]
        for formula in (pool.best.expression, rivals[self.rng.integers(len(rivals))].expression):
            if (formula.form, columns) not in self.viewed and not pool.budget.spent():
                self.viewed.add((formula.form, columns))
                for view in views(formula, pool, columns):
                    self._consider(view)
        for _ in range(count if self.options else 0):
            evidence = math.exp(self.rng.uniform(*np.log(EVIDENCE)))
            key = min(self.options, key=lambda key: self.options[key].guess(evidence) + VISIT_COST * self.visits[key])
            self._step(self.options[key].view, self.options[key].curve, first=BATCH * self.visits[key])
            self.visits[key] += 1
            yield

    def _consider(self, view: View) -> None:
        pool, n_columns = self.pool, self.pool.X.shape[1]
        hole = Expression.variable(n_columns)
        frame = canonical(fill("1.0*u", view.filled(hole)))
        view = view._replace(argument=from_origin(view.argument, pool.X))
        if len(frame) <= MAX_FRAME and (curve := view.curve(pool)):
            error = math.log(curve.floor + SMOOTH * (pool.noise.weights @ pool.y**2))
            key = frame.form, view.argument.form
            if key not in self.options or error < self.options[key].error:
                self.options[key] = Option(error, cost(frame, n_columns) + len(view.argument), view, curve)

    def _step(self, view: View, curve: Curve, first: int) -> None:
        pool, fitter, n = self.pool, ShapeFitter(curve, self.rng), len(self.pool.y)
        within_bins = min(curve.floor, pool.best.rss) * (1 - len(curve.x) / n) + pool.exact_rss
        merits: dict[float, tuple[float, Expression]] = {}  # by error, so that equal functions count once
        for index in range(first, first + BATCH):
            if pool.budget.spent():
                break
            pool.budget.evaluations += 1
            rss, shape = fitter.fit(self.shapes[index % len(self.shapes)])
            error = round(math.log(rss + within_bins), 5)
            if (merit := n / 2 * error + cost(shape, 1)) < merits.get(error, (math.inf,))[0]:
                merits[error] = merit, shape
        best = sorted(merits.values(), key=lambda pair: pair[0])[:SCORED]
        found = [pool.score(view.filled(shape.substitute([view.argument])), iterations=15) for _, shape in best]
        for scored in sorted(found, key=by_length)[:SNAPPED]:
            pool.snap(scored)
