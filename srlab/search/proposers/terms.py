"""Not built yet: it proposes nothing."""

from collections.abc import Iterable

from srlab.expr.expression import Expression
from srlab.search.proposers import Proposer
from srlab.search.state import Search


class Terms(Proposer):
    def propose(self, search: Search) -> Iterable[Expression]:
        return ()


def warm_up() -> None:
    """Compiles its kernels."""
