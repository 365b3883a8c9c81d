"""An encoder of your own, in one file.

srlab fit --config dncl_univariate run_dir=runs/mine 'plugins=[examples/my_encoder.py]' model.encoder.name=mine
srlab solve examples/planets.csv --method dncl --checkpoint runs/mine/last.ckpt --plugin examples/my_encoder.py
"""

import torch
from torch import nn

from srlab import register_encoder


@register_encoder("mine")
class SoftClusters(nn.Module):
    """Each slot is a weighted mean of the points, with weights that the points choose."""

    # srlab supplies in_features and d_model. The rest are options: model.encoder.depth=3
    def __init__(self, in_features: int, d_model: int, depth: int = 2, slots: int = 8) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Linear(in_features, d_model)]
        for _ in range(depth):
            layers += [nn.GELU(), nn.Linear(d_model, d_model)]
        self.features = nn.Sequential(*layers)
        self.membership = nn.Linear(d_model, slots, bias=False)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        """(batch, points, in_features) to (batch, slots, d_model)."""
        features = self.features(points)
        weights = self.membership(features).softmax(dim=1)
        return weights.transpose(1, 2) @ features
