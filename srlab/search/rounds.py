"""The order of the stages, and when to stop.

While the formula's misfit dwarfs the noise, a hundred rows rank candidates as well as a thousand, and ten times as
fast. So the stages work on a coarse sample of the rows, and on all of them as the residuals come to look like noise.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.description import form_length, r_squared
from srlab.fitting.pool import Pool
from srlab.search import curves, pursuit
from srlab.search.columns import MAX_SEARCHED, Screen
from srlab.search.library import Library
from srlab.search.local import LocalSearch
from srlab.search.products import FAMILIES, Products

Proposer = Callable[[Pool, tuple[int, ...]], Iterable[Expression]]  # formulas in the given columns, from elsewhere

COARSE_ROWS = 128
LIKE_NOISE, CLEAR_MISFIT = 3, 20  # bounds on `Screen.structure`
STEPS_PER_ROUND = 12
FAMILIES_PER_ROUND = 3
PATIENCE = 200  # evaluations without a gain, for each nat of the best form, before noise-like residuals are final


@dataclass
class Stages:
    """Each can be switched off, to see what it adds."""

    screening: bool = True
    products: bool = True
    pursuit: bool = True
    curves: bool = True
    local_search: bool = True
    noise_model: bool = True


def search(pool: Pool, stages: Stages, rng: np.random.Generator, proposer: Proposer | None = None) -> Iterator[None]:
    """Yields after each small piece of work, and leaves its findings in the pool."""
    screen, budget = Screen(pool.X), pool.budget
    if not (np.ptp(pool.y) and len(screen.varying)):
        return
    best_form, give_up_at = b"", math.inf
    for _ in _work(pool, screen, stages, rng, proposer):
        if pool.best.expression.form != best_form:
            give_up_at = math.inf
            if pool.is_exact() or screen.structure(pool) < LIKE_NOISE:
                best = pool.polish(pool.best).expression
                give_up_at = 2 * budget.evaluations + PATIENCE * max(15, form_length(best, pool.X.shape[1]))
            best_form = pool.best.expression.form
        yield
        if pool.is_exact() or budget.spent() or budget.evaluations > give_up_at:
            return


def _work(
    pool: Pool, screen: Screen, stages: Stages, rng: np.random.Generator, proposer: Proposer | None
) -> Iterator[None]:
    pool.score_all(pool.knowledge.starts)
    every = tuple(screen.varying.tolist())
    if stages.products and len(every) <= min(30, len(pool.y) // 3):
        Products(pool, every, rng).fit_power_law()
    yield
    rows = np.sort(rng.choice(len(pool.y), min(len(pool.y), COARSE_ROWS), replace=False))
    fine = _Level(pool, stages, rng)
    coarse = _Level(pool.sample(rows), stages, rng) if len(pool.y) > 2 * COARSE_ROWS else fine
    for round_ in count():
        if stages.noise_model and pool.reconsider_noise() and coarse is not fine:
            coarse.pool.adopt_noise(pool.noise.on_rows(rows))
        lenient = round_ % 3 == 0 and round_ > 0 and r_squared(pool.best.expression(pool.X), pool.y) < 0.5
        columns = screen.columns(pool, lenient) if stages.screening else every[: 2 * MAX_SEARCHED]
        if proposer and round_ and fine.first_time("proposer", columns):
            pool.score_all(proposer(pool, columns))
            pool.polish_best(3)
            yield
        if coarse is fine or (round_ % 3 and screen.structure(pool) < CLEAR_MISFIT):
            yield from fine.round(columns)
        else:
            coarse.pool.score_all(scored.expression for scored in [*pool.ranked()[:3], *pool.front()])
            for _ in coarse.round(columns):
                if coarse.pool.is_exact():
                    break
            leader = coarse.pool.polish(coarse.pool.best) if coarse.pool.is_exact() else coarse.pool.best
            news = [leader, *coarse.pool.front(), *coarse.pool.ranked()[:5]]
            pool.score_all(dict.fromkeys(s.expression for s in news if s.expression.form not in pool.forms))
        pool.budget.evaluations += 1  # so that a budget ends even with every stage off
        yield


class _Level:
    """The stages on one pool. What is worth doing once is done again when the columns or the noise model change."""

    def __init__(self, pool: Pool, stages: Stages, rng: np.random.Generator) -> None:
        self.pool, self.stages, self.rng = pool, stages, rng
        self.local = LocalSearch(pool, rng)
        self.library: Library | None = None
        self.done: set[tuple] = set()
        self.families = 0

    def round(self, columns: tuple[int, ...]) -> Iterator[None]:
        pool, stages = self.pool, self.stages
        products = Products(pool, columns, self.rng)
        if stages.products and self.first_time("power law", columns):
            products.fit_power_law()
            yield
        alone = columns if len(columns) == 1 else pool.best.expression.variables
        if stages.curves and len(alone) == 1 and self.first_time("curves", alone):
            pool.score_all(curves.rational_functions(pool, alone[0]))
            pool.score_all(curves.shapes(pool, alone[0], self.rng))
            yield
        if not (
            self.library and set(columns) <= set(self.library.columns) and len(columns) + 1 >= len(self.library.columns)
        ):
            self.library = Library(pool, columns)
        if stages.pursuit and self.first_time("pursuit", self.library.columns):
            pool.score_all(pursuit.factors(pool, self.library))
            yield
            for factor in pursuit.common_factors(pool, columns):
                pool.score_all([factor, *pursuit.sums(pool, self.library, factor, 1.0, pool.y)])
                yield
        elif stages.pursuit and len(columns) > 1:
            factors, share = pursuit.common_factors(pool, columns), 30 ** -self.rng.random()
            guide = pool.y if self.rng.random() < 0.3 else pool.best.expression(pool.X)
            pool.score_all(pursuit.sums(pool, self.library, factors[self.rng.integers(len(factors))], share, guide))
            yield
        for _ in range(0 if not stages.products else FAMILIES_PER_ROUND if self.families else len(FAMILIES)):
            if not pool.budget.spent():
                products.fit_family(FAMILIES[self.families % len(FAMILIES)])
            self.families += 1
            yield
        if stages.local_search:
            yield from self.local.steps(self.library, STEPS_PER_ROUND)

    def first_time(self, stage: str, columns: tuple[int, ...]) -> bool:
        key = (stage, columns, self.pool.noise.option)
        is_new = key not in self.done
        self.done.add(key)
        return is_new
