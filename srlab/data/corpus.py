"""The generator `corpus`: the laws that the solver's prior is counted from, and compositions of them."""

import csv
import re
import zlib
from collections.abc import Callable, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srlab.data.expressions import Expressions
from srlab.data.formulas import Formulas, are_spellable, place
from srlab.data.laws import INNER_PROBES, MAX_VALUE, PROBES
from srlab.data.science import ScienceGenerator, lower_ends
from srlab.data.showing import showing_sizes
from srlab.data.signals import signals
from srlab.data.spelling import spelled
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.registry import register_generator

CORPUS = Path(__file__).parents[1] / "scoring" / "corpus.csv"
NEWER_OPERATORS = (op.MIN, op.MAX, op.ERF, op.SINH, op.COSH)  # than the default vocabulary
# The chances that a law's inputs, its settings and its other quantities are columns, in each kind of experiment.
VIEWS = np.array([(1, 0, 0), (1, 0, 0), (0, 0, 0), (1, 0.5, 0), (1, 1, 0), (1, 1, 0.5), (1, 1, 1), (1, 1, 1)])
# The chance that a brief search misses a law of so many nodes, by experiments/dncl/misses.py.
LENGTHS, MISSED = (6, 12, 17, 23, 32), (0.04, 0.26, 0.49, 0.61, 0.66)
FLOOR = 0.1  # is added, since the model must also know the easy laws
NARROW = 0.1  # the share of a known law's columns that vary by a fifth or less, as a room's temperature does
_NAME = re.compile(r"(?<![\w.])(?!pi\b)[A-Za-z_]\w*\b(?!\()")
_NEW_COLUMNS = ("x*y", "x/y", "x/y", "x*y/z", "x - y", "x + y", "x**2", "x**2", "x**2 + y**2", "x + c*x**2")
_NEW_LAWS = ("f*y", "f/y", "f*y*z", "f*y/z", "f*y**2", "f + c", "f + c*x", "f - c*x", "f + c*y", "f*(1 + c*y)")
_PAIRS = ("f + c*g", "f - c*g", "f*g", "f/g")


class _Known(NamedTuple):
    expression: Expression  # every quantity is a variable
    roles: np.ndarray  # of each: its column in VIEWS
    is_exponent: np.ndarray


@register_generator("corpus")
class CorpusGenerator(ScienceGenerator):
    """As `science` in reduced units, with deeper laws. The `share` of them comes from the corpus.

    With the chance `composed`, such a law gets a group in place of a column, a further factor or term, or a second law.
    The share `superposed`, or all that `share` leaves, are sums of three to five small laws. The share `waves` is
    set aside first, for beats and chirps. With `hard`, each law is dropped or repeated so that it comes as often as a
    brief search misses one of its length.
    """

    shape_counts = (0.04, 0.36, 0.38, 0.18, 0.04)

    def __init__(
        self,
        n_variables: int,
        share: float = 0.5,
        composed: float = 0.4,
        irrelevant: float = 0.15,
        symformer: float = 0.0,
        hold_out: Sequence[str] = (),
        superposed: float = 0.1,
        hard: bool = True,
        waves: float = 0.0,
    ) -> None:
        super().__init__(n_variables, 0, irrelevant, symformer, hold_out)
        for name, value in {"share": share, "composed": composed, "superposed": superposed, "waves": waves}.items():
            if not 0 <= value <= 1:
                raise InputError(f"the generator's {name} must be from 0 to 1, but is {value}")
        self.share, self.composed, self.superposed, self.waves, self.hard = share, composed, superposed, waves, hard
        self.checksums = {CORPUS.name: zlib.crc32(CORPUS.read_bytes())}

    def check(self, spell: Callable[[Expression], object]) -> None:
        try:
            for code in NEWER_OPERATORS:
                spell(Expression.apply(code, *[Expression.variable(0)] * op.arity(code)))
        except InputError as error:
            names = ", ".join(op.OPERATORS[code].name for code in NEWER_OPERATORS)
            raise InputError(f"the generator corpus needs data.more_operators=[{names}]") from error

    def _laws(self, count: int, rng: np.random.Generator) -> Formulas:
        n_waves = rng.binomial(count, self.waves)
        count -= n_waves
        missing = rng.binomial(count, self.share)
        n_sums = rng.binomial(count - missing, min(1.0, self.superposed / max(1 - self.share, 1e-9)))
        parts = [super()._laws(count - missing - n_sums, rng), *self._sums(n_sums, rng)]
        parts += signals(n_waves, self.n_variables, rng)
        while missing:
            if (known := self._known(missing, rng)) is not None:
                parts.append(known)
                missing -= len(known)
        laws = Formulas.joined(parts)
        if not self.hard:
            return laws
        copies = (np.interp(laws.expressions.lengths, LENGTHS, MISSED) + FLOOR) / (np.mean(MISSED) + FLOOR)
        return laws[np.arange(len(laws)).repeat((copies + rng.random(len(laws))).astype(int))]

    @np.errstate(all="ignore")
    def _sums(self, count: int, rng: np.random.Generator) -> list[Formulas]:
        """Forces add, and so do rates: terms of like size, each in one or two of a few columns."""
        if not count:
            return []
        widths = rng.choice([1, 2, 2, 3, 3, 4], count).clip(max=self.n_variables)
        present, n_terms = np.arange(self.n_variables) < widths[:, None], rng.choice([3, 3, 3, 4, 4, 5], count)
        low, logarithmic = lower_ends(present.shape, rng)
        box, owners = (low * present, 1.0 * present, logarithmic & present), np.arange(count).repeat(n_terms)
        ranks = (rng.random(present[owners].shape) - present[owners]).argsort(1).argsort(1)
        is_real = present[owners] & (ranks <= (rng.random((len(owners), 1)) < 0.3))
        terms = self._composed([side[owners] for side in box], is_real, rng.integers(2, size=len(owners)), rng)
        sizes = np.abs(terms.any_tables(INNER_PROBES, rng)[:, -1]).mean(1)
        factors = rng.choice([1, 1, -1], len(owners)) * 5 ** rng.random(len(owners)) / sizes
        each, ends = list(terms.expressions), n_terms.cumsum()
        sums = [_sum(each[end - n : end], factors[end - n : end]) for n, end in zip(n_terms, ends, strict=True)]
        if not (found := {row: law for row, law in enumerate(sums) if law}):
            return []
        laws = Formulas(Expressions.of(list(found.values())), *(side[list(found)] for side in box))
        is_bounded = (np.abs(laws.any_tables(INNER_PROBES, rng)[:, -1]) < MAX_VALUE).all(1)
        return [laws[is_bounded & are_spellable(laws.expressions)]]

    @np.errstate(all="ignore")
    def _known(self, count: int, rng: np.random.Generator) -> Formulas | None:
        """Those of `count` attempts that succeed."""
        low, logarithmic = lower_ends((count, self.n_variables), rng)
        narrow = rng.random(low.shape) < NARROW
        low, logarithmic = np.where(narrow, 1 - 0.2 * 50 ** -rng.random(low.shape), low), logarithmic & ~narrow
        probes = np.tile(self.probes, (count, 1, 1))
        place(probes, low, np.ones_like(low), logarithmic)
        drawn = {row: law for row in range(count) if (law := self._attempt(probes[row], rng))}
        if not drawn:
            return None
        rows, (expressions, widths) = list(drawn), zip(*drawn.values(), strict=True)
        present = np.arange(self.n_variables) < np.array(widths)[:, None]
        laws = Formulas(Expressions.of(expressions), low[rows] * present, 1.0 * present, logarithmic[rows] & present)
        return laws[are_spellable(laws.expressions)]

    def _attempt(self, probes: np.ndarray, rng: np.random.Generator) -> tuple[Expression, int] | None:
        """A law, and the width of its table."""
        law, is_column = _experiment(rng, VIEWS[rng.integers(len(VIEWS))])
        while rng.random() < self.composed and len(law) < 25:
            law, is_column = _composed(law, is_column, rng)
        used = rng.permutation([name for name in law.variables if is_column[name]])[: self.n_variables]
        if not len(used):
            return None
        width = min(self.n_variables, len(used) + (rng.random() < self.irrelevant) * max(1, int(rng.integers(4))))
        columns, table = rng.permutation(width)[: len(used)], np.ones((len(is_column), PROBES))
        table[used] = probes[columns]
        if (sizes := showing_sizes(law, table, len(used), rng)) is None:
            return None
        leaves = list(map(Expression.constant, sizes))
        for name, column in zip(used, columns, strict=True):
            leaves[name] = Expression.apply(op.MUL, leaves[name], Expression.variable(column))
        found = spelled(law.substitute(leaves))
        if found is None or not found.variables:
            return None
        y = np.abs(found(probes.T))
        return (found, width) if y.max() < MAX_VALUE and np.ptp(y[:INNER_PROBES]) > 1 / MAX_VALUE else None


@cache
def _rows() -> list[dict[str, str]]:
    with CORPUS.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def _read(row: int) -> _Known:
    text, inputs, settings = (_rows()[row][key] for key in ("formula", "inputs", "settings"))
    names = list(dict.fromkeys(_NAME.findall(text)))
    law = parse(_NAME.sub(lambda name: f"v{names.index(name[0])}", text), [f"v{i}" for i in range(len(names))])
    roles = np.array([0 if name in inputs.split() else 1 if name in settings.split() else 2 for name in names])
    exponents = {name for node in law.nodes(op.POW) for name in law.subtree(law.second(node)).variables}
    return _Known(law, roles, np.isin(np.arange(len(names)), list(exponents)))


def _experiment(rng: np.random.Generator, view: np.ndarray) -> tuple[Expression, list[bool]]:
    """A law, and which of its quantities vary. At least one input does."""
    law, roles, is_exponent = _read(int(rng.integers(len(_rows()))))
    chances = rng.random(len(roles))
    is_column = (chances < view[roles]) & ~(is_exponent & (roles > 0))
    is_column[(chances + roles).argmin()] = True
    return law, is_column.tolist()


@cache
def _pattern(text: str) -> Expression:
    return parse(text, list("fgxyzc"))


def _composed(law: Expression, is_column: list[bool], rng: np.random.Generator) -> tuple[Expression, list[bool]]:
    """In a pattern, f and g are laws, x is one of the columns, y and z are new ones, and c is a constant."""
    column, kind = int(rng.choice(np.flatnonzero(is_column))), rng.random()
    x, y, z, c = map(Expression.variable, (column, *range(len(is_column), len(is_column) + 3)))
    is_column, second = [*is_column, True, True, False], law
    patterns = _NEW_COLUMNS if kind < 0.4 else _NEW_LAWS if kind < 0.8 else _PAIRS
    if patterns is _PAIRS:
        second, varies = _experiment(rng, np.zeros(3))
        argument = Expression.apply(op.MUL, Expression.variable(len(is_column)), x if rng.random() < 0.6 else y)
        own = (Expression.variable(len(is_column) + 1 + name) for name in range(len(varies)))
        second = second.substitute([argument if one else leaf for one, leaf in zip(varies, own, strict=True)])
        is_column += [False] * (1 + len(varies))
    new = _pattern(patterns[rng.integers(len(patterns))]).substitute([law, second, x, y, z, c])
    if patterns is _NEW_COLUMNS:
        new = law.substitute({name: new if name == column else Expression.variable(name) for name in law.variables})
    return new, is_column


def _sum(terms: Sequence[Expression], factors: np.ndarray) -> Expression | None:
    scaled = (Expression.apply(op.MUL, Expression.constant(factor), term) for factor, term in zip(factors, terms))
    return spelled(reduce(lambda total, term: Expression.apply(op.ADD, total, term), scaled))
