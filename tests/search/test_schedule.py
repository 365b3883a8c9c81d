from collections import Counter
from functools import partial

import numpy as np
from solving import problem_of

from srlab.expr.text import parse
from srlab.scoring.scorer import Scorer
from srlab.search.proposers import Proposer
from srlab.search.schedule import ROUND_WORK, Plan, Schedule
from srlab.search.state import Budget, Search


class Worker(Proposer):
    """Each turn costs ten evaluations. One that is useful adds a term of the target's series in each round."""

    polished = 0

    def __init__(self, name, work, part, useful=False):
        self.name, self.work, self.part, self.useful = name, work, part, useful

    def share(self, search):
        return self.part

    def propose(self, search):
        search.budget.screened += 10
        self.work[self.name] += 10
        if self.useful and search.first_time(search.round):
            yield parse(" + ".join(f"1.0*a**{power}" for power in range(search.round + 1)), "a")


def work_of(rounds=4, **workers):
    x, work = np.linspace(0, 6, 100), Counter()
    problem = problem_of(x, np.exp(x), noise="constant")
    search = Search(Scorer(problem, problem.likelihoods[0]), Budget(max_evaluations=rounds * ROUND_WORK), None)
    list(Schedule(search, Plan([partial(Worker, name, work, *rest) for name, rest in workers.items()])).run())
    assert rounds * ROUND_WORK <= search.budget.evaluations < rounds * ROUND_WORK + 20
    return work


def test_work_goes_by_share_and_a_proposer_with_none_gets_one_turn_a_round():
    work = work_of(none=[0.0], large=[0.75], small=[0.25])
    assert 2.8 < work["large"] / work["small"] < 3.3
    assert work["none"] == 40


def test_a_proposer_that_gains_earns_more_work():
    work = work_of(idle=[0.5], useful=[0.5, True])
    assert work["useful"] > 1.25 * work["idle"]


def test_a_proposer_whose_turns_are_longer_than_its_share_sits_rounds_out():
    work = work_of(rounds=13, slow=[0.002], rest=[0.998])
    assert 50 <= work["slow"] <= 70
