"""What the scripts of DN-CL's experiments share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from srlab.bench.config import BenchConfig, MethodConfig
from srlab.bench.records import Records
from srlab.bench.runner import run_all, unfinished
from srlab.bench.runs import plan
from srlab.bench.statistics import run_table
from srlab.bench.suites import select

NOISE_LEVELS = (0.0, 0.001, 0.01, 0.1)
VARIANTS = {  # the paper's clean-model, clean-model-1 and DN-CL
    "clean": ["data.noise.level=0", "loss.contrastive_weight=0"],
    "noisy": ["loss.contrastive_weight=0"],
    "contrastive": [],
}


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--out", type=Path, default=Path("runs/dncl_paper"), help="for runs, records and figures")
    return arguments


def parser_with_models(description: str | None) -> argparse.ArgumentParser:
    arguments = parser(description)
    arguments.add_argument("--univariate", metavar="CHECKPOINT", help="for one variable; default: the shipped model")
    arguments.add_argument("--bivariate", metavar="CHECKPOINT", help="for two; default: the shipped model")
    return arguments


def ablation_models(out: Path) -> dict[str, list[Path]]:
    """Each variant's checkpoints, by seed."""
    return {name: sorted(out.glob(f"{name}_*/last.ckpt")) for name in VARIANTS}


def solved(
    problems: Sequence[str], checkpoint: str | None, noise: Sequence[float], data_sets: int, out: Path
) -> pd.DataFrame:
    """One row for each run of the method dncl under the paper's protocol. Runs that have a record are not repeated."""
    method = {"dncl": MethodConfig("dncl", checkpoint)}
    runs = plan(BenchConfig(list(problems), method, list(noise), seeds=data_sets, ranges="dncl"))
    out.mkdir(parents=True, exist_ok=True)
    records = Records(out / "records.jsonl")
    for run, outcome in run_all(unfinished(runs, records), records):
        if outcome.error:
            print(f"{run} failed: {outcome.error}")
    outcomes = records.read()
    return run_table(runs, outcomes).assign(cpu_seconds=[outcomes[run.key].cpu_seconds for run in runs])


def solved_by_width(args: argparse.Namespace, feynman: bool, noise: Sequence[float], data_sets: int) -> pd.DataFrame:
    """The paper's Feynman problems or all its others, each by the model for its number of variables."""
    chosen = [benchmark for benchmark in select(["dncl"]) if (benchmark.suite == "Feynman") == feynman]
    tables = [
        solved([b.name for b in chosen if b.n_variables == width], checkpoint, noise, data_sets, args.out)
        for width, checkpoint in ((1, args.univariate), (2, args.bivariate))
    ]
    return pd.concat(tables)
