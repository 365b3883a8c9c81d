"""What an encoder is shown of a set of points: a set of vectors, (batch, elements, features)."""

from typing import Protocol

import torch

from srlab.dncl.summaries import column_features
from srlab.registry import register_embedding
from srlab.training.runtime import full_precision

FREQUENCIES = (1.0, 2.0, 4.0)
TINY = 1e-12


class Embedding(Protocol):
    """Its constructor may ask for `n_variables`. The weights of an `nn.Module` are trained."""

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        """(batch, points, variables + 1), with the target last, to (batch, elements, features)."""


@register_embedding("raw")
class Raw:
    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        return points


@register_embedding("robust")
class Robust:
    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        return robust_features(points)


@register_embedding("columns")
class Columns:
    curves = False

    def __init__(self, n_variables: int) -> None:
        self.n_features = column_features(torch.eye(2, n_variables + 1)[None], self.curves).shape[-1]

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        if torch.compiler.is_compiling():
            return _opaque_column_features(points, self.curves, self.n_features)
        return _in_single_precision(points, self.curves)


@register_embedding("columns_and_curves")
class ColumnsAndCurves(Columns):
    curves = True


def _in_single_precision(points: torch.Tensor, curves: bool) -> torch.Tensor:
    with full_precision(points.device):
        return column_features(points.float(), curves)


@torch.library.custom_op("srlab::column_features", mutates_args=())
def _opaque_column_features(points: torch.Tensor, curves: bool, n_features: int) -> torch.Tensor:
    """One operator to the compiler, which would spend minutes on its thousands, anew for each number of points."""
    return _in_single_precision(points, curves).contiguous()


@_opaque_column_features.register_fake
def _shape_of_column_features(points: torch.Tensor, curves: bool, n_features: int) -> torch.Tensor:
    return points.new_empty(points.shape[0], points.shape[2] - 1, n_features, dtype=torch.float32)


def robust_features(points: torch.Tensor) -> torch.Tensor:
    """For each point, features that stay of order one at any scale. Reordering the points only reorders the result."""
    x, y = points[..., :-1].float(), points[..., -1:].float()
    deviation = y - y.mean(1, keepdim=True)
    spread = deviation.square().mean(1, keepdim=True).sqrt() + TINY
    from_median = y - _median(y)
    typical = _median(from_median.abs()) + 1e-6 * spread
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


def _median(values: torch.Tensor) -> torch.Tensor:
    """Torch's own cannot be exported, and a sort would be compiled anew for each number of points."""
    if torch.jit.is_tracing():
        return values.sort(1).values[:, (values.shape[1] - 1) // 2, None]
    return values.median(1, keepdim=True).values
