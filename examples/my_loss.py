"""A loss of your own: alignment and uniformity (Wang and Isola, 2020), in place of InfoNCE.

srlab fit --config dncl_univariate 'plugins=[examples/my_loss.py]' 'loss.terms=[{name: align_uniform, weight: 0.1}]' \
    loss.contrastive_weight=0
"""

import torch

from srlab import register_loss
from srlab.dncl.losses import Outputs, gather


@register_loss("align_uniform")
class AlignUniform:
    """A formula's two views should meet, and different formulas should spread over the sphere."""

    def __init__(self, sharpness: float = 2.0) -> None:  # an option: {name: align_uniform, sharpness: 3}
        self.sharpness = sharpness

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        alignment = (outputs.clean_vectors - outputs.noisy_vectors).square().sum(1).mean()
        vectors = gather(outputs.clean_vectors)  # of every GPU
        squared_distances = 2 - 2 * (vectors @ vectors.T).float()
        return alignment + (-self.sharpness * squared_distances).exp().mean().log()
