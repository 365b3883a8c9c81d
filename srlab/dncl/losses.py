"""DN-CL's three losses. Averaged over ranks, each has the value and gradient of one process on the joined batch."""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, distributed
from torch.nn import functional

from srlab.dncl.batches import Batch
from srlab.dncl.vocabulary import PAD
from srlab.registry import register_loss
from srlab.training.runtime import full_precision


class Outputs(NamedTuple):
    """What the network made of a batch."""

    batch: Batch
    logits: Tensor  # (formulas, length, vocabulary), with teacher forcing
    mantissas: Tensor  # (formulas, length), as predicted
    is_constant: Tensor  # (formulas, length): where a mantissa means something
    clean_memory: Tensor  # (formulas, slots, d_model)
    noisy_memory: Tensor
    clean_vectors: Tensor  # (formulas, projection_size), of length 1
    noisy_vectors: Tensor
    all_forms: Tensor  # `batch.forms` of every rank, in the order of `gather`
    n_tokens: Tensor  # in a rank's batch, on average over the ranks
    n_constants: Tensor


class Loss(Protocol):
    """Its constructor may ask for `d_model` and `projection_size`. The weights of an `nn.Module` are trained.

    One that reads no memory or vector may set `both_views = False`. If all do, those are None and half is encoded.
    """

    def __call__(self, outputs: Outputs) -> Tensor:
        """A scalar."""


@register_loss("tokens")
class Tokens:
    both_views = False

    def __init__(self, label_smoothing: float = 0.1) -> None:
        self.label_smoothing = label_smoothing

    def __call__(self, outputs: Outputs) -> Tensor:
        logits, tokens = outputs.logits.flatten(0, 1).float(), outputs.batch.tokens.flatten()
        total = functional.cross_entropy(
            logits, tokens, ignore_index=PAD, label_smoothing=self.label_smoothing, reduction="sum"
        )
        return total / outputs.n_tokens


@register_loss("mantissas")
class Mantissas:
    both_views = False

    def __call__(self, outputs: Outputs) -> Tensor:
        errors = outputs.mantissas.float() - outputs.batch.mantissas
        return (errors.square() * outputs.is_constant).sum() / outputs.n_constants


@register_loss("contrastive")
class InfoNCE:
    def __init__(self, temperature: float = 0.1) -> None:
        self.temperature = temperature

    def __call__(self, outputs: Outputs) -> Tensor:
        queries, keys = outputs.clean_vectors, gather(outputs.noisy_vectors)
        first = len(queries) * distributed.get_rank() if len(keys) > len(queries) else 0
        own_keys = first + torch.arange(len(queries), device=queries.device)
        similarities = pair_similarities(queries, keys, own_keys, outputs.all_forms)
        return functional.cross_entropy(similarities / self.temperature, own_keys)


def pair_similarities(queries: Tensor, keys: Tensor, own_keys: Tensor, key_forms: Tensor) -> Tensor:
    """(queries, keys) cosines. Another draw of a query's own formula is no negative, and gets minus infinity."""
    with full_precision(queries.device):  # The temperature would magnify bfloat16's rounding.
        similarities = queries @ keys.T
    twins = (key_forms[own_keys, None] == key_forms).scatter(1, own_keys[:, None], False)
    return similarities.masked_fill(twins, -torch.inf)


def gather(tensor: Tensor) -> Tensor:
    """Every rank's `tensor`, joined along the first axis. Gradients flow back to the rank that made each part."""
    return _Gather.apply(tensor) if distributed.is_available() and distributed.is_initialized() else tensor


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        parts = [torch.empty_like(tensor) for _ in range(distributed.get_world_size())]
        distributed.all_gather(parts, tensor.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total.chunk(distributed.get_world_size())[distributed.get_rank()]
