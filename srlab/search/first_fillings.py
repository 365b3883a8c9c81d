"""The plainest laws in each of a template's functions. Many answers are among them, and they align the groups."""

import math
from collections.abc import Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants
from srlab.problem.template import Filling
from srlab.search.catalogue import fill, joined, power_product
from srlab.search.proposers.local import with_exact_exponents
from srlab.search.state import Search
from srlab.search.wanted import Wanted, fitted, template_of, wanted, written

# u is an argument, and v its typical size.
_CURVES = ("u", "u**1.0", "log(u)", "exp(u/v)", "exp(-u/v)", "exp(-v/u)", "u/(u + v)")
STEPS, TOLERANCE = 10, 1e-3
SCORED = 10  # of each function, in the whole formula


def fill_plainly(search: Search, filling: Filling) -> None:
    """One function after another takes the plain law that does best, and then each once more."""
    template, functions = template_of(search), range(len(filling.bodies))
    context = fitted(search, filling, STEPS, TOLERANCE)[1]
    for function in [*functions] * 2:
        filling = template.filling(context) or filling
        if search.budget.spent() or not (table := wanted(search, context, function, invert=True)):
            continue
        fits = [fit_constants(body, *table[:3], STEPS, TOLERANCE) for body in _bodies(table)]
        search.budget.fitted += len(fits)
        bodies = [fit.expression for fit in sorted(fits, key=lambda fit: fit.rss)[:SCORED] if fit.rss < math.inf]
        bodies += [with_exact_exponents(body) for body in bodies if body.nodes(op.POW)]
        search.score_all(written(search, filling.having(function, body)) for body in bodies)
        context = search.best.expression if search.best.score < math.inf else context


def _bodies(table: Wanted) -> Iterator[Expression]:
    columns = range(table.X.shape[1])
    if len(columns) == 1:
        size = float(np.median(np.abs(table.X)) or 1.0)
        curves = [fill(curve, Expression.variable(0), size) for curve in _CURVES]
    else:
        curves = [power_product((column, 1.0) for column in columns)]
        yield joined(
            op.ADD, [*(fill("1.0*u", Expression.variable(column)) for column in columns), Expression.constant(1.0)]
        )
    yield from (fill(setting, curve) for curve in curves for setting in ("1.0*u", "1.0*u + 1.0"))
