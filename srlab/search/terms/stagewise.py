"""A good model where there is no law: it grows a piece at a time, and sheds what no longer pays.

A climb goes on until several steps have gained nothing. The next starts from a good model with some parts cut off, or
now and then from a constant.
"""

import math
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.scoring.constraints import MaxSize
from srlab.scoring.hazards import extremes, is_safe
from srlab.search.state import Search
from srlab.search.terms.factoring import shortened
from srlab.search.terms.moves import Move, bends, insertions, removals
from srlab.search.terms.pieces import CONSTANT_COST
from srlab.search.terms.tangent import Tangent

MAX_SIZE, IN_GROUPS = 150, 45  # nodes; each group may need its own constants
MAX_COLUMNS = 64  # that one look takes in, beside the model's own
TRIED, ROUGH_STEPS, STEPS = 8, 4, 12  # moves that are fitted for each stage, and the steps of a fit
STALLS, GAIN = 3, 0.5  # stages that end a climb, if they have not gained so many nats
NODES_PER_CUT = 25
FRESH, FROM_BEST = 0.1, 0.5  # the chances of a start from a constant, and from the search's best formula
MARGIN = 0.1  # of each column's range, within which a model is safe too
WILD, WILD_COST = 3.0, 0.04  # times the range of y, and nats a row for each factor of e that a model strays further


class Model(NamedTuple):
    merit: float  # a quick guess at its score
    formula: Expression
    tangent: Tangent


class Stagewise:
    def __init__(self, search: Search) -> None:
        self.search, self.varying = search, np.flatnonzero(np.ptp(search.X, axis=0))
        sizes = [one.nodes for one in search.problem.constraints if isinstance(one, MaxSize)]
        self.most = min([IN_GROUPS if search.data.groups else MAX_SIZE, *sizes])
        self.others = [one for one in search.problem.constraints if not isinstance(one, MaxSize)]
        self.last: Expression | None = None  # where the last climb ended
        self.climbed = 0

    def climb(self) -> Iterator[None]:
        """Yields after each small piece of work, and scores each better model."""
        search, scorer, stalls = self.search, self.search.scorer, 0
        self.climbed += 1
        if not (current := self._model(self._start())):
            return
        merit = math.inf
        while stalls < STALLS and search.scorer is scorer:
            if merit < math.inf and not scorer.exact_rss < current.tangent.rss:
                break
            grown = (yield from self._grown(current)) if merit < math.inf else current
            current = (yield from self._pruned(grown, current)) if grown else current
            stalls += 1
            if current.merit < merit - GAIN:
                merit, self.last, stalls = current.merit, current.formula, 0
                search.score(current.formula, 2)
                search.budget.screened += self._work(current.formula, STEPS)
            yield

    def _start(self) -> Expression:
        search, chance = self.search, self.search.rng.random()
        if not self.last or chance < FRESH:
            return Expression.constant(1.0)
        formula = search.best.expression if chance < FRESH + FROM_BEST else self.last
        for _ in range(search.rng.integers(int(formula is self.last), 2 + len(formula) // NODES_PER_CUT)):
            if moves := self._ranked(removals(tangent := Tangent(formula, search)), tangent):
                cut = moves[int(len(moves) * search.rng.random() ** 2)]  # the slight parts more often
                rss, shorter = self._fitted(canonical(cut.made()), ROUGH_STEPS)
                formula = shorter if rss < math.inf else formula
        return formula

    def _grown(self, model: Model) -> Generator[None, None, Model | None]:
        """A first-order gain is a poor guide to a piece with constants of its own, so each kind's best is fitted."""
        tangent, kinds, tried = model.tangent, dict[object, Move](), list[tuple[float, Expression]]()
        for move in self._ranked([*insertions(tangent, self._columns(tangent)), *bends(tangent)], tangent):
            kinds.setdefault(move.kind, move)
        for move in islice(kinds.values(), TRIED):
            yield
            rss, formula = self._fitted(move.made(), ROUGH_STEPS)
            tried.append((self._nats(rss) + move.cost, formula))
        ranked = (formula for _, formula in sorted(tried, key=lambda pair: pair[0]))
        safe = (formula for formula in ranked if is_safe(formula, self.search.data.frame, MARGIN))
        return next(filter(None, map(self._model, islice(safe, 2))), None)

    def _pruned(self, model: Model, before: Model) -> Generator[None, None, Model]:
        """The new part may stay though it does not pay yet, since the next may need it."""
        while True:
            yield
            is_over = len(model.formula) > self.most
            moves = self._ranked(removals(model.tangent), model.tangent, math.inf if is_over else 0.0)
            for other in filter(None, (self._model(move.made()) for move in moves[:2])):
                is_better = other.merit < model.merit and other.formula.form != before.formula.form
                if len(other.formula) < len(model.formula) and (is_over or is_better):
                    model = other
                    break
            else:
                return before if is_over else model

    def _model(self, formula: Expression) -> Model | None:
        """Fitted, if it is allowed and safe."""
        search = self.search
        rss, formula = self._fitted(shortened(formula), STEPS)
        search.budget.screened += self._work(formula, STEPS)
        is_allowed = rss < math.inf and all(constraint.allows(formula) for constraint in self.others)
        if not (is_allowed and is_safe(formula, search.data.frame, MARGIN)):
            return None
        tangent = Tangent(formula, search)
        price = search.problem.prior.form(formula, search.X.shape[1]) + CONSTANT_COST * len(formula.constants)
        merit = self._nats(rss * max(1.0, tangent.optimism())) + price + self._wildness(formula)
        return Model(merit, formula, tangent) if math.isfinite(merit + tangent.rss) else None

    def _wildness(self, formula: Expression) -> float:
        """Where no row holds it, a model may soar with no pole, as the exponential of a sum does in a corner."""
        (least, greatest), y = extremes(formula, self.search.data.frame), self.search.y
        return WILD_COST * len(y) * float(np.log(np.maximum((greatest - least) / (WILD * np.ptp(y)), 1.0)))

    def _fitted(self, formula: Expression, steps: int) -> tuple[float, Expression]:
        search, problem = self.search, self.search.problem
        search.budget.fitted += 1
        search.budget.screened += self._work(formula, ROUGH_STEPS)
        return problem.structure.descend(formula, problem.data, search.scorer.root_weights, steps, 1e-3)

    def _work(self, formula: Expression, steps: int) -> float:
        """In fits of a short formula."""
        size, rows = len(formula), len(self.search.y)
        return steps * (0.2 + size * (0.005 + 2.5e-6 * rows * (1 + size / 75))) * (4 if self.search.data.groups else 1)

    def _ranked(self, moves: Iterable[Move], tangent: Tangent, bar: float = math.inf) -> list[Move]:
        """Those that promise to lose fewer nats than `bar`."""
        losses = [(self._nats(move.rss) - self._nats(tangent.rss) + move.cost, move) for move in moves]
        return [move for _, move in sorted((pair for pair in losses if pair[0] < bar), key=lambda pair: pair[0])]

    def _nats(self, rss: float) -> float:
        return len(self.search.y) / 2 * math.log(max(rss, self.search.scorer.exact_rss))

    def _columns(self, tangent: Tangent) -> list[int]:
        """Of very many, those that go most with the residuals, and as many by chance."""
        search, others = self.search, self.varying
        if len(others) > MAX_COLUMNS:
            pulls = tangent.residuals * search.scorer.root_weights
            overlaps = np.abs((pulls - pulls.mean()) @ search.X)[others] / search.data.frame.widths[others]
            search.budget.screened += 2e-6 * search.X.size
            others = np.r_[
                others[np.argsort(-overlaps)[: MAX_COLUMNS // 2]], search.rng.choice(others, MAX_COLUMNS // 2)
            ]
        return list(dict.fromkeys([*tangent.formula.variables, *search.columns[:MAX_COLUMNS], *others.tolist()]))
