"""Whether a fitted formula is a known law, however it is spelled.

The laws that could be are fitted to the formula's own curve, and one that matches it to rounding is the same function.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from srlab import tails
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression, only_columns
from srlab.expr.varying import Varying
from srlab.fitting.constants import fit, fit_likelihood
from srlab.fitting.law_fitter import LawFitter
from srlab.fitting.laws import GivenLaw
from srlab.laws import Catalogue, Law
from srlab.laws.spellings import Arguments, Spellings, arguments_in
from srlab.problem.conversions import Conversion, Conversions
from srlab.problem.dataset import Dataset, Frame
from srlab.scoring.scorer import Scorer

POINTS, WAVE_POINTS, SAMPLED_ROWS = 24, 200, 200
EXACT, NEARLY = 1e-9, 1e-3  # misfits, as shares of the curve's spread
EFFORT, SURE_EFFORT = 3, 60  # the second for a law that the formula spells
TIE_CHANCE = 0.01
SPELLING_LOSS = 3.0  # nats that the usual spelling is worth
FEW_GROUPS = 30  # for which it is worth further starts in each
# Functions that can be written in terms of each other.
_KINDS = {
    op.EXP: (op.TANH, op.SINH, op.COSH),
    op.LOG: (op.LOG2,),
    op.SIN: (op.COS, op.TAN, op.COT),
    op.ATAN: (op.ACOT, op.ASIN, op.ACOS),
    op.MAX: (op.MIN, op.ABS),
}
_KIND_OF = {code: kind for kind, codes in _KINDS.items() for code in codes}


class Named(NamedTuple):
    law: Law
    structure: GivenLaw
    formula: Expression  # of that structure


def recognise(formula: Expression, scorer: Scorer) -> Named | None:
    """The law that has as many constants and reproduces the formula; of several, the user's or the most famous.

    A search cannot write a constant twice, so it holds a law that must with a spare one. That counts as the law too,
    if the data do not need the spare one.
    """
    problem, data = scorer.problem, scorer.problem.data
    if isinstance(problem.structure, GivenLaw):
        return Named(problem.structure.law, problem.structure, formula)
    if problem.laws is None or not problem.laws.with_inputs(len(formula.variables)):
        return None
    count, plain = len(problem.structure.named(formula, data)[1]), canonical(formula)
    if (curve := _curve(plain, data)) is None:
        return None
    weights, spread = np.ones(len(curve.y)), float(np.sum((curve.y - curve.y.mean()) ** 2))
    fitter_of = cache(lambda arguments: LawFitter(curve, arguments, weights, np.random.default_rng(0)))
    for law, arguments, is_spelled in _in_any_units(plain, count, problem.laws, data):
        fitter, goal, spare = fitter_of(arguments), EXACT**2 * spread + curve.exact_rss(), count - law.n_constants
        rss, values = fitter.fit(law, SURE_EFFORT if is_spelled and not spare else EFFORT, goal)
        if goal < rss < NEARLY**2 * spread:
            rss, values = fitter.descend(law, values[None], 200, 1e-6)
        if rss <= goal or spare:
            form = law.form_in(arguments, len(data.columns), {*data.symbols, data.target})
            named = Named(law, GivenLaw(law, form, law.hints), form.at(_in_first_turn(law, values, fitter.data)))
            if found := named if rss <= goal else _tied(named, formula, spare, scorer):
                return found
    return None


def in_groups(named: Named, formula: Expression, scorer: Scorer) -> Named | None:
    """With the law's constants for each group. None if the groups differ in a way that its spelling cannot follow."""
    if not isinstance(formula, Varying):
        return named
    from srlab.fitting.group_starts import GroupStarts
    from srlab.fitting.grouped import Grouped

    problem, likelihood = scorer.problem.with_structure(named.structure), scorer.likelihood
    starts = GroupStarts(cast(Grouped, problem.structure), problem.data, scorer.root_weights, np.random.default_rng(0))
    for rounds in (0, 2) if len(formula.members) <= FEW_GROUPS else (0,):
        law = fit_likelihood(starts.fit(named.formula, rounds), problem, likelihood, 5)
        if problem.cost(likelihood, law) < scorer.problem.cost(likelihood, formula) + SPELLING_LOSS:
            return named._replace(formula=law)
    return None


def special_case_of(formula: Expression, scorer: Scorer) -> Law | None:
    """The law that a search's formula is once its exact numbers are free. Exponents and origins stay as they are."""
    exponents, origins = map(formula.second, formula.nodes(op.POW)), scorer.problem.data.frame.origins.values()
    numbers = {node for node in formula.nodes(op.NUMBER) if abs(formula.values[node]) not in np.abs([*origins])}
    numbers -= {*exponents, *Conversions.of(scorer.problem.data.units).nodes(formula)}
    beside_ones = {node for node in numbers if abs(formula.values[node]) != 1}  # as that of 1 - exp(-x) is no constant
    for nodes in filter(None, dict.fromkeys(map(frozenset, (beside_ones, numbers)))):
        codes = [op.CONSTANT if node in nodes else code for node, code in enumerate(formula.codes.tolist())]
        if named := recognise(canonical(Expression(codes, formula.values)), scorer):
            return named.law
    return None


def _in_any_units(
    formula: Expression, count: int, catalogue: Catalogue, data: Dataset
) -> Iterator[tuple[Law, Arguments, bool]]:
    """The suspects; first those that take in kelvin or radians what the formula converts."""
    for used in Conversions.of(data.units).used_by(formula):
        if used.target is None:
            for law, arguments, is_spelled in _suspects(used.in_converted_terms(formula), count, catalogue, data.frame):
                yield law, tuple(used.inside(argument, Conversion.to_si) for argument in arguments), is_spelled
    yield from _suspects(formula, count, catalogue, data.frame)


def _suspects(
    formula: Expression, count: int, catalogue: Catalogue, frame: Frame
) -> Iterator[tuple[Law, Arguments, bool]]:
    """The user's own, then the shipped. Of each, first those that the formula spells, which saves reading more."""
    columns = formula.variables
    kinds, renamed = _kinds(formula), list(map(Expression.variable, columns))
    spelled = Spellings(catalogue, frame.from_origin).of(formula, columns)
    if op.SIN in kinds:  # a phase is best given at the origin
        spelled.reverse()
    spelled.sort(key=lambda one: (one.law.n_constants, -one.law.fame))
    either = {op.EXP, op.LOG} if {op.EXP, op.LOG} <= kinds else set()  # together, they may cancel
    by_fame, own = sorted(catalogue.with_inputs(len(columns)), key=lambda law: -law.fame), set(catalogue.own)
    for is_own in True, False:
        for one in spelled:
            if (one.law in own) == is_own and one.law.n_constants <= count:
                yield one.law, tuple(argument.substitute(renamed) for argument in one.arguments), True
        for law in by_fame:
            is_open = (law in own) == is_own and law.n_constants == count
            if is_open and _kinds(law.typical_formula) - either == kinds - either:
                yield from ((law, arguments, False) for arguments in arguments_in(columns, frame.from_origin))


def _kinds(formula: Expression) -> set[int]:
    """Of its functions. A power with a free exponent is a logarithm's kin, and one of a column an exponential."""
    kinds = {_KIND_OF.get(code, code) for code in formula.codes.tolist() if op.is_function(code)}
    for node in formula.nodes(op.POW):
        base, exponent = formula.operands(node)
        kinds |= {op.EXP} if exponent.variables else set()
        kinds |= {op.LOG} if base.variables and (exponent.variables or len(exponent.constants)) else set()
    return kinds


def _curve(formula: Expression, data: Dataset) -> Dataset | None:
    """The formula's values among and between the rows, at more points than a short table has."""
    count, rng = WAVE_POINTS if op.SIN in _kinds(formula) else POINTS, np.random.default_rng(0)
    rows = data.random_rows(SAMPLED_ROWS)
    X = only_columns(data.X, (), np.zeros(count, int))
    for column in formula.variables:
        levels = np.unique([*data.X[rows, column], data.frame.low[column], data.frame.high[column]])
        places = (rng.permutation(count) + rng.random(count)) / count
        X[:, column] = np.interp(places, np.linspace(0, 1, len(levels)), levels)
    y = formula(X)
    if (valid := np.isfinite(y)).sum() < count / 2 or not (formula.variables and np.ptp(y[valid])):
        return None
    return replace(data.on_rows(rows[:1], ()), X=X[valid], y=y[valid])


def _in_first_turn(law: Law, values: np.ndarray, data: Dataset) -> np.ndarray:
    """A phase may have wandered by whole turns."""
    for place in np.flatnonzero(np.abs(values) > math.pi) if law.form.expression.nodes(op.SIN, op.COS) else ():
        turned = np.where(np.arange(len(values)) == place, math.remainder(values[place], 2 * math.pi), values)
        is_same = np.abs(law.form.at(turned)(data.X) - law.form.at(values)(data.X)).max() < 1e-7 * np.ptp(data.y)
        if is_same and law.hints.low[place] <= turned[place] <= law.hints.high[place]:
            values = turned
    return values


def _tied(named: Named, formula: Expression, spare: int, scorer: Scorer) -> Named | None:
    """The law fitted to the data, unless a likelihood ratio test prefers the formula with its spare constants."""
    data = scorer.problem.data
    law = fit(scorer.problem.structure.around(named.structure), named.formula, data, scorer.root_weights, 100, 1e-10)
    gain = len(data.y) * math.log(max(law.rss, scorer.exact_rss) / max(scorer.fit(formula, None).rss, scorer.exact_rss))
    return named._replace(formula=law.expression) if tails.chi2_tail(spare, max(gain, 0.0)) > TIE_CHANCE else None
