"""Two CPU ranks, through the real command."""

import os
import signal
import socket
from pathlib import Path

import pytest
import torch
from torch.nn import functional

from srlab.config import load_config
from srlab.dncl.batches import Batch, Batches
from srlab.dncl.module import DnclModule
from srlab.dncl.run_config import DnclConfig
from srlab.dncl.vocabulary import PAD, Vocabulary

TINY = Path(__file__).with_name("tiny.yaml")


def finish(process):
    """Reading to the end also waits for every rank and worker, since they all hold the pipe."""
    output = process.communicate(timeout=600)[0]
    assert "Traceback" not in output, output
    return process.returncode


def join(batches):
    length = max(batch.tokens.shape[1] for batch in batches)

    def padded(tensor):
        return functional.pad(tensor, (0, length - tensor.shape[1]), value=PAD)

    batches = [batch._replace(tokens=padded(batch.tokens), mantissas=padded(batch.mantissas)) for batch in batches]
    return Batch(*map(torch.cat, zip(*batches)))


def test_two_ranks_equal_one_process_on_the_joined_batch(launch, fit, tmp_path, load, read_metrics):
    settings = [
        *("model.encoder.dropout=0", "model.decoder.dropout=0", "data.min_points=16", "loss.contrastive_weight=1"),
        *("seed=1", "data.generator.max_operators=1", "trainer.max_steps=1", "trainer.gradient_clip_val=null"),
        # Adam's first moment is then the gradient itself, and the weights stay where they were.
        "loss.terms=[{name: barlow_twins, weight: 0.01}]",
        *("optimizer.betas=[0, 0.9]", "optimizer.learning_rate=1e-30"),
    ]
    assert finish(launch("fit", "--config", TINY, *settings, "trainer.devices=2", cwd=tmp_path)) == 0
    (folder,) = (tmp_path / "runs").iterdir()
    saved = load(folder)

    config, vocabulary = load_config(DnclConfig, TINY, settings), Vocabulary(saved["vocabulary"])
    module = DnclModule(config, vocabulary)
    module.load_state_dict(saved["state_dict"])
    parts = [Batches(config.data, vocabulary, config.seed, "training")[rank] for rank in range(2)]
    assert len({int((part.tokens != PAD).sum()) for part in parts}) == 2, "the ranks' token counts should differ"
    assert set(parts[0].forms.tolist()) & set(parts[1].forms.tolist()), "the ranks should share a formula"
    losses = module.objective(module.network, join(parts))
    losses["loss"].backward()

    weights = sorted(module.parameters(), key=lambda weight: weight.ndim < 2)  # The order of the optimiser's groups.
    moments = saved["optimizer_states"][0]["state"]
    torch.testing.assert_close(
        [moments[index]["exp_avg"] for index in range(len(weights))],
        [weight.grad for weight in weights],
        rtol=1e-4,
        atol=1e-5,
    )
    assert read_metrics(folder, "loss")[0]["loss"] == pytest.approx(losses["loss"].item(), rel=1e-5)

    fit("alone", *settings)
    (together,), (alone,) = (read_metrics(path, "val_noisy_r2_mean") for path in (folder, tmp_path / "alone"))
    assert together == pytest.approx(alone, rel=1e-5)


def test_a_signal_to_the_whole_job_then_a_resume_under_slurm(launch, probe, tmp_path, load, assert_same_state):
    plugins = [Path(__file__).with_name("probe.py"), *(TINY.parents[2] / "examples").glob("my_*.py")]
    command = [
        *("fit", "--config", TINY, *probe, "--resume", "optimizer.decay_steps=100000", "trainer.limit_val_batches=0"),
        f"plugins=[{', '.join(map(str, plugins))}]",
        *("loss.terms=[{name: align_uniform}]", "callbacks=[{name: fade_in, loss: align_uniform}]"),
    ]
    parts, whole, log = tmp_path / "parts", tmp_path / "whole", {"PROBE_LOG": str(tmp_path / "views")}

    job = launch(*command, f"run_dir={parts}", "trainer.devices=2", "workers=2", "trainer.max_steps=100000", env=log)
    assert any(line.startswith("step 3:") for line in job.stdout)
    os.killpg(job.pid, signal.SIGTERM)
    assert finish(job) == 128 + signal.SIGTERM
    steps = load(parts)["global_step"] + 3

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    slurm = {
        "SLURM_NTASKS": "2",
        "SLURM_NTASKS_PER_NODE": "2",
        "SLURM_NNODES": "1",
        "SLURM_NODEID": "0",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
    }
    ranks = [{**log, **slurm, "SLURM_PROCID": rank, "SLURM_LOCALID": rank} for rank in "01"]
    tasks = [launch(*command, f"run_dir={parts}", f"trainer.max_steps={steps}", env=env) for env in ranks]
    assert [finish(task) for task in tasks] == [0, 0]

    assert finish(launch(*command, f"run_dir={whole}", "trainer.devices=2", f"trainer.max_steps={steps}")) == 0
    assert_same_state(whole, parts)
    views = (tmp_path / "views").read_text().split()
    assert len(set(views)) == len(views) == steps * 2 * 12  # ranks x views
