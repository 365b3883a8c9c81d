import json
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest

from srlab.bench.records import Outcome
from srlab.cli.main import main

CONFIG = """
suites: [Nguyen-1, Nguyen-2]
seeds: 2
records: records.jsonl
out_dir: out
methods:
  cubic: {estimator: outside_estimators.Polynomial}
"""
BENCH = ["bench", "--config", "bench.yaml"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), str(Path(__file__).parents[2])]))
    monkeypatch.setenv("FITS_LOG", str(tmp_path / "fits.log"))
    Path("bench.yaml").write_text(CONFIG)


def in_new_process(*overrides):
    return subprocess.run([sys.executable, "-m", "srlab", *BENCH, *overrides], capture_output=True, text=True)


def fitted_seeds():
    return [int(seed) for seed in Path("fits.log").read_text().split()]


def records():
    return [json.loads(line) for line in Path("records.jsonl").read_text().splitlines()]


def test_a_grid_of_estimators_gives_tables_and_figures(capsys):
    assert main([*BENCH, "noise=[0,0.01]", "methods.-line|$.estimator=sklearn.linear_model.Ridge"]) == 0
    problems = pd.read_csv("out/problems.csv").set_index(["method", "problem", "noise"])
    assert len(problems) == 8
    assert problems["recovery"]["cubic"].to_dict() == {
        **{("Nguyen-1", 0): 1, ("Nguyen-1", 0.01): 1},
        **{("Nguyen-2", 0): 0, ("Nguyen-2", 0.01): 0},
    }
    line = problems.loc["'-line|$"]
    assert (line["recovery"] == 0).all() and line["complexity"].isna().all() and line["r2"].between(0.3, 0.95).all()
    output = capsys.readouterr().out
    assert "50.0 [15.0, 85.0]" in output and r"-line\|$" in output
    assert output in Path("out/tables.md").read_text()
    assert all(Path(f"out/{name}.png").read_bytes().startswith(b"\x89PNG") for name in ("overall", "problems"))


def test_a_killed_benchmark_goes_on_where_it_stopped(capsys):
    fatal = ["methods.cubic.options={bad_seed: 1, grief: kill}"]
    assert in_new_process(*fatal).returncode == -signal.SIGKILL
    with Path("records.jsonl").open("a") as file:
        file.write('{"format":1,"settings":{"prob')
    assert main([*BENCH, *fatal, "--tables-only"]) == 0
    assert "2 of 4 runs" in capsys.readouterr().err

    Path("mended").touch()
    assert main([*BENCH, *fatal]) == 0
    assert fitted_seeds() == [0, 0, 1, 1, 1]
    assert pd.read_csv("out/overall.csv")["runs"].tolist() == [4]


def test_configs_share_the_runs_whose_settings_agree():
    main([*BENCH, "seeds=1"])
    Path("bench.yaml").write_text(CONFIG.replace("cubic", "renamed"))
    main([*BENCH, "suites=[Nguyen-2]", "noise=[0.0]"])
    assert fitted_seeds() == [0, 0, 1]
    main([*BENCH, "suites=[Nguyen-2]", "methods.renamed.options.degree=4"])
    assert fitted_seeds() == [0, 0, 1, 0, 1]


def test_a_failed_run_is_a_miss_and_is_tried_again_next_time(capsys):
    command = [*BENCH, "suites=[Nguyen-1]", "methods.cubic.options.bad_seed=0"]
    assert main(command) == 0
    assert "RuntimeError: out of luck" in capsys.readouterr().err
    assert pd.read_csv("out/overall.csv").loc[0, ["runs", "failed", "recovery"]].tolist() == [2, 1, 0.5]
    assert main([*command, "seeds=1"]) == 1
    Path("mended").touch()
    main(command)
    assert pd.read_csv("out/overall.csv").loc[0, ["runs", "failed", "recovery"]].tolist() == [2, 0, 1]


def test_a_worker_that_dies_costs_only_its_own_run():
    done = in_new_process("jobs=2", "suites=[Nguyen-1]", "seeds=4", "methods.cubic.options={bad_seed: 1, grief: kill}")
    assert done.returncode == 0, done.stderr
    verdicts = sorted((record["settings"]["seed"], record["outcome"]["recovered"]) for record in records())
    assert verdicts == [(0, True), (1, False), (2, True), (3, True)]


def test_a_backend_that_cannot_stream_serves_too():
    with joblib.parallel_config(backend="multiprocessing"):
        assert main([*BENCH, "jobs=2", "suites=[Nguyen-1]", "seeds=3"]) == 0
    assert [record["outcome"]["recovered"] for record in records()] == [True] * 3


@pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="nothing is inherited")
def test_forked_workers_do_not_inherit_the_handler_of_sigterm(monkeypatch):
    def execute(_):
        return Outcome(error=repr(signal.getsignal(signal.SIGTERM)))

    monkeypatch.setattr("srlab.bench.runner.execute", execute)
    with joblib.parallel_config(backend="multiprocessing"):
        main([*BENCH, "jobs=2", "suites=[Nguyen-1]", "seeds=2"])
    assert [record["outcome"]["error"] for record in records()] == [repr(signal.SIG_DFL)] * 2


def test_nrsr_is_judged_and_counted_among_irrelevant_columns():
    Path("bench.yaml").write_text("suites: [Feynman-I.12.1]\nrecords: records.jsonl\nmethods: {NRSR: {method: nrsr}}")
    assert main([*BENCH, "irrelevant=[1]", "max_evaluations=20000", "methods.NRSR.options.gate.enabled=false"]) == 0
    (outcome,) = (record["outcome"] for record in records())
    assert outcome["recovered"] and 0 < outcome["distinct"] <= outcome["evaluations"] <= 20_000
    assert pd.read_csv("runs/bench/bench/overall.csv")["een"].tolist() == [outcome["evaluations"]]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("suites=[Ngyuen]", "Nguyen"),
        ("seed=3", "seeds"),
        ("seeds=0", "seeds"),
        ("noise=[-0.1]", "noise"),
        ("jobs=0", "jobs"),
        ("max_variables=0", "leaves no problem"),
        ("methods.other.method=dsr", "nrsr"),
        ("methods.cubic.method=nrsr", "either"),
        ("methods.cubic.estimator=sklearn.Nothing", "sklearn.Nothing"),
        ("methods.other={method: dncl, checkpoint: gone.ckpt}", "gone.ckpt"),
        ("methods.other={method: nrsr, options: {gait: 1}}", "'gate'"),
        ("methods.other={method: dncl, checkpoint: bench.yaml}", "methods.other"),
        ("out_dir=bench.yaml/out", "cannot write"),
        ("records=bench.yaml", "not a benchmark record"),
        ("--tables-only", "no record"),
    ],
)
def test_bad_input_is_refused_before_any_run(override, cause, capsys):
    assert main([*BENCH, override]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("fits.log").exists() and Path("bench.yaml").read_text() == CONFIG


def test_records_of_a_newer_format_are_refused(capsys):
    Path("records.jsonl").write_text('{"format":2}\n')
    assert main(BENCH) == 2
    assert "format 2" in capsys.readouterr().err


def test_an_estimator_that_exits_is_one_failed_run():
    assert main([*BENCH, "suites=[Nguyen-1]", "methods.cubic.options={bad_seed: 0, grief: exit}"]) == 0
    assert [record["outcome"].get("error") for record in records()] == [
        "RuntimeError: the estimator called exit(0)",
        None,
    ]


def test_a_formula_that_the_judge_cannot_read_is_scored_by_its_predictions():
    assert main([*BENCH, "suites=[Nguyen-1]", "seeds=1", "methods.cubic.estimator=outside_estimators.Clipped"]) == 0
    (outcome,) = (record["outcome"] for record in records())
    assert outcome["nmse"] < 1e-20 and not outcome["recovered"]
