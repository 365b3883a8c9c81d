"""Figure 2: models trained on clean data, with noise, and with noise and InfoNCE, at equal steps.

Each reads the one-variable benchmarks as they are, with no change of units and no simplification: of its 32 beams the
one that fits the data best is scored, before and after constants are fitted. Training resumes where it stopped.
"""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import torch
from common import NOISE_LEVELS, VARIANTS, parser
from matplotlib.figure import Figure

from srlab.bench.judge import nmse
from srlab.bench.problems import Problem, make_problem
from srlab.bench.statistics import bootstrap
from srlab.bench.suites import select
from srlab.data.formulas import BOUND
from srlab.dncl.batches import Batches
from srlab.dncl.checkpoint import load_model
from srlab.dncl.decoding import beam_search
from srlab.dncl.models import TrainedModel
from srlab.dncl.vocabulary import PAD
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants

LEVELS = (*NOISE_LEVELS, 0.2)
VALIDATION_FORMULAS = 1024
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def widened(X: np.ndarray, width: int) -> np.ndarray:
    """A variable that a formula does not use is uniform noise in training."""
    return np.column_stack([X, np.random.default_rng(0).uniform(-BOUND, BOUND, (len(X), width - X.shape[1]))])


def r2_scores(problem: Problem, beams: list[Expression], width: int) -> dict[str, float]:
    """On fresh points with the same noise; 0 if worse than their mean."""
    X, fresh = widened(problem.X, width), problem.points(1000, "test")
    before = min(beams, key=lambda beam: nmse(beam(X), problem.y))
    after = min((fit_constants(beam, X, problem.y, max_iterations=20) for beam in beams), key=lambda fit: fit.rss)
    predictions = {
        "before fitting": before(widened(fresh, width)),
        "after fitting": after.expression(widened(fresh, width)),
        "true formula": problem.truth(fresh),
    }
    y = problem.add_noise(problem.truth(fresh), "test")
    return {name: max(0.0, 1 - nmse(predicted, y)) for name, predicted in predictions.items()}


@torch.inference_mode()
def on_benchmarks(model: TrainedModel, noise: float, data_sets: int) -> Iterator[dict[str, str | float]]:
    width = model.data.n_variables
    for seed in range(data_sets):
        univariate = (benchmark for benchmark in select(["dncl"]) if benchmark.n_variables == 1)
        problems = [make_problem(benchmark, seed=seed, noise=noise, ranges="dncl") for benchmark in univariate]
        points = np.array([np.column_stack([widened(problem.X, width), problem.y]) for problem in problems])
        memory = model.network.encode(torch.tensor(points).float().to(DEVICE))
        for problem, beams in zip(problems, beam_search(model.network.reading(memory)), strict=True):
            yield {"problem": problem.benchmark.name, **r2_scores(problem, beams, width)}


@torch.inference_mode()
def cross_entropy(model: TrainedModel, noise: float) -> float:
    """Per token, on fresh formulas of the training distribution: far less noisy than R2 on 33 problems."""
    settings = {"batch_size": VALIDATION_FORMULAS, "min_points": 100, "max_points": 100}
    data = replace(model.data, noise={"name": "gaussian", "level": noise}, **settings)
    batch = Batches(data, model.network.vocabulary, 0, "validation")[0]
    batch = batch._make(part.to(DEVICE) for part in batch)
    logits, _ = model.network.decode(model.network.encode(batch.noisy), batch.tokens, batch.mantissas)
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch.tokens.flatten(), ignore_index=PAD).item()


def report(runs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    truth = runs.groupby("noise")["true formula"].mean()
    print(truth.round(3).to_frame().T.to_string())
    print(runs.pivot_table("cross-entropy", ["variant", "seed"], "noise", sort=False).round(3).to_string())
    for panel, metric in zip(figure.subplots(1, 2, sharey=True), ("before fitting", "after fitting")):
        print(f"\nR2 {metric}\n{runs.pivot_table(metric, ['variant', 'seed'], 'noise', sort=False).round(3)}")
        by_problem = runs.pivot_table(metric, ["noise", "problem"], "variant", sort=False)
        for (new, old), noise in product((("noisy", "clean"), ("contrastive", "noisy")), LEVELS):
            gain, low, high = bootstrap((by_problem[new] - by_problem[old]).loc[noise])
            print(f"{new} - {old} at {noise}: {gain:+.3f} [{low:+.3f}, {high:+.3f}]")
        panel.plot(list(map(str, LEVELS)), by_problem.groupby("noise").mean(), "o-", label=list(by_problem))
        panel.plot(list(map(str, LEVELS)), truth, "k--", label="true formula")
        panel.set(title=f"R2 {metric}", xlabel="Noise")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--config", default="dncl_ablation", help="at the paper's scale, paper/dncl_univariate")
    arguments.add_argument("--seeds", type=int, default=2)
    arguments.add_argument("--data-sets", type=int, default=10)
    arguments.add_argument("overrides", nargs="*", metavar="key=value", help="for every run")
    args = arguments.parse_args()
    rows = []
    for seed, (variant, overrides) in product(range(args.seeds), VARIANTS.items()):
        folder = args.out / f"{variant}_{seed}"
        settings = [*args.overrides, *overrides, f"seed={seed}", "early_stopping.patience=null", f"run_dir={folder}"]
        # In a process of its own, which Lightning can start again for each GPU.
        subprocess.run(
            [sys.executable, "-m", "srlab", "fit", "--config", args.config, "--resume", *settings], check=True
        )
        model = load_model(folder / "last.ckpt")
        model.network.to(DEVICE)
        for noise in LEVELS:
            labels = {"variant": variant, "seed": seed, "noise": noise, "cross-entropy": cross_entropy(model, noise)}
            rows += [labels | row for row in on_benchmarks(model, noise, args.data_sets)]
    report(pd.DataFrame(rows)).savefig(args.out / "ablation.png", dpi=80)
