"""One round of the stages on one pool."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from srlab.search.pool import Pool
from srlab.search.proposers import pursuit
from srlab.search.proposers.library import Library
from srlab.search.proposers.local import LocalSearch
from srlab.search.proposers.products import FAMILIES, Products
from srlab.search.proposers.rational import rational_functions

STEPS_PER_ROUND = 12
FAMILIES_PER_ROUND = 3
FULL_PURSUITS = 3


@dataclass
class Stages:
    """Each can be switched off, to see what it adds."""

    screening: bool = True
    products: bool = True
    pursuit: bool = True
    curves: bool = True
    local_search: bool = True
    noise_model: bool = True
    model: bool = True  # proposals of a DN-CL model


class Searcher:
    """What is worth doing once is done again when the columns or the kind of noise change."""

    def __init__(self, pool: Pool, stages: Stages, rng: np.random.Generator) -> None:
        self.pool, self.stages, self.rng = pool, stages, rng
        self.local = LocalSearch(pool, rng)
        self.library: Library | None = None
        self.done: set[tuple] = set()
        self.families = self.pursuits = 0

    def round(self, columns: tuple[int, ...]) -> Iterator[None]:
        """The cheapest stages first. Yields after each small piece of work, so that the caller can stop there."""
        pool, stages = self.pool, self.stages
        products = Products(pool, columns, self.rng)
        if stages.products and self.first_time("power law", columns):
            products.fit_power_law()
            yield
        alone = columns if len(columns) == 1 else pool.best.expression.variables
        if stages.curves and len(alone) == 1 and self.first_time("rational", alone):
            pool.score_all(rational_functions(pool, alone[0]))
            yield
        if stages.pursuit:
            yield from self._pursue(columns)
        if stages.products:
            for _ in range(FAMILIES_PER_ROUND if self.families else len(FAMILIES)):
                products.fit_family(FAMILIES[self.families % len(FAMILIES)])
                self.families += 1
                yield
        if stages.local_search:
            yield from self.local.steps(self._library(columns), STEPS_PER_ROUND)

    def first_time(self, stage: str, subject: Hashable) -> bool:
        key = (stage, subject, self.pool.noise.option)
        is_new = key not in self.done
        self.done.add(key)
        return is_new

    def _pursue(self, columns: tuple[int, ...]) -> Iterator[None]:
        """In full for the first few sets of columns. After that one new common factor, or one variation, a round."""
        pool, rng, library = self.pool, self.rng, self._library(columns)
        every = range(len(pursuit.TRANSFORMS))
        if in_full := self.pursuits < FULL_PURSUITS and self.first_time("pursuit", library.columns):
            self.pursuits += 1
            pool.score_all(pursuit.factors(pool, library))
            yield
        factors = pursuit.common_factors(pool, columns)
        for factor in factors:
            if self.first_time("factor", factor) or in_full:
                pool.score_all([factor, *pursuit.sums(pool, library, factor, 1.0, pool.y, every)])
                yield
                if not in_full:
                    return
        if len(columns) > 1 and not in_full:
            factor, some = factors[rng.integers(len(factors))], np.sort(rng.choice(every, 2, replace=False))
            guide = pool.y if rng.random() < 0.3 else pool.best.expression(pool.X)
            pool.score_all(pursuit.sums(pool, library, factor, 30 ** -rng.random(), guide, some))
            yield

    def _library(self, columns: tuple[int, ...]) -> Library:
        """One spare column is cheaper to carry than the library is to build again."""
        held = self.library.columns if self.library else ()
        if self.library is None or not set(columns) <= set(held) or len(held) > len(columns) + 1:
            self.library = Library(self.pool, columns)
        return self.library
