"""The generator `file`: a user's own formulas, varied, and in the units in which the model sees a table."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from srlab.data import corpus, science  # noqa: F401 - importing registers the generators that may be mixed in
from srlab.data.algebra import canonical_forms
from srlab.data.crossing import borrowed_terms, crossed, terms_of
from srlab.data.expressions import Expressions
from srlab.data.formulas import (
    BOUND,
    BulkGenerator,
    Formula,
    Formulas,
    Generator,
    Law,
    are_spellable,
    draws_in_bulk,
    place,
)
from srlab.data.listing import naming_line, read_formulas
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.registry import GENERATORS, as_spec, register_generator

PROBES = 64  # points, on all of which a variant must be defined
TRIALS, LEAST_USABLE = 32, 4  # variants of each line, before training
WIDE = 100  # a positive range whose ends differ by this factor is logarithmic half of the time
SYMFORMER_HEIGHTS = (2.0, 30.0)  # of the target, in the solver's views
FAULTS = (
    "it is undefined in much of its range, or gains a pole there",
    "it is flat in its range",
    "in the model's units, a constant lies outside 1e-10 to 1e10",
)


@register_generator("file")
def file_generator(
    n_variables: int,
    path: str,
    constants: float = 1.5,
    ranges: float = 0.3,
    mix: dict[str, Any] | str | None = None,
    share: float = 0.5,
    cross: float = 0.0,
    model_frame: str | None = None,
) -> Generator:
    """With `mix`, another generator, only the `share` of the formulas comes from the file."""
    for name, value, least, most in (
        ("constants", constants, 1, 100),
        ("ranges", ranges, 0, 0.45),
        ("share", share, 0, 1),
        ("cross", cross, 0, 1),
    ):
        if not least <= value <= most:
            raise InputError(f"the generator's {name} must be from {least} to {most}, but is {value}")
    if mix is None:
        return ListedGenerator(n_variables, path, constants, ranges, model_frame or "reduced", cross)
    other = GENERATORS.build(as_spec(mix), n_variables=n_variables, model_frame=model_frame)
    frame = model_frame or getattr(other, "frame", "symformer")
    own = ListedGenerator(n_variables, path, constants, ranges, frame, cross)
    return (Mixture if draws_in_bulk(other) else PluginMixture)(own, other, share)


class ListedGenerator(BulkGenerator):
    """Each line is equally likely, and its variables come in any order.

    A constant is multiplied or divided by up to `constants`, and each end of a range moves inward by up to the share
    `ranges` of it. With the chance `cross`, a line first trades terms with others.
    """

    def __init__(
        self, n_variables: int, path: str, constants: float, ranges: float, frame: str, cross: float = 0.0
    ) -> None:
        self.path, self.constants, self.ranges, self.frame = path, constants, ranges, frame
        formulas = read_formulas(path)
        self.cross, self.lines = cross, list(formulas.values())
        self.checksums = {path: zlib.crc32(Path(path).expanduser().read_bytes())}
        low, high = np.zeros((2, len(formulas), n_variables))
        for row, (line, formula) in enumerate(formulas.items()):
            with naming_line(path, line):
                if (width := len(formula.low)) > n_variables:
                    raise InputError(f"it has {width} variables, and data.n_variables is {n_variables}")
            low[row, :width], high[row, :width] = formula.low, formula.high
        expressions = Expressions.of(list(map(_guarded, formulas.values())))
        self.listed = Formulas(expressions, low, high, (low > 0) & (high >= WIDE * low))
        self.examples = {line: self._example(row, line) for row, line in enumerate(formulas)}

    def check(self, spell: Callable[[Expression], object]) -> None:
        for line, example in self.examples.items():
            with naming_line(self.path, line):
                spell(example)

    def candidates(self, count: int, rng: np.random.Generator) -> Formulas:
        rows, parts = rng.integers(len(self.listed), size=count), [self.listed[:0]]
        while len(rows):  # A line whose variants often fail must not become rarer.
            variants, faults = self._variants(self._crossed(rows, rng) if self.cross else self.listed[rows], rng)
            parts.append(variants[np.flatnonzero(~faults.any(0))])
            rows = rows[faults.any(0)]
        return Formulas.joined(parts)[rng.permutation(count)]

    @cached_property
    def _terms(self) -> list[list[list[Expression]]]:
        """For each line, its own and those that it may borrow."""
        return [
            [
                [_guarded(replace(line, expression=term)) for term in terms]
                for terms in (terms_of(line.expression), lent)
            ]
            for line, lent in zip(self.lines, borrowed_terms(self.lines), strict=True)
        ]

    def _crossed(self, rows: np.ndarray, rng: np.random.Generator) -> Formulas:
        listed, expressions = self.listed[rows], []
        for row, expression in zip(rows, listed.expressions, strict=True):
            own, borrowed = self._terms[row]
            expressions.append(crossed(own, borrowed, rng) if borrowed and rng.random() < self.cross else expression)
        return replace(listed, expressions=Expressions.of(expressions))

    def _example(self, row: int, line: int) -> Expression:
        """Its shortest variant. A line with too few usable ones is refused."""
        variants, faults = self._variants(self.listed[np.full(TRIALS, row)], np.random.default_rng(0))
        usable = variants.expressions[np.flatnonzero(~faults.any(0))]
        if len(usable) < LEAST_USABLE:
            cause = FAULTS[np.bincount(faults.argmax(0)[faults.any(0)]).argmax()]
            with naming_line(self.path, line):
                raise InputError(f"{cause}, with constants varied by a factor of {self.constants:g}")
        return min(usable, key=len)

    def _variants(self, listed: Formulas, rng: np.random.Generator) -> tuple[Formulas, np.ndarray]:
        """And (faults, variants): which have each of FAULTS."""
        varied = self._shuffled(self._varied(listed, rng), rng)
        y = varied.any_tables(PROBES, rng)[:, -1]
        undefined = ~np.isfinite(y).all(1)
        y[undefined] = 1
        height = np.abs(y).max(1)
        flat = np.ptp(y, axis=1) <= 1e-5 * height
        framed = self._framed(varied, np.where(flat, 1, np.copysign(height, np.median(y, axis=1))), rng)
        return framed, np.array([undefined, flat, ~are_spellable(framed.expressions)])

    def _varied(self, listed: Formulas, rng: np.random.Generator) -> Formulas:
        old = listed.expressions
        factors = np.where(old.codes == op.CONSTANT, self.constants ** rng.uniform(-1, 1, len(old.codes)), 1)
        logarithmic = listed.logarithmic & (rng.random(listed.low.shape) < 0.5)
        ends = np.abs([0, 1] - self.ranges * rng.random((*listed.low.shape, 2)) ** 2)  # mostly near the given ones
        place(ends, listed.low, listed.high, logarithmic)
        return Formulas(replace(old, values=old.values * factors), ends[..., 0], ends[..., 1], logarithmic)

    def _shuffled(self, formulas: Formulas, rng: np.random.Generator) -> Formulas:
        """The columns that a line lacks stay last."""
        order = (rng.random(formulas.low.shape) + (formulas.low == formulas.high)).argsort(1)
        box = (np.take_along_axis(side, order, 1) for side in (formulas.low, formulas.high, formulas.logarithmic))
        return Formulas(formulas.expressions.renamed(order.argsort(1)), *box)

    def _framed(self, formulas: Formulas, height: np.ndarray, rng: np.random.Generator) -> Formulas:
        """As the views of `srlab.dncl.frames` that keep zero in place. `height` has the target's usual sign."""
        low, high, absent = formulas.low, formulas.high, formulas.low == formulas.high
        reach = np.where(absent, 1, np.maximum(high, -low))
        if self.frame == "symformer":
            units, target_unit = reach / BOUND, np.abs(height) / rng.choice(SYMFORMER_HEIGHTS, len(height))
            low, high = np.where(absent, -reach, low), np.where(absent, reach, high)
        else:
            units, target_unit = np.where(high <= 0, -reach, reach), height
        forms = canonical_forms(formulas.expressions.scaled(units, 1 / target_unit))
        _lower_huge_factors(forms)
        low, high = np.sort([low / units, high / units], axis=0) + 0.0
        return Formulas(forms, low, high, formulas.logarithmic)


def _guarded(formula: Formula) -> Expression:
    """The same, but undefined where a sum in a denominator has changed its sign, so that varying makes no new pole.

    The canonical form takes the guards out again.
    """
    X = np.random.default_rng(0).uniform(formula.low, formula.high, (4 * PROBES, len(formula.low)))

    def guard(part: Expression) -> Expression:
        code = int(part.codes[0])
        if code in (op.ADD, op.SUB):
            values, root = part(X), (op.SQUARE, op.SQRT)
            wrappers = root if (values > 0).all() else (op.NEG, *root, op.NEG) if (values < 0).all() else ()
            return Expression([*wrappers, *part.codes], [*np.zeros(len(wrappers)), *part.values])
        if code in (op.MUL, op.POW, op.SQUARE, op.CUBE):
            first = part.subtree(1)
            part = part.replace(1 + len(first), guard(part.subtree(1 + len(first)))) if code == op.MUL else part
            return part.replace(1, guard(first))
        return part

    def apply(code: int, *operands: Expression) -> Expression:
        return Expression.apply(code, *operands[:-1], guard(operands[-1]) if code in (op.DIV, op.INV) else operands[-1])

    return formula.expression.fold(lambda code, value: Expression([code], [value]), apply)


def _lower_huge_factors(forms: Expressions) -> None:
    """That of exp(-40/x) would have no token. With a lower one the target stays below 1, but the law can be learnt."""
    first = forms.starts[np.isin(forms.codes[forms.starts], (op.MUL, op.DIV))] + 1
    huge = first[(abs(forms.values[first]) >= 1e10) & (abs(forms.values[first]) < 1e30)]
    forms.values[huge] = np.copysign(1e9, forms.values[huge])


class Mixture(BulkGenerator):
    def __init__(self, own: ListedGenerator, other: Any, share: float) -> None:
        self.own, self.other, self.share = own, other, share
        self.frame = getattr(other, "frame", "symformer")  # The file's formulas follow the model's, but these cannot.
        self.max_target = getattr(other, "max_target", own.max_target)
        self.checksums = {**own.checksums, **getattr(other, "checksums", {})}

    def check(self, spell: Callable[[Expression], object]) -> None:
        self.own.check(spell)
        if isinstance(self.other, BulkGenerator):
            self.other.check(spell)

    def candidates(self, count: int, rng: np.random.Generator) -> Formulas:
        n_own = rng.binomial(count, self.share)
        parts = [source.formulas(n, rng) for source, n in ((self.own, n_own), (self.other, count - n_own)) if n]
        return Formulas.joined(parts)[rng.permutation(count)]


@dataclass(frozen=True)
class _Listed(Law):
    """Tells a formula of the file from the other generator's."""


class PluginMixture(Mixture):
    """With a generator that draws one formula at a time, and places its own points."""

    def formula(self, rng: np.random.Generator) -> Formula:
        return _Listed(**vars(self.own.formula(rng))) if rng.random() < self.share else self.other.formula(rng)

    def points(self, formula: Formula, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return (self.own if isinstance(formula, _Listed) else self.other).points(formula, n_points, rng)
