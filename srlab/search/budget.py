"""How much a search may spend. Work is counted and never timed, so that a seed and a budget repeat."""

import math
import time
from dataclasses import dataclass


@dataclass
class Budget:
    deadline: float = math.inf  # on the clock of time.monotonic
    max_evaluations: float = math.inf
    fitted: int = 0  # formulas
    screened: float = 0.0  # other work, as the number of fits that cost as much

    @property
    def evaluations(self) -> float:
        return self.fitted + self.screened

    def spent(self) -> bool:
        return self.evaluations >= self.max_evaluations or time.monotonic() >= self.deadline
