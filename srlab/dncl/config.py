"""Settings of DN-CL's network, data and decoding. A component's own options are its constructor's arguments."""

from dataclasses import dataclass, field
from typing import Any, Literal

from srlab.errors import InputError
from srlab.expr.operators import OPCODES
from srlab.options import require_range, unknown

FrameName = Literal["symformer", "reduced", "reduced_and_symformer"]


@dataclass
class ModelConfig:
    d_model: int = 64
    embedding: dict[str, Any] | str = "robust"  # what the encoder is shown of the points
    encoder: dict[str, Any] = field(default_factory=lambda: {"name": "set_transformer"})
    decoder: dict[str, Any] = field(default_factory=lambda: {"name": "transformer"})
    projection_size: int = 64  # of the vectors that the contrastive loss compares
    frame: FrameName | None = None  # the units in which the model is shown a table; None: its generator's

    def __post_init__(self) -> None:
        require_range(self, "model", "d_model", "projection_size", above=0)


@dataclass
class DataConfig:
    n_variables: int = 1  # the one setting that sizes the generator, the vocabulary and the encoder's input
    batch_size: int = 64  # formulas per process
    min_points: int = 100  # each batch draws its number of points, between these two
    max_points: int = 100
    points_scale: Literal["log", "linear"] = "log"  # on which that draw is uniform
    max_length: int = 50  # a formula has fewer tokens than this
    more_operators: list[str] = field(default_factory=list)  # tokens beyond the default ones, or those of init_from
    generator: dict[str, Any] = field(default_factory=lambda: {"name": "symformer"})
    noise: dict[str, Any] = field(default_factory=lambda: {"name": "gaussian"})

    def __post_init__(self) -> None:
        require_range(self, "data", "n_variables", "batch_size", above=0)
        require_range(self, "data", "max_length", at_least=4)
        for name in self.more_operators:
            if name not in OPCODES:
                raise unknown("operator", name, OPCODES)
        if not 2 <= self.min_points <= self.max_points:
            raise InputError(
                f"data.min_points ({self.min_points}) must lie between 2 and data.max_points ({self.max_points})"
            )


@dataclass
class DecodingConfig:
    strategy: Literal["beam", "sample"] = "beam"
    width: int = 32  # beams, or samples
    temperature: float = 1.0  # of sampling
    top_k: int = 20  # of sampling

    def __post_init__(self) -> None:
        require_range(self, "decoding", "width", "temperature", "top_k", above=0)
