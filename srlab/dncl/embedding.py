"""What an encoder is shown of a set of points: a set of vectors, (batch, elements, features)."""

from collections.abc import Callable

import torch

from srlab.dncl.summaries import column_features

FREQUENCIES = (1.0, 2.0, 4.0)
TINY = 1e-12


def robust_features(points: torch.Tensor) -> torch.Tensor:
    """For each point, features that stay of order one at any scale. Reordering the points only reorders the result."""
    x, y = points[..., :-1].float(), points[..., -1:].float()
    deviation = y - y.mean(1, keepdim=True)
    spread = deviation.square().mean(1, keepdim=True).sqrt() + TINY
    from_median = y - y.median(1, keepdim=True).values
    typical = from_median.abs().median(1, keepdim=True).values + 1e-6 * spread
    phases = torch.cat([frequency * x for frequency in FREQUENCIES], dim=-1)
    features = [
        torch.asinh(x / 4) * 2,
        torch.log(x.abs() + 0.02) / 1.5,
        phases.sin(),
        phases.cos(),
        torch.asinh(y) / 2,  # the value itself, for the constants
        torch.log(y.abs() + 1e-4) / 4,
        torch.asinh(y / spread),
        deviation / spread,  # the shape, free of scale and offset
        torch.asinh(from_median / typical) / 2,  # the same, where a pole dwarfs everything else
        (spread.log() / 4).expand_as(y),
    ]
    return torch.cat(features, dim=-1)


EMBEDDINGS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "raw": torch.as_tensor,
    "robust": robust_features,
    "columns": column_features,
}
