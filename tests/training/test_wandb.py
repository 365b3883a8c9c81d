"""The real client, offline."""

import json
import sys

import pytest
import wandb
import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args


@pytest.fixture(autouse=True)
def no_account(tmp_path, monkeypatch):
    for name in ("HOME", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("WANDB_API_KEY", "WANDB_MODE", "WANDB_IDENTITY_TOKEN_FILE", "NETRC"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")  # Whatever goes wrong, nothing leaves this machine.
    wandb.teardown()
    yield
    wandb.teardown()


def test_offline_is_one_run_across_a_resume(fit, probe, tmp_path, monkeypatch, load):
    monkeypatch.setenv("PROBE_FAULT", "SIGTERM@3")
    for code in (143, 0):
        done = fit("run", *probe, "wandb={mode: offline, project: orbits}", "trainer.val_check_interval=2", "--resume")
        assert done.code == code
        assert "Traceback" not in done.err
        assert wandb.run is None

    run_id = load(tmp_path / "run")["srlab"]["wandb_id"]
    journals = list((tmp_path / "run" / "wandb").glob("offline-run-*/*.wandb"))
    assert [journal.name for journal in journals] == [f"run-{run_id}.wandb"] * 2
    for journal in journals:
        recorded = journal.read_bytes()
        for text in ("orbits", '"projection_size"', "loss_contrastive", "val_noisy_r2_median"):
            assert text.encode() in recorded
        (table,) = (json.loads(path.read_text()) for path in journal.parent.rglob("val_formulas*.table.json"))
        assert table["columns"] == ["view", "truth", "decoded", "r2"]
        assert [row[0] for row in table["data"]] == ["clean", "clean", "noisy", "noisy"]
        assert all("x0" in row[1] for row in table["data"])


def test_the_environment_names_the_run_and_offline_may_resume(fit, monkeypatch):
    seen, finish = [], wandb.Run.finish
    monkeypatch.setattr(wandb.Run, "finish", lambda run, *args: (seen.append(run.settings), finish(run, *args)))
    monkeypatch.setenv("WANDB_PROJECT", "theirs")
    monkeypatch.setenv("WANDB_NAME", "chosen")
    assert fit("run", "wandb.mode=offline", "trainer.max_steps=1", "trainer.limit_val_batches=0").code == 0
    assert (seen[0].project, seen[0].run_name, seen[0].resume) == ("theirs", "chosen", "allow")


def test_a_missing_login_is_a_one_line_hint(fit, tmp_path):
    refused = fit("run", "wandb.mode=online")
    assert refused.code == 2
    assert len(refused.err.splitlines()) == 1
    assert "wandb login" in refused.err
    assert not (tmp_path / "run").exists()


def test_the_client_is_needed_only_when_asked_for(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert "pip install wandb" in fit("run", "wandb.mode=offline").err
    assert fit("run").code == 0


def test_a_trial_of_the_sweep_runs(srlab_cli, tmp_path, monkeypatch, request, load, read_metrics):
    sweep = yaml.safe_load((request.config.rootpath / "examples" / "sweep.yaml").read_text())
    trial = {key: {"value": space.get("min") or space["values"][-1]} for key, space in sweep["parameters"].items()}
    macros = {**create_sweep_command_args({"args": trial}), "env": [], "program": [sweep["program"]]}
    program, *arguments = (word for part in sweep["command"] for word in macros.get(part.strip("${}"), [part]))
    monkeypatch.setenv("WANDB_RUN_ID", "trial1")  # As the agent does.
    monkeypatch.chdir(tmp_path)

    short = "trainer.max_steps=1", "trainer.devices=1", "validation={batches: 1, batch_size: 2, beam_width: 1}"
    assert program == "srlab"
    assert srlab_cli(*arguments, *short, "wandb.mode=offline").code == 0
    (folder,) = (tmp_path / "runs").iterdir()
    assert read_metrics(folder, sweep["metric"]["name"])
    header = load(folder)["srlab"]
    assert header["wandb_id"] == "trial1"
    assert header["config"]["loss"]["temperature"] == trial["loss.temperature"]["value"]
