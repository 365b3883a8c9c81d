"""The order of the stages, and when to stop.

While the formula's misfit dwarfs the noise, a hundred rows rank candidates as well as a thousand, and ten times as
fast. So the stages work on a coarse sample of the rows, and on all of them as the residuals come to look like noise.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count

import numpy as np

from srlab.expr.expression import Expression
from srlab.scoring.description import POOR_R2, r_squared
from srlab.scoring.prior import form_length
from srlab.search.columns import FEW_ROWS, MAX_SEARCHED, Screen
from srlab.search.pool import Pool, by_length
from srlab.search.proposers.curves import Curves
from srlab.search.proposers.linear import linear_formulas
from srlab.search.proposers.products import Products
from srlab.search.stages import Searcher, Stages

# Formulas from elsewhere, given the columns to use and whether the best formula still leaves something to explain.
Proposer = Callable[[Pool, tuple[int, ...], bool], Iterable[Expression]]

COARSE_ROWS = 128
STRICT_ROUNDS = 3  # for the strong columns, before a look at the doubtful ones
CURVES_PER_ROUND = 3
MAX_REGRESSORS = 60
POLISHED_PROPOSALS, NEAR_THE_BEST = 2, 60  # nats
LIKE_NOISE, CLEAR_MISFIT = 3, 20  # bounds on `Screen.structure`
# Evaluations without a gain before noise-like residuals are final, for each squared nat of the best form: a long
# form has many more rivals than a short one.
PATIENCE, PLAIN_FORM = 30, 10


def search(pool: Pool, stages: Stages, rng: np.random.Generator, proposer: Proposer | None = None) -> Iterator[None]:
    """Yields after each small piece of work, and leaves its findings in the pool."""
    screen, budget = Screen(pool.X), pool.budget
    if not (np.ptp(pool.y) and len(screen.varying)):
        return
    judged, give_up_at = (b"", 0), math.inf  # the best form, and the kind of noise
    for _ in _work(pool, screen, stages, rng, proposer):
        if (pool.best.expression.form, pool.noise.option) != judged:
            give_up_at = math.inf
            if pool.is_exact() or not _has_misfit(pool, screen):
                if pool.is_exact() and stages.noise_model:  # a fit that is exact may pass through outliers
                    pool.reconsider_noise()
                length = form_length(pool.polish(pool.best).expression, pool.X.shape[1])
                give_up_at = 2 * budget.evaluations + PATIENCE * max(PLAIN_FORM, length) ** 2
            judged = pool.best.expression.form, pool.noise.option
        yield
        if pool.is_exact() or budget.spent() or budget.evaluations > give_up_at:
            break
    if stages.noise_model:  # the last word on the noise goes to the last formula
        pool.reconsider_noise()


def _work(
    pool: Pool, screen: Screen, stages: Stages, rng: np.random.Generator, proposer: Proposer | None
) -> Iterator[None]:
    pool.score_all(pool.knowledge.starts)
    every = tuple(screen.varying.tolist())
    if stages.products and len(every) <= min(3 * MAX_SEARCHED, len(pool.y) // 3):  # a power law screens for itself
        Products(pool, every, rng).fit_power_law()
    yield
    if stages.pursuit and len(every) <= min(MAX_REGRESSORS, len(pool.y) - 2):
        _try_proposals(pool, linear_formulas(pool, every))
        yield
    rows = np.sort(rng.choice(len(pool.y), min(len(pool.y), COARSE_ROWS), replace=False))
    fine, curves = Searcher(pool, stages, rng), Curves(pool, rng)
    coarse = Searcher(pool.sample(rows), stages, rng) if len(pool.y) > 2 * COARSE_ROWS else fine
    for round_ in count():
        if stages.noise_model and pool.reconsider_noise() and coarse is not fine:
            coarse.pool.adopt_noise(pool.noise.on_rows(rows))
        columns = screen.columns(pool, round_ >= STRICT_ROUNDS) if stages.screening else every[: 2 * MAX_SEARCHED]
        if proposer and round_:  # most exact laws fall in the first round, which is quicker than loading a model
            _try_proposals(pool, proposer(pool, columns, _has_misfit(pool, screen)))
            yield
        if stages.curves and len(columns) == 1:  # the likeliest stage first
            yield from curves.steps(columns, CURVES_PER_ROUND if round_ else 1)
        if coarse is fine or (round_ % 3 and screen.structure(pool) < CLEAR_MISFIT):
            yield from fine.round(columns)
        else:
            _coarse_round(coarse, pool, columns)
            yield
        if stages.curves:  # on all rows, since it averages them
            yield from curves.steps(columns, CURVES_PER_ROUND)
        pool.budget.evaluations += 1  # so that a budget ends even with every stage off
        yield


def _has_misfit(pool: Pool, screen: Screen) -> bool:
    """A poor fit of many rows counts as one, since a fast wave can pass every test for noise."""
    is_poor = len(pool.y) >= FEW_ROWS and r_squared(pool.best.expression(pool.X), pool.y) < POOR_R2
    return is_poor or screen.structure(pool) >= LIKE_NOISE


def _try_proposals(pool: Pool, proposals: Iterable[Expression]) -> None:
    """They come with spare constants, so the best few are simplified even if the pool holds a shorter formula."""
    found = []
    for expression in proposals:
        if pool.budget.spent():
            return
        found.append(pool.score(expression, iterations=15))
    for scored in sorted(found, key=by_length)[:POLISHED_PROPOSALS]:
        if scored.length < pool.best.length + NEAR_THE_BEST:
            pool.polish(scored)


def _coarse_round(coarse: Searcher, pool: Pool, columns: tuple[int, ...]) -> None:
    """Starts from what the whole pool knows, and hands back what it finds."""
    sample = coarse.pool
    sample.score_all(scored.expression for scored in [*pool.ranked()[:3], *pool.front()])
    for _ in coarse.round(columns):
        if sample.is_exact() or sample.budget.spent():
            break
    pool.score((sample.polish(sample.best) if sample.is_exact() else sample.best).expression)
    if not pool.is_exact():
        found = dict.fromkeys(scored.expression for scored in [*sample.front(), *sample.ranked()[:5]])
        pool.score_all(expression for expression in found if expression.form not in pool.forms)
