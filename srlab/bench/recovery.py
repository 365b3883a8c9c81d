"""`validation.suite`: how many of a suite's formulas a model recovers while it trains."""

from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer

from srlab.bench.formula import Formula
from srlab.bench.judge import EXACT, nmse, recovered
from srlab.bench.problems import Problem, make_problem
from srlab.bench.suites import select
from srlab.dncl.config import DecodingConfig
from srlab.dncl.models import TrainedModel
from srlab.dncl.proposals import propose
from srlab.errors import InputError
from srlab.expr.text import to_text
from srlab.fitting.constants import fit_constants
from srlab.registry import INTERNAL

ROWS = 200  # at most, of a problem's table


@INTERNAL.register("recovery")
class Recovery(Callback):
    """Logs the share of the problems, of those that the model is wide enough for, whose formula it finds."""

    def __init__(self, suite: str) -> None:
        self.suite, self.benchmarks = suite, select([suite])

    def problems(self, n_variables: int, seed: int) -> list[Problem]:
        narrow = [make_problem(entry, seed=seed) for entry in self.benchmarks if entry.n_variables <= n_variables]
        if not narrow:
            raise InputError(f"every problem of {self.suite} has more columns than data.n_variables ({n_variables})")
        return narrow

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        config = module.config
        problems = self.problems(config.data.n_variables, config.validation.seed)
        model = TrainedModel(module.network, config.data, config.model.frame)
        decoding = DecodingConfig(width=config.validation.beam_width)
        with trainer.precision_plugin.val_step_context():
            own = problems[trainer.global_rank :: trainer.world_size]
            found = sum(is_recovered(model, problem, decoding) for problem in own)
        total = trainer.strategy.reduce(torch.tensor(float(found), device=module.device), reduce_op="sum")
        module.log("val_recovered", total / len(problems), sync_dist=True)


def is_recovered(model: TrainedModel, problem: Problem, decoding: DecodingConfig) -> bool:
    """The answer is the first proposal that fits the noise-free table exactly. The judge has fresh points."""
    rng = problem.rng("validation")
    rows = rng.permutation(len(problem.y))[:ROWS]
    X, y = problem.X[rows], problem.y[rows]
    for proposal in propose(model, X, y, range(X.shape[1]), decoding, rng):
        fitted = fit_constants(proposal, X, y).expression
        with np.errstate(all="ignore"):
            if nmse(fitted(X), y) < EXACT:
                return recovered(Formula(to_text(fitted, problem.names)), problem, problem.points(ROWS, "test"))
    return False
