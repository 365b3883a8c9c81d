"""A table in Celsius or degrees is searched twice at once: as it is, and in kelvin and radians.

No proposer knows of that. The two searches share the budget, and each hands the other its best formula.
"""

from collections.abc import Iterator
from dataclasses import replace

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.problem.conversions import Conversions
from srlab.scoring.scorer import Scorer
from srlab.search.schedule import Plan, Schedule
from srlab.search.seen import Seen
from srlab.search.state import Search

FOR_OFFSET = 0.25  # the twin's work, as a share of the other's, while it differs only by an offset of the target
HANDED_OVER = 5  # leaders, after each of its rounds


def scheduled(search: Search, plan: Plan) -> Iterator[None]:
    """As `Schedule.run`. A template is in the user's own terms, and only its functions' searches have twins."""
    conversions = None if search.problem.layout.template_text else Conversions.of(search.data.units)
    return _Twins(search, conversions).run(plan) if conversions else Schedule(search, plan).run()


class _Twins:
    def __init__(self, search: Search, conversions: Conversions) -> None:
        self.search, self.conversions, problem = search, conversions, search.problem
        problem = replace(problem, data=conversions.applied(problem.data))
        self.twin = Search(Scorer(problem, problem.likelihoods[0]), search.budget, search.rng)
        self.twin.round, self.handed = search.round, Seen()

    def run(self, plan: Plan) -> Iterator[None]:
        search, twin, budget = self.search, self.twin, self.search.budget
        runs = {one: Schedule(one, plan).run() for one in (search, twin)}
        work, last_round = dict.fromkeys(runs, 0.0), 0
        while waiting := [one for one in runs if self._share(one)]:
            one, before = min(waiting, key=work.__getitem__), budget.evaluations
            try:
                next(runs[one])
            except StopIteration:
                del runs[one]
            work[one] += (budget.evaluations - before) / (self._share(one) or 1)
            self._hand_over(one, [one.best.expression])
            if one is twin and (twin.round > last_round or twin not in runs) and not budget.spent():
                self._hand_over(twin, twin.archive.leaders(HANDED_OVER))
                last_round = twin.round
            yield

    def _share(self, one: Search) -> float:
        if one is self.search or not self.conversions.columns.keys().isdisjoint(self.search.columns):
            return 1.0
        target = self.conversions.target
        return 0.0 if target is None else FOR_OFFSET if target.shift else 1.0

    def _hand_over(self, giver: Search, formulas: list[Expression]) -> None:
        for formula in formulas:
            if not self.handed.add((giver is self.twin, formula.form, round(giver.best.score, 0))):
                continue
            if giver is self.search:
                self.twin.score(self.conversions.in_converted_terms(formula, giver.problem.layout))
            else:  # multiplied out, it may need no conversion
                self.search.score(own := self.conversions.in_users_terms(formula, giver.problem.layout))
                self.search.score_all({canonical(own, expand=True)} - {own})
