"""Takes a promising view of the best formula as one curve, and tries shapes in its place."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.scoring.scorer import Scorer, by_score
from srlab.search.catalogue import fill
from srlab.search.polish import snap
from srlab.search.proposers import Proposer
from srlab.search.proposers.shape_fits import Shape, ShapeFitter, curve_shapes
from srlab.search.proposers.views import Curve, View, views
from srlab.search.state import Search

BATCH = 150  # shapes in one step
SCORED, SNAPPED, RIVALS = 8, 4, 10
EVIDENCE = 3, 40  # nats for a floor that is e times lower; each step draws its own
SMOOTH = 1e-6  # floors under this share of the target's squares are all alike
VISIT_COST = 2.0
CARRIED_OVER = 20  # views, when the weights change
MAX_FRAME = 36  # nodes


class Option(NamedTuple):
    error: float  # the logarithm of the curve's floor
    length: float  # of the frame and the argument
    view: View
    curve: Curve

    def guess(self, evidence: float) -> float:
        """At the score that the right shape would give."""
        return evidence * self.error + self.length


class Curves(Proposer):
    """It works on all rows, since it averages them. Of a single column, it gets one turn before any search."""

    first_round = 0

    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self.visits: Counter[tuple] = Counter()
        self.scorer: Scorer | None = None
        self.viewed: set[tuple] = set()
        self.options: dict[tuple[bytes, bytes], Option] = {}

    def share(self, search: Search) -> float:
        return 0.0 if search.round == 0 else 0.8 if len(search.columns) == 1 else 0.4

    def propose(self, search: Search) -> Iterable[Expression]:
        if search.round == 0 and len(search.columns) > 1:
            return ()
        rng, self.shapes = search.rng, self.shapes or curve_shapes(search.rng)
        if self.scorer is not search.scorer:
            earlier, self.scorer, self.viewed, self.options = self.options, search.scorer, set(), {}
            for option in sorted(earlier.values(), key=lambda option: option.guess(EVIDENCE[0]))[:CARRIED_OVER]:
                self._consider(search, option.view)
        if search.first_time("views", search.round):  # a spare part can hide what a plainer rival shows
            rivals = search.archive.leaders(RIVALS)
            for formula in (search.best.expression, rivals[rng.integers(len(rivals))]):
                if (formula.form, search.columns) not in self.viewed and not search.budget.spent():
                    self.viewed.add((formula.form, search.columns))
                    for view in views(formula, search, search.columns):
                        self._consider(search, view)
        if self.options:
            evidence = math.exp(rng.uniform(*np.log(EVIDENCE)))
            key = min(self.options, key=lambda key: self.options[key].guess(evidence) + VISIT_COST * self.visits[key])
            self._step(search, self.options[key].view, self.options[key].curve, first=BATCH * self.visits[key])
            self.visits[key] += 1
        return ()

    def _consider(self, search: Search, view: View) -> None:
        search.budget.screened += 1
        hole = Expression.variable(search.X.shape[1])
        frame = canonical(fill("1.0*u", view.filled(hole)))
        view = view._replace(argument=search.data.frame.from_origin(view.argument))
        if len(frame) <= MAX_FRAME and (curve := view.curve(search)):
            error = math.log(curve.floor + SMOOTH * (search.weights @ search.y**2))
            key = frame.form, view.argument.form
            if key not in self.options or error < self.options[key].error:
                self.options[key] = Option(error, search.price(frame) + len(view.argument), view, curve)

    def _step(self, search: Search, view: View, curve: Curve, first: int) -> None:
        fitter, n = ShapeFitter(curve, search.rng), len(search.y)
        within_bins = min(curve.floor, search.best.rss) * (1 - len(curve.x) / n) + search.scorer.exact_rss
        merits: dict[float, tuple[float, Expression]] = {}  # by error, so that equal functions count once
        for index in range(first, first + BATCH):
            if search.budget.spent():
                break
            search.budget.fitted += 1
            rss, shape = fitter.fit(self.shapes[index % len(self.shapes)])
            error = round(math.log(rss + within_bins), 5)
            if (merit := n / 2 * error + search.price(shape)) < merits.get(error, (math.inf,))[0]:
                merits[error] = merit, shape
        best = sorted(merits.values(), key=lambda pair: pair[0])[:SCORED]
        found = [search.score(view.filled(shape.substitute([view.argument])), steps=15) for _, shape in best]
        for candidate in sorted(found, key=by_score)[:SNAPPED]:
            snap(search, candidate)
