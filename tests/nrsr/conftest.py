import pytest
import torch

from srlab.nrsr.config import FormulaConfig
from srlab.nrsr.policy import LSTMPolicy
from srlab.nrsr.runners import CompiledLSTM
from srlab.nrsr.sampler import Sampler
from srlab.nrsr.vocabulary import Vocabulary
from srlab.training.runtime import seeded


@pytest.fixture
def make_sampler():
    """A sampler, and a runner whose LSTM has random weights of the given size."""

    def make(columns=(0, 1), weights=0.3, hidden_size=32, **formulas):
        config = FormulaConfig(**formulas)
        vocabulary = Vocabulary(config, columns)
        with seeded(0):
            policy = LSTMPolicy(vocabulary.n_inputs, len(vocabulary), hidden_size)
            for parameter in policy.parameters() if weights else ():
                torch.nn.init.normal_(parameter, std=weights)
        return Sampler(vocabulary, config), CompiledLSTM(policy)

    return make


@pytest.fixture
def plain_formulas():
    """The paper's search space, as options."""
    return {"operators": ["add", "sub", "mul", "div", "sin", "cos", "exp", "log"], "max_constants": 0, "min_length": 4}
