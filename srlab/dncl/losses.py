"""DN-CL's three losses. Averaged over ranks, each has the value and gradient of one process on the joined batch."""

from typing import Any, NamedTuple

import torch
from torch import distributed
from torch.nn import functional

from srlab.dncl.batches import Batch
from srlab.dncl.network import Network
from srlab.dncl.run_config import LossConfig
from srlab.dncl.vocabulary import PAD


class Losses(NamedTuple):
    total: torch.Tensor
    tokens: torch.Tensor
    mantissas: torch.Tensor
    contrastive: torch.Tensor


def training_losses(network: Network, batch: Batch, config: LossConfig) -> Losses:
    """The decoder reads the clean view of the even rows and the noisy view of the odd ones."""
    size = len(batch.tokens)
    rows = torch.arange(size, device=batch.tokens.device)
    views, decoder_views = torch.cat([batch.clean, batch.noisy]), rows + size * (rows % 2)
    is_constant = network.is_constant[batch.tokens]

    # All that the ranks need of each other before the forward pass travels in one collective.
    counts = torch.stack([(batch.tokens != PAD).sum(), is_constant.sum()])
    shared = gather(torch.cat([counts, batch.forms])[None])
    n_tokens, n_constants = shared[:, :2].sum(0).clamp(min=1) / len(shared)

    if config.contrastive_weight:
        memory = network.encode(views)
        queries, keys = network.project(memory).split(size)
        own_keys = rows + size * (distributed.get_rank() if len(shared) > 1 else 0)
        similarities = pair_similarities(queries, gather(keys), own_keys, shared[:, 2:].flatten())
        contrastive = functional.cross_entropy(similarities / config.temperature, own_keys)
        memory = memory.index_select(0, decoder_views)
    else:
        contrastive = torch.zeros((), device=rows.device)
        memory = network.encode(views[decoder_views])

    logits, predicted = network.decode(memory, batch.tokens, batch.mantissas)
    cross_entropy = functional.cross_entropy(
        logits.flatten(0, 1).float(),
        batch.tokens.flatten(),
        ignore_index=PAD,
        label_smoothing=config.label_smoothing,
        reduction="sum",
    )
    tokens = cross_entropy / n_tokens
    mantissas = ((predicted.float() - batch.mantissas).square() * is_constant).sum() / n_constants
    total = tokens + config.mantissa_weight * mantissas + config.contrastive_weight * contrastive
    return Losses(total, tokens, mantissas, contrastive)


def pair_similarities(
    queries: torch.Tensor, keys: torch.Tensor, own_keys: torch.Tensor, key_forms: torch.Tensor
) -> torch.Tensor:
    """(queries, keys) cosines. Another draw of a query's own formula is no negative, and gets minus infinity."""
    with torch.autocast(queries.device.type, enabled=False):  # The temperature would magnify bfloat16's rounding.
        similarities = queries @ keys.T
    twins = (key_forms[own_keys, None] == key_forms).scatter(1, own_keys[:, None], False)
    return similarities.masked_fill(twins, -torch.inf)


def gather(tensor: torch.Tensor) -> torch.Tensor:
    """Every rank's `tensor`, joined along the first axis. Gradients flow back to the rank that made each part."""
    return _Gather.apply(tensor) if distributed.is_available() and distributed.is_initialized() else tensor


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor) -> torch.Tensor:
        parts = [torch.empty_like(tensor) for _ in range(distributed.get_world_size())]
        distributed.all_gather(parts, tensor.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total.chunk(distributed.get_world_size())[distributed.get_rank()]
