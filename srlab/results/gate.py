"""What a formula must pass after its last fit. With no requirements, that is nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from srlab.expr.expression import Expression
from srlab.problem.problem import Problem
from srlab.results.answer import Answer
from srlab.scoring.scorer import Scorer

if TYPE_CHECKING:
    from srlab.results.evidence import Entry


class Gate:
    @property
    def is_forced(self) -> bool:
        """Whether the best of all formulas had to give way."""
        return False

    def passes(self, formula: Expression, scorer: Scorer) -> bool:
        return True

    def held(self, entries: list[Entry], problem: Problem, deadline: float) -> list[Entry]:
        """Those that pass, if need be with other constants."""
        return entries

    def held_instead(self, new: Expression, old: Expression, scorer: Scorer) -> Expression:
        """A later fit of a formula that has passed, if that can pass too."""
        return new

    def judged(self, found: Answer, leader: Entry) -> Answer:
        """With what the gate has cost it."""
        return found
