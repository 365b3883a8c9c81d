"""The two ways to run a policy: any policy through torch, and the built-in LSTM through compiled kernels."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from srlab.errors import InputError
from srlab.nrsr import lstm_kernels
from srlab.nrsr.lstm import Weights
from srlab.nrsr.policy import LSTMPolicy
from srlab.nrsr.sampler import Step, Stepping
from srlab.nrsr.vocabulary import Vocabulary


class Runner(Stepping, Protocol):
    def logits(self, inputs: np.ndarray, mask: np.ndarray) -> Tensor:
        """For learning. `mask` is (steps, formulas), longest first; inputs and logits have a row where it is true."""


def runner_for(policy: nn.Module, vocabulary: Vocabulary) -> Runner:
    # A subclass may have a forward of its own.
    return CompiledLSTM(policy) if type(policy) is LSTMPolicy else TorchRunner(policy, vocabulary)


class TorchRunner:
    def __init__(self, policy: nn.Module, vocabulary: Vocabulary) -> None:
        self.policy, self.n_inputs = policy, vocabulary.n_inputs
        self._check_shapes(len(vocabulary))

    def stepper(self) -> Step:
        @torch.no_grad()
        def step(inputs: np.ndarray, states: Tensor | None, origins: np.ndarray) -> tuple[np.ndarray, Tensor]:
            logits, after = self.policy(self._two_hot(inputs)[None], None if states is None else states[origins])
            return logits[0].numpy().astype(np.float32, order="C"), after

        return step

    def logits(self, inputs: np.ndarray, mask: np.ndarray) -> Tensor:
        padded = torch.zeros(*mask.shape, self.n_inputs)
        padded[torch.from_numpy(mask)] = self._two_hot(inputs)
        return self.policy(padded, None)[0][torch.from_numpy(mask)]

    def _two_hot(self, inputs: np.ndarray) -> Tensor:
        return torch.zeros(len(inputs), self.n_inputs).scatter_(1, torch.from_numpy(inputs).long(), 1.0)

    @torch.no_grad()
    def _check_shapes(self, n_tokens: int) -> None:
        contract = (
            f"the policy {type(self.policy).__name__} must map inputs (steps, batch, {self.n_inputs}) and a state to "
            f"logits (steps, batch, {n_tokens}) and a state (batch, any size)"
        )
        inputs = torch.zeros(2, 3, self.n_inputs)
        try:
            logits, state = self.policy(inputs, self.policy(inputs, None)[1])
            shapes = tuple(logits.shape), tuple(state.shape)
        except (RuntimeError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{contract}: {error}") from error
        if shapes[0] != (2, 3, n_tokens) or shapes[1][:1] != (3,):
            raise InputError(f"{contract}, but for 2 steps of a batch of 3 it gave {shapes[0]} and {shapes[1]}")


class CompiledLSTM:
    def __init__(self, policy: LSTMPolicy) -> None:
        self.policy = policy

    @torch.no_grad()
    def stepper(self) -> Step:
        w_input, w_hidden = (weight.numpy() for weight in self._weights())
        w_head, b_head = self.policy.head.weight.detach().numpy().T.copy(), self.policy.head.bias.detach().numpy()
        return Weights(w_input, w_hidden, w_head, b_head).stepper()

    def logits(self, inputs: np.ndarray, mask: np.ndarray) -> Tensor:
        return self.policy.head(_PackedLSTM.apply(*self._weights(), inputs, mask.sum(axis=1)))

    def _weights(self) -> tuple[Tensor, Tensor]:
        w_input, w_hidden, *biases = self.policy.lstm.parameters()
        return torch.add(w_input.T, biases[0] + biases[1], alpha=0.5).contiguous(), w_hidden.T.contiguous()


class _PackedLSTM(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, w_input: Tensor, w_hidden: Tensor, inputs: np.ndarray, sizes: np.ndarray) -> Tensor:
        weights = w_input.numpy(), w_hidden.numpy()
        states, gates = lstm_kernels.forward(inputs, sizes, *weights)
        ctx.tape = inputs, sizes, states, gates, *weights
        return torch.from_numpy(states[:, : len(w_hidden)])

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, Tensor, None, None]:
        d_input, d_hidden = lstm_kernels.backward(d_outputs.contiguous().numpy(), *ctx.tape)
        return torch.from_numpy(d_input), torch.from_numpy(d_hidden), None, None
