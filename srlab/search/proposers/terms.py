"""Sums of terms, for tables that no short law explains."""

from collections.abc import Iterable, Iterator

import numpy as np

from srlab.expr.expression import Expression
from srlab.scoring.habits import as_law_or_model
from srlab.scoring.scorer import LONG
from srlab.search.proposers import Proposer
from srlab.search.state import Search
from srlab.search.terms.stagewise import Stagewise


class Terms(Proposer):
    def __init__(self) -> None:
        self.steps: Iterator[None] | None = None

    def share(self, search: Search) -> float:
        """The longer the best formula has grown, the less likely it is that a short law is still to be found."""
        constants = len(search.best.expression.constants)
        return 0.0 if search.is_exact() else float(np.interp(constants, (3, LONG), (0.25, 2.5)))

    def propose(self, search: Search) -> Iterable[Expression]:
        self.steps = self.steps or Stagewise(search).run()
        next(self.steps)
        return ()


def warm_up() -> None:
    """Compiles the kernel that prices a model."""
    as_law_or_model(0.0, np.zeros(0, np.int64))
