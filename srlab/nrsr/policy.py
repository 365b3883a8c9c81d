"""Policies: networks that see the parent and sibling of each slot in turn, and give logits for its token."""

from typing import Protocol

import torch
from torch import Tensor, nn

from srlab.registry import register_policy


class Policy(Protocol):
    """An `nn.Module` for `register_policy`. Its constructor may ask for `in_features` and `n_tokens`."""

    def forward(self, inputs: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """From inputs (steps, batch, in_features) to logits (steps, batch, n_tokens) and the state after them.

        A state is (batch, any size), and None before the first step. No step's logits may depend on a later step.
        """


@register_policy("lstm")
class LSTMPolicy(nn.Module):
    """The paper's policy. It starts with zero logits, so that the first batch is drawn from the priors alone."""

    def __init__(self, in_features: int, n_tokens: int, hidden_size: int = 32) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_features, hidden_size)
        self.head = nn.Linear(hidden_size, n_tokens)
        for parameter in [*self.lstm.parameters(), self.head.bias]:
            nn.init.zeros_(parameter)
        nn.init.xavier_uniform_(self.head.weight)
        # Torch has two biases where one is enough. The spare one holds the forget gate's customary offset.
        self.lstm.get_parameter("bias_hh_l0").requires_grad_(False)[hidden_size : 2 * hidden_size] = 1

    def forward(self, inputs: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        outputs, (hidden, cell) = self.lstm(inputs, None if state is None else state[None].chunk(2, dim=-1))
        return self.head(outputs), torch.cat([hidden[0], cell[0]], dim=-1)
