"""Barlow Twins (Zbontar et al., 2021): an alternative to InfoNCE that needs no negatives. Written as any plugin is."""

import torch

from srlab.dncl.losses import Outputs, gather
from srlab.registry import register_loss
from srlab.training.runtime import full_precision


@register_loss("barlow_twins")
class BarlowTwins:
    """Over the formulas of all ranks, each feature should correlate with itself in the other view and with no other."""

    def __init__(self, redundancy: float = 5e-3) -> None:
        if redundancy < 0:
            raise ValueError(f"redundancy must be at least 0, not {redundancy}")
        self.redundancy = redundancy

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        clean, noisy = _standardised(gather(outputs.clean_vectors)), _standardised(gather(outputs.noisy_vectors))
        with full_precision(clean.device):
            correlations = clean.T @ noisy / len(clean)
        own = correlations.diagonal()
        return (1 - own).square().sum() + self.redundancy * (correlations.square().sum() - own.square().sum())


def _standardised(vectors: torch.Tensor) -> torch.Tensor:
    return (vectors - vectors.mean(0)) * (vectors.var(0, correction=0) + 1e-8).rsqrt()
