"""NRSR's settings. The defaults suit a user's table; configs/nrsr_nguyen.yaml has the paper's protocol."""

from dataclasses import dataclass, field
from typing import Any, Literal

from srlab.errors import InputError
from srlab.expr.operators import OPCODES
from srlab.options import unknown

MAX_LENGTH = 256
MAX_BATCH = 100_000


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)


@dataclass
class GateConfig:
    enabled: bool = True
    epochs: int = 20
    steps_per_epoch: int = 32  # whatever the size of the table
    batch_size: int = 256
    hidden_size: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 1e-5
    l0_weight: float = 0.25 / 256  # the price of one open gate, in squared error of a target scaled to [0, 1]
    scaling: Literal["rank", "range"] = "rank"  # centred ranks, or the paper's [0, 1] by minimum and maximum
    average: bool = True  # over the epochs; false takes the last epoch's gates
    otsu_scale: float = 1.05
    decoys: int = 12  # shuffled columns that show what an irrelevant gate looks like; 0 leaves Otsu's cut alone
    second_look: bool = True  # a masked column returns if it clearly explains what the kept ones leave

    def __post_init__(self) -> None:
        for name in ("epochs", "steps_per_epoch", "hidden_size", "otsu_scale"):
            _require(getattr(self, name) > 0, f"gate.{name} must be positive")
        for name in ("weight_decay", "l0_weight"):
            _require(getattr(self, name) >= 0, f"gate.{name} must not be negative")
        _require(0 < self.learning_rate <= 10, "gate.learning_rate must be positive, and at most 10")
        _require(self.batch_size >= 2, "gate.batch_size must be at least 2")
        _require(self.decoys == 0 or self.decoys >= 3, "gate.decoys must be 0, or at least 3")


@dataclass
class FormulaConfig:
    """The space that is searched."""

    operators: list[str] = field(
        default_factory=lambda: ["add", "sub", "mul", "div", "sin", "cos", "exp", "log", "sqrt", "square"]
    )
    max_constants: int = 3  # fitted constants in one formula; 0 leaves the constant token out
    min_length: int = 1
    max_length: int = 64
    priors: list[dict[str, Any] | str] = field(
        default_factory=lambda: ["inverse", "trig", "uniform_arity", "soft_length"]
    )
    soft_length: int = 10  # the length towards which that prior leans
    soft_length_variance: float = 5.0

    def __post_init__(self) -> None:
        for name in self.operators:
            if name not in OPCODES:
                raise unknown("operator", name, OPCODES)
        _require(len(self.operators) > 0, "formulas.operators is empty")
        _require(
            1 <= self.min_length <= self.max_length <= MAX_LENGTH,
            f"formulas needs 1 <= min_length <= max_length <= {MAX_LENGTH}",
        )
        _require(0 <= self.max_constants <= MAX_LENGTH, f"formulas.max_constants must be from 0 to {MAX_LENGTH}")
        _require(self.soft_length_variance > 0, "formulas.soft_length_variance must be positive")


@dataclass
class SearchConfig:
    budget: int = 2_000_000  # formulas sampled, repeats included
    batch_size: int = 1000
    rows: int = 100  # of the table, on which formulas are scored
    stop_nmse: float = 1e-12  # an error on those rows below this ends the search

    def __post_init__(self) -> None:
        _require(self.budget >= 1, "search.budget must be positive")
        _require(1 <= self.batch_size <= MAX_BATCH, f"search.batch_size must be from 1 to {MAX_BATCH:,}")
        _require(self.rows >= 2, "search.rows must be at least 2")
        _require(self.stop_nmse >= 0, "search.stop_nmse must not be negative")


@dataclass
class PPOConfig:
    risk: float = 0.05  # the share of a batch that is learnt from
    reward_repeats: bool = False  # the paper rewards a formula each time it is drawn, and srlab only the first time
    restart_every: int | None = 500_000  # formulas, after which the policy is untrained again; in the paper, never
    updates: int = 2  # on each batch; with one, every ratio is 1 and this is the plain policy gradient
    clip: float = 0.2
    learning_rate: float = 5e-4
    step_entropy: float = 0.03
    step_entropy_decay: float = 0.7
    path_entropy: float = 0.02

    def __post_init__(self) -> None:
        for name in ("risk", "clip", "learning_rate", "step_entropy_decay"):
            _require(0 < getattr(self, name) <= 1, f"ppo.{name} must be above 0 and at most 1")
        for name in ("step_entropy", "path_entropy"):
            _require(0 <= getattr(self, name) <= 1000, f"ppo.{name} must be from 0 to 1000")
        _require(self.restart_every is None or self.restart_every >= 1, "ppo.restart_every must be positive or null")
        _require(self.updates >= 1, "ppo.updates must be at least 1")


@dataclass
class Settings:
    """All that decides a search, in `srlab fit`, `srlab solve` and `srlab bench` alike."""

    gate: GateConfig = field(default_factory=GateConfig)
    formulas: FormulaConfig = field(default_factory=FormulaConfig)
    policy: dict[str, Any] = field(default_factory=lambda: {"name": "lstm"})
    reward: dict[str, Any] = field(default_factory=lambda: {"name": "inverse_nrmse"})
    search: SearchConfig = field(default_factory=SearchConfig)
    ppo: PPOConfig = field(default_factory=PPOConfig)


@dataclass
class DataConfig:
    """A table of your own, or a benchmark problem."""

    table: str | None = None
    target: str | None = None  # of the table; None takes its last column of numbers
    ignore: list[str] = field(default_factory=list)
    problem: str | None = None  # such as Nguyen-4; used when there is no table
    rows: int | None = None  # of the problem; None takes its own number
    irrelevant: int = 0
    noise: float = 0.0

    def __post_init__(self) -> None:
        _require(self.table is not None or self.problem is not None, "give data.table or data.problem")
        if self.table is None:
            _require(self.target is None and not self.ignore, "data.target and data.ignore need data.table")
        else:
            for_problems = self.rows is not None or self.irrelevant or self.noise
            _require(not for_problems, "data.rows, irrelevant and noise do not apply to a table: use nrsr_table")
