"""The settings of a DN-CL training run."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from srlab.config import RunConfig
from srlab.dncl.config import DataConfig, FrameName, ModelConfig
from srlab.errors import InputError
from srlab.options import convert, require_range
from srlab.registry import DECODERS, EMBEDDINGS, ENCODERS, GENERATORS, LOSSES, NOISES, as_spec


@dataclass
class LossConfig:
    label_smoothing: float = 0.1
    mantissa_weight: float = 1.0
    contrastive_weight: float = 0.1  # 0 also skips the projection, and the views that the decoder does not read
    temperature: float = 0.1
    terms: list[dict[str, Any] | str] = field(default_factory=list)  # further losses: components, each with a `weight`

    def __post_init__(self) -> None:
        require_range(self, "loss", "label_smoothing", at_least=0, below=1)
        require_range(self, "loss", "mantissa_weight", "contrastive_weight", at_least=0)
        require_range(self, "loss", "temperature", above=0)
        names = [convert(term.get("name"), str, "the name of each of loss.terms") for term in self.all_terms()]
        for term in map(as_spec, self.terms):
            key = f"the weight of the loss {term['name']!r}"
            if not 0 <= convert(term.get("weight", 1.0), float, key) < math.inf:
                raise InputError(f"{key} must be finite and at least 0, not {term['weight']}")
            if names.count(term["name"]) > 1:
                raise InputError(f"loss.terms repeats {term['name']!r}. The keys beside it set {', '.join(names[:3])}")

    def all_terms(self) -> list[dict[str, Any]]:
        return [
            {"name": "tokens", "weight": 1.0, "label_smoothing": self.label_smoothing},
            {"name": "mantissas", "weight": self.mantissa_weight},
            {"name": "contrastive", "weight": self.contrastive_weight, "temperature": self.temperature},
            *({"weight": 1.0, **as_spec(term)} for term in self.terms),
        ]


@dataclass
class OptimizerConfig:
    """A linear warm-up to `learning_rate`, and then a decay."""

    name: Literal["adamw", "muon"] = "adamw"  # Muon moves the hidden matrices, and leaves the rest to AdamW
    learning_rate: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = 0.01  # on matrices only
    warmup_steps: int = 200
    schedule: Literal["cosine", "linear", "inverse_root", "constant"] = "cosine"
    decay_steps: int = 10_000  # where cosine and linear reach zero, and the default of trainer.max_steps

    def __post_init__(self) -> None:
        require_range(self, "optimizer", "learning_rate", "decay_steps", above=0)
        require_range(self, "optimizer", "weight_decay", "warmup_steps", at_least=0)
        require_range(self, "optimizer", "betas", at_least=0, below=1)

    def rate(self, step: int, max_steps: int) -> float:
        """The rate after `step` steps. A shorter run is the start of the full one; a longer one stretches the decay."""
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        progress = min(1.0, (step - self.warmup_steps) / max(1, max(self.decay_steps, max_steps) - self.warmup_steps))
        factors = {
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
            "linear": 1 - progress,
            "inverse_root": math.sqrt(max(1, self.warmup_steps) / (step + 1)),
            "constant": 1.0,
        }
        return self.learning_rate * factors[self.schedule]


@dataclass
class ValidationConfig:
    """Seed, noise and sizes of its own, so that runs which differ in theirs are judged on the same formulas."""

    seed: int = 0
    noise: dict[str, Any] = field(default_factory=lambda: {"name": "gaussian", "level": 0.1})
    batches: int = 8  # rounded up to a multiple of the number of processes
    batch_size: int = 64
    decoded: int = 8  # formulas of each batch that are also decoded and fitted
    beam_width: int = 4
    suite: str | None = None  # a benchmark suite, whose recovery is logged as val_recovered

    def __post_init__(self) -> None:
        require_range(self, "validation", "batches", "batch_size", "decoded", "beam_width", above=0)
        require_range(self, "validation", "seed", at_least=0)


@dataclass
class EarlyStoppingConfig:
    """Stop once the mean training loss of `patience` windows in a row has not beaten the best by `min_delta`."""

    patience: int | None = None  # None: never
    window: int = 1000  # steps
    min_delta: float = 1e-3

    def __post_init__(self) -> None:
        require_range(self, "early_stopping", "patience", "window", above=0)
        require_range(self, "early_stopping", "min_delta", at_least=0)


@dataclass
class DnclConfig(RunConfig):
    init_from: str | None = None  # a checkpoint, exported weights or "shipped"
    compile: bool = False  # the forward pass and the losses, by torch.compile
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    workers: int = 0  # processes that draw batches, for each rank; with 0 the rank draws its own
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    validation: ValidationConfig = field(default_factory=ValidationConfig)
    early_stopping: EarlyStoppingConfig = field(default_factory=EarlyStoppingConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "", "workers", at_least=0)

    def completed(self) -> Self:
        model, data = self.model, self.data
        embedding = EMBEDDINGS.complete(as_spec(model.embedding))
        return replace(
            self,
            model=replace(
                model,
                embedding=embedding if len(embedding) > 1 else embedding["name"],
                encoder=ENCODERS.complete(model.encoder),
                decoder=DECODERS.complete(model.decoder),
                frame=model.frame or frame_of_generator(data),
            ),
            data=replace(data, generator=GENERATORS.complete(data.generator), noise=NOISES.complete(data.noise)),
            loss=replace(
                self.loss, terms=[LOSSES.complete({"weight": 1.0, **as_spec(term)}) for term in self.loss.terms]
            ),
        )


def frame_of_generator(data: DataConfig, model_frame: FrameName | None = None) -> FrameName:
    generator = GENERATORS.build(data.generator, n_variables=data.n_variables, model_frame=model_frame)
    return convert(getattr(generator, "frame", "symformer"), FrameName, "the generator's frame")
