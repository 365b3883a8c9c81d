"""These run wherever there is a CUDA GPU: `pytest -m cuda`."""

import math
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Trainer
from torch.nn.attention import SDPBackend, sdpa_kernel

import srlab
from srlab.dncl.checkpoint import load_model
from srlab.dncl.decoding import beam_search
from srlab.dncl.summaries import column_features

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]

TINY = Path(__file__).with_name("tiny.yaml")
CUDA = "trainer.accelerator=cuda"


@pytest.mark.parametrize(
    "settings",
    [
        (),
        ("trainer.precision=16-mixed",),
        ("trainer.precision=32", "workers=2"),
        ("trainer.precision=bf16-true",),
        ("model.encoder.name=deep_sets", "model.decoder.name=gru", "data.n_variables=3"),
        ("init_from=shipped", "optimizer.name=muon", "data.generator.name=science", "validation.suite=Koza"),
        ("trainer.strategy=ddp", "loss.terms=[{name: barlow_twins}]", "compile=true"),  # NCCL, with one rank
    ],
    ids=" ".join,
)
def test_a_run_trains_validates_and_opens_on_a_cpu(launch, tmp_path, read_metrics, settings):
    run = launch("fit", "--config", TINY, f"run_dir={tmp_path}", CUDA, *settings)
    output = run.communicate(timeout=600)[0]
    assert run.returncode == 0 and "1 x cuda" in output, output
    assert all(math.isfinite(row["loss"]) for row in read_metrics(tmp_path, "loss"))
    assert [row["step"] for row in read_metrics(tmp_path, "val_noisy_r2_mean")] == [4]
    assert load_model(tmp_path / "last.ckpt").network.device.type == "cpu"


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        ("paper/dncl_univariate", ()),
        ("dncl_science", ()),
        ("dncl_univariate", ("loss.terms=[{name: barlow_twins}]",)),
        ("dncl_univariate", ("compile=true",)),
    ],
)
def test_steps_never_wait_for_the_gpu_and_use_fused_attention(srlab_cli, tmp_path, forget_plugins, config, settings):
    (tmp_path / "strict.py").write_text(
        "import lightning, srlab, torch\n"
        "@srlab.register_callback('strict')\n"
        "class Strict(lightning.Callback):\n"
        "    def on_train_batch_start(self, trainer, *_):\n"
        "        torch.cuda.set_sync_debug_mode('error' if 3 <= trainer.global_step < 8 else 'default')\n"
    )
    strict = f"plugins=[{tmp_path / 'strict.py'}]", "callbacks=[strict]", f"run_dir={tmp_path / 'run'}"
    short = "trainer={devices: 1, max_steps: 10, limit_val_batches: 0}", "data.batch_size=32", "workers=0"
    fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]
    try:
        with sdpa_kernel(fused):
            done = srlab_cli("fit", "--config", config, *strict, *short, *settings)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert done.code == 0, done.err


def test_batches_are_pinned_under_a_plain_trainer(tmp_path):
    pinned = []

    class Watched(srlab.FormulaDataModule):
        def on_before_batch_transfer(self, batch, dataloader_idx):
            pinned.extend(part.is_pinned() for part in batch)
            return super().on_before_batch_transfer(batch, dataloader_idx)

    config = srlab.load_config(TINY, "workers=1")
    trainer = Trainer(accelerator="cuda", devices=1, max_steps=3, default_root_dir=tmp_path)
    trainer.fit(srlab.DnclModule(config), Watched(config))
    assert pinned and all(pinned)


def test_the_gpu_reads_a_table_as_the_cpu_does():
    batch = srlab.FormulaDataModule(srlab.load_config("dncl_science", "data.min_points=100")).training[0]
    errors = (column_features(batch.noisy.cuda()).cpu() - column_features(batch.noisy)).abs()
    assert errors.mean() < 1e-3  # A few features come from nearly singular fits.
    network, found = srlab.DnclModule(srlab.load_config("dncl_science", "init_from=shipped")).network.eval(), []
    for device in "cpu", "cuda":
        with torch.no_grad():
            beams = beam_search(network.to(device).reading(network.encode(batch.noisy.to(device))), 4)
        found.append([first.form for first, *_ in beams])
    assert sum(on_cpu == on_gpu for on_cpu, on_gpu in zip(*found)) >= 0.95 * len(batch.noisy)


def test_a_resumed_run_goes_on_as_an_unbroken_one(fit, tmp_path, load):
    for name, steps in [("whole", 8), ("parts", 4), ("parts", 8)]:
        assert fit(name, CUDA, "trainer.precision=32", f"trainer.max_steps={steps}", "--resume").code == 0
    whole, parts = (load(tmp_path / name)["state_dict"] for name in ("whole", "parts"))
    torch.testing.assert_close(whole, parts, rtol=0, atol=1e-4)  # A GPU's sums have no fixed order.


def test_a_plugin_is_checked_on_the_gpu(fit, tmp_path, forget_plugins):
    (tmp_path / "picky.py").write_text(
        "import srlab\n"
        "from srlab.dncl.encoders import DeepSets\n"
        "@srlab.register_encoder('picky')\n"
        "class Picky(DeepSets):\n"
        "    def forward(self, points):\n"
        "        assert points.is_cuda\n"
        "        return super().forward(points)\n"
    )
    done = fit("run", CUDA, f"plugins=[{tmp_path / 'picky.py'}]", "model.encoder.name=picky")
    assert done.code == 0, done.err
