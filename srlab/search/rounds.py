"""The order of the stages, and when to stop.

While the formula's misfit dwarfs the noise, a hundred rows rank candidates as well as a thousand, and ten times as
fast. So the stages work on a coarse sample of the rows, and on all of them as the residuals come to look like noise.
"""

from collections.abc import Callable, Iterator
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

Progress = Callable[[Expression, float], None]  # the best formula so far, and its R2

COARSE_ROWS = 128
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


def search(pool: Pool, stages: Stages, rng: np.random.Generator, progress: Progress | None = None) -> None:
    """Leaves its findings in the pool."""
    screen = Screen(pool.X)
    if not (np.ptp(pool.y) and len(screen.varying)):
        return
    shown, last_gain, looks_like_noise = b"", 0, False
    for _ in _work(pool, screen, stages, rng):
        if pool.best.expression.form != shown:
            looks_like_noise = pool.is_exact() or screen.structure(pool) < 3
            best = (pool.polish(pool.best) if looks_like_noise else pool.best).expression
            shown, last_gain = pool.best.expression.form, pool.budget.evaluations
            if progress:
                progress(best, r_squared(best(pool.X), pool.y))
        patience = PATIENCE * form_length(pool.best.expression, pool.X.shape[1]) + last_gain
        if (
            pool.is_exact()
            or pool.budget.spent()
            or (looks_like_noise and pool.budget.evaluations > last_gain + patience)
        ):
            return


def _work(pool: Pool, screen: Screen, stages: Stages, rng: np.random.Generator) -> Iterator[None]:
    """Yields after each small piece of work, for ever."""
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
        columns = screen.columns(pool) if stages.screening else every[: 2 * MAX_SEARCHED]
        if coarse is fine or round_ % 3 >= (3 if screen.structure(pool) > 20 else 1):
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
        if stages.products and self._first_time("power law", columns):
            products.fit_power_law()
            yield
        alone = columns if len(columns) == 1 else pool.best.expression.variables
        if stages.curves and len(alone) == 1 and self._first_time("curves", alone):
            pool.score_all(curves.rational_functions(pool, alone[0]))
            pool.score_all(curves.shapes(pool, alone[0], self.rng))
            yield
        if not (
            self.library and set(columns) <= set(self.library.columns) and len(columns) + 1 >= len(self.library.columns)
        ):
            self.library = Library(pool, columns)
        if stages.pursuit and self._first_time("pursuit", self.library.columns):
            pool.score_all(pursuit.factors(pool, self.library))
            yield
            for factor in pursuit.common_factors(pool, columns):
                pool.score_all([factor, *pursuit.sums(pool, self.library, factor)])
                yield
        for _ in range(0 if not stages.products else FAMILIES_PER_ROUND if self.families else len(FAMILIES)):
            if not pool.budget.spent():
                products.fit_family(FAMILIES[self.families % len(FAMILIES)])
            self.families += 1
            yield
        if stages.local_search:
            yield from self.local.steps(self.library, STEPS_PER_ROUND)

    def _first_time(self, stage: str, columns: tuple[int, ...]) -> bool:
        key = (stage, columns, self.pool.noise.option)
        return key not in self.done and not self.done.add(key)  # type: ignore[func-returns-value]
