"""Starting values for a form's constants, from the sizes of the columns and of the target."""

from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.form import Form
from srlab.problem.dataset import Dataset


class _Size(NamedTuple):
    """A subtree's log10 size, as weights on the log10 sizes of the constants and on a final 1. NaN if unknown."""

    weights: np.ndarray
    number: float | None = None  # its value, if it is made of fixed numbers alone


class Guesses:
    """Draws values for a form's constants, of the sizes that they are likely to have, whatever the units.

    This is dimensional analysis with numbers: the terms of a sum are of one size, a function's argument is near 1, and
    the whole is as large as the target. In logarithms these are linear equations, which least squares solves.
    """

    def __init__(self, form: Form, data: Dataset, rng: np.random.Generator) -> None:
        self.rng, frame = rng, data.frame
        scales = (np.abs(frame.low) + np.abs(frame.high)) / 2, frame.widths / 4  # from zero, and from the middle
        self.decades = np.array([_decades(form, sizes, np.abs(data.y).mean()) for sizes in scales])
        self.offsets = _offsets(form, data.X)

    def draw(self, count: int) -> np.ndarray:
        rng, shape = self.rng, (count, self.decades.shape[1])
        centres = self.decades[rng.integers(2, size=count)]
        widths = rng.choice([0.4, 1.0, 2.0], (count, 1))
        values = rng.choice([-1.0, 1.0], shape) * 10 ** np.clip(centres + widths * rng.normal(size=shape), -300, 300)
        for constant, places in self.offsets.items():
            near = rng.choice(places, count) + places.std() * rng.choice([0.01, 1.0], count) * rng.normal(size=count)
            values[:, constant] = np.where(rng.random(count) < 0.5, near, values[:, constant])
        return values

    def oddness(self, values: np.ndarray) -> float:
        """Decides among equal fits, such as a width and its negative, or a frequency and its aliases."""
        decades = np.log10(np.maximum(np.abs(values), 1e-300))
        return float(np.abs(decades - self.decades[1]).sum() + 0.5 * np.count_nonzero(values < 0))


def _decades(form: Form, column_sizes: np.ndarray, target_size: float) -> np.ndarray:
    basis = np.eye(len(form.names) + 1)
    zeros = [0 * basis[-1]]  # sums of weights that should vanish

    def known(size: float) -> np.ndarray:
        return basis[-1] * (np.log10(size) if 0 < size < np.inf else np.nan)

    def leaf(code: int, value: float) -> _Size:
        if not op.is_column(code):
            return _Size(known(abs(value)), value)
        place = code - op.VARIABLE
        return _Size(known(column_sizes[place]) if place < form.width else basis[place - form.width])

    def operator(code: int, *operands: _Size) -> _Size:
        if all(operand.number is not None for operand in operands):
            return leaf(op.NUMBER, float(op.OPERATORS[code].function(*(operand.number for operand in operands))))
        left, right = operands[0].weights, operands[-1].weights
        if (rule := op.OPERATORS[code].units) == "same":
            zeros.append(left - right)
            return _Size(right if np.isnan(left).any() else left)
        if rule in ("product", "quotient"):
            return _Size(left + right if rule == "product" else left - right)
        if (power := operands[-1].number if code == op.POW else op.OPERATORS[code].exponent) is not None:
            return _Size(left * power)
        zeros.append(right)
        return _Size(known(np.nan if code == op.POW else 1.0))

    expression = form.expression
    for node in reversed(expression.nodes(op.POW)):  # a free exponent is near 1
        base, exponent = expression.operands(node)
        if exponent.variables and exponent.variables[0] >= form.width:
            expression = expression.replace(node, base)
    zeros.append(expression.fold(leaf, operator).weights - known(target_size))
    system = np.array([row for row in zeros if np.isfinite(row).all()])
    return np.linalg.lstsq(system[:, :-1], -system[:, -1])[0]


def _offsets(form: Form, X: np.ndarray) -> dict[int, np.ndarray]:
    """For a constant that shifts data, as in x - c: the values at which it would cancel some row."""
    expression, offsets = form.expression, {}
    for node in expression.nodes(op.ADD, op.SUB):
        left, right = expression.operands(node)
        for shift, data in [(left, right), (right, left)]:
            constant = int(shift.codes[0]) - op.VARIABLE - form.width
            if constant >= 0 and data.variables and data.variables[-1] < form.width:
                offsets[constant] = data(X) * (1 if expression.codes[node] == op.SUB else -1)
    return offsets
