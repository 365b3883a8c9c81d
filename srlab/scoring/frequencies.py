"""How often the laws of corpus.csv make each choice of the grammar. experiments/solver/fit_prior.py counts them."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.scoring.grammar import DECISIONS, SHAPES, Decision

COUNTS = Path(__file__).with_name("counts.json")


def smoothed(counts: np.ndarray, trust: float) -> np.ndarray:
    """Probabilities, in which each context leans on its shorter self as if that were `trust` more laws."""
    outcomes = counts.shape[-1]
    shares = np.full(outcomes, 1 / outcomes)
    for kept in range(counts.ndim):
        seen = counts.sum(axis=tuple(range(kept, counts.ndim - 1)), keepdims=True)
        shares = (seen + trust * shares) / (seen.sum(axis=-1, keepdims=True) + trust)
    return shares


@cache
def costs() -> np.ndarray:
    """In nats, as the grammar's flat table."""
    tables = (smoothed(_counts(one), _stored()[one.name]["trust"]) for one in DECISIONS)
    return -np.log(np.concatenate([table.ravel() for table in tables]))


def node_costs(expression: Expression) -> float:
    """A rough length for a part whose place is not known yet: each function adds how much rarer it is than exp."""
    return NODE_COST * len(expression) + float(_rarities()[expression.codes[~op.is_leaf(expression.codes)]].sum())


NODE_COST = 1.2


@cache
def _rarities() -> np.ndarray:
    counts = _counts(next(decision for decision in DECISIONS if decision.name == "factor"))
    seen = counts.reshape(-1, counts.shape[-1]).sum(axis=0) + 1
    return np.array([np.log(seen[op.EXP] / seen[code]) * op.is_function(code) for code in range(op.CONSTANT)])


@cache
def _counts(decision: Decision) -> np.ndarray:
    """The file names its labels, so that a new operator moves nothing."""
    counts, axes = np.zeros(SHAPES[DECISIONS.index(decision)]), (*decision.context, decision.outcomes)
    for context, seen in _stored()[decision.name]["counts"].items():
        row = counts[tuple(axis.index(label) for axis, label in zip(axes, context.split(", ")))]
        for outcome, count in seen.items():
            row[decision.outcomes.index(outcome)] = count
    return counts


@cache
def _stored() -> dict[str, Any]:
    return json.loads(COUNTS.read_text(encoding="utf-8"))
