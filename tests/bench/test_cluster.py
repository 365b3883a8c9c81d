"""On a real Dask cluster, whose workers are processes of their own."""

import json
import os
import socket
from collections import Counter
from pathlib import Path

import pytest

distributed = pytest.importorskip("distributed")

CONFIG = """
suites: [Nguyen-1]
seeds: 8
records: out/records.jsonl
out_dir: out
methods:
  cubic: {estimator: outside_estimators.Polynomial}
"""
BENCH = ["bench", "--config", "bench.yaml", "--scheduler"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), str(Path(__file__).parents[2])]))
    monkeypatch.setenv("FITS_LOG", str(tmp_path / "fits.log"))
    Path("bench.yaml").write_text(CONFIG)


def cluster(n_workers, **scheduler):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    return distributed.LocalCluster(n_workers=n_workers, threads_per_worker=1, **options)


def verdicts():
    records = map(json.loads, Path("out/records.jsonl").read_text().splitlines())
    return sorted((record["settings"]["seed"], record["outcome"]["recovered"]) for record in records)


def test_no_record_is_lost_or_doubled_when_a_worker_is_killed_half_way(srlab_cli):
    with cluster(2) as local:
        done = srlab_cli(*BENCH, local.scheduler_address, "methods.cubic.options={bad_seed: 4, grief: kill once}")
    assert done.code == 0, done.err
    assert Counter(Path("fits.log").read_text().split())["4"] >= 2
    assert verdicts() == [(seed, True) for seed in range(8)]


def test_a_run_that_kills_every_worker_is_one_failed_run(srlab_cli):
    with cluster(1, allowed_failures=0) as local:
        done = srlab_cli(*BENCH, local.scheduler_address, "seeds=1", "methods.cubic.options={bad_seed: 0, grief: kill}")
    assert (done.code, verdicts()) == (1, [(0, False)])
    assert "crashed or was killed" in done.err


@pytest.mark.parametrize(
    ("address", "cause"),
    [("tcp://127.0.0.1:{}", "connection"), ("nonsense://127.0.0.1:{}", "nonsense"), ("", "address")],
)
def test_a_scheduler_that_cannot_be_reached_is_named_and_nothing_is_written(srlab_cli, monkeypatch, address, cause):
    monkeypatch.setattr("srlab.cluster.CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        refused = srlab_cli(*BENCH, address.format(closed.getsockname()[1]))
    assert refused.code == 2
    assert cause in refused.err.lower()
    assert os.listdir() == ["bench.yaml"]
