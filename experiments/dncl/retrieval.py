"""Could the contrastive embedding choose which of the catalogue's laws to fit?

python experiments/dncl/retrieval.py [CHECKPOINT]

Each law of one input is indexed by clean tables with random constants, and then looked up by fresh noisy ones.
"""

import sys
from collections.abc import Iterator

import numpy as np
import torch

from srlab.data.laws import PROBES
from srlab.data.noise import GaussianNoise
from srlab.data.showing import showing_sizes
from srlab.dncl.checkpoint import load_model
from srlab.laws import Catalogue, Law

INDEXED, ASKED, ROWS, NOISE, ATTEMPTS = 24, 4, 200, 0.03, 200


def tables(law: Law, width: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """In reduced units, with constants at which each part shows."""
    for _ in range(ATTEMPTS):
        low, formula = rng.uniform(0.01, 0.4), law.form.expression
        quantities = np.ones((1 + len(law.form.names), ROWS))
        quantities[0] = rng.uniform(low, 1, ROWS)
        if (sizes := showing_sizes(formula, quantities[:, :PROBES].copy(), 1, rng)) is not None:
            y = formula(quantities.T * sizes)
            if np.isfinite(y).all() and np.ptp(y):
                yield np.column_stack([quantities[0], np.zeros((ROWS, width - 1)), y])


@torch.inference_mode()
def main() -> None:
    model, rng, laws, drawn = load_model(*sys.argv[1:]), np.random.default_rng(0), [], []
    for law in Catalogue.load().with_inputs(1):
        found = [table for _, table in zip(range(INDEXED + ASKED), tables(law, model.data.n_variables, rng))]
        if len(found) == INDEXED + ASKED:
            laws.append(law)
            drawn.append(found)
    points, network = np.array(drawn), model.network
    points[:, INDEXED:, :, -1] = GaussianNoise(NOISE)(points[:, INDEXED:, :, -1], rng)
    of_laws = torch.from_numpy(points).float()
    nearness = {"fame alone": np.tile([law.fame for law in laws], (len(laws), ASKED, 1)) + rng.random(len(laws)) / 1e3}
    for name, embed in {
        "the summaries that the encoder reads": lambda tables: network.features(tables)[:, 0],
        "the embedding": lambda tables: network.project(network.encode(tables)),
    }.items():
        vectors = torch.nn.functional.normalize(torch.stack([embed(tables) for tables in of_laws]), dim=-1)
        nearness[name] = torch.einsum("qad,lid->qali", vectors[:, INDEXED:], vectors[:, :INDEXED]).amax(-1).numpy()
    print(f"{len(laws)} laws; the share of tables whose own law is among the nearest 1, 10 and 30")
    for name, scores in nearness.items():
        ranks = (scores > np.einsum("qaq->qa", scores)[..., None]).sum(-1)
        print(f"{name}:", *(f"{(ranks < most).mean():.2f}" for most in (1, 10, 30)))


if __name__ == "__main__":
    main()
