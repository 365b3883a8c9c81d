"""Training batches, each a function of (seed, split, index) alone."""

import math
import zlib
from typing import NamedTuple

import numpy as np
import torch

from srlab.data import listed, science  # noqa: F401 - importing registers the generators
from srlab.data.expressions import Expressions
from srlab.data.formulas import MAX_ATTEMPTS, BulkGenerator, Formula, Generator, draws_in_bulk
from srlab.data.noise import Noise
from srlab.dncl.config import DataConfig
from srlab.dncl.vocabulary import Vocabulary
from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.registry import GENERATORS, NOISES

STREAM = 2  # rises when a seed's batches change, so that a resumed run can say so


class Batch(NamedTuple):
    clean: torch.Tensor  # (formulas, points, variables + 1), with the target last
    noisy: torch.Tensor  # the same points, with noise on the target
    tokens: torch.Tensor  # (formulas, length), padded
    mantissas: torch.Tensor
    forms: torch.Tensor  # (formulas,): equal for two draws of the same formula, in any process


class Batches:
    """Formulas, points and noise have a random stream each, so changing one setting leaves the others' draws alone."""

    def __init__(
        self, data: DataConfig, vocabulary: Vocabulary, seed: int, split: str, frame: str | None = None
    ) -> None:
        self.data, self.vocabulary = data, vocabulary
        self.seed, self.split = seed, zlib.crc32(split.encode())
        self.generator: Generator = GENERATORS.build(data.generator, n_variables=data.n_variables, model_frame=frame)
        self.noise: Noise = NOISES.build(data.noise)
        if isinstance(self.generator, BulkGenerator):
            self.generator.check(self._spell)

    def __getitem__(self, index: int) -> Batch:
        expressions, tables = self._tables(index)
        clean = tables.transpose(0, 2, 1).astype(np.float32, order="C")
        noisy = clean.copy()
        noisy[..., -1] = self.noise(tables[:, -1], self._stream(index, "noise"))
        tokens, mantissas = self.vocabulary.encode_all(expressions)
        return Batch(*map(torch.from_numpy, (clean, noisy, tokens, mantissas.astype(np.float32), _forms(expressions))))

    def formulas(self, index: int) -> list[Formula]:
        rng = self._stream(index, "formulas")
        if draws_in_bulk(self.generator):
            return list(self.generator.formulas(self.data.batch_size, rng, self.data.max_length))
        return [self._short_formula(rng) for _ in range(self.data.batch_size)]

    def _tables(self, index: int) -> tuple[Expressions, np.ndarray]:
        """The formulas, and their points as (formulas, variables + 1, points)."""
        rng = self._stream(index, "points")
        n_points = self._n_points(rng)
        if draws_in_bulk(self.generator):
            drawn = self.generator.formulas(self.data.batch_size, self._stream(index, "formulas"), self.data.max_length)
            return drawn.expressions, drawn.tables(n_points, self.generator.max_target, rng)
        formulas = self.formulas(index)
        tables = [np.column_stack(self._points(formula, n_points, rng)).T for formula in formulas]
        return Expressions.of([formula.expression for formula in formulas]), np.array(tables, float)

    def _spell(self, expression: Expression) -> None:
        self.vocabulary.encode(expression)
        if len(expression) >= self.data.max_length:
            length, limit = len(expression), self.data.max_length
            raise InputError(f"in the model's units it has {length} tokens, and data.max_length allows {limit - 1}")

    def _n_points(self, rng: np.random.Generator) -> int:
        if self.data.points_scale == "linear":
            return int(rng.integers(self.data.min_points, self.data.max_points, endpoint=True))
        return round(math.exp(rng.uniform(math.log(self.data.min_points), math.log(self.data.max_points))))

    def _short_formula(self, rng: np.random.Generator) -> Formula:
        for _ in range(MAX_ATTEMPTS):
            formula = self.generator.formula(rng)
            if not isinstance(formula, Formula):
                raise InputError(f"a generator's `formula` must return a Formula, not a {type(formula).__name__}")
            if len(formula.expression) < self.data.max_length:
                return formula
        raise InputError(f"the generator draws no formula shorter than data.max_length ({self.data.max_length})")

    def _points(self, formula: Formula, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        X, y = self.generator.points(formula, n_points, rng)
        shapes, wanted = (np.shape(X), np.shape(y)), ((n_points, self.data.n_variables), (n_points,))
        if shapes != wanted:
            raise InputError(f"a generator's `points` must return X and y of the shapes {wanted}, not {shapes}")
        if not np.isfinite(y).all():
            raise InputError(f"the generator's `points` gave a target that is not finite, for {formula.expression}")
        return X, y

    def _stream(self, index: int, purpose: str) -> np.random.Generator:
        key = (self.split, zlib.crc32(purpose.encode()), index)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))


def _forms(expressions: Expressions) -> np.ndarray:
    """A multilinear hash: each 32 bits of a formula get a random factor for their place."""
    words = np.column_stack([expressions.codes.view(np.uint32), expressions.values.view(np.uint32).reshape(-1, 2)])
    factors = np.random.PCG64(0).random_raw((expressions.lengths.max(), 3))
    return np.add.reduceat((words * factors[expressions.places]).ravel(), 3 * expressions.starts).view(np.int64)
