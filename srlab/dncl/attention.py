"""Pre-norm residual blocks that the encoders and decoders share."""

import torch
from torch import nn
from torch.nn import functional


class Attention(nn.Module):
    """What each query reads from a source. Keys and values are a step apart, so that they can be cached."""

    def __init__(self, d_model: int, heads: int, dropout: float) -> None:
        super().__init__()
        if heads < 1 or d_model % heads:
            raise ValueError(f"d_model ({d_model}) must be a multiple of heads ({heads})")
        self.heads = heads
        self.query = nn.Linear(d_model, d_model)
        self.key_value = nn.Linear(d_model, 2 * d_model, bias=False)
        self.output = nn.Linear(d_model, d_model, bias=False)
        self.dropout = nn.Dropout(dropout)

    def keys_and_values(self, source: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = self.key_value(source).unflatten(-1, (2, self.heads, -1)).unbind(2)
        return keys.transpose(1, 2), values.transpose(1, 2)

    def forward(self, x: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, causal: bool = False) -> torch.Tensor:
        queries = self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        read = functional.scaled_dot_product_attention(
            queries.expand(keys.shape[0], -1, -1, -1), keys, values, is_causal=causal
        )
        return self.dropout(self.output(read.transpose(1, 2).flatten(2)))


class FeedForward(nn.Module):
    def __init__(self, d_model: int, expansion: int, dropout: float) -> None:
        super().__init__()
        if expansion < 1:
            raise ValueError(f"expansion must be at least 1, but is {expansion}")
        self.norm = nn.LayerNorm(d_model)
        self.widen = nn.Linear(d_model, expansion * d_model)
        self.narrow = nn.Linear(expansion * d_model, d_model, bias=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.dropout(self.narrow(self.widen(self.norm(x)).relu()))
