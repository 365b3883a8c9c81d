import signal

import numpy as np
import pandas as pd
import pytest
import torch

from srlab.bench.formula import Formula
from srlab.bench.problems import make_problem
from srlab.nrsr import train
from srlab.nrsr.module import SearchModule

UNSOLVED = ["data.problem=Nguyen-12", "data.rows=500", "data.irrelevant=2", "gate.epochs=3", "search.batch_size=200"]


@pytest.fixture
def fit(srlab_cli, tmp_path):
    return lambda name, *args: srlab_cli("fit", "--config", "nrsr_nguyen", f"run_dir={tmp_path / name}", *args)


def state(folder):
    return torch.load(folder / "last.ckpt", weights_only=True)["state_dict"]


def test_the_shipped_config_recovers_nguyen_4(fit, tmp_path, read_metrics):
    code, out, err = fit("run")
    problem = make_problem("Nguyen-4", irrelevant=10)
    fresh = 3 * problem.points(50, "test")
    assert code == 0 and err.count("masked") == 10 and "gates, cut at" in err
    np.testing.assert_allclose(Formula(out.strip())(fresh), problem.truth(fresh))
    last = read_metrics(tmp_path / "run", "reward_best")[-1]
    assert last["reward_best"] == pytest.approx(1) and last["formulas"] == 1000 * last["step"]
    assert {"reward_quantile", "step_entropy", "path_entropy", "approx_kl", "clip_fraction"} < last.keys()
    assert 0 < last["distinct_formulas"] < last["formulas"]

    again = fit("run", "--resume")
    assert again.out == out and read_metrics(tmp_path / "run", "reward_best")[-1] == last


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_the_resumed_run_equals_an_unbroken_one(fit, tmp_path, read_metrics, monkeypatch, stop):
    settings = [*UNSOLVED, "search.budget=2000", "ppo.restart_every=400", "trainer.log_every_n_steps=1"]
    unbroken, update = fit("unbroken", *settings), SearchModule.update

    def update_and_signal(self, *batch):
        if self.sampled == 800:
            signal.raise_signal(stop)
        return update(self, *batch)

    monkeypatch.setattr(SearchModule, "update", update_and_signal)
    assert fit("broken", *settings).code == 128 + stop
    assert state(tmp_path / "broken")["_extra_state"]["sampled"] == 800
    monkeypatch.setattr(train, "screen", None)  # the gate must not be trained again
    assert fit("broken", "--resume", *settings).out == unbroken.out

    torch.testing.assert_close(state(tmp_path / "broken"), state(tmp_path / "unbroken"), rtol=0, atol=0)
    rows = [
        [(row["step"], row["reward_quantile"]) for row in read_metrics(tmp_path / name, "reward_best")]
        for name in ("broken", "unbroken")
    ]
    assert rows[0] == rows[1] and len(rows[0]) == 10


def test_a_finished_run_goes_on_with_a_larger_budget(fit, tmp_path):
    fit("long", *UNSOLVED, "search.budget=1000")
    fit("short", *UNSOLVED, "search.budget=400")
    assert fit("short", "--resume", *UNSOLVED, "search.budget=1000").code == 0
    torch.testing.assert_close(state(tmp_path / "short"), state(tmp_path / "long"), rtol=0, atol=0)


def test_a_table_of_ones_own_which_must_not_change(srlab_cli, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (30, 2)), columns=["mass", "speed"])
    frame.assign(momentum=frame.mass * frame.speed).to_csv(tmp_path / "t.csv", index=False)
    command = ["fit", "--config", "nrsr_table", f"data.table={tmp_path / 't.csv'}", f"run_dir={tmp_path / 'run'}"]
    code, out, err = srlab_cli(*command)
    assert (code, out) == (0, "mass*speed\n") and "the gate needs 50 rows" in err

    frame.assign(momentum=frame.mass).to_csv(tmp_path / "t.csv", index=False)
    code, _, err = srlab_cli(*command, "--resume")
    assert code == 2 and "the table has changed" in err

    frame.assign(momentum=4.25).to_csv(tmp_path / "t.csv", index=False)
    code, _, err = srlab_cli(*command, "--resume")
    assert code == 2 and "the target is constant" in err


def test_offline_wandb_gets_the_metrics_and_the_gates(fit, tmp_path):
    assert fit("run", *UNSOLVED, "search.budget=400", "wandb.mode=offline").code == 0
    (log,) = (tmp_path / "run").glob("wandb/offline-run-*/*.wandb")
    assert b"reward_best" in log.read_bytes() and b"gates" in log.read_bytes()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("policy.name=lsmt", "Did you mean 'lstm'"),
        ("formulas.priors=[trigg]", "Did you mean 'trig'"),
        ("data.problem=Nguyen-13", "unknown benchmark"),
        ("data.table=t.csv", "do not apply to a table"),
        ("data.target=y", "need data.table"),
        ("trainer.devices=2", "one process"),
        ("trainer.gradient_clip_val=1", "do not apply"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(fit, tmp_path, setting, cause):
    code, _, err = fit("run", setting)
    assert code == 2 and cause in err and not (tmp_path / "run").exists()
