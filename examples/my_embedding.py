"""An embedding of your own: waves whose frequencies are learnt.

srlab fit --config dncl_univariate 'plugins=[examples/my_embedding.py]' model.embedding=waves
"""

import torch
from torch import nn

from srlab import register_embedding


@register_embedding("waves")
class Waves(nn.Module):
    # srlab supplies n_variables. With an option: 'model.embedding={name: waves, count: 32}'
    def __init__(self, n_variables: int, count: int = 16) -> None:
        super().__init__()
        self.phases = nn.Linear(n_variables + 1, count)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        """(batch, points, variables + 1) to (batch, points, features)."""
        tamed = torch.asinh(points)
        return torch.cat([tamed, self.phases(tamed).sin()], dim=-1)
