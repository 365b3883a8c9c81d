"""What a population sees of a search's table. Each new one sees it in another way, and so gets stuck elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from srlab.expr.expression import Expression
from srlab.scoring.constraints import MaxSize
from srlab.search.catalogue import fill
from srlab.search.evolution.memory import MAX_COLUMNS, MAX_COST, MAX_NODES, MAX_ROWS
from srlab.search.state import Search

LAW_ROWS, LAW_COST, LAW_RATES = 256, 90, (0.008, 0.03)
# The nats that a unit of cost must bring. The score asks for about 2.5, but a stricter population stays short for
# longer, and so gets further.
NATS = 4.0, 9.0
LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sqrt(u)": np.square,
    "1/u": np.reciprocal,
    "1/sqrt(u)": lambda y: y**-2.0,
    "exp(u)": np.log,
}  # each with its inverse
LINKED = 0.3  # of the populations, if the target has one sign


@dataclass(frozen=True)
class View:
    X: np.ndarray  # in random order
    y: np.ndarray
    root_weights: np.ndarray
    columns: Sequence[int]  # the place of each of X's in the whole table
    odds: np.ndarray  # of drawing each
    for_law: bool  # and not for a model of a noisy table
    rate: float  # the fall in the logarithm of the error that a unit of cost must bring
    constant_cost: int = 2  # where a column costs 1
    max_size: int = MAX_NODES
    max_cost: int = MAX_COST
    link: str = "u"  # the table's target, if y is u

    def linked(self, formula: Expression) -> Expression:
        return fill(self.link, formula)


def for_model(search: Search, count: int = MAX_ROWS) -> View:
    """Least squares with the search's weights. The columns that the screen has left out get a small part too."""
    rng, rows = search.rng, search.rng.permutation(len(search.y))[:count]
    likely = list(dict.fromkeys([*search.best.expression.variables, *search.columns]))
    others = np.setdiff1d(np.flatnonzero(search.data.frame.widths), likely)
    columns = [*likely, *rng.permutation(others).tolist()][:MAX_COLUMNS]
    odds = np.where(np.arange(len(columns)) < len(likely), 1.0, min(0.5, 0.5 * len(likely) / len(columns)))
    limits = [one.nodes + 4 for one in search.problem.constraints if isinstance(one, MaxSize)]  # spare coefficients
    X, y, roots = search.X[np.ix_(rows, np.array(columns))], search.y[rows], search.scorer.root_weights[rows]
    return View(X, y, roots, columns, odds, False, rng.uniform(*NATS) / len(rows), max_size=min([MAX_NODES, *limits]))


@np.errstate(all="ignore")
def for_law(search: Search, is_first: bool) -> View:
    """An exact law fits under any weights and on any rows, and a power or the logarithm of it may be a plain sum."""
    rng, view = search.rng, for_model(search, LAW_ROWS)
    y, link, sign = view.y, "u", np.sign(view.y[0])
    if not is_first and (sign * y > 0).all() and rng.random() < LINKED:
        link = list(LINKS)[rng.integers(len(LINKS))]
        y, link = LINKS[link](sign * y), "-" * int(sign < 0) + link
    sizes = np.abs(y) + (np.median(np.abs(y)) or np.abs(y).mean() or 1.0)
    roots = 1 / sizes if rng.random() < (0.5 if link == "u" else 1.0) else np.ones(len(y))
    rate, cost = max(view.rate / 5, np.exp(rng.uniform(*np.log(LAW_RATES)))), int(rng.integers(2, 5))
    return replace(
        view, y=y, root_weights=roots, for_law=True, rate=rate, constant_cost=cost, max_cost=LAW_COST, link=link
    )
