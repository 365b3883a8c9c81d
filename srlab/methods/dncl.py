"""DN-CL: a trained model proposes formulas, their constants are fitted, and description length chooses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from srlab.config import build_config
from srlab.dncl.checkpoint import load_model
from srlab.dncl.config import DecodingConfig
from srlab.dncl.proposals import propose
from srlab.methods.timed import run_search
from srlab.problem.knowledge import NO_KNOWLEDGE, Knowledge
from srlab.search.columns import Screen
from srlab.search.pool import Pool
from srlab.search.result import Result
from srlab.search.selection import POLISHED, settle

MAX_PASSES = 3  # over a wide table: a weak column shows only once the strong ones are explained


@dataclass
class Options:
    decoding: DecodingConfig = field(default_factory=DecodingConfig)


def solve(
    X: np.ndarray,
    y: np.ndarray,
    *,
    seed: int,
    time_limit: float | None,
    max_evaluations: int | None,
    n_jobs: int,
    checkpoint: str | None,
    options: Mapping[str, Any],
    knowledge: Knowledge = NO_KNOWLEDGE,
) -> Result:
    decoding = build_config(Options, options).decoding
    model, rng = load_model(checkpoint), np.random.default_rng(seed)
    shown: list[list[int]] = []

    def fill(pool: Pool) -> None:
        if not np.ptp(y):  # the constant is exact, and nothing shorter should stand in for it
            return
        screen = Screen(pool.X)
        pool.score_all(knowledge.starts)
        while len(shown) < MAX_PASSES and not pool.budget.spent() and np.ptp(pool.y):
            columns = _columns(pool, screen, model.data.n_variables)
            if not columns or columns in shown:
                break
            shown.append(columns)
            pool.score_all(propose(model, pool.X, pool.y, columns, decoding, rng))
            settle(pool, POLISHED)

    result = run_search(fill, X, y, knowledge, time_limit, max_evaluations or math.inf)
    if np.count_nonzero(np.ptp(X, axis=0)) <= model.data.n_variables:
        return result
    return replace(result, details={"seen_columns": sorted(set().union(*shown))})


def _columns(pool: Pool, screen: Screen, most: int) -> list[int]:
    """All, if the model takes so many. Otherwise those of the best formula, and those on which its residuals depend."""
    varying = screen.varying.tolist()
    if len(varying) <= most:
        return varying
    chances, used = dict(zip(varying, screen.chances(pool), strict=True)), pool.best.expression.variables
    suspects = sorted(screen.columns(pool, lenient=False), key=lambda column: (column not in used, chances[column]))
    return sorted(suspects[:most])
