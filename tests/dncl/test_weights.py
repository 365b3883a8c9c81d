import pytest
import torch

from srlab.cli.main import main
from srlab.dncl import weights
from srlab.dncl.checkpoint import load_model
from srlab.dncl.graphs import GraphNetwork
from srlab.dncl.models import open_model
from srlab.errors import InputError


@pytest.fixture(scope="module")
def checkpoint(request):
    return request.config.rootpath / "tests" / "training" / "format1.ckpt"


@pytest.fixture(scope="module")
def content(checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "model.safetensors"
    assert main(["export-weights", str(checkpoint), str(path)]) == 0
    return path.read_bytes()


@pytest.fixture
def exported(content, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(content)
    return tmp_path / "model.safetensors"


def test_exported_weights_are_the_checkpoints_model(checkpoint, exported):
    before, after = load_model(checkpoint), load_model(exported)
    assert after.data == before.data
    assert after.network.vocabulary.names == before.network.vocabulary.names
    torch.testing.assert_close(after.network.state_dict(), before.network.state_dict(), atol=0, rtol=0)
    assert b"run_dir" not in exported.read_bytes()
    assert isinstance(open_model(exported).network, GraphNetwork)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-100],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"C-10", b"C-11"),
        lambda content: b"",
        lambda content: b"version https://git-lfs.github.com/spec/v1\n",
    ],
)
def test_damaged_weights_are_refused(exported, damage):
    exported.write_bytes(damage(exported.read_bytes()))
    for load in load_model, open_model:
        with pytest.raises(InputError, match="damaged"):
            load(exported)


def test_a_later_format_is_named(exported, monkeypatch):
    monkeypatch.setattr(weights, "FORMAT", 0)
    with pytest.raises(InputError, match="has weights format 1"):
        load_model(exported)


def test_a_missing_shipped_model_is_an_error(srlab_cli, tmp_path, monkeypatch, request):
    monkeypatch.setattr("srlab.dncl.models.SHIPPED_MODEL", tmp_path / "gone.safetensors")
    outcome = srlab_cli("solve", request.config.rootpath / "examples" / "planets.csv", "--method", "dncl")
    assert outcome.code == 2
    assert "no weights file" in outcome.err and "reinstall" in outcome.err


def test_the_checkpoint_cannot_be_overwritten(srlab_cli, checkpoint):
    outcome = srlab_cli("export-weights", checkpoint, checkpoint)
    assert outcome.code == 2 and "must end in .safetensors" in outcome.err
