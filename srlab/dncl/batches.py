"""Training batches, each a function of (seed, split, index) alone."""

import hashlib
import math
import zlib
from typing import NamedTuple

import numpy as np
import torch

from srlab.data import science  # noqa: F401 - importing registers the generator
from srlab.data.formulas import Formula, Generator
from srlab.data.noise import Noise
from srlab.dncl.config import DataConfig
from srlab.dncl.vocabulary import PAD, Vocabulary
from srlab.errors import InputError
from srlab.registry import GENERATORS, NOISES

MAX_ATTEMPTS = 1000


class Batch(NamedTuple):
    clean: torch.Tensor  # (formulas, points, variables + 1), with the target last
    noisy: torch.Tensor  # the same points, with noise on the target
    tokens: torch.Tensor  # (formulas, length), padded
    mantissas: torch.Tensor
    forms: torch.Tensor  # (formulas,): equal for two draws of the same formula, in any process


class Batches:
    """Formulas, points and noise have a random stream each, so changing one setting leaves the others' draws alone."""

    def __init__(self, data: DataConfig, vocabulary: Vocabulary, seed: int, split: str) -> None:
        self.data, self.vocabulary = data, vocabulary
        self.seed, self.split = seed, zlib.crc32(split.encode())
        self.generator: Generator = GENERATORS.build(data.generator, n_variables=data.n_variables)
        self.noise: Noise = NOISES.build(data.noise)

    def __getitem__(self, index: int) -> Batch:
        formulas = self.formulas(index)
        rng = self._stream(index, "points")
        n_points = self._n_points(rng)
        clean = np.empty((len(formulas), n_points, self.data.n_variables + 1))
        tokens = np.full((len(formulas), max(len(formula.expression) for formula in formulas)), PAD)
        mantissas = np.zeros(tokens.shape, np.float32)
        for row, formula in enumerate(formulas):
            clean[row, :, :-1], clean[row, :, -1] = self._points(formula, n_points, rng)
            length = len(formula.expression)
            tokens[row, :length], mantissas[row, :length] = self.vocabulary.encode(formula.expression)
        noisy = clean.copy()
        noisy[..., -1] = self.noise(noisy[..., -1], self._stream(index, "noise"))  # it may work in place
        forms = np.array([_fingerprint(formula) for formula in formulas])
        arrays = clean.astype(np.float32), noisy.astype(np.float32), tokens, mantissas, forms
        return Batch(*map(torch.from_numpy, arrays))

    def formulas(self, index: int) -> list[Formula]:
        rng = self._stream(index, "formulas")
        return [self._short_formula(rng) for _ in range(self.data.batch_size)]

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


def _fingerprint(formula: Formula) -> int:
    content = formula.expression.codes.tobytes() + formula.expression.values.tobytes()
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little", signed=True)
