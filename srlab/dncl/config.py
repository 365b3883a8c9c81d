"""Settings of DN-CL's network, data and decoding. A component's own options are its constructor's arguments."""

from dataclasses import dataclass, field
from typing import Any, Literal

from srlab.errors import InputError


def _require_positive(section: str, **settings: float) -> None:
    for name, value in settings.items():
        if not value > 0:
            raise InputError(f"{section}.{name} must be positive, but is {value}")


@dataclass
class ModelConfig:
    d_model: int = 64
    embedding: Literal["robust", "raw"] = "robust"  # how points are scaled before the encoder
    encoder: dict[str, Any] = field(default_factory=lambda: {"name": "set_transformer"})
    decoder: dict[str, Any] = field(default_factory=lambda: {"name": "transformer"})
    projection_size: int = 64  # of the vectors that the contrastive loss compares

    def __post_init__(self) -> None:
        _require_positive("model", d_model=self.d_model, projection_size=self.projection_size)


@dataclass
class DataConfig:
    n_variables: int = 1  # the one setting that sizes the generator, the vocabulary and the encoder's input
    batch_size: int = 64  # formulas per process
    min_points: int = 100  # each batch draws its number of points, log-uniformly, between these two
    max_points: int = 100
    max_length: int = 50  # a formula has fewer tokens than this
    generator: dict[str, Any] = field(default_factory=lambda: {"name": "symformer"})
    noise: dict[str, Any] = field(default_factory=lambda: {"name": "gaussian"})

    def __post_init__(self) -> None:
        _require_positive("data", n_variables=self.n_variables, batch_size=self.batch_size)
        if not 2 <= self.min_points <= self.max_points:
            raise InputError(
                f"data.min_points ({self.min_points}) must lie between 2 and data.max_points ({self.max_points})"
            )
        if self.max_length < 4:
            raise InputError(f"data.max_length must be at least 4, but is {self.max_length}")


@dataclass
class DecodingConfig:
    strategy: Literal["beam", "sample"] = "beam"
    width: int = 32  # beams, or samples
    temperature: float = 1.0  # of sampling
    top_k: int = 20  # of sampling

    def __post_init__(self) -> None:
        _require_positive("decoding", width=self.width, temperature=self.temperature, top_k=self.top_k)
