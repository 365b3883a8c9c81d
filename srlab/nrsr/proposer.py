"""NRSR's policy as a proposer of the combined solver, after Mundhenk et al. (2021).

A policy imitates the search's leaders and a queue of its own best samples. What it finds enters the archive, from
which evolution's populations are seeded.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.nrsr.config import FormulaConfig
from srlab.nrsr.lstm import Imitator
from srlab.nrsr.reward import Scorer
from srlab.nrsr.rewards import Fits
from srlab.nrsr.sampler import Sampler
from srlab.nrsr.vocabulary import Vocabulary
from srlab.scoring.constraints import MaxSize, Operators
from srlab.search.proposers import Proposer
from srlab.search.state import Search

FORMULAS = FormulaConfig(
    operators=[*FormulaConfig().operators, "pow", "neg", "inv", "cube"],  # with the canonical form's spellings
    max_constants=6,
    max_length=32,
    priors=["inverse", "trig", "uniform_arity"],  # the leaders say how long a formula should be
)
UNITS, RATE = 32, 0.02
LEADERS, QUEUE = 5, 10  # formulas to imitate: the search's beside its front, and the policy's own
FIRST_STEPS, STEPS = 50, 2  # of learning, before the first batch and after each
BATCH, BATCHES = 200, 10  # after so many, a new policy starts from the leaders and columns of that time
ROWS, CACHE_SLOTS = 64, 2**14
PER_NODE = 1.03  # the factor by which one more node must lower the error
SCORED = 2  # of a batch
STEP_COST, TOKEN_COST = 1.0, 0.01  # in fits
SHARE, SMALL_SHARE = 0.6, 0.2  # of a round, with a misfit and without


class PolicyProposer(Proposer):
    first_round = 2  # before that, the leaders are not worth imitating
    polished = 1

    def __init__(self) -> None:
        self.batches: Iterator[list[Expression]] = iter(())

    def share(self, search: Search) -> float:
        return 0.0 if search.is_exact() else SHARE if search.misfit else SMALL_SHARE

    def propose(self, search: Search) -> Iterable[Expression]:
        if search.is_exact():
            return ()
        if (found := next(self.batches, None)) is None:
            self.batches = _batches(search)
            found = next(self.batches, [])
        return found


def _batches(search: Search) -> Iterator[list[Expression]]:
    """One policy's life. Yields the best of what each batch adds to its best formulas of each length."""
    [rng] = search.rng.spawn(1)  # so that the other proposers' draws stay as they were
    config, rows = _allowed(search), search.data.some_rows(ROWS, rng)
    if not (config and search.columns and np.ptp(search.y[rows])):
        return
    vocabulary = Vocabulary(config, search.columns)
    sampler, policy = Sampler(vocabulary, config), Imitator(vocabulary, UNITS, RATE, rng)
    scorer = Scorer(search.X, search.y, rows, vocabulary, config.max_length, _reward, search.weights, CACHE_SLOTS)
    leaders = [tokens for one in search.archive.leaders(LEADERS) if (tokens := _tokens(one, vocabulary, config))]
    queue: list[tuple[float, list[int]]] = []
    for batch in range(BATCHES):
        if examples := [*leaders, *(tokens for _, tokens in queue)]:
            paths, steps = sampler.retraced(examples), STEPS if batch else FIRST_STEPS
            for _ in range(steps):
                policy.learn(paths)
            search.budget.screened += steps * STEP_COST

        samples, known = sampler.sample(policy.weights, BATCH, rng), set(scorer.best_formulas())
        rewards, _, is_fresh = scorer(samples)
        search.budget.screened += 1 + TOKEN_COST * int(samples.lengths[is_fresh].sum())
        search.budget.bred += int(is_fresh.sum())
        best = [i for i in np.argsort(-rewards * is_fresh, kind="stable")[:QUEUE] if is_fresh[i] and rewards[i]]
        queue += [(rewards[i], samples.tokens[: samples.lengths[i], i].tolist()) for i in best]
        queue = sorted(queue, reverse=True)[:QUEUE]

        new = (search.problem.layout.canonical(one) for one in scorer.best_formulas() if one not in known)
        allowed = (one for one in new if one.form not in search.archive.forms and search.problem.allows(one))
        yield list(islice(allowed, SCORED))


def _reward(fits: Fits) -> np.ndarray:
    return 1 / ((fits.nrmse + 1e-12) * PER_NODE**fits.lengths)


def _allowed(search: Search) -> FormulaConfig | None:
    """Within the constraints that the policy can keep as it writes. None if they leave it no operator."""
    names, length, x = FORMULAS.operators, FORMULAS.max_length, Expression.variable(0)
    for constraint in search.problem.constraints:
        if isinstance(constraint, Operators):
            codes = {name: op.OPCODES[name] for name in names}
            names = [name for name, code in codes.items() if constraint.allows(x.apply(code, *[x] * op.arity(code)))]
        elif isinstance(constraint, MaxSize):
            length = min(length, constraint.nodes)
    return replace(FORMULAS, operators=names, max_length=length) if names else None


def _tokens(formula: Expression, vocabulary: Vocabulary, config: FormulaConfig) -> list[int]:
    """Exact numbers become constants. Empty for a formula that the policy cannot write."""
    codes = np.where(formula.codes == op.NUMBER, op.CONSTANT, formula.codes)
    matches = codes[:, None] == vocabulary.codes
    fits = len(codes) <= config.max_length and np.count_nonzero(codes == op.CONSTANT) <= config.max_constants
    return matches.argmax(axis=1).tolist() if fits and formula.variables and matches.any(axis=1).all() else []


def warm_up() -> None:
    """Compiles its kernels, or loads them from the cache."""
    rng, x, vocabulary = np.random.default_rng(0), np.arange(3.0), Vocabulary(FORMULAS, [0])
    sampler, policy = Sampler(vocabulary, FORMULAS), Imitator(vocabulary, UNITS, RATE, rng)
    policy.learn(sampler.retraced([[len(vocabulary) - 1]]))
    scorer = Scorer(x[:, None], x, np.arange(3), vocabulary, FORMULAS.max_length, slots=CACHE_SLOTS)
    scorer(sampler.sample(policy.weights, 2, rng))
