"""The formulas that have been scored, each form with its best fit."""

import math

from srlab.expr.expression import Expression
from srlab.scoring.scorer import Candidate, by_score, is_long

MAX_FORMS = 20_000
# Past so many nodes, the front has one formula for each step of this factor; the second, if the best formula is long.
SIZES, FEWER_SIZES = (24, 1.15), (4, 1.3)


class Archive:
    def __init__(self, exact_rss: float, rows: int) -> None:
        self.exact_rss, self.most_constants = exact_rss, max(2, rows / 2)  # more only interpolate
        self.forms: dict[bytes, Candidate] = {}
        self.best = Candidate(math.inf, math.inf, Expression.constant(1.0))

    def add(self, candidate: Candidate) -> None:
        form = candidate.expression.form
        if candidate.score < (self.forms[form].score if form in self.forms else math.inf):
            self.forms[form] = candidate
            self.best = min(self.best, candidate, key=by_score)
            if len(self.forms) > MAX_FORMS:
                self.forms = {kept.expression.form: kept for kept in [*self.ranked()[: MAX_FORMS // 2], *self.front()]}

    def ranked(self) -> list[Candidate]:
        return sorted(self.forms.values(), key=by_score)

    def front(self) -> list[Candidate]:
        """The best score, and around it each size's best where error clearly falls as size grows."""

        def in_order(a: Candidate, b: Candidate) -> bool:
            small, large = (a, b) if len(a.expression) < len(b.expression) else (b, a)
            return max(large.rss, self.exact_rss) < 0.99 * small.rss

        by_size: dict[int, Candidate] = {}
        every, step = FEWER_SIZES if is_long(self.best.expression) else SIZES
        for candidate in self.ranked():
            if (size := len(candidate.expression)) > every:
                size = every + math.ceil(math.log(size / every, step))
            if size not in by_size and (not by_size or len(candidate.expression.constants) <= self.most_constants):
                by_size[size] = candidate
        front: list[Candidate] = []
        for candidate in by_size.values():
            if all(in_order(candidate, member) for member in front):
                front.append(candidate)
        return sorted(front, key=lambda member: len(member.expression))

    def leaders(self, count: int) -> list[Expression]:
        """So many of the best formulas, and the front."""
        return list(dict.fromkeys(member.expression for member in [*self.ranked()[:count], *self.front()]))
