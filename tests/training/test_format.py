"""format1.ckpt was written by the first release. It must load, mean the same and resume for ever: never remake it."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml

from srlab.dncl.checkpoint import load_model

FORMAT_1 = Path(__file__).with_name("format1.ckpt")


def test_it_predicts_what_it_did():
    network = load_model(FORMAT_1).network
    x = torch.linspace(-2, 3, 12)
    memory = network.encode(torch.stack([x, 2.5 * x.sin()], dim=-1)[None])
    tokens = torch.tensor([[network.vocabulary.names.index(name) for name in ("mul", "C1", "sin", "x0")]])
    logits, mantissas = network.decode(memory, tokens, torch.tensor([[0, 0.25, 0, 0]]))
    predicted = [*logits.log_softmax(-1)[0, range(4), tokens[0]].tolist(), mantissas[0, 1].item()]
    assert predicted == pytest.approx([-1.563, -1.7741, -4.5678, -0.9502, 0.0264], abs=5e-4)


def test_it_resumes(srlab_cli, tmp_path, load):
    shutil.copy(FORMAT_1, tmp_path / "last.ckpt")
    saved = load(tmp_path)
    (tmp_path / "old.yaml").write_text(yaml.safe_dump(saved["srlab"]["config"]))
    longer = f"trainer.max_steps={saved['global_step'] + 2}"
    resume = "fit", "--config", tmp_path / "old.yaml", "--resume", f"run_dir={tmp_path}"
    resumed = srlab_cli(*resume, longer)
    assert resumed.code == 0
    assert "stream of batches differs" in resumed.err
    assert load(tmp_path)["global_step"] == saved["global_step"] + 2
    assert "differs" not in srlab_cli(*resume, f"trainer.max_steps={saved['global_step'] + 3}").err
