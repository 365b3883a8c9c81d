"""The built-in policy as plain arrays: it samples, and learns to imitate formulas, without torch."""

from typing import NamedTuple

import numpy as np

from srlab.nrsr import lstm_kernels
from srlab.nrsr.sampler import Step, Trajectories
from srlab.nrsr.vocabulary import Vocabulary

DECAYS, EPSILON = (0.9, 0.999), 1e-8  # Adam's
SMOOTHING = 0.05  # without it, the policy learns its examples by heart and draws little else


class Weights(NamedTuple):
    """Those of an `LSTMPolicy`, in the kernels' layout."""

    input: np.ndarray
    hidden: np.ndarray
    head: np.ndarray
    bias: np.ndarray

    def stepper(self) -> Step:
        units = len(self.hidden)

        def step(inputs: np.ndarray, states: np.ndarray | None, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            states = np.zeros((1, 2 * units), np.float32) if states is None else states
            after, _ = lstm_kernels.step(inputs, states, origins, self.input, self.hidden)
            return after[:, :units] @ self.head + self.bias, after

        return step

    def slopes(self, paths: Trajectories, smoothing: float) -> "Weights":
        """Of the formulas' mean cross-entropy. The share `smoothing` of each token's target goes to the priors."""
        sizes = paths.mask.sum(axis=1)
        states, gates = lstm_kernels.forward(paths.inputs, sizes, self.input, self.hidden)
        outputs = states[:, : len(self.hidden)]
        d_logits = _softmax(outputs @ self.head + self.bias + paths.priors) - smoothing * _softmax(paths.priors)
        d_logits[np.arange(len(d_logits)), paths.tokens] -= 1 - smoothing
        d_logits /= paths.mask.shape[1]
        tape = paths.inputs, sizes, states, gates, self.input, self.hidden
        return Weights(
            *lstm_kernels.backward(d_logits @ self.head.T, *tape), outputs.T @ d_logits, d_logits.sum(axis=0)
        )


class Imitator:
    """Adam on those slopes. As in `LSTMPolicy`, the logits start at zero."""

    def __init__(self, vocabulary: Vocabulary, units: int, rate: float, rng: np.random.Generator) -> None:
        shapes = (vocabulary.n_inputs, 4 * units), (units, 4 * units), (units, len(vocabulary)), (len(vocabulary),)
        self.weights, self.means, self.squares = (
            Weights(*(np.zeros(shape, np.float32) for shape in shapes)) for _ in range(3)
        )
        self.weights.input[:, units : 2 * units] = 0.5  # the forget gate's offset, half from each hot input
        self.weights.head[:] = rng.uniform(-1, 1, shapes[2]) * np.sqrt(6 / sum(shapes[2]))
        self.rate, self.steps = rate, 0

    def learn(self, paths: Trajectories) -> None:
        self.steps += 1
        rate = self.rate * (1 - DECAYS[1] ** self.steps) ** 0.5 / (1 - DECAYS[0] ** self.steps)
        slopes = self.weights.slopes(paths, SMOOTHING)
        for weight, slope, mean, square in zip(self.weights, slopes, self.means, self.squares, strict=True):
            mean += (1 - DECAYS[0]) * (slope - mean)
            square += (1 - DECAYS[1]) * (slope * slope - square)
            weight -= rate * mean / (np.sqrt(square) + EPSILON)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))  # denormal numbers are slow
    return odds / odds.sum(axis=1, keepdims=True)
