"""Draw a batch of formulas from a policy, token by token in prefix order.

Formulas that share a prefix share one state of the policy, and a formula that is finished costs nothing more.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from srlab.expr.jit import compiled
from srlab.expr.operators import CONSTANT, is_column
from srlab.nrsr.config import FormulaConfig
from srlab.nrsr.priors import add_priors, tabulate
from srlab.nrsr.vocabulary import (
    BESIDE_CONSTANT,
    CONSTANTS,
    FEATURES,
    HAS_VARIABLE,
    IN_TRIG,
    OPEN_SLOTS,
    PARENT,
    POSITION,
    SIBLING,
    Vocabulary,
)

# (hot inputs (n, 2), the last step's states or None, for each input the row of its state) -> (logits, states)
Step = Callable[[np.ndarray, Any, np.ndarray], tuple[np.ndarray, Any]]


class Stepping(Protocol):
    def stepper(self) -> Step:
        """For sampling, with the weights as they are now."""


@dataclass(frozen=True)
class Samples:
    """Past the end of a formula, `tokens` and `slots` are undefined."""

    tokens: np.ndarray  # (steps, formulas)
    slots: np.ndarray  # (steps, formulas, features)
    lengths: np.ndarray


@dataclass(frozen=True)
class Trajectories:
    """Some formulas as the policy met them. `mask` is (steps, formulas); the rest has a row where it is true."""

    mask: np.ndarray
    inputs: np.ndarray
    priors: np.ndarray
    tokens: np.ndarray


class Sampler:
    def __init__(self, vocabulary: Vocabulary, config: FormulaConfig) -> None:
        self.vocabulary, self.max_length = vocabulary, config.max_length
        self.priors = tabulate(vocabulary, config)

    def sample(self, runner: Stepping, size: int, rng: np.random.Generator) -> Samples:
        vocabulary, step = self.vocabulary, runner.stepper()
        samples = self._unwritten(size)
        slots = samples.slots

        # Each unfinished formula has a prefix, and each distinct prefix has a slot and the prefix that it grew from.
        active, prefixes = np.arange(size), np.zeros(size, np.int64)
        prefix_slots, origins, states = slots[0, :1], np.zeros(1, np.int64), None
        for position in range(self.max_length):
            logits, states = step(vocabulary.hot_inputs(prefix_slots), states, origins)
            add_priors(logits, prefix_slots, *self.priors)
            chosen = _draw(logits, prefixes, rng.random(len(active)))
            self._append(samples, chosen, active, position)
            active, prefixes, prefix_slots, origins = _regroup(
                chosen, active, prefixes, slots[position + 1], logits.shape
            )
            if not len(active):
                break
        return samples

    def trajectories(self, samples: Samples, formulas: np.ndarray) -> Trajectories:
        """`formulas` are indices into `samples`, longest first."""
        lengths = samples.lengths[formulas]
        mask = np.arange(lengths[0])[:, None] < lengths
        steps, columns = np.nonzero(mask)
        slots = samples.slots[steps, formulas[columns]]
        priors = np.zeros((len(slots), len(self.vocabulary)), np.float32)
        add_priors(priors, slots, *self.priors)
        return Trajectories(mask, self.vocabulary.hot_inputs(slots), priors, samples.tokens[steps, formulas[columns]])

    def retraced(self, formulas: Sequence[Sequence[int]]) -> Trajectories:
        """As if the policy had drawn these tokens."""
        formulas, samples = sorted(formulas, key=len, reverse=True), self._unwritten(len(formulas))
        for position in range(len(formulas[0])):
            chosen = np.array([tokens[position] for tokens in formulas if len(tokens) > position], np.int64)
            self._append(samples, chosen, np.arange(len(chosen)), position)
        return self.trajectories(samples, np.arange(len(formulas)))

    def _unwritten(self, size: int) -> Samples:
        slots = np.empty((self.max_length + 1, size, len(FEATURES)), np.int32)
        slots[0] = self.vocabulary.root()
        return Samples(np.empty((self.max_length, size), np.int32), slots, np.zeros(size, np.int64))

    def _append(self, samples: Samples, chosen: np.ndarray, active: np.ndarray, position: int) -> None:
        traits = self.vocabulary.codes, self.vocabulary.arities, self.vocabulary.is_trig
        _place(chosen, active, position, samples.tokens, samples.slots, samples.lengths, *traits)


@compiled
def _draw(logits: np.ndarray, prefixes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """A token for each formula, from the softmax of its prefix's logits."""
    n_tokens = logits.shape[1]
    cumulative = np.empty_like(logits)
    for prefix in range(len(logits)):
        largest, total = logits[prefix, 0], np.float32(0)
        for token in range(n_tokens):
            largest = max(largest, logits[prefix, token])
        for token in range(n_tokens):
            gap = logits[prefix, token] - largest
            total += math.exp(gap) if gap > -80 else np.float32(0)  # underflow takes the C library's slow path
            cumulative[prefix, token] = total
        if not total >= 1:
            raise FloatingPointError("the policy's logits are not finite")
    chosen = np.zeros(len(prefixes), np.int64)
    for i in range(len(prefixes)):
        row = np.uint64(prefixes[i])
        level, passed = uniforms[i] * cumulative[row, n_tokens - 1], 0
        for token in range(n_tokens - 1):
            passed += cumulative[row, token] <= level
        chosen[i] = passed
    return chosen


@compiled
def _place(
    chosen: np.ndarray,
    active: np.ndarray,
    position: int,
    tokens: np.ndarray,
    slots: np.ndarray,
    lengths: np.ndarray,
    codes: np.ndarray,
    arities: np.ndarray,
    is_trig: np.ndarray,
) -> None:
    """Appends each chosen token to its formula, and describes the slot that comes next."""
    now, then = slots[position], slots[position + 1]
    for i in range(len(active)):
        formula, token = np.uint64(active[i]), chosen[i]
        tokens[position, formula] = token
        lengths[formula] += 1
        open_slots = now[formula, OPEN_SLOTS] + arities[token] - 1
        then[formula, POSITION] = position + 1
        then[formula, OPEN_SLOTS] = open_slots
        then[formula, CONSTANTS] = now[formula, CONSTANTS] + (codes[token] == CONSTANT)
        then[formula, HAS_VARIABLE] = now[formula, HAS_VARIABLE] | is_column(codes[token])
        if open_slots == 0:
            continue
        # The next slot's parent is the latest token that found no more slots open than there are now.
        parent = position
        while slots[parent, formula, OPEN_SLOTS] > open_slots:
            parent -= 1
        is_first = parent == position
        sibling = len(codes) if is_first else tokens[parent + 1, formula]
        then[formula, PARENT] = tokens[parent, formula]
        then[formula, SIBLING] = sibling
        then[formula, BESIDE_CONSTANT] = not is_first and codes[sibling] == CONSTANT
        then[formula, IN_TRIG] = slots[parent, formula, IN_TRIG] | is_trig[tokens[parent, formula]]


@compiled
def _regroup(
    chosen: np.ndarray, active: np.ndarray, prefixes: np.ndarray, slots: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Drops the finished formulas, and numbers the distinct prefixes of the rest. `shape` is (prefixes, tokens)."""
    children = np.full(shape, -1, np.int32)
    going_on, new_prefixes, origins = np.empty_like(active), np.empty_like(active), np.empty_like(active)
    prefix_slots = np.empty((len(active), len(FEATURES)), np.int32)
    n_formulas = n_prefixes = 0
    for i in range(len(active)):
        formula, prefix, token = active[i], prefixes[i], chosen[i]
        if slots[formula, OPEN_SLOTS] == 0:
            continue
        if children[prefix, token] < 0:
            children[prefix, token] = n_prefixes
            origins[n_prefixes] = prefix
            for feature in range(len(FEATURES)):
                prefix_slots[n_prefixes, feature] = slots[formula, feature]
            n_prefixes += 1
        going_on[n_formulas], new_prefixes[n_formulas] = formula, children[prefix, token]
        n_formulas += 1
    return going_on[:n_formulas], new_prefixes[:n_formulas], prefix_slots[:n_prefixes], origins[:n_prefixes]
