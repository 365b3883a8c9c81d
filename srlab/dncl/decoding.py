"""From a network's reading of tables to formulas, by beam search or sampling. A grammar mask keeps each well formed.

It is all NumPy, so that it serves a network in torch and an exported one alike.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from srlab.dncl.arrays import Array
from srlab.dncl.vocabulary import PAD, START, Vocabulary
from srlab.expr.expression import Expression
from srlab.expr.operators import CONSTANT

# Each next token's logit and mantissa (rows, vocabulary), and the new state.
Written = tuple[np.ndarray, np.ndarray, list[Array]]
# It takes each row's last token, its mantissa, their position and the state.
Step = Callable[[np.ndarray, np.ndarray, int, list[Array]], Written]
# From each row's score and its next token's log-probabilities (rows, vocabulary), to the new rows' parents and tokens.
Extend = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Reading(NamedTuple):
    """A network that has read a batch of problems, and has yet to write."""

    vocabulary: Vocabulary
    max_length: int
    state: list[Array]  # each with the batch first
    step: Step


def by_form(reading: Reading, mask: np.ndarray) -> Reading:
    """For the problems in the mask, a constant's likeliest power of ten gets the chance of them all.

    Beams then hold more forms, and one start for each.
    """
    powers = np.flatnonzero(np.equal(reading.vocabulary.codes, CONSTANT))

    def step(tokens: np.ndarray, mantissas: np.ndarray, position: int, state: list[Array]) -> Written:
        *own, is_pooled = state
        logits, predicted, own = reading.step(tokens, mantissas, position, own)
        pooled, of_powers = logits.copy(), logits[:, powers]
        pooled[:, powers] = -np.inf
        pooled[np.arange(len(logits)), powers[of_powers.argmax(1)]] = np.logaddexp.reduce(of_powers, axis=1)
        return np.where(is_pooled[:, None], pooled, logits), predicted, [*own, is_pooled]

    return reading._replace(state=[*reading.state, mask], step=step)


def beam_search(reading: Reading, width: int = 32) -> list[list[Expression]]:
    """For each problem in the batch, `width` distinct token sequences as formulas, the likeliest first."""
    n_problems = len(reading.state[0])

    def extend(scores: np.ndarray, log_probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = (scores[:, None] + log_probabilities).reshape(n_problems, -1)
        best = np.argsort(-totals, kind="stable")[:, :width] + totals.shape[1] * np.arange(n_problems)[:, None]
        return np.divmod(best.ravel(), log_probabilities.shape[1])

    return _decode(reading, extend)


def sample(
    reading: Reading, width: int, rng: np.random.Generator, temperature: float = 1.0, top_k: int = 20
) -> list[list[Expression]]:
    """For each problem, `width` independent draws, as SymFormer decodes."""

    def extend(scores: np.ndarray, log_probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parents = np.arange(len(scores)).repeat(len(reading.state[0]) * width // len(scores))
        likeliest = np.argsort(-log_probabilities[parents], kind="stable")[:, :top_k]
        # The largest of these is a draw from their softmax.
        noisy = log_probabilities[parents[:, None], likeliest] / temperature + rng.gumbel(size=likeliest.shape)
        return parents, likeliest[np.arange(len(parents)), noisy.argmax(1)]

    return _decode(reading, extend)


@np.errstate(all="ignore")
def _decode(reading: Reading, extend: Extend) -> list[list[Expression]]:
    """Rows are the problems' sequences, side by side. A finished one stays, and can only be padded, at no cost."""
    vocabulary, max_length, state, step = reading
    n_problems, slot_change = len(state[0]), np.array(vocabulary.arities) - 1
    slot_change[PAD], slot_change[START] = 0, max_length

    tokens, mantissas = np.full((n_problems, 1), START, np.int64), np.zeros((n_problems, 1), np.float32)
    scores, open_slots = np.zeros(n_problems, np.float32), np.ones(n_problems, int)
    live = np.arange(n_problems)  # the unfinished rows; only they have a state
    for position in range(max_length - 1):
        logits, predicted, state = step(tokens[live, -1], mantissas[live, -1], position, state)
        # Each open slot needs at least one more token.
        forbidden = open_slots[live, None] + slot_change > max_length - 2 - position
        forbidden[:, PAD] = True
        log_probabilities = np.full((len(scores), len(vocabulary)), -np.inf, np.float32)
        log_probabilities[:, PAD] = 0.0
        log_probabilities[live] = _log_softmax(np.where(forbidden, -np.inf, logits))

        parents, chosen = extend(scores, log_probabilities)
        state_row = np.searchsorted(live, parents).clip(max=len(live) - 1)  # meaningless where chosen is PAD
        scores = scores[parents] + log_probabilities[parents, chosen]
        tokens = np.column_stack([tokens[parents], chosen])
        mantissas = np.column_stack([mantissas[parents], predicted[state_row, chosen]])
        open_slots = (open_slots[parents] + slot_change[chosen]) * (scores > -np.inf)
        if not len(live := np.flatnonzero(open_slots)):
            break
        rows = state_row[live]
        state = [part[rows] for part in state]

    found = list(zip(tokens[:, 1:].tolist(), mantissas[:, 1:].tolist(), scores.tolist(), strict=True))
    width = len(found) // n_problems
    return [
        [
            vocabulary.decode(sequence, values)
            for sequence, values, score in found[start : start + width]
            if score > -np.inf
        ]
        for start in range(0, len(found), width)
    ]


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))
