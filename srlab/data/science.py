"""A generator whose formulas and tables look like those of science."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srlab.data.algebra import canonical_forms
from srlab.data.formulas import BulkGenerator, Formulas, are_spellable, place
from srlab.data.laws import INNER_PROBES, MAX_VALUE, MAX_VARIABLES, PROBES, compose
from srlab.data.skeletons import skeleton, skeleton_of_text
from srlab.data.symformer import SymFormerGenerator
from srlab.errors import InputError
from srlab.registry import register_generator

FEWER_WIDE = 0.8  # each further variable is this much rarer


@register_generator("science")
class ScienceGenerator(BulkGenerator):
    """Laws in 1 to `n_variables` columns. A narrower table is padded with columns of zeros.

    A law is drawn in reduced units, in which each column reaches 1. `decades` then gives each column and the target a
    unit of up to that many powers of ten either way. `irrelevant` is the chance of columns that the law ignores, and
    `symformer` the share of SymFormer's formulas, in one or two variables and their own units. No formula is drawn
    that has the skeleton of one in `hold_out`.
    """

    shape_counts: Sequence[float] = (0.14, 0.49, 0.28, 0.08, 0.01)  # the chances of none, one, two... shapes in a law

    def __init__(
        self,
        n_variables: int,
        decades: float = 2.0,
        irrelevant: float = 0.15,
        symformer: float = 0.0,
        hold_out: Sequence[str] = (),
    ) -> None:
        for name, value, most in (("decades", decades, 5), ("irrelevant", irrelevant, 1), ("symformer", symformer, 1)):
            if not 0 <= value <= most:
                raise InputError(f"the generator's {name} must be from 0 to {most}, but is {value}")
        self.n_variables, self.decades, self.irrelevant, self.symformer = n_variables, decades, irrelevant, symformer
        self.frame = "reduced_and_symformer" if symformer else "reduced"
        self.max_target = MAX_VALUE * 10**decades
        self.held_out = {skeleton_of_text(text) for text in hold_out}
        self.trees = [SymFormerGenerator(width, max_operators=6) for width in range(1, min(2, n_variables) + 1)]
        corners = np.arange(PROBES - INNER_PROBES) >> np.arange(n_variables)[:, None] % 6 & 1
        slices = np.tile((np.arange(INNER_PROBES) + 0.5) / INNER_PROBES, (n_variables, 1))
        self.probes = np.hstack([np.random.default_rng(0).permuted(slices, axis=1), corners])

    def candidates(self, count: int, rng: np.random.Generator) -> Formulas:
        n_laws, *n_trees = rng.multinomial(
            count, [1 - self.symformer, *[self.symformer / len(self.trees)] * len(self.trees)]
        )
        parts = [self._trees(trees, n, rng) for trees, n in zip(self.trees, n_trees, strict=True) if n]
        drawn = Formulas.joined([*parts, self._laws(n_laws, rng)])
        drawn = drawn[rng.permutation(len(drawn))]
        if self.held_out:
            return drawn[
                np.array([skeleton(expression) not in self.held_out for expression in drawn.expressions], bool)
            ]
        return drawn

    def _trees(self, trees: SymFormerGenerator, count: int, rng: np.random.Generator) -> Formulas:
        narrow, (low, high) = trees.formulas(count, rng), np.zeros((2, count, self.n_variables))
        low[:, : trees.n_variables], high[:, : trees.n_variables] = narrow.low, narrow.high
        return Formulas(narrow.expressions, low, high, np.zeros(low.shape, bool))

    def _laws(self, count: int, rng: np.random.Generator) -> Formulas:
        chances = FEWER_WIDE ** np.arange(min(self.n_variables, MAX_VARIABLES))
        n_real = 1 + rng.choice(len(chances), count, p=chances / chances.sum())
        width = n_real + (rng.random(count) < self.irrelevant) * rng.integers(4, size=count).clip(min=1)
        present = np.arange(self.n_variables) < width[:, None]
        low, logarithmic = lower_ends(present.shape, rng)
        box = low * present, 1.0 * present, logarithmic & present
        is_real = (rng.random(present.shape) - present).argsort(1).argsort(1) < n_real[:, None]
        return self._composed(box, is_real, rng.choice(len(self.shape_counts), count, p=self.shape_counts), rng)

    def _composed(
        self, box: Sequence[np.ndarray], is_real: np.ndarray, n_shapes: np.ndarray, rng: np.random.Generator
    ) -> Formulas:
        columns = np.argsort(~is_real, axis=1, kind="stable")  # the real ones first
        probes = self.probes[columns]
        place(probes, *(np.take_along_axis(side, columns, 1) for side in box))
        laws = Formulas(compose(probes, is_real.sum(1), n_shapes, rng).renamed(columns), *box)
        if not self.decades:
            return laws
        laws, fit = self._in_units(laws, rng)
        if fit.all():
            return laws
        # The same boxes and numbers of shapes get another law, or the simple ones would gain.
        again = self._composed([side[~fit] for side in box], is_real[~fit], n_shapes[~fit], rng)
        return Formulas.joined([laws[fit], again])

    def _in_units(self, laws: Formulas, rng: np.random.Generator) -> tuple[Formulas, np.ndarray]:
        """And which of them a model can spell."""
        powers = 10 ** rng.uniform(-self.decades, self.decades, (len(laws), self.n_variables + 1))
        units = powers[:, :-1]
        forms = canonical_forms(laws.expressions.scaled(1 / units, powers[:, -1]))
        return replace(laws, expressions=forms, low=laws.low * units, high=laws.high * units), are_spellable(forms)


def lower_ends(shape: tuple[int, ...], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Of columns that reach 1, and whether each is logarithmic."""
    kind, u = np.searchsorted([0.15, 0.55, 0.75, 0.85, 0.93], rng.random(shape)), rng.random(shape)
    ends = 0.1 + 0.7 * u, 0.1 + 0.45 * u, 10 ** (u - 2), 10 ** (2 * u - 3), 0 * u, -np.minimum(1, 0.2 + 1.8 * u)
    return np.choose(kind, ends), kind == 3
