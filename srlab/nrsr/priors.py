"""What is added to the policy's logits before each token is drawn.

Each prior is called once, on a grid of the features that it names, and sampling then reads the table.
"""

import inspect
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from srlab.errors import InputError
from srlab.expr.jit import compiled
from srlab.expr.operators import CONSTANT, EXP, INV, LOG, NEG, SQRT, SQUARE
from srlab.nrsr.config import FormulaConfig
from srlab.nrsr.vocabulary import FEATURES, Vocabulary
from srlab.options import unknown
from srlab.registry import SAMPLING_PRIORS, as_spec, blaming, register_sampling_prior

# Either makes a probability exactly 0. Both are finite, so that entropies stay numbers, and where the rules together
# bar every token, one of them gives way and the formula still ends in time.
BARRED, IMPOSSIBLE = -1e4, -1e8

_UNDOES = {EXP: LOG, LOG: EXP, SQRT: SQUARE, SQUARE: SQRT, INV: INV, NEG: NEG}


class SamplingPrior(Protocol):
    def __call__(self, tokens: Vocabulary, config: FormulaConfig, *features: np.ndarray) -> np.ndarray:
        """What to add to each token's logit, along the last axis. Minus infinity bars a token.

        Each further parameter is named after one of `vocabulary.FEATURES`, and gets a grid of its values.
        """


def length(tokens: Vocabulary, config: FormulaConfig, position: np.ndarray, open_slots: np.ndarray) -> np.ndarray:
    too_short = (tokens.arities == 0) & (open_slots == 1) & (position + 1 < config.min_length)
    too_long = position + open_slots + tokens.arities > config.max_length
    return BARRED * too_short + IMPOSSIBLE * too_long


@register_sampling_prior("soft_length")
class SoftLength:
    def __call__(
        self, tokens: Vocabulary, config: FormulaConfig, position: np.ndarray, open_slots: np.ndarray
    ) -> np.ndarray:
        """Leans against ending before `soft_length`, and against growing after it."""
        ends = (tokens.arities == 0) & (open_slots == 1) & (position >= 1)
        against = np.where(position < config.soft_length, ends, tokens.arities > 0)
        logits = -((position - config.soft_length) ** 2) / (2 * config.soft_length_variance)
        return np.maximum(logits, BARRED) * against


@register_sampling_prior("uniform_arity")
class UniformArity:
    def __call__(self, tokens: Vocabulary, config: FormulaConfig) -> np.ndarray:
        """Leaves, unary and binary operators start out equally likely, however many there are of each."""
        return -np.log(np.bincount(tokens.arities)[tokens.arities])


@register_sampling_prior("inverse")
class Inverse:
    def __call__(self, tokens: Vocabulary, config: FormulaConfig, parent: np.ndarray) -> np.ndarray:
        """No child undoes its parent."""
        undone = np.array([_UNDOES.get(code, -1) for code in tokens.codes.tolist()])
        return BARRED * (tokens.codes[parent] == undone)


@register_sampling_prior("trig")
class Trig:
    def __call__(self, tokens: Vocabulary, config: FormulaConfig, in_trig: np.ndarray) -> np.ndarray:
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


ALWAYS = (length, folded_constant, constant_count, no_inputs)


class PriorTables(NamedTuple):
    """For a slot, prior i adds the row `starts[i] + strides[i] @ slot` of `logits`."""

    logits: np.ndarray
    starts: np.ndarray
    strides: np.ndarray


def tabulate(tokens: Vocabulary, config: FormulaConfig) -> PriorTables:
    specs = {str(spec): spec for spec in map(as_spec, config.priors)}.values()  # one that is named twice counts once
    chosen = [(spec.get("name"), SAMPLING_PRIORS.build(spec)) for spec in specs]
    sizes = dict.fromkeys(FEATURES, 2) | {
        "parent": tokens.no_parent + 1,
        "sibling": tokens.no_sibling + 1,
        "position": config.max_length,
        "open_slots": config.max_length // 2 + 2,
        "constants": config.max_constants + 1,
    }
    tables: dict[tuple[str, ...], np.ndarray] = {}  # priors that read the same features share a table
    for name, prior in [*((prior.__name__, prior) for prior in ALWAYS), *chosen]:
        with blaming(f"the sampling prior {name!r} fails"):
            features, table = _table(prior, tokens, config, sizes)
        if table.any() or prior is length:
            tables[features] = tables.get(features, 0) + table

    strides = np.zeros((len(tables), len(FEATURES)), np.int32)
    for stride, (features, table) in zip(strides, tables.items(), strict=True):
        for axis, name in enumerate(features):
            stride[FEATURES.index(name)] = np.prod(table.shape[axis + 1 : -1])
    rows = [table.reshape(-1, len(tokens)) for table in tables.values()]
    return PriorTables(np.concatenate(rows, dtype=np.float32), np.cumsum([0, *map(len, rows[:-1])]), strides)


def _table(
    prior: Callable[..., np.ndarray], tokens: Vocabulary, config: FormulaConfig, sizes: dict[str, int]
) -> tuple[tuple[str, ...], np.ndarray]:
    features = tuple(inspect.signature(prior).parameters)[2:]
    for name in features:
        if name not in sizes:
            raise unknown("feature of a slot", name, sizes)
    grid = [sizes[name] for name in features]
    table = np.asarray(prior(tokens, config, *np.indices(grid)[..., None]), float)
    if table.shape[-1:] != (len(tokens),) or not (table < np.inf).all():
        raise InputError(
            f"it must return a number or minus infinity for each of {len(tokens)} tokens, on its last axis"
        )
    return features, np.broadcast_to(np.where(np.isfinite(table), table, BARRED), (*grid, len(tokens)))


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
