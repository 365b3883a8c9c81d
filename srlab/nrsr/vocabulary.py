"""The policy's actions, and what is known about the slot that the next one fills."""

from collections.abc import Sequence

import numpy as np

from srlab.expr.operators import CONSTANT, COS, COT, OPCODES, SIN, TAN, VARIABLE, arity
from srlab.nrsr.config import FormulaConfig

# A slot is a row of these whole numbers.
FEATURES = ("parent", "sibling", "position", "open_slots", "in_trig", "beside_constant", "constants", "has_variable")
PARENT, SIBLING, POSITION, OPEN_SLOTS, IN_TRIG, BESIDE_CONSTANT, CONSTANTS, HAS_VARIABLE = range(len(FEATURES))


class Vocabulary:
    """Tokens are numbered: the operators, the constant if there is one, then the columns that passed the gate."""

    def __init__(self, config: FormulaConfig, columns: Sequence[int]) -> None:
        operators = [OPCODES[name] for name in dict.fromkeys(config.operators)]
        constant = [CONSTANT] if config.max_constants else []
        self.codes = np.array([*operators, *constant, *(VARIABLE + column for column in columns)], np.int32)
        self.arities = np.array([arity(code) for code in self.codes], np.int32)
        self.is_trig = np.isin(self.codes, [SIN, COS, TAN, COT])
        self.no_parent, self.no_sibling = len(operators), len(self.codes)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def n_inputs(self) -> int:
        """The width of what the policy sees: the parent and the sibling, each one-hot with a place for "none"."""
        return self.no_parent + 1 + self.no_sibling + 1

    def hot_inputs(self, slots: np.ndarray) -> np.ndarray:
        """The two inputs that are 1 at each slot."""
        inputs = slots[..., PARENT : SIBLING + 1].copy()
        inputs[..., 1] += self.no_parent + 1
        return inputs

    def root(self) -> np.ndarray:
        """The first slot of every formula."""
        slot = np.zeros(len(FEATURES), np.int32)
        slot[[PARENT, SIBLING, OPEN_SLOTS]] = self.no_parent, self.no_sibling, 1
        return slot
