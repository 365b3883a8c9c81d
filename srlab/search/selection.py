"""From a method's proposals to its result: fit each, simplify the best, and choose by description length."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression, only_columns
from srlab.fitting.constants import fit_constants
from srlab.problem.knowledge import NO_KNOWLEDGE, Budget, Knowledge
from srlab.scoring.allowances import Allowances
from srlab.scoring.description import description_length, r_squared, rounding_error
from srlab.scoring.likelihood import noise_models, plain_noise
from srlab.scoring.simplify import unsnapped
from srlab.search.pool import Pool, by_length
from srlab.search.result import Candidate, Result

SCREENING_ROWS = 1000  # proposals are compared on this many rows; only the front is fitted to all of them
RARE_ROWS, RARE_COLUMNS = 10, 20
LARGE_TABLE = 10_000  # rows; from the constants of the screening, a few steps finish such a fit
HURRIED_ROWS = 100_000  # with no time for more, the constants and their errors come from so many
SECONDS_PER_CELL = 5e-8  # roughly what such a fit takes, for each row and node
POLISHED = 8
NOISE_ROUNDS = 5  # reweighting against outliers needs several
TARGET_DECADES = 130  # past this, squared errors leave the range of doubles
LARGEST_INPUT = 1e304  # and past this, the sum of a column does


def choose(
    expressions: Iterable[Expression],
    X: np.ndarray,
    y: np.ndarray,
    deadline: float = math.inf,
    polish: bool = True,
    max_evaluations: int | None = None,
    knowledge: Knowledge = NO_KNOWLEDGE,
) -> Result:
    """Give the likeliest proposals first: at `deadline`, on the clock of `time.monotonic`, the rest are skipped.

    `polish` prunes and snaps the best ones.
    """
    pool = screening_pool(X, y, knowledge, Budget(deadline, max_evaluations or math.inf))
    if np.ptp(y):  # if not, the constant is exact, and nothing shorter should stand in for it
        pool.score_all(chain(knowledge.starts, expressions))
        settle(pool, POLISHED if polish else 0)
    return conclude(pool, X, y, knowledge, deadline)


def warm_up() -> None:
    """Compiles the kernels, or loads them from their cache, so that no time limit has to pay for that."""
    x = np.arange(1.0, 4.0)
    choose([Expression.variable(0)], x[:, None], x)


def check_magnitude(name: str, size: float) -> None:
    if size and abs(math.log10(size)) > TARGET_DECADES:
        raise InputError(f"{name} reaches {size:.3g}; give it in units that keep it within 1e±{TARGET_DECADES}")


def screening_pool(X: np.ndarray, y: np.ndarray, knowledge: Knowledge, budget: Budget) -> Pool:
    """On about SCREENING_ROWS rows: the same ones every time, and in step with no pattern in the table's order."""
    check_magnitude("the target", np.abs(y).max())
    rows = np.random.default_rng(0).choice(len(y), min(len(y), SCREENING_ROWS), replace=False)
    if (size := np.abs(X[rows]).max(initial=0)) > LARGEST_INPUT:
        raise InputError(f"an input reaches {size:.3g}; give it in units that keep it below {LARGEST_INPUT:g}")
    rows = np.union1d(rows, _rare_rows(X, X[rows]) if len(rows) < len(y) else rows)
    return Pool(X[rows], y[rows], knowledge.on_rows(rows), budget)


def _rare_rows(X: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """A few for each column that the sample shows as all but constant, such as a flag that is seldom set."""
    usual = np.median(sample, axis=0)
    columns = np.flatnonzero((sample != usual).sum(axis=0) < RARE_ROWS)[:RARE_COLUMNS]
    return np.array([row for c in columns for row in np.flatnonzero(X[:, c] != usual[c])[:RARE_ROWS]], int)


def settle(pool: Pool, polished: int) -> None:
    """The best formula decides the noise model, and the noise model which formula is best."""
    for _ in range(NOISE_ROUNDS):
        pool.polish_best(polished)
        if not pool.reconsider_noise():
            return


def conclude(pool: Pool, X: np.ndarray, y: np.ndarray, knowledge: Knowledge, deadline: float) -> Result:
    """Fits the pool's front to the whole table. Past the deadline, a large table gets only the best."""
    front = sorted(pool.front(), key=by_length)
    X = only_columns(X, sorted({column for member in front for column in member.expression.variables}))
    valid = (member.expression for member in front if np.isfinite(member.expression(X)).all())
    leader = next(valid, Expression.constant(float(y.mean())))
    noise = pool.noise if len(y) == len(pool.y) else plain_noise(len(y), knowledge)
    if len(y) > len(pool.y) and (knowledge.robust or pool.noise.kind == "proportional"):
        noise = noise_models(y, leader(X), knowledge)[pool.noise.option]
    weights, given = noise.weights, knowledge.sigma is not None
    if knowledge.sigma is not None:  # back to 1 / sigma**2, or less for an outlier
        weights = weights / (weights * knowledge.sigma**2).max()

    candidates: list[Candidate] = []
    flaws: dict[Expression, str] = {}
    allowances = Allowances(X, y, weights, pool.ranges, leader.variables, knowledge.robust)
    exact_rss = rounding_error(y, weights)
    for expression in chain([leader], valid):
        late = time.monotonic() + SECONDS_PER_CELL * len(y) * len(expression) >= deadline
        if late and candidates and len(y) > LARGE_TABLE:
            break
        iterations = 1 if late else 4 if len(y) > LARGE_TABLE else 100
        hurried = late and len(y) > HURRIED_ROWS
        rows = np.random.default_rng(0).choice(len(y), HURRIED_ROWS, replace=False) if hurried else slice(None)
        table = only_columns(X, expression.variables, rows) if hurried else X
        fit = fit_constants(expression, table, y[rows], weights[rows], iterations)
        if len(expression) == len(expression.constants) == 1 and not np.ptp(y):  # least squares would round it
            fit = replace(fit, expression=Expression.constant(y[0]), rss=0.0)
        prediction, length = fit.expression(X), description_length(fit, exact_rss, pool.ranges)
        length, flaws[fit.expression] = allowances.shortest(fit.expression, length)
        rss = float(weights @ (prediction - y) ** 2) if hurried else fit.rss
        covariance = fit.covariance(absolute=given)
        candidates.append(Candidate(fit.expression, r_squared(prediction, y), length, covariance, rss))
    best = min(candidates, key=lambda candidate: candidate.description_length)
    candidates.sort(key=lambda candidate: candidate.complexity)

    warnings = []
    if not best.expression.variables and best.r2 < 1:
        tried = "that the time limit or budget left room for " if pool.budget.spent() else ""
        warnings.append(f"no law was found: no formula {tried}does better than a constant")
    if flaw := flaws[best.expression] or allowances.part_for_strays(best.expression, best.description_length):
        warnings.append(flaw)
    return Result(
        front=tuple(candidates),
        chosen=[candidate is best for candidate in candidates].index(True),
        evaluations=pool.budget.evaluations,
        warnings=tuple(warnings),
        noise=noise.kind,
        weights=None if (weights == 1).all() else weights,
        unsnapped=tuple(unsnapped(best.expression, pool.X, pool.y, pool.noise.weights)),
    )
