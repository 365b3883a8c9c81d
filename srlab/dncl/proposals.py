"""From a table to the model's formulas for it, in the table's own units and ready for fitting."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import zip_longest

import numpy as np

from srlab.data.formulas import BOUND
from srlab.dncl.config import DecodingConfig
from srlab.dncl.decoding import beam_search, sample
from srlab.dncl.frames import Frame, frames, reduced_frames
from srlab.dncl.models import TrainedModel
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.simplify import EXPONENTS

VIEWS = 4  # a long table is shown in several samples of its rows, up to this many views in all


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
    tables = list(_views(model, np.column_stack([X[:, columns], y]), views, rng))
    n_spare = model.data.n_variables - len(columns)
    without_spare = [*map(Expression.variable, range(len(columns))), *[Expression.constant(1.0)] * n_spare]
    seen = set()
    for same_rank in zip_longest(*_decode(model, np.stack([shown for _, shown in tables]), decoding, rng)):
        for (frame, _), expression in zip(tables, same_rank, strict=True):
            if expression and (key := (id(frame), expression.form, *_decades(expression))) not in seen:
                seen.add(key)
                for reading in _readings(expression.substitute(without_spare)):
                    yield frame.to_user(reading, columns)


def _views(
    model: TrainedModel, points: np.ndarray, views: int, rng: np.random.Generator
) -> Iterator[tuple[Frame, np.ndarray]]:
    """The table as training showed one: in a frame, on so many rows, and with a filling for the columns it lacks."""
    data, is_reduced, width = model.data, model.frame != "symformer", points.shape[1] - 1
    choices = reduced_frames(points, model.frame == "reduced_and_symformer") if is_reduced else frames(points)
    n_samples = max(1, min(views // len(choices), len(points) // data.max_points))
    for _ in range(n_samples):
        shown = points[rng.choice(len(points), min(len(points), data.max_points), replace=False)]
        shown = np.tile(shown, (-(-data.min_points // len(shown)), 1))  # an encoder may count on that many
        # SymFormer's unused variables are uniform noise.
        spare = rng.uniform(-BOUND, BOUND, (len(shown), data.n_variables - width)) * (not is_reduced)
        for frame in choices:
            yield frame, np.insert(frame.to_model(shown), [width] * spare.shape[1], spare, axis=1)


def _decades(expression: Expression) -> list[float]:
    """Beams that differ only within these lead to the same fit."""
    return np.arcsinh(expression.constants).round().tolist()


def _decode(
    model: TrainedModel, points: np.ndarray, decoding: DecodingConfig, rng: np.random.Generator
) -> list[list[Expression]]:
    with model.network.read(points) as reading:
        if decoding.strategy == "beam":
            return beam_search(reading, decoding.width)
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
