"""Exported graphs against the network in torch that they were traced from."""

import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch

from srlab import registry
from srlab.dncl import SHIPPED_MODEL
from srlab.dncl.checkpoint import load_model
from srlab.dncl.config import DataConfig, ModelConfig
from srlab.dncl.decoding import beam_search
from srlab.dncl.graphs import GraphNetwork
from srlab.dncl.models import open_model
from srlab.dncl.network import Network
from srlab.dncl.vocabulary import Vocabulary
from srlab.dncl.weights import pack, read_weights

PLUGIN = """
import torch
from srlab import register_decoder, register_encoder

@register_decoder("no_steps")
class NoSteps(torch.nn.Module):
    def __init__(self, d_model: int):
        super().__init__()
    def forward(self, inputs, memory):
        return inputs.cumsum(1) + memory.mean(1, keepdim=True)

@register_encoder("odd")
class Odd(torch.nn.Linear):
    def __init__(self, in_features: int, d_model: int, untraceable: bool = False):
        super().__init__(in_features, d_model)
        self.untraceable = untraceable
    def forward(self, points):
        slots = super().forward(points)
        return slots.abs().lgamma() if self.untraceable else slots if points.shape[1] > 15 else -slots
"""


def assert_same_beams(exported, network, points):
    with exported.read(points) as found, network.read(points) as wanted:
        for ours, theirs in zip(beam_search(found, 4), beam_search(wanted, 4), strict=True):
            assert [one.form for one in ours] == [one.form for one in theirs]
            for one, other in zip(ours, theirs):
                np.testing.assert_allclose(one.values, other.values, rtol=1e-2)


@pytest.fixture
def export(srlab_cli, tmp_path, request, forget_plugins):
    """An untrained network with these settings, and how the command fares that exports it with its plugins."""
    (tmp_path / "plugin.py").write_text(PLUGIN)
    examples = request.config.rootpath / "examples"
    plugins = list(map(str, [tmp_path / "plugin.py", examples / "my_encoder.py", examples / "my_embedding.py"]))

    def run(model, flags=tuple(f"--plugin={one}" for one in plugins), dtype=torch.float32):
        registry.load_plugins(plugins)
        torch.manual_seed(0)
        model, vocabulary = ModelConfig(8, frame="reduced", **model), Vocabulary.default(2)
        data = DataConfig(2, min_points=10, max_points=20, max_length=8)
        network = Network(model, data, vocabulary).eval().to(dtype)
        config = {"model": asdict(model), "data": asdict(data), "plugins": plugins}
        bare = tmp_path / "bare.safetensors"
        bare.write_bytes(pack({"config": config, "vocabulary": vocabulary.names}, network.state_dict()))
        forget_plugins()
        return network.float(), srlab_cli("export-weights", bare, tmp_path / "model.safetensors", *flags)

    return run


@pytest.mark.parametrize(("width", "rows"), [(1, 8), (2, 200), (3, 50), (6, 120)])
def test_the_shipped_graphs_give_torchs_beams(width, rows):
    points = np.random.default_rng(width).uniform(0.2, 1, (2, rows, 7)) * (np.arange(7) < width)
    points[..., -1] = points[..., :width].prod(-1) / (1 + 2 * points[..., 0] ** 2)
    exported = open_model().network
    assert isinstance(exported, GraphNetwork)
    assert_same_beams(exported, load_model().network, points)


def test_the_shipped_file_holds_its_weights_once():
    _, weights = read_weights(SHIPPED_MODEL)
    assert SHIPPED_MODEL.stat().st_size < 1.03 * sum(weight.nbytes for weight in weights.values())


@pytest.mark.parametrize(
    ("model", "dtype"),
    [
        ({"embedding": "robust", "encoder": {"name": "deep_sets"}, "decoder": {"name": "gru"}}, torch.bfloat16),
        ({"embedding": "waves", "encoder": {"name": "mine"}, "decoder": {"name": "no_steps"}}, torch.float32),
    ],
)
def test_other_networks_are_exported_and_then_need_no_plugin(export, forget_plugins, tmp_path, model, dtype):
    network, outcome = export(model, dtype=dtype)
    assert outcome == (0, "", "")
    forget_plugins()
    points = np.random.default_rng(0).normal(size=(2, 13, 3))
    assert_same_beams(open_model(tmp_path / "model.safetensors").network, network, points)


@pytest.mark.parametrize(
    ("encoder", "flags", "cause"),
    [
        ({"name": "odd"}, {}, "gives other results"),
        ({"name": "odd", "untraceable": True}, {}, "lgamma"),
        ({"name": "mine"}, {"flags": ()}, "my_encoder.py"),
    ],
)
def test_one_that_cannot_be_traced_goes_through_torch(export, tmp_path, request, encoder, flags, cause):
    _, outcome = export({"embedding": "raw", "encoder": encoder, "decoder": {"name": "no_steps"}}, **flags)
    assert (outcome.code, outcome.out) == (0, "")
    assert cause in outcome.err and outcome.err.count("\n") == 1
    registry.load_plugins([str(tmp_path / "plugin.py"), str(request.config.rootpath / "examples" / "my_encoder.py")])
    assert isinstance(open_model(tmp_path / "model.safetensors").network, Network)


def test_earlier_files_and_later_graphs_go_through_torch(request, monkeypatch):
    assert isinstance(open_model(request.config.rootpath / "tests/fixtures/v1/weights.safetensors").network, Network)
    monkeypatch.setattr("srlab.dncl.models.FORMAT", 0)
    assert isinstance(open_model(SHIPPED_MODEL).network, Network)


ALONE = """
import os, sys
import numpy as np
from srlab.dncl.decoding import beam_search
from srlab.dncl.models import open_model

def answer():
    with open_model().network.read(np.random.default_rng(0).random((1, 50, 7))) as reading:
        return beam_search(reading, 4)

threads, first = os.listdir("/proc/self/task"), answer()
assert os.listdir("/proc/self/task") == threads and "torch" not in sys.modules
if not os.fork():
    os._exit(answer() != first)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_the_runtime_needs_no_torch_starts_no_thread_leaves_no_file_and_survives_a_fork(tmp_path, monkeypatch):
    """Its telemetry would start a thread to upload with, and keep an identifier in the home folder."""
    for name in "HOME", "XDG_CACHE_HOME", "TMPDIR":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    subprocess.run([sys.executable, "-c", ALONE], check=True, timeout=60)
    assert not list(tmp_path.iterdir())
