"""What every search shares: its start from the user's formulas, its time, and an answer even after Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, cast

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.errors import InputError, unwrapping_signals
from srlab.expr.expression import Expression
from srlab.expr.varying import Varying
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.starts import ManyStarts
from srlab.methods import Effort
from srlab.methods.question import pose
from srlab.problem.dataset import Dataset
from srlab.problem.problem import Problem
from srlab.results.answer import Answer
from srlab.results.conclusion import conclude
from srlab.results.gate import Gate
from srlab.results.model import Model
from srlab.scoring.scorer import ROBUST_ROUNDS, Scorer
from srlab.search.polish import POLISHED, settle
from srlab.search.state import Budget, Search, with_own_memory
from srlab.search.terms.more_rows import offer
from srlab.tables.table import Table

if TYPE_CHECKING:
    from srlab.search.constrained import ConstrainedSearch

START_SHARE, SEARCH_SHARE = 0.25, 0.96  # of the time limit
WEIGHING_SECONDS, WEIGHING_GROUPS_SECONDS = 0.1, 0.8  # kept back for the probabilities,
SECONDS_PER_ROW = 2e-6  # for fitting the result to the whole table,
SECONDS_PER_COLUMN, SECONDS_PER_CELL = 2e-5, 3e-8  # and for naming, checking and copying that
LARGEST_INPUT = 1e304  # past this, the sum of a column leaves the range of doubles
DRAFT_SECONDS = 0.3  # after which a draft leaves out what a hurried answer does
UNFINISHED = "this model was saved while the search still ran; --continue goes on from it"


def run_search(work: Callable[[Search], None], problem: Problem, effort: Effort) -> Answer:
    """`work` fills the archive through `Search.run`, unless the target is constant, which is exact as it stands."""
    warm_up()
    start, limit = time.monotonic(), effort.time_limit or math.inf
    rng = np.random.default_rng([effort.seed, effort.continued] if effort.continued else effort.seed)
    seconds = max(SEARCH_SHARE * limit - _kept_back(problem.data), 0.4 * limit)
    part, warnings = problem.on_rows(problem.data.screening_rows()), []
    if (size := np.abs([part.data.frame.low, part.data.frame.high]).max(initial=0)) > LARGEST_INPUT:
        raise InputError(f"an input reaches {size:.3g}; give it in units that keep it below {LARGEST_INPUT:g}")
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        budget = Budget(start + seconds, effort.max_evaluations or math.inf)
        search = _new_search(Scorer(part, part.likelihoods[0]), budget, rng)
        offer(search, problem)
        starts: list[Expression] = []
        try:
            with unwrapping_signals():
                if np.ptp(problem.data.y):
                    _take_up(search, effort.front)
                    starts.extend(_try_starts(search, start + START_SHARE * limit))
                    work(search)
        except KeyboardInterrupt:
            warnings.append("the search was interrupted; this is the best formula so far")
        return _concluded(search, problem, effort, start + limit, starts).warning(*warnings)


def draft(search: Search, problem: Problem, effort: Effort) -> Model:
    """The model if the search ended now. It goes on as if nobody had asked."""
    deadline = time.monotonic() + DRAFT_SECONDS
    return _concluded(search.detached(), with_own_memory(problem), effort, deadline).warning(UNFINISHED).model


def choose(formulas: Iterable[Expression], problem: Problem, effort: Effort, polish: bool = True) -> Answer:
    """The best of these, which come with the likeliest first. `polish` prunes and snaps the best ones."""

    def work(search: Search) -> None:
        search.score_all(formulas)
        settle(search, POLISHED if polish else 0)

    return run_search(lambda search: search.run(work), problem, effort)


@cache
def warm_up() -> None:
    """Compiles the kernels, or loads them from their cache, so that no time limit has to pay for that."""
    x = np.arange(1.0, 4.0)
    problem, line = pose(Table.of(x[:, None], x)), Expression.variable(0)
    Scorer(problem, problem.likelihoods[0], line).candidate(line).expression.subtree(0)


def _kept_back(data: Dataset) -> float:
    rows, columns = data.X.shape
    weighing = WEIGHING_GROUPS_SECONDS if data.groups else WEIGHING_SECONDS
    return weighing + SECONDS_PER_ROW * rows + SECONDS_PER_COLUMN * columns + SECONDS_PER_CELL * rows * columns


def _new_search(scorer: Scorer, budget: Budget, rng: np.random.Generator) -> Search:
    if not scorer.problem.requirements:
        return Search(scorer, budget, rng)
    from srlab.search.constrained import ConstrainedSearch

    return ConstrainedSearch(scorer, budget, rng)


def _concluded(
    search: Search, problem: Problem, effort: Effort, deadline: float, starts: Sequence[Expression] = ()
) -> Answer:
    gate = Gate()
    if problem.requirements:
        from srlab.results.required import RequiredGate

        gate = RequiredGate(cast("ConstrainedSearch", search))
    found = conclude(search, gate, problem, effort.method, deadline, starts)
    details = found.details | {"formulas": search.budget.formulas}
    return replace(found, model=replace(found.model, continued=effort.continued), details=details)


def _take_up(search: Search, front: Sequence[Expression]) -> None:
    """Whatever the budget. Their answer is weighed again as it stands, under every likelihood, so none worse wins."""
    if front:
        # From each group's own constants, which the edits of a fitted formula inherit.
        front = [search.scorer.fit(one).expression if isinstance(one, Varying) else one for one in front]
        answer, *_ = [search.score(formula) for formula in front]
        if answer.score < math.inf:
            search.earlier.append(search.problem.layout.canonical(front[0]))
        settle(search)


def _try_starts(search: Search, deadline: float) -> Iterator[Expression]:
    for given in search.problem.starts:
        problem = replace(search.problem, structure=given)
        formula = ManyStarts(problem, search.rng, deadline).fit()
        formula = fit_likelihood(formula, problem, problem.likelihoods[0], ROBUST_ROUNDS)
        if not problem.layout.allows(formula):
            raise InputError(
                "the starting formula must be the template, bracket for bracket, with its functions written out"
            )
        if not problem.allows(problem.layout.canonical(formula)):
            raise InputError("the starting formula is past the maximum size, or has an operator that is not allowed")
        yield search.score(formula).expression
