"""From the encoder's memory to formulas, by beam search or sampling. A grammar mask keeps every one well formed."""

import math
from collections.abc import Callable

import torch

from srlab.dncl.decoders import Recomputing, SteppingDecoder
from srlab.dncl.network import Network
from srlab.dncl.vocabulary import PAD, START
from srlab.expr.expression import Expression

# From each row's score and its next token's log-probabilities (rows, vocabulary), to the new rows' parents and tokens.
Extend = Callable[[torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def beam_search(network: Network, memory: torch.Tensor, width: int = 32, cache: bool = True) -> list[list[Expression]]:
    """For each problem in the batch, `width` distinct token sequences as formulas, the likeliest first."""

    def extend(scores: torch.Tensor, log_probabilities: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        n_tokens = log_probabilities.shape[1]
        totals = (scores[:, None] + log_probabilities).view(len(memory), -1)
        best = totals.topk(min(width, totals.shape[1])).indices
        best = (best + totals.shape[1] * torch.arange(len(memory), device=best.device)[:, None]).flatten()
        return best // n_tokens, best % n_tokens

    return _decode(network, memory, extend, cache)


def sample(
    network: Network,
    memory: torch.Tensor,
    width: int,
    generator: torch.Generator,
    temperature: float = 1.0,
    top_k: int = 20,
) -> list[list[Expression]]:
    """For each problem, `width` independent draws, as SymFormer decodes. `generator` is on the memory's device."""

    def extend(scores: torch.Tensor, log_probabilities: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        parents = torch.arange(len(scores), device=scores.device).repeat_interleave(len(memory) * width // len(scores))
        likeliest = log_probabilities[parents].topk(min(top_k, log_probabilities.shape[1]))
        drawn = torch.multinomial((likeliest.values / temperature).softmax(-1), 1, generator=generator)
        return parents, likeliest.indices.gather(1, drawn)[:, 0]

    return _decode(network, memory, extend, cache=True)


@torch.inference_mode()
def _decode(network: Network, memory: torch.Tensor, extend: Extend, cache: bool) -> list[list[Expression]]:
    """Rows are the problems' sequences, side by side. A finished one stays, and can only be padded, at no cost."""
    device, vocabulary = memory.device, network.vocabulary
    decoder = (
        network.decoder if cache and isinstance(network.decoder, SteppingDecoder) else Recomputing(network.decoder)
    )
    slot_change = torch.tensor(vocabulary.arities, device=device) - 1
    slot_change[PAD], slot_change[START] = 0, network.max_length
    padding_only = torch.full((len(vocabulary),), -math.inf, dtype=torch.float32, device=device)
    padding_only[PAD] = 0.0

    tokens = torch.full((len(memory), 1), START, device=device)
    mantissas = torch.zeros(len(memory), 1, device=device)
    scores = torch.zeros(len(memory), dtype=torch.float32, device=device)
    open_slots = torch.ones(len(memory), dtype=torch.long, device=device)
    live = torch.arange(len(memory), device=device)  # the unfinished rows; only they have a state
    state = decoder.start(memory)
    for position in range(network.max_length - 1):
        hidden, state = decoder.step(network.embed(tokens[live, -1:], mantissas[live, -1:], position), state)
        logits, predicted = network.predict(hidden[:, 0])
        # Each open slot needs at least one more token.
        forbidden = open_slots[live, None] + slot_change > network.max_length - 2 - position
        forbidden[:, PAD] = True
        log_probabilities = padding_only.repeat(len(scores), 1)
        log_probabilities[live] = logits.float().masked_fill(forbidden, -math.inf).log_softmax(-1)

        parents, chosen = extend(scores, log_probabilities)
        state_row = torch.searchsorted(live, parents).clamp(max=len(live) - 1)  # meaningless where chosen is PAD
        scores = scores[parents] + log_probabilities[parents, chosen]
        tokens = torch.cat([tokens[parents], chosen[:, None]], dim=1)
        mantissas = torch.cat([mantissas[parents], predicted[state_row, chosen, None].float()], dim=1)
        open_slots = (open_slots[parents] + slot_change[chosen]) * (scores > -math.inf)
        live = open_slots.nonzero()[:, 0]
        if not len(live):
            break
        state = [tensor.index_select(0, state_row[live]) for tensor in state]

    rows = list(zip(tokens[:, 1:].tolist(), mantissas[:, 1:].tolist(), scores.tolist(), strict=True))
    width = len(rows) // len(memory)
    return [
        [
            vocabulary.decode(sequence, values)
            for sequence, values, score in rows[start : start + width]
            if score > -math.inf
        ]
        for start in range(0, len(rows), width)
    ]
