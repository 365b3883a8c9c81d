"""However a run was cut short, going on gives what an unbroken run gives."""

import resource
import signal

import pytest

TIMES = ("views_per_second", "data_wait_share")


def without_times(rows):
    return [{key: value for key, value in row.items() if key not in TIMES} for row in rows]


@pytest.mark.parametrize(
    "settings",
    [
        (),
        ("trainer.val_check_interval=5",),
        ("trainer.accumulate_grad_batches=2", "trainer.val_check_interval=7"),
        ("trainer.limit_train_batches=4",),
        ("optimizer.name=muon", "model.embedding=columns", "data.generator.name=science", "data.noise.name=varied"),
    ],
)
def test_ten_steps_and_ten_more_equal_twenty(
    fit, probe, tmp_path, monkeypatch, assert_same_state, read_metrics, settings
):
    for name, stops in {"whole": [20], "parts": [10, 20]}.items():
        monkeypatch.setenv("PROBE_LOG", str(tmp_path / f"{name}.log"))
        for stop in stops:
            assert fit(name, *probe, *settings, f"trainer.max_steps={stop}", "--resume").code == 0

    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    views = (tmp_path / "parts.log").read_text().split()
    assert views == (tmp_path / "whole.log").read_text().split()
    assert len(set(views)) == len(views)
    whole, parts = (without_times(read_metrics(tmp_path / name, "loss")) for name in ("whole", "parts"))
    assert whole == parts
    assert [row["step"] for row in parts] == list(range(1, 21))
    whole, parts = (read_metrics(tmp_path / name, "val_clean_r2_mean") for name in ("whole", "parts"))
    assert [row for row in parts if row["step"] != 10] == [row for row in whole if row["step"] != 10]
    assert parts[-1]["step"] == 20


def test_workers_change_nothing_and_seeds_share_nothing(fit, probe, tmp_path, monkeypatch, assert_same_state):
    for name, setting in {"none": "workers=0", "two": "workers=2", "other": "seed=1"}.items():
        monkeypatch.setenv("PROBE_LOG", str(tmp_path / f"{name}.log"))
        assert fit(name, *probe, setting).code == 0
    assert_same_state(tmp_path / "none", tmp_path / "two")
    assert not set((tmp_path / "none.log").read_text().split()) & set((tmp_path / "other.log").read_text().split())


@pytest.mark.parametrize(("name", "accumulate"), [("SIGINT", 1), ("SIGTERM", 1), ("SIGTERM", 2)])
def test_a_signal_saves_the_step_and_exits(
    fit, probe, tmp_path, monkeypatch, load, assert_same_state, name, accumulate
):
    settings = *probe, "trainer.max_steps=6", f"trainer.accumulate_grad_batches={accumulate}"
    handler = signal.getsignal(signal.Signals[name])
    with monkeypatch.context() as patch:
        patch.setenv("PROBE_FAULT", f"{name}@3")
        stopped = fit("parts", *settings)
    assert stopped.code == 128 + signal.Signals[name]
    assert "--resume" in stopped.err
    assert load(tmp_path / "parts")["global_step"] == {1: 3, 2: 2}[accumulate]
    assert signal.getsignal(signal.Signals[name]) == handler

    assert fit("parts", *settings, "--resume").code == fit("whole", *settings).code == 0
    assert_same_state(tmp_path / "whole", tmp_path / "parts")


def test_steps_lost_in_a_crash_are_logged_once(fit, probe, tmp_path, monkeypatch, assert_same_state, read_metrics):
    settings = *probe, "trainer.max_steps=8", "checkpoint_every=3"
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="probe"):
        patch.setenv("PROBE_FAULT", "crash@6")
        fit("parts", *settings)
    assert [row["step"] for row in read_metrics(tmp_path / "parts", "loss")] == [1, 2, 3, 4, 5]
    with open(tmp_path / "parts" / "metrics.csv", "a") as file:
        file.write("1,4.2")  # The start of a row, cut by the crash.

    assert fit("parts", *settings, "--resume").code == fit("whole", *settings).code == 0
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    assert [row["step"] for row in read_metrics(tmp_path / "parts", "loss")] == list(range(1, 9))


@pytest.mark.parametrize("fault", ["loss@4", "gradient@4", "gradient@3"])
def test_divergence_keeps_the_last_good_checkpoint(fit, probe, tmp_path, monkeypatch, load, fault):
    monkeypatch.setenv("PROBE_FAULT", fault)
    stopped = fit("run", *probe, "trainer.max_steps=8", "checkpoint_every=2")
    assert stopped.code == 1
    assert "not finite" in stopped.err and "keeps step 2" in stopped.err
    saved = load(tmp_path / "run")
    assert saved["global_step"] == 2
    assert all(weight.isfinite().all() for weight in saved["state_dict"].values())


def test_a_save_that_fails_leaves_the_old_checkpoint(fit, tmp_path):
    fit("run")
    before = (tmp_path / "run" / "last.ckpt").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))  # As good as a full disk.
    try:
        failed = fit("run", "--resume", "trainer.max_steps=5")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.code == 1
    assert "cannot save step 5" in failed.err and "keeps step 4" in failed.err
    assert (tmp_path / "run" / "last.ckpt").read_bytes() == before
    assert not list((tmp_path / "run").glob("*.partial"))


def test_resuming_a_finished_run_changes_nothing(fit, tmp_path, contents):
    fit("run")
    before = contents(tmp_path / "run")
    assert fit("run", "--resume").code == 0
    assert contents(tmp_path / "run") == before


def test_the_saved_config_resumes_the_run(fit, srlab_cli, tmp_path, assert_same_state):
    fit("parts", "seed=3", "trainer.max_steps=2")
    resumed = srlab_cli("fit", "--config", tmp_path / "parts" / "config.yaml", "--resume", "trainer.max_steps=4")
    assert resumed.code == fit("whole", "seed=3").code == 0
    assert_same_state(tmp_path / "whole", tmp_path / "parts")


def test_a_moved_run_goes_on_where_it_is_and_for_as_long_as_it_is_told(srlab_cli, tmp_path, read_metrics):
    small = "model.d_model=8", "data.batch_size=2", "workers=0", "trainer.limit_val_batches=0"
    srlab_cli("fit", "--config", "dncl_univariate", f"run_dir={tmp_path / 'old'}", "optimizer.decay_steps=2", *small)
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert srlab_cli("fit", "--config", moved / "config.yaml", "--resume", "optimizer.decay_steps=3").code == 0
    assert [row["step"] for row in read_metrics(moved, "loss")] == [2, 3]
    assert not (tmp_path / "old").exists()


def test_early_stopping_counts_across_a_resume(fit, tmp_path, load, read_metrics):
    # No window can improve by this much, so the first sets the best, and two more end the run.
    settings = "early_stopping={window: 3, patience: 2, min_delta: 100}", "--resume"
    for max_steps, reached in [(2, 2), (20, 9), (20, 9)]:
        assert fit("run", *settings, f"trainer.max_steps={max_steps}").code == 0
        assert load(tmp_path / "run")["global_step"] == reached
    first_window = [row["loss"] for row in read_metrics(tmp_path / "run", "loss")[:3]]
    assert load(tmp_path / "run")["callbacks"]["StopOnPlateau"]["best"] == pytest.approx(sum(first_window) / 3)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """A job of one task, in which the third step gets SIGUSR1, and an scontrol that writes down what it is asked."""
    scontrol = tmp_path / "scontrol"
    scontrol.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked\n')
    scontrol.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    job = {"JOB_ID": 77, "JOB_NAME": "srlab", "NTASKS": 1, "NNODES": 1, "PROCID": 0, "LOCALID": 0, "NODEID": 0}
    for key, value in job.items():
        monkeypatch.setenv(f"SLURM_{key}", str(value))
    monkeypatch.setenv("PROBE_FAULT", "SIGUSR1@3")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("flags", [["--resume"], [], ["run_dir=runs/mine"]])
def test_slurm_requeues_and_the_job_goes_on(
    srlab_cli, fit, probe, slurm, tmp_path, monkeypatch, request, assert_same_state, flags
):
    command = "fit", "--config", request.path.with_name("tiny.yaml"), *flags, *probe
    assert srlab_cli(*command).code == 128 + signal.SIGUSR1
    assert (tmp_path / "asked").read_text() == "requeue 77\n"
    assert "resuming after step 3" in srlab_cli(*command).err
    monkeypatch.delenv("PROBE_FAULT")
    fit("whole", *probe)
    (folder,) = (tmp_path / "runs").iterdir()
    assert_same_state(tmp_path / "whole", folder)


def test_a_task_of_an_array_requeues_itself_alone_and_a_missing_scontrol_is_named(
    fit, probe, slurm, tmp_path, monkeypatch
):
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "77")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "5")
    fit("first", *probe)
    assert (tmp_path / "asked").read_text() == "requeue 77_5\n"
    (tmp_path / "scontrol").unlink()
    stopped = fit("second", *probe)
    assert stopped.code == 128 + signal.SIGUSR1 and "cannot requeue the job 77_5 with scontrol" in stopped.err


def test_rows_keep_their_pace_after_a_resume(fit, tmp_path, read_metrics):
    for steps, batches in (3, 0), (5, 1), (9, 1):  # saved after a step, and after its validation
        settings = "trainer.log_every_n_steps=2", f"trainer.limit_val_batches={batches}", f"trainer.max_steps={steps}"
        assert fit("run", *settings, "--resume").code == 0
    assert [row["step"] for row in read_metrics(tmp_path / "run", "data_wait_share")] == [2, 3, 4, 5, 6, 8, 9]
    assert "epoch" not in (tmp_path / "run" / "metrics.csv").read_text()
