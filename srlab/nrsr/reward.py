"""Fits and rewards, worked out once for each distinct formula."""

from typing import Any, NamedTuple

import numpy as np

from srlab.expr.expression import Expression, as_columns
from srlab.expr.jit import compiled
from srlab.expr.kernels import evaluate, workspace
from srlab.expr.operators import CONSTANT
from srlab.fitting.least_squares import levenberg_marquardt
from srlab.nrsr.rewards import Fits, InverseNrmse, Reward
from srlab.nrsr.sampler import Samples
from srlab.nrsr.vocabulary import Vocabulary

CACHE_SLOTS = 2**22  # 64 MB. It is emptied when half full, which the paper's 2,000,000 formulas never reach.
ADDED_ROWS = 5
FAR_OFF = 1e30  # times the target: nested exponentials get there in any search
FIT_ITERATIONS, FIT_TOLERANCE = 10, 1e-3  # enough to rank formulas; the best are fitted again at the end

_MIX, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class Scores(NamedTuple):
    rewards: np.ndarray  # 0 for a formula that is not finite on every row
    identities: np.ndarray  # equal only for repeats of one formula
    is_fresh: np.ndarray  # whether this is the first time that the search has drawn it


class Scorer:
    """Scores formulas on some `rows` of a table, among which y must vary, and keeps the best of each length.

    The `reward` steers the policy. The best are those of the least error, ranked by 1 / (1 + NRMSE) whatever it is.
    `weights` are the whole table's, and `slots`, a power of two, is the size of the cache.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        rows: np.ndarray,
        vocabulary: Vocabulary,
        max_length: int,
        reward: Reward | None = None,
        weights: np.ndarray | None = None,
        slots: int | None = None,
    ) -> None:
        self.X, self.y, self.vocabulary, self.reward = X, y, vocabulary, reward or InverseNrmse()
        self.weights, slots = weights, slots or CACHE_SLOTS
        self._use(rows)
        self.cache_keys, self.cache_rewards = np.zeros(slots, np.int64), np.zeros(slots)
        self.cached = self.distinct = 0
        self.best_rewards = np.zeros(max_length + 1)  # by length, as are the next two
        self.best_codes = np.zeros((max_length + 1, max_length), np.int32)
        self.best_values = np.zeros((max_length + 1, max_length))

    def __call__(self, samples: Samples) -> Scores:
        if self.cached + len(samples.lengths) > len(self.cache_keys) // 2:
            self.cache_keys[:], self.cached = 0, 0
        entries, is_fresh = _look_up(samples.tokens, samples.lengths, self.cache_keys)
        fresh = np.flatnonzero(is_fresh)
        self.cache_rewards[entries[fresh]] = self._score(samples.tokens, samples.lengths, fresh)
        self.cached += len(fresh)
        self.distinct += len(fresh)
        return Scores(self.cache_rewards[entries], entries, is_fresh)

    @property
    def best_reward(self) -> float:
        return float(self.best_rewards.max())

    def try_reward(self) -> None:
        """On the first column and on a constant that is far off, so that a faulty reward fails before the search."""
        columns, y, root_weights = self.table
        with np.errstate(over="ignore"):
            far = FAR_OFF * np.abs(y).max()
            errors = np.array([np.linalg.norm((predicted - y) * root_weights) for predicted in (columns[0], far)])
        valid, formulas = np.flatnonzero(np.isfinite(errors)), (Expression.variable(0), Expression.constant(far))
        if len(valid):
            self.reward(Fits(errors[valid], np.ones(len(valid), int), columns.T, y, lambda i: formulas[valid[i]]))

    def best_formulas(self) -> list[Expression]:
        """The best of each length that has had a valid formula, by falling reward."""
        lengths = [n for n in np.argsort(-self.best_rewards, kind="stable") if self.best_rewards[n] > 0]
        return [Expression(self.best_codes[n, :n], self.best_values[n, :n]) for n in lengths]

    def confirm(self, nmse: float) -> None:
        """If the best formula has a larger error on the whole table, scores from now on with its worst rows as well."""
        scale = self.table[2][0] * np.sqrt(len(self.rows))
        with np.errstate(all="ignore"):
            errors = np.nan_to_num(((self.best_formulas()[0](self.X) - self.y) * scale) ** 2, nan=np.inf)
            errors[self.rows] = 0
            if errors.mean() <= nmse:
                return
        self._use(np.union1d(self.rows, np.argsort(errors)[-ADDED_ROWS:]))
        self.cache_keys[:], self.cached = 0, 0
        lengths = np.flatnonzero(self.best_rewards)
        self.best_rewards[:] = 0
        self._score(self._best_tokens().T.copy(), np.arange(len(self.best_rewards)), lengths)

    def state(self) -> dict[str, Any]:
        import torch  # only for a checkpoint: the combined solver scores without it

        entries = np.flatnonzero(self.cache_keys)
        arrays = {
            "rows": self.rows,
            "entries": entries.astype(np.int32),
            "keys": self.cache_keys[entries],
            "rewards": self.cache_rewards[entries],
            "best_rewards": self.best_rewards,
            "best_tokens": self._best_tokens(),  # opcodes may change
            "best_values": self.best_values,
        }
        return {"distinct": self.distinct, **{name: torch.tensor(array) for name, array in arrays.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        self._use(state["rows"].numpy())
        entries = state["entries"].numpy()
        self.cache_keys[:] = 0
        self.cache_keys[entries], self.cache_rewards[entries] = state["keys"].numpy(), state["rewards"].numpy()
        self.cached, self.distinct = len(entries), state["distinct"]
        self.best_rewards[:], self.best_values[:] = state["best_rewards"].numpy(), state["best_values"].numpy()
        self.best_codes[:] = self.vocabulary.codes[state["best_tokens"].numpy()]

    def _use(self, rows: np.ndarray) -> None:
        y = np.array(self.y[rows], np.float64)
        size = np.abs(y).max()  # dividing by it first keeps the squares within range
        root_weights = np.full(len(y), 1 / (size * np.std(y / size) * np.sqrt(len(y))))  # so that RSS is NMSE
        if self.weights is not None:
            root_weights *= np.sqrt(self.weights[rows] / self.weights[rows].mean())
        self.rows, self.table = rows, (as_columns(self.X[rows]), y, root_weights)

    def _score(self, tokens: np.ndarray, lengths: np.ndarray, formulas: np.ndarray) -> np.ndarray:
        best = self.best_rewards, self.best_codes, self.best_values
        errors, codes, values = _score((tokens, lengths, formulas, self.vocabulary.codes), self.table, best)
        valid, rewards = np.flatnonzero(np.isfinite(errors)), np.zeros(len(formulas))
        sizes = lengths[formulas[valid]]

        def expression(i: int) -> Expression:
            return Expression(codes[valid[i], : sizes[i]], values[valid[i], : sizes[i]])

        if len(valid):
            rewards[valid] = self.reward(Fits(errors[valid], sizes, self.table[0].T, self.table[1], expression))
        return rewards

    def _best_tokens(self) -> np.ndarray:
        return (self.best_codes[..., None] == self.vocabulary.codes).argmax(axis=-1).astype(np.int32)


@compiled
def _look_up(tokens: np.ndarray, lengths: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each formula's entry in a table of 64-bit hashes with linear probing, and whether it had to be added."""
    hashes = np.empty(len(lengths), np.int64)
    for formula in range(len(lengths)):
        key = _MIX
        for position in range(lengths[formula]):
            key = (key + np.uint64(tokens[position, formula])) * _MIX
            key ^= key >> _SHIFT
        hashes[formula] = np.int64(key) | 1  # 0 marks a free entry
    entries, is_fresh = np.empty_like(hashes), np.empty(len(lengths), np.bool_)
    last = len(keys) - 1
    for formula in range(len(lengths)):
        entry = (hashes[formula] >> 1) & last
        while keys[entry] != 0 and keys[entry] != hashes[formula]:
            entry = (entry + 1) & last
        entries[formula], is_fresh[formula] = entry, keys[entry] == 0
        keys[entry] = hashes[formula]
    return entries, is_fresh


@compiled
def _score(
    batch: tuple[np.ndarray, ...], table: tuple[np.ndarray, ...], best: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each formula's NRMSE, and its codes and fitted values in a row."""
    tokens, lengths, formulas, token_codes = batch
    columns, y, root_weights = table
    best_rewards, best_codes, best_values = best
    all_codes, all_values = np.empty((len(formulas), len(tokens)), np.int32), np.empty((len(formulas), len(tokens)))
    predicted, work = np.empty(len(y)), workspace(len(tokens))
    errors = np.empty(len(formulas))
    owners, bounds = np.arange(len(tokens)), np.full((2, len(tokens)), np.inf)  # each constant is free
    bounds[0] = -np.inf
    for i, formula in enumerate(formulas):
        n, has_constants = lengths[formula], False
        codes, values = all_codes[i, :n], all_values[i, :n]
        for node in range(n):
            codes[node] = token_codes[tokens[node, formula]]
            values[node] = codes[node] == CONSTANT  # constants start at 1
            has_constants |= codes[node] == CONSTANT
        if has_constants:
            levenberg_marquardt(
                codes, values.reshape(1, n), owners, bounds, columns, y, root_weights, FIT_ITERATIONS, FIT_TOLERANCE
            )
        # Not the fitter's own figure: where huge terms cancel, that can be zero for a formula that is far off.
        evaluate(codes, values, columns, predicted, work)
        nmse = 0.0
        for row in range(len(y)):
            nmse += ((predicted[row] - y[row]) * root_weights[row]) ** 2
        errors[i] = np.sqrt(nmse)
        if 1 / (1 + errors[i]) > best_rewards[n]:
            best_rewards[n] = 1 / (1 + errors[i])
            for node in range(n):
                best_codes[n, node], best_values[n, node] = codes[node], values[node]
    return errors, all_codes, all_values
