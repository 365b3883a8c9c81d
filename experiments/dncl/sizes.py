"""Short runs of the shipped model's first stage at equal compute, to choose its size and its parts.

python experiments/dncl/sizes.py FOLDER [SECONDS] [VARIANT ...]
"""

import csv
import sys
import time
from pathlib import Path

import torch

from srlab.config import build_config, read_layers
from srlab.dncl import train
from srlab.dncl.batches import Batches
from srlab.dncl.module import DnclModule
from srlab.dncl.vocabulary import Vocabulary

SHORT_RUN = [
    *("data.batch_size=64", "optimizer.warmup_steps=30", "optimizer.learning_rate=4e-3", "optimizer.weight_decay=0.01"),
    *("trainer.log_every_n_steps=20", "validation.decoded=2"),
]
VARIANTS = {
    "width_64": ["model.d_model=64"],
    "width_96": ["model.d_model=96"],
    "width_144": ["model.d_model=144"],
    "points": ["model.d_model=64", "model.embedding=robust", "model.encoder.name=set_transformer"],
}


def configured(overrides: list[str]) -> train.Config:
    return build_config(train.Config, *read_layers("dncl_science", [*SHORT_RUN, *overrides]))


def seconds_per_step(config: train.Config, steps: int = 12) -> float:
    """In CPU time, with the drawing of the batch."""
    vocabulary = Vocabulary.default(config.data.n_variables)
    module, batches = DnclModule(config, vocabulary), Batches(config.data, vocabulary, 0, "timing")
    optimizer, times = module.optimizer(fused=True), []
    for step in range(steps + 2):
        times.append(time.process_time())
        module.objective(module.network, batches[step])["loss"].backward()
        optimizer.step()
        optimizer.zero_grad()
    return (time.process_time() - times[2]) / steps


def run(name: str, folder: Path, seconds: float) -> None:
    steps = round(seconds / seconds_per_step(configured(VARIANTS[name])))
    train.fit(configured([*VARIANTS[name], f"optimizer.decay_steps={steps}", f"run_dir={folder / name}"]))
    rows = list(csv.DictReader((folder / name / "metrics.csv").read_text().splitlines()))
    last = {key: float(value) for row in rows for key, value in row.items() if value}
    print(
        f"{name}: {steps} steps; under noise, {last['val_noisy_token_accuracy']:.1%} of the tokens and "
        f"{last['val_noisy_sequence_accuracy']:.1%} of the formulas are right; loss {last['loss_tokens']:.3f}",
        flush=True,
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for variant in sys.argv[3:] or VARIANTS:
        run(variant, Path(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 90)
