"""DN-CL: a trained model proposes formulas, their constants are fitted, and description length chooses."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srlab.config import build_config
from srlab.dncl.checkpoint import load_model
from srlab.dncl.config import DecodingConfig
from srlab.dncl.proposals import propose
from srlab.errors import InputError
from srlab.fitting.knowledge import NO_KNOWLEDGE, Knowledge
from srlab.fitting.result import Result
from srlab.fitting.selection import choose, warm_up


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
    if checkpoint is None:
        raise InputError(
            "the method dncl needs a trained model: make one with `srlab fit --config dncl_univariate`, "
            "and give its last.ckpt as the checkpoint"
        )
    model = load_model(checkpoint)
    varying = np.flatnonzero(np.ptp(X, axis=0)).tolist()
    if len(varying) > model.data.n_variables:
        raise InputError(
            f"the table has {len(varying)} input columns, but the model in {checkpoint} takes "
            f"{model.data.n_variables}: leave columns out, or train a model with data.n_variables={len(varying)}"
        )
    warm_up()
    deadline = time.monotonic() + (time_limit or math.inf)
    proposals = propose(model, X, y, varying, decoding, np.random.default_rng(seed)) if varying else ()
    return choose(proposals, X, y, deadline, max_evaluations=max_evaluations, knowledge=knowledge)
