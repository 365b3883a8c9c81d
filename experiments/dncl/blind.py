"""The model's proposals against as many drawn blind from its prior, both fitted and chosen alike.

python experiments/dncl/blind.py [SUITE] [NOISE]

Inside `with blind():`, the method dncl is the blind one for any other judge too.
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from itertools import count, islice
from typing import Any
from unittest.mock import patch

import numpy as np

import srlab.data.science  # noqa: F401 - registers the prior
from srlab.bench.config import BenchConfig, MethodConfig
from srlab.bench.runs import execute, plan
from srlab.dncl.config import DecodingConfig
from srlab.dncl.models import TrainedModel
from srlab.expr.expression import Expression
from srlab.registry import GENERATORS


def draws(
    model: TrainedModel, views: np.ndarray, decoding: DecodingConfig, rng: np.random.Generator
) -> list[list[Expression]]:
    """Each uses all of the table's columns, which is more than the model is told."""
    width = np.count_nonzero(np.ptp(views[0, :, :-1], axis=0))
    generator = GENERATORS.build(model.data.generator, n_variables=width)
    formulas = (generator.formula(rng).expression for _ in count())
    usable = (formula for formula in formulas if len(formula.variables) == width)
    return [list(islice(usable, decoding.width)) for _ in views]


def blind() -> AbstractContextManager[Any]:
    return patch("srlab.dncl.proposals._decode", draws)


if __name__ == "__main__":
    suite, noise = sys.argv[1] if len(sys.argv) > 1 else "Feynman", float(sys.argv[2]) if len(sys.argv) > 2 else 0.03
    runs = plan(BenchConfig([suite], {"dncl": MethodConfig("dncl")}, [noise], rows=1000, max_variables=6))
    for name, context in {"model": nullcontext(), "blind": blind()}.items():
        with context:
            print(f"{name}: {sum(execute(run).recovered for run in runs)} of {len(runs)} recovered")
