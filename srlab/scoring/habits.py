"""The prior of an empirical model. Laws are short and varied, but a model makes the same few choices again and again.

So the grammar's choices are drawn from Polya's urns: one that the formula has made before is cheaper the next time.
Plain multiple regression, the commonest model of all, pays only for naming its columns.
"""

import math
from functools import cache

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled
from srlab.scoring.frequencies import costs
from srlab.scoring.grammar import SHAPES, STARTS

MODEL_CONSTANTS = 4  # with fewer, a formula is a law or nothing
MODEL_ODDS, REGRESSION_ODDS = 0.1, 0.01
TRUST = 1.5  # the laws' frequencies count as so many choices of the model's own
EVEN = 0.2  # of those, the share that is spread evenly, since a model does what no law would


def as_law_or_model(as_law: float, choices: np.ndarray) -> float:
    """The nats of a form under the mixture, from those under the laws alone."""
    as_model = as_law + _dearer_by(choices, costs(), *_urns()) - math.log(MODEL_ODDS)
    return min(as_law, as_model) - math.log1p(math.exp(-abs(as_law - as_model)))


def as_regression(formula: Expression, n_columns: int) -> float:
    """Its nats as a free multiple of each of some columns, and an offset; or infinity, if it is not that."""
    codes = formula.codes.tolist()
    if len(codes) != 4 * (count := codes.count(op.ADD)) + 1 or len(formula.variables) != count:
        return math.inf
    if [codes[node + 1] for node in formula.nodes(op.MUL) if op.is_column(codes[node + 2])] != [op.CONSTANT] * count:
        return math.inf
    return math.log(2 * n_columns * math.comb(max(n_columns, count), count)) - math.log(REGRESSION_ODDS)


@compiled
def _dearer_by(choices: np.ndarray, nats: np.ndarray, urns: np.ndarray, outcomes: np.ndarray) -> float:
    total = 0.0
    for i, choice in enumerate(choices):
        drawn, same, count = 0, 0, outcomes[choice]
        for earlier in choices[:i]:
            if urns[earlier] == urns[choice]:
                drawn, same = drawn + 1, same + ((choice - earlier) % count == 0)
        first = (1 - EVEN) * math.exp(-nats[choice]) + EVEN / count
        total -= math.log((same + TRUST * first) / (drawn + TRUST)) + nats[choice]
    return total


@cache
def _urns() -> tuple[np.ndarray, np.ndarray]:
    """For each place in the grammar's table, its urn and its number of outcomes.

    A decision has an urn for each label of its most telling context.
    """
    urns = [
        np.repeat(np.arange(shape[0]) + start, math.prod(shape[1:]))
        for shape, start in zip(SHAPES, STARTS, strict=False)
    ]
    return np.concatenate(urns), np.repeat([shape[-1] for shape in SHAPES], np.diff(STARTS))
