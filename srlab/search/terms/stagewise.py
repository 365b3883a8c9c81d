"""A good model where there is no law: it grows a piece at a time, and sheds what no longer pays."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.scoring.constraints import MaxSize
from srlab.scoring.hazards import is_safe
from srlab.search.state import Search
from srlab.search.terms.factoring import shortened
from srlab.search.terms.moves import Move, bends, insertions, removals
from srlab.search.terms.pieces import CONSTANT_COST
from srlab.search.terms.tangent import Tangent

MAX_SIZE = 150
MAX_COLUMNS = 64  # that one look takes in
TRIED, EACH_KIND, ROUGH_STEPS, STEPS = 8, 1, 4, 12
FINISHED, PRESS, SHAKE, FRESH = 1, 1, 25, 0.15
STALLS = 3  # steps without a gain that end a climb
MARGIN = 0.1  # of each column's range, within which a model is safe too


class Model(NamedTuple):
    merit: float  # a quick guess at its score
    formula: Expression
    tangent: Tangent


def _merit(model: Model) -> float:
    return model.merit


class Stagewise:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.varying = np.flatnonzero(np.ptp(search.X, axis=0))
        self.most = min([MAX_SIZE, *(one.nodes for one in search.problem.constraints if isinstance(one, MaxSize))])
        self.ends: list[Expression] = []

    def run(self) -> Iterator[tuple[()]]:
        search, rng = self.search, self.search.rng
        while True:
            chance = rng.random()
            if not self.ends or chance < FRESH:
                start = Expression.constant(1.0)
            elif chance < 0.5:
                start = self._shaken(search.best.expression)
            else:
                start = self._shaken(self.ends[-1].formula)
            yield from self._climb(start)
            yield ()

    def _climb(self, start: Expression) -> Iterator[tuple[()]]:
        search, scorer, stalls = self.search, self.search.scorer, 0
        best = current = self._model(start)
        if not (best and current):
            return
        while stalls < STALLS and search.scorer is scorer and scorer.exact_rss < current.tangent.rss < math.inf:
            if grown := self._grown(current):
                yield ()
                current = self._pruned(grown, current)
            stalls += 1
            if current.merit < best.merit - 0.5:
                best, stalls = current, 0
                search.score(current.formula, 2)
            yield ()
        self.ends.append(best)

    def _grown(self, model: Model) -> Model | None:
        tangent, kinds, tried = model.tangent, Counter[object](), []
        for move in self._ranked([*insertions(tangent, self._columns(model.formula)), *bends(tangent)], tangent):
            kinds[move.kind] += 1
            if kinds[move.kind] <= EACH_KIND:
                rss, formula = self._fitted(move.made(), ROUGH_STEPS)
                tried.append((self._nats(rss) + move.cost, formula))
            if len(tried) == TRIED:
                break
        tried.sort(key=lambda pair: pair[0])
        safe = (formula for _, formula in tried if is_safe(formula, self.search.data.frame, MARGIN))
        return min(filter(None, map(self._model, islice(safe, FINISHED))), key=_merit, default=None)

    def _pruned(self, model: Model, before: Model) -> Model:
        while True:
            is_long = len(model.formula) > self.most
            for move in self._ranked(removals(model.tangent), model.tangent, math.inf if is_long else 0.0)[:2]:
                if not (other := self._model(move.made())) or len(other.formula) >= len(model.formula):
                    continue
                if is_long or (other.merit < model.merit and other.formula.form != before.formula.form):
                    model = other
                    break
            else:
                return before if is_long else model

    def _shaken(self, formula: Expression) -> Expression:
        rng = self.search.rng
        for _ in range(rng.integers(1, 2 + len(formula) // SHAKE)):
            tangent = Tangent(formula, self.search)
            if moves := self._ranked(removals(tangent), tangent):
                rss, other = self._fitted(canonical(moves[int(len(moves) * rng.random() ** 2)].made()), ROUGH_STEPS)
                formula = other if rss < math.inf else formula
        return formula

    def _ranked(self, moves: Iterable[Move], tangent: Tangent, bar: float = math.inf) -> list[Move]:
        losses = [(self._nats(move.rss) - self._nats(tangent.rss) + move.cost, move) for move in moves]
        return [move for _, move in sorted((pair for pair in losses if pair[0] < bar), key=lambda pair: pair[0])]

    def _nats(self, rss: float) -> float:
        return len(self.search.y) / 2 * math.log(max(rss, self.search.scorer.exact_rss))

    def _fitted(self, formula: Expression, steps: int) -> tuple[float, Expression]:
        search, problem = self.search, self.search.problem
        search.budget.fitted += 1
        search.budget.screened += len(formula) * (0.03 + 4e-6 * steps * len(search.y) * (1 + len(formula) / 100))
        return problem.structure.descend(formula, problem.data, search.scorer.root_weights, steps, 1e-3)

    def _model(self, formula: Expression) -> Model | None:
        search = self.search
        rss, formula = self._fitted(shortened(formula), STEPS)
        if not (rss < math.inf and is_safe(formula, search.data.frame, MARGIN)):
            return None
        tangent = Tangent(formula, search)
        price = search.problem.prior.form(formula, search.X.shape[1]) + CONSTANT_COST * len(formula.constants)
        return Model(self._nats(rss * max(1, tangent.optimism) ** PRESS) + price, formula, tangent)

    def _columns(self, formula: Expression) -> list[int]:
        others = self.search.rng.permutation(self.varying)[:MAX_COLUMNS].tolist()
        return list(dict.fromkeys([*formula.variables, *self.search.columns, *others]))
