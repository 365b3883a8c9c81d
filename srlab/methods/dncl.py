"""DN-CL: a trained model proposes formulas, their constants are fitted, and description length chooses."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from srlab.config import build_config
from srlab.dncl.checkpoint import load_model
from srlab.dncl.config import DecodingConfig
from srlab.dncl.proposals import propose
from srlab.fitting.knowledge import NO_KNOWLEDGE, Budget, Knowledge
from srlab.fitting.pool import Pool
from srlab.fitting.result import Result
from srlab.fitting.selection import POLISHED, conclude, screening_pool, settle, warm_up
from srlab.search.columns import Screen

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
    warm_up()
    deadline = time.monotonic() + (time_limit or math.inf)
    with np.errstate(all="ignore"):
        pool = screening_pool(X, y, knowledge, Budget(deadline, max_evaluations or math.inf))
        screen = Screen(pool.X)
        shown: list[list[int]] = []
        if np.ptp(y):  # if not, the constant is exact, and nothing shorter should stand in for it
            pool.score_all(knowledge.starts)
            while len(shown) < MAX_PASSES and not pool.budget.spent() and np.ptp(pool.y):
                columns = _columns(pool, screen, model.data.n_variables)
                if not columns or columns in shown:
                    break
                shown.append(columns)
                pool.score_all(propose(model, pool.X, pool.y, columns, decoding, rng))
                settle(pool, POLISHED)
        result = conclude(pool, X, y, knowledge, deadline)
    if len(screen.varying) <= model.data.n_variables:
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
