"""What is added to the policy's logits before each token is drawn.

A prior is a NumPy function of the vocabulary, the settings, and those features of a slot that its other parameters
name (`vocabulary.FEATURES`). It is called once, on a grid of their values with tokens along the last axis, and
sampling then reads the table.
"""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from srlab.expr.jit import compiled
from srlab.expr.operators import CONSTANT, EXP, INV, LOG, NEG, SQRT, SQUARE
from srlab.nrsr.config import FormulaConfig
from srlab.nrsr.vocabulary import FEATURES, Vocabulary
from srlab.options import unknown

Prior = Callable[..., np.ndarray]

# Either makes a probability exactly 0. Both are finite, so that entropies stay numbers, and where the rules together
# bar every token, one of them gives way and the formula still ends in time.
BARRED, IMPOSSIBLE = -1e4, -1e8

_UNDOES = {EXP: LOG, LOG: EXP, SQRT: SQUARE, SQUARE: SQRT, INV: INV, NEG: NEG}


def length(tokens: Vocabulary, config: FormulaConfig, position: np.ndarray, open_slots: np.ndarray) -> np.ndarray:
    too_short = (tokens.arities == 0) & (open_slots == 1) & (position + 1 < config.min_length)
    too_long = position + open_slots + tokens.arities > config.max_length
    return BARRED * too_short + IMPOSSIBLE * too_long


def soft_length(tokens: Vocabulary, config: FormulaConfig, position: np.ndarray, open_slots: np.ndarray) -> np.ndarray:
    """Leans against ending before `soft_length`, and against growing after it."""
    ends = (tokens.arities == 0) & (open_slots == 1) & (position >= 1)
    against = np.where(position < config.soft_length, ends, tokens.arities > 0)
    return np.maximum(-((position - config.soft_length) ** 2) / (2 * config.soft_length_variance), BARRED) * against


def uniform_arity(tokens: Vocabulary, config: FormulaConfig) -> np.ndarray:
    """Leaves, unary and binary operators start out equally likely, however many there are of each."""
    return -np.log(np.bincount(tokens.arities)[tokens.arities])


def inverse(tokens: Vocabulary, config: FormulaConfig, parent: np.ndarray) -> np.ndarray:
    """No child undoes its parent."""
    undone = np.array([_UNDOES.get(code, -1) for code in tokens.codes.tolist()])
    return BARRED * (tokens.codes[parent] == undone)


def trig(tokens: Vocabulary, config: FormulaConfig, in_trig: np.ndarray) -> np.ndarray:
    """No trigonometric function anywhere beneath another."""
    return BARRED * in_trig * tokens.is_trig


def folded_constant(
    tokens: Vocabulary, config: FormulaConfig, parent: np.ndarray, beside_constant: np.ndarray
) -> np.ndarray:
    """No operator has only constants for children, since that is just another constant."""
    return BARRED * (tokens.codes == CONSTANT) * ((tokens.arities[parent] == 1) | (beside_constant == 1))


def constant_count(tokens: Vocabulary, config: FormulaConfig, constants: np.ndarray) -> np.ndarray:
    return IMPOSSIBLE * (tokens.codes == CONSTANT) * (constants == config.max_constants)


def no_inputs(
    tokens: Vocabulary, config: FormulaConfig, open_slots: np.ndarray, has_variable: np.ndarray
) -> np.ndarray:
    """No formula ends without a variable."""
    return BARRED * (tokens.codes == CONSTANT) * ((open_slots == 1) & (has_variable == 0))


ALWAYS: tuple[Prior, ...] = (length, folded_constant, constant_count, no_inputs)
OPTIONAL: dict[str, Prior] = {
    "inverse": inverse,
    "trig": trig,
    "uniform_arity": uniform_arity,
    "soft_length": soft_length,
}


class PriorTables(NamedTuple):
    """For a slot, prior i adds the row `starts[i] + strides[i] @ slot` of `logits`."""

    logits: np.ndarray
    starts: np.ndarray
    strides: np.ndarray


def tabulate(tokens: Vocabulary, config: FormulaConfig) -> PriorTables:
    for name in config.priors:
        if name not in OPTIONAL:
            raise unknown("prior", name, OPTIONAL)
    sizes = dict.fromkeys(FEATURES, 2) | {
        "parent": tokens.no_parent + 1,
        "sibling": tokens.no_sibling + 1,
        "position": config.max_length,
        "open_slots": config.max_length // 2 + 2,
        "constants": config.max_constants + 1,
    }
    tables: dict[tuple[str, ...], np.ndarray] = {}  # priors that read the same features share a table
    for prior in dict.fromkeys([*ALWAYS, *(OPTIONAL[name] for name in config.priors)]):
        features = tuple(inspect.signature(prior).parameters)[2:]
        table = prior(tokens, config, *np.indices([sizes[name] for name in features])[..., None])
        if table.any() or prior is length:
            tables[features] = tables.get(features, 0) + table

    strides = np.zeros((len(tables), len(FEATURES)), np.int32)
    for stride, (features, table) in zip(strides, tables.items(), strict=True):
        for axis, name in enumerate(features):
            stride[FEATURES.index(name)] = np.prod(table.shape[axis + 1 : -1])
    rows = [table.reshape(-1, len(tokens)) for table in tables.values()]
    return PriorTables(np.concatenate(rows, dtype=np.float32), np.cumsum([0, *map(len, rows[:-1])]), strides)


@compiled
def add_priors(out: np.ndarray, slots: np.ndarray, logits: np.ndarray, starts: np.ndarray, strides: np.ndarray) -> None:
    """Adds to out[i] the priors at slots[i]. The last three arguments are a `PriorTables`."""
    for i in range(len(slots)):
        for prior in range(len(starts)):
            row = starts[prior]
            for feature in range(len(FEATURES)):
                row += strides[prior, feature] * slots[i, feature]
            for token in range(out.shape[1]):
                out[i, token] += logits[np.uint64(row), token]
