"""The ways of coming up with formulas."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Protocol, runtime_checkable

from srlab.expr.expression import Expression
from srlab.search.state import Search


@runtime_checkable
class Proposer(Protocol):
    """One is made for each search, with no arguments. It gets turns for as long as its share of a round lasts."""

    first_round: int = 1  # in round 0 no column has been screened out yet
    coarse: bool = False  # whether it does as well on a hundred rows, while the best formula is still far off
    polished: int = 2  # how many of a turn's best formulas are simplified, since they may come with spare parts

    @abstractmethod
    def propose(self, search: Search) -> Iterable[Expression | str]:
        """One small piece of work: formulas to fit. It may also call `search.score` itself, to see how they do."""

    def share(self, search: Search) -> float:
        """Its part of a round's work before it has earned more. With none, it gets one turn a round."""
        return 0.0
