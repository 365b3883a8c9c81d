from pathlib import Path

import pytest
import torch


@pytest.fixture
def probe(forget_plugins):
    """The overrides that put probe.py in the encoder's place."""
    return f"plugins=[{Path(__file__).with_name('probe.py')}]", "model.encoder.name=probe"


@pytest.fixture(scope="session")
def load():
    return lambda folder: torch.load(folder / "last.ckpt", weights_only=True)


@pytest.fixture(scope="session")
def assert_same_state(load):
    """Two runs ended with the very same step, weights and optimiser moments."""

    def check(*folders):
        first, second = (
            (saved["global_step"], saved["state_dict"], saved["optimizer_states"][0]["state"])
            for saved in map(load, folders)
        )
        torch.testing.assert_close(first, second, rtol=0, atol=0)

    return check


@pytest.fixture(scope="session")
def contents():
    return lambda folder: {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}
