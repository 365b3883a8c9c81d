"""Decoders: from the embedded tokens so far, and the encoder's slots, to the state that predicts the next token."""

from typing import Protocol, runtime_checkable

import torch
from torch import nn

from srlab.dncl.attention import Attention, FeedForward
from srlab.registry import register_decoder

Cache = list[torch.Tensor]


class Decoder(Protocol):
    """An `nn.Module` whose constructor takes `d_model`. Its inputs already carry their positions."""

    def forward(self, inputs: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        """(batch, length, d_model) and (batch, slots, d_model) to (batch, length, d_model), never looking ahead."""


@runtime_checkable
class SteppingDecoder(Protocol):
    """Optional, and faster to decode with. Each tensor of a cache has the batch first, so beams can be reordered."""

    def start(self, memory: torch.Tensor) -> Cache: ...

    def step(self, inputs: torch.Tensor, cache: Cache) -> tuple[torch.Tensor, Cache]:
        """What `forward` gives at the next position; inputs and output are (batch, 1, d_model)."""


class Recomputing:
    """Steps any decoder, by running it over the whole prefix each time."""

    def __init__(self, decoder: nn.Module) -> None:
        self.decoder = decoder

    def start(self, memory: torch.Tensor) -> Cache:
        return [memory, memory[:, :0]]

    def step(self, inputs: torch.Tensor, cache: Cache) -> tuple[torch.Tensor, Cache]:
        memory, prefix = cache[0], torch.cat([cache[1], inputs], dim=1)
        return self.decoder(prefix, memory)[:, -1:], [memory, prefix]


@register_decoder("transformer")
class TransformerDecoder(nn.Module):
    def __init__(self, d_model: int, depth: int = 2, heads: int = 4, expansion: int = 4, dropout: float = 0.0) -> None:
        super().__init__()
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}")
        self.layers = nn.ModuleList(_Layer(d_model, heads, expansion, dropout) for _ in range(depth))

    def forward(self, inputs: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            inputs, _ = layer(inputs, self._read(layer, memory))
        return inputs

    def start(self, memory: torch.Tensor) -> Cache:
        cache = []
        for layer in self.layers:
            keys, values = self._read(layer, memory)
            cache += [keys.contiguous(), values.contiguous(), keys[:, :, :0], values[:, :, :0]]
        return cache

    def step(self, inputs: torch.Tensor, cache: Cache) -> tuple[torch.Tensor, Cache]:
        updated = []
        for index, layer in enumerate(self.layers):
            memory, past = cache[4 * index : 4 * index + 2], cache[4 * index + 2 : 4 * index + 4]
            inputs, past = layer(inputs, memory, past)
            updated += [*memory, *past]
        return inputs, updated

    @staticmethod
    def _read(layer: nn.Module, memory: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        assert isinstance(layer, _Layer)
        return layer.cross_attention.keys_and_values(memory)


class _Layer(nn.Module):
    def __init__(self, d_model: int, heads: int, expansion: int, dropout: float) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(d_model)
        self.self_attention = Attention(d_model, heads, dropout)
        self.cross_norm = nn.LayerNorm(d_model)
        self.cross_attention = Attention(d_model, heads, dropout)
        self.feed_forward = FeedForward(d_model, expansion, dropout)

    def forward(self, x: torch.Tensor, memory: Cache, past: Cache | None = None) -> tuple[torch.Tensor, Cache]:
        """`memory` and `past` are keys and values. With `past`, x is the one position that follows it."""
        normed = self.self_norm(x)
        keys, values = self.self_attention.keys_and_values(normed)
        if past:
            keys, values = torch.cat([past[0], keys], dim=2), torch.cat([past[1], values], dim=2)
        x = x + self.self_attention(normed, keys, values, causal=not past)
        x = x + self.cross_attention(self.cross_norm(x), *memory)
        return self.feed_forward(x), [keys, values]


@register_decoder("gru")
class GruDecoder(nn.Module):
    """A GRU that starts from the mean of the slots, and whose states then attend to them."""

    def __init__(self, d_model: int, depth: int = 1, heads: int = 4, expansion: int = 4, dropout: float = 0.0) -> None:
        super().__init__()
        self.gru = nn.GRU(d_model, d_model, depth, batch_first=True)
        self.initial = nn.Sequential(nn.Linear(d_model, depth * d_model), nn.Tanh(), nn.Unflatten(-1, (depth, d_model)))
        self.norm = nn.LayerNorm(d_model)
        self.attention = Attention(d_model, heads, dropout)
        self.feed_forward = FeedForward(d_model, expansion, dropout)

    def forward(self, inputs: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        return self.step(inputs, self.start(memory))[0]

    def start(self, memory: torch.Tensor) -> Cache:
        return [self.initial(memory.mean(1)), *self.attention.keys_and_values(memory)]

    def step(self, inputs: torch.Tensor, cache: Cache) -> tuple[torch.Tensor, Cache]:
        state, keys, values = cache
        x, state = self.gru(inputs, state.transpose(0, 1).contiguous().to(inputs.dtype))
        x = x + self.attention(self.norm(x), keys, values)
        return self.feed_forward(x), [state.transpose(0, 1), keys, values]
