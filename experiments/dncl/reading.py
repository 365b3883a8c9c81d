"""Does a model read its input? How often the true form is among its beams, given its own points or another's.

python experiments/dncl/reading.py CHECKPOINT
"""

import sys
from dataclasses import replace

import numpy as np
import torch

from srlab.dncl.batches import Batches
from srlab.dncl.checkpoint import load_model
from srlab.dncl.decoding import beam_search
from srlab.dncl.models import TrainedModel
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression

BATCHES, BATCH_SIZE, WIDTH, NOISE = 10, 50, 32, 0.1


def masked(expression: Expression) -> bytes:
    """The canonical form with every number, whole or not, as one symbol."""
    codes = canonical(expression).codes
    return np.where(codes == op.NUMBER, op.CONSTANT, codes).tobytes()


def report(model: TrainedModel, label: str, generator: dict) -> None:
    noise = {"name": "gaussian", "level": NOISE}
    data = replace(
        model.data, batch_size=BATCH_SIZE, min_points=model.data.max_points, generator=generator, noise=noise
    )
    batches = Batches(data, model.network.vocabulary, 0, "validation")
    truths, beams = [], []
    for index in range(BATCHES):
        truths += [masked(formula.expression) for formula in batches.formulas(index)]
        with torch.no_grad():
            memory = model.network.encode(batches[index].noisy)
        beams += [set(map(masked, found)) for found in beam_search(model.network.reading(memory), WIDTH)]
    own = np.mean([truth in found for truth, found in zip(truths, beams, strict=True)])
    other = np.mean([truth in found for truth, found in zip(truths, beams[1:] + beams[:1], strict=True)])
    print(f"{label}: own points {own:.1%}, another problem's {other:.1%}, ratio {own / other:.1f}")


if __name__ == "__main__":
    trained = load_model(sys.argv[1])
    report(trained, "the model's generator", trained.data.generator)
    report(trained, "SymFormer's intervals", {**trained.data.generator, "one_sided": 0.0})
