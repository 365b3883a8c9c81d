"""Direct fits of polynomials in one column, and of their ratios."""

from collections.abc import Iterable, Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill, joined
from srlab.search.proposers import Proposer
from srlab.search.state import Search

MAX_DEGREE = 4
MAX_POLYNOMIAL_DEGREE = 10


class Rational(Proposer):
    coarse, polished = True, 0

    def propose(self, search: Search) -> Iterable[Expression]:
        alone = search.columns if len(search.columns) == 1 else search.best.expression.variables
        return _rational_functions(search, alone[0]) if len(alone) == 1 and search.first_time("rational", alone) else ()


def _rational_functions(search: Search, column: int) -> Iterator[Expression]:
    """y Q(x) = P(x) is linear in both polynomials; dividing by the last Q takes the bias out (Sanathanan-Koerner)."""
    variable = search.data.frame.from_origin(Expression.variable(column))
    reach = np.abs(variable(search.X)).max()
    x, y = variable(search.X) / reach, search.y / np.abs(search.y).max()
    for above in range(min(MAX_POLYNOMIAL_DEGREE, len(y) // 3) + 1):
        yield _polynomial([1.0] * (above + 1), variable)
        for below in range(1, MAX_DEGREE + 1):
            if above > MAX_DEGREE + 2 or above + below >= len(y) // 2:
                break
            powers = np.vander(x, below + 1, increasing=True)[:, 1:]
            design = np.column_stack([np.vander(x, above + 1, increasing=True), -y[:, None] * powers])
            denominator = np.ones(len(y))
            for _ in range(4):
                weights = search.scorer.root_weights / (np.abs(denominator) + 1e-9)
                solution = np.linalg.lstsq(design * weights[:, None], y * weights, rcond=None)[0][above + 1 :]
                denominator = 1 + powers @ solution
            if np.abs(np.sign(denominator).sum()) == len(y):  # no pole among the data
                lower = _polynomial([1, *(solution / reach ** np.arange(1.0, below + 1)).tolist()], variable)
                yield fill("u/v", _polynomial([1.0] * (above + 1), variable), lower)


def _polynomial(coefficients: list[float], variable: Expression) -> Expression:
    terms = [fill("u*v**w", coefficient, variable, degree) for degree, coefficient in enumerate(coefficients)]
    return joined(op.ADD, terms)
