import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from srlab.bench.config import BenchConfig, MethodConfig
from srlab.bench.records import Outcome
from srlab.bench.runs import plan
from srlab.bench.statistics import bootstrap, run_table, summarise, wilson


def summary_of(outcomes, suites, seeds):
    runs = plan(BenchConfig(suites, {"NRSR": MethodConfig("nrsr")}, seeds=seeds, max_evaluations=2000))
    return summarise(run_table(runs, {run.key: outcome for run, outcome in zip(runs, outcomes, strict=True)})).loc[0]


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (107, 120), (5, 5)])
def test_wilson_agrees_with_scipy(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson(hits, trials) == pytest.approx((hits / trials, *expected), abs=1e-6)


def test_the_bootstrap_covers_the_mean_about_95_times_in_100():
    rng = np.random.default_rng(0)
    estimates = [bootstrap(pd.Series(rng.normal(size=60))) for _ in range(300)]
    assert 0.90 < np.mean([low < 0 < high for _, low, high in estimates]) < 0.98


def test_misses_and_failures_are_charged_the_whole_budget():
    outcomes = [
        Outcome(recovered=True, nmse=0.0, evaluations=500, distinct=450),
        Outcome(nmse=0.5, evaluations=100, distinct=90),
        Outcome(error="RuntimeError"),
    ]
    summary = summary_of(outcomes, ["Nguyen-1"], seeds=3)
    assert summary[["recovery", "een", "eer", "nmse", "r2"]].tolist() == pytest.approx([1 / 3, 1500, 0.1, 0.5, 0.5])


def test_best_r2_is_the_mean_over_suites_of_each_problems_best_seed():
    outcomes = [Outcome(r2_noisy=r2) for r2 in (0.9, 0.1, 0.2, 0.3, 0.7, 0.4)]
    assert summary_of(outcomes, ["Koza", "R1"], seeds=2)["r2_best"] == pytest.approx((0.8 + 0.4) / 2)


def test_a_checkpoint_is_known_by_its_content(tmp_path):
    def key(name, content):
        (tmp_path / name).write_text(content)
        return plan(BenchConfig(["R1"], {name: MethodConfig("dncl", str(tmp_path / name))}))[0].key

    assert key("a.ckpt", "early") == key("b.ckpt", "early") != key("a.ckpt", "late")
