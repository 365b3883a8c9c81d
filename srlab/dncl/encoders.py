"""Encoders: from a set of embedded points to a set of vectors that does not depend on the points' order."""

from typing import Protocol

import torch
from torch import nn

from srlab.dncl.attention import Attention, FeedForward
from srlab.registry import register_encoder


class Encoder(Protocol):
    """An `nn.Module` whose constructor takes `in_features` and `d_model`."""

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        """(batch, points, in_features) to (batch, any number of slots, d_model)."""


@register_encoder("set_transformer")
class SetTransformer(nn.Module):
    """Induced set attention blocks (ISAB), then pooling by attention (PMA); Lee et al., 2019."""

    def __init__(
        self,
        in_features: int,
        d_model: int,
        depth: int = 2,
        heads: int = 4,
        inducing_points: int = 16,
        slots: int = 8,
        expansion: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(in_features, 2 * d_model), nn.ReLU(), nn.Linear(2 * d_model, d_model))
        self.blocks = nn.Sequential(
            *(_InducedBlock(d_model, inducing_points, heads, expansion, dropout) for _ in range(depth))
        )
        self.norm = nn.LayerNorm(d_model)
        self.pool = _Pooling(d_model, slots, heads, expansion, dropout)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        return self.pool(self.norm(self.blocks(self.embed(points))))


class _Pooling(nn.Module):
    """Learnt seeds attend to the points."""

    def __init__(self, d_model: int, seeds: int, heads: int, expansion: int, dropout: float) -> None:
        super().__init__()
        if seeds < 1:
            raise ValueError(f"slots and inducing_points must be at least 1, not {seeds}")
        self.seeds = nn.Parameter(torch.randn(1, seeds, d_model))
        self.attention = Attention(d_model, heads, dropout)
        self.feed_forward = FeedForward(d_model, expansion, dropout)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        # Large seeds give sharp, varied attention from the start; as a residual they would drown what was read.
        read = self.attention(2 * self.seeds, *self.attention.keys_and_values(points))
        return self.feed_forward(0.2 * self.seeds + read)


class _InducedBlock(nn.Module):
    """The points attend to a summary of themselves, at a cost that is linear in their number."""

    def __init__(self, d_model: int, inducing_points: int, heads: int, expansion: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(d_model)
        self.summarise = _Pooling(d_model, inducing_points, heads, expansion, dropout)
        self.summary_norm = nn.LayerNorm(d_model)
        self.attention = Attention(d_model, heads, dropout)
        self.feed_forward = FeedForward(d_model, expansion, dropout)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        normed = self.norm(points)
        summary = self.summary_norm(self.summarise(normed))
        return self.feed_forward(points + self.attention(normed, *self.attention.keys_and_values(summary)))


@register_encoder("deep_sets")
class DeepSets(nn.Module):
    """No attention: each layer tells every point the set's mean and maximum; Zaheer et al., 2017."""

    def __init__(
        self, in_features: int, d_model: int, depth: int = 2, slots: int = 4, expansion: int = 2, dropout: float = 0.0
    ) -> None:
        super().__init__()
        if slots < 1:
            raise ValueError(f"slots must be at least 1, not {slots}")
        self.embed = nn.Sequential(nn.Linear(in_features, d_model), FeedForward(d_model, expansion, dropout))
        self.contexts = nn.ModuleList(nn.Linear(2 * d_model, d_model) for _ in range(depth))
        self.layers = nn.ModuleList(FeedForward(d_model, expansion, dropout) for _ in range(depth))
        self.readout = nn.Sequential(
            nn.Linear(2 * d_model, slots * d_model),
            nn.Unflatten(-1, (slots, d_model)),
            FeedForward(d_model, expansion, dropout),
        )

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        points = self.embed(points)
        for context, layer in zip(self.contexts, self.layers, strict=True):
            points = layer(points + context(_mean_and_max(points))[:, None])
        return self.readout(_mean_and_max(points))


def _mean_and_max(points: torch.Tensor) -> torch.Tensor:
    return torch.cat([points.mean(1), points.max(1).values], dim=-1)


@register_encoder("self_attention")
class SelfAttention(nn.Module):
    """Every element attends to every other, and stays a slot. For small sets, such as the embedding `columns` gives."""

    def __init__(
        self, in_features: int, d_model: int, depth: int = 2, heads: int = 4, expansion: int = 2, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(in_features, 2 * d_model), nn.ReLU(), nn.Linear(2 * d_model, d_model))
        self.norms = nn.ModuleList(nn.LayerNorm(d_model) for _ in range(depth))
        self.attentions = nn.ModuleList(Attention(d_model, heads, dropout) for _ in range(depth))
        self.layers = nn.ModuleList(FeedForward(d_model, expansion, dropout) for _ in range(depth))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        slots = self.embed(points)
        for norm, attention, layer in zip(self.norms, self.attentions, self.layers, strict=True):
            assert isinstance(attention, Attention)
            normed = norm(slots)
            slots = layer(slots + attention(normed, *attention.keys_and_values(normed)))
        return slots
