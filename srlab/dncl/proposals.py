"""From a table to the model's formulas for it, in the table's own units and ready for fitting."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from srlab.data.formulas import BOUND
from srlab.dncl.config import DecodingConfig
from srlab.dncl.decoding import beam_search, by_form, sample
from srlab.dncl.domains import starts
from srlab.dncl.frames import Frame, frames, reduced_frames
from srlab.dncl.models import TrainedModel
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.simplify import EXPONENTS

VIEWS = 4  # a table is shown with other rows, and with its columns in other orders, up to this many times in all


class _View(NamedTuple):
    frame: Frame
    inputs: list[Expression]  # what stands for each of the model's variables
    points: np.ndarray
    table: np.ndarray  # the inputs of all rows, in the frame


def propose(
    model: TrainedModel,
    X: np.ndarray,
    y: np.ndarray,
    columns: Sequence[int],
    decoding: DecodingConfig,
    rng: np.random.Generator,
    views: int = VIEWS,
) -> Iterator[Expression]:
    """Formulas in `columns`, the likeliest first. Those are no more than the model takes, and none is constant."""
    shown, seen = list(_views(model, np.column_stack([X[:, columns], y]), views, rng)), set()
    for same_rank in zip_longest(*_decode(model, np.stack([view.points for view in shown]), decoding, rng)):
        for (frame, inputs, _, table), decoded in zip(shown, same_rank, strict=True):
            expression = decoded and decoded.substitute(inputs)
            if expression and (key := (id(frame), expression.form, *_decades(expression))) not in seen:
                seen.add(key)
                for start in starts(expression, table):
                    yield from (frame.to_user(reading, columns) for reading in _readings(start))


def _views(model: TrainedModel, points: np.ndarray, views: int, rng: np.random.Generator) -> Iterator[_View]:
    """The table as training showed one: in a frame, on so many rows, and with a filling for the columns it lacks."""
    data, is_reduced, width = model.data, model.frame != "symformer", points.shape[1] - 1
    choices = reduced_frames(points, model.frame == "reduced_and_symformer") if is_reduced else frames(points)
    tables = [np.asfortranarray(frame.to_model(points)[:, :-1]) for frame in choices]
    n_different = math.factorial(width) * max(1, len(points) // data.max_points)
    for turn in range(max(1, min(views // len(choices), n_different))):
        rows = points[rng.choice(len(points), min(len(points), data.max_points), replace=False)]
        rows = np.tile(rows, (-(-data.min_points // len(rows)), 1))  # an encoder may count on that many
        order = np.roll(np.arange(width), turn // 2)[:: (-1) ** turn].tolist()
        inputs = [*map(Expression.variable, order), *[Expression.constant(1.0)] * (data.n_variables - width)]
        # SymFormer's unused variables are uniform noise.
        spare = rng.uniform(-BOUND, BOUND, (len(rows), data.n_variables - width)) * (not is_reduced)
        for frame, table in zip(choices, tables, strict=True):
            scaled = frame.to_model(rows)
            yield _View(frame, inputs, np.column_stack([scaled[:, order], spare, scaled[:, -1]]), table)


def _decades(expression: Expression) -> list[float]:
    """Beams that differ only within these lead to the same fit."""
    return np.arcsinh(expression.constants).round().tolist()


def _decode(
    model: TrainedModel, points: np.ndarray, decoding: DecodingConfig, rng: np.random.Generator
) -> list[list[Expression]]:
    with model.network.read(points) as reading:
        if decoding.strategy == "beam":
            later = 2 * np.arange(len(points)) >= len(points)  # some laws need more starts, and others more forms
            return beam_search(by_form(reading, later), decoding.width)
        return sample(reading, decoding.width, rng, decoding.temperature, decoding.top_k)


def _readings(expression: Expression) -> list[Expression]:
    """The model is surer of a form than of its numbers: as decoded, with its numbers free, and its exponents too."""
    loosened = (expression.fold(_free_leaf, power) for power in (_with_whole_exponent, _with_free_exponent))
    return [expression, *map(_with_coefficients, loosened)]


def _free_leaf(code: int, value: float) -> Expression:
    return Expression([op.CONSTANT if code == op.NUMBER else code], [value])


def _with_whole_exponent(code: int, *operands: Expression) -> Expression:
    """The 6 of x**6 is decoded as some 5.9, which is undefined for negative x."""
    if code == op.POW and not operands[1].variables and len(operands[1]) == 1:
        return Expression.apply(code, operands[0], Expression.number(round(operands[1].values[0]) or 1))
    return Expression.apply(code, *operands)


def _with_free_exponent(code: int, *operands: Expression) -> Expression:
    if code in EXPONENTS:
        return Expression.apply(op.POW, *operands, Expression.constant(EXPONENTS[code]))
    return Expression.apply(code, *operands)


def _with_coefficients(expression: Expression) -> Expression:
    """Each term gets a coefficient, and the sum an offset. They are linear, so they need no good start."""
    one = Expression.constant(1.0)
    terms = [Expression.apply(op.MUL, one, term) for term in _terms(expression) if term.variables]
    return reduce(lambda total, term: Expression.apply(op.ADD, term, total), terms, one)


def _terms(expression: Expression) -> list[Expression]:
    if expression.codes[0] not in (op.ADD, op.SUB, op.NEG):
        return [expression]
    first = expression.subtree(1)
    return _terms(first) + ([] if expression.codes[0] == op.NEG else _terms(expression.subtree(1 + len(first))))
