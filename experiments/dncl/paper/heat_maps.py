"""Figure 3: how alike the encoder finds 10 clean and 10 noisy data sets of Keijzer-15. Run ablation.py first."""

import numpy as np
import torch
from common import ablation_models, parser
from matplotlib.figure import Figure

from srlab.bench.problems import make_problem
from srlab.bench.suites import select
from srlab.dncl.checkpoint import load_model
from srlab.dncl.network import Network

DATA_SETS, POINTS, NOISE = 10, 100, 0.1


@torch.inference_mode()
def features(network: Network, cases: list[tuple[str, int, float]]) -> torch.Tensor:
    """The sum of the slots, at unit length, for each problem's name, seed and noise."""
    problems = [make_problem(name, seed=seed, noise=noise, rows=POINTS, ranges="dncl") for name, seed, noise in cases]
    points = torch.tensor(np.array([np.column_stack([problem.X, problem.y]) for problem in problems]))
    return torch.nn.functional.normalize(network.encode(points.float()).sum(1), dim=1)


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    own = [("Keijzer-15", seed, NOISE * (seed < DATA_SETS)) for seed in range(2 * DATA_SETS)]
    others = [(b.name, 0, 0.0) for b in select(["dncl"]) if b.n_variables == 2 and b.name != "Keijzer-15"]
    maps = {}
    for name, paths in ablation_models(args.out).items():
        for path in paths:
            network = load_model(path).network
            vectors = features(network, own)
            maps.setdefault(name, similarity := vectors @ vectors.T)
            # An encoder that found all tables alike would have a perfect heat map, hence the second figure.
            print(
                f"{path.parent.name}: clean against noisy {similarity[DATA_SETS:, :DATA_SETS].mean():.3f}, "
                f"against other formulas {(vectors[DATA_SETS:] @ features(network, others).T).mean():.3f}"
            )
    figure, lowest = Figure(figsize=(9, 3), layout="constrained"), min(float(map_.min()) for map_ in maps.values())
    for panel, (name, similarity) in zip(figure.subplots(1, len(maps), squeeze=False).flat, maps.items()):
        image = panel.imshow(similarity, vmin=lowest, vmax=1)
        panel.set_title(name)
        for set_ticks in (panel.set_xticks, panel.set_yticks):
            set_ticks([DATA_SETS / 2, 3 * DATA_SETS / 2], ["noisy", "clean"])
    figure.colorbar(image, label="Cosine")
    figure.savefig(args.out / "heat_maps.png", dpi=80)
