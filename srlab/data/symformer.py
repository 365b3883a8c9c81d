"""SymFormer's generator."""

from functools import cache
from itertools import combinations, product

import numpy as np

from srlab.data.algebra import canonical_forms
from srlab.data.expressions import Expressions
from srlab.data.formulas import BOUND, MAX_TARGET, BulkGenerator, Formulas
from srlab.data.trees import TreeSampler
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.jit import compiled
from srlab.expr.kernels import BLOCK, evaluate, workspace
from srlab.registry import register_generator

CONSTANT_RANGE = (1e-10, 1e5)
PROBE_DRAWS, PROBE_POINTS = 4, 500
FIRST_PROBES = 16  # most failures show within a few points
TREES_PER_FORMULA = 2.1  # the rules reject the rest
_FULL, _NEGATIVE, _POSITIVE = (-BOUND, BOUND), (-BOUND, 0.0), (0.0, BOUND)


@register_generator("symformer")
class SymFormerGenerator(BulkGenerator):
    """Random trees in canonical form, kept under SymFormer's rules, on the first interval where they are defined.

    `expand` multiplies out, as SymFormer does. `one_sided` is the chance that half-intervals are tried first, which
    shows the model ordinary formulas on positive data; SymFormer never does that.
    """

    def __init__(self, n_variables: int, max_operators: int = 10, expand: bool = False, one_sided: float = 0.0) -> None:
        if max_operators < 1:
            raise InputError(f"the generator's max_operators must be at least 1, but is {max_operators}")
        if not 0 <= one_sided <= 1:
            raise InputError(f"the generator's one_sided is a probability, but is {one_sided}")
        self.n_variables, self.max_operators = n_variables, max_operators
        self.expand, self.one_sided = expand, one_sided
        self.trees = TreeSampler(n_variables, max_operators)
        # The same probe points judge every formula, so that the choice of formulas is free of the stream of points.
        self.probes = np.random.default_rng(0).random((PROBE_DRAWS, n_variables, PROBE_POINTS))

    def candidates(self, count: int, rng: np.random.Generator) -> Formulas:
        n_operators = rng.integers(1, self.max_operators, round(TREES_PER_FORMULA * count), endpoint=True)
        forms = canonical_forms(self.trees.many(n_operators, rng), self.expand)
        kept = _has_constants_in_range(forms) & ~(_is_linear(forms) & (n_operators > 1))
        return self._placed(forms[kept], rng.random(kept.sum()) < self.one_sided)

    def _placed(self, forms: Expressions, positive_first: np.ndarray) -> Formulas:
        """Those that have a usable box."""
        used, usable = forms.used(self.n_variables), np.zeros(len(forms), bool)
        n_used = used.sum(1)
        low, high = np.where(positive_first[:, None], 0.0, np.full(used.shape, -BOUND)), np.full(used.shape, BOUND)
        for n, first in set(zip(n_used.tolist(), positive_first.tolist(), strict=True)) - {(0, False), (0, True)}:
            rows, boxes = np.flatnonzero((n_used == n) & (positive_first == first)), _boxes(n, first)
            alike, columns = forms[rows], used[rows].nonzero()[1].reshape(-1, n).copy()
            chosen = _first_usable_boxes(alike.codes, alike.values, alike.lengths, columns, boxes, self.probes)
            usable[rows] = chosen >= 0
            low[rows[:, None], columns], high[rows[:, None], columns] = boxes[chosen].transpose(2, 0, 1)
        return Formulas(forms, low, high, np.zeros(used.shape, bool))[usable]


def _has_constants_in_range(forms: Expressions) -> np.ndarray:
    (smallest, largest), sizes = CONSTANT_RANGE, np.abs(forms.values)
    return ~forms.any((sizes != 0) & ~((smallest <= sizes) & (sizes < largest)))


def _is_linear(forms: Expressions) -> np.ndarray:
    """In canonical form, a linear formula only adds, and multiplies by numbers that stand first."""
    codes, following = forms.codes, np.roll(forms.codes, -1)
    scales = (codes == op.MUL) & ((following == op.CONSTANT) | (following == op.NUMBER))
    return ~forms.any(~(op.is_leaf(codes) | scales | (codes == op.ADD) | (codes == op.SUB) | (codes == op.NEG)))


@cache
def _boxes(n_variables: int, positive_first: bool) -> np.ndarray:
    """(boxes, variables, 2), the least restricted first. Of the 3**n, those that halve at most two sides, or all."""
    boxes = [(_POSITIVE,) * n_variables] if positive_first else []
    for n_halved in range(min(n_variables, 2) + 1):
        for halves in product((_NEGATIVE, _POSITIVE), repeat=n_halved):
            for halved in combinations(reversed(range(n_variables)), n_halved):
                sides = dict(zip(reversed(halved), halves, strict=True))
                boxes.append(tuple(sides.get(variable, _FULL) for variable in range(n_variables)))
    return np.array(list(dict.fromkeys([*boxes, (_NEGATIVE,) * n_variables, (_POSITIVE,) * n_variables])))


@compiled
def _first_usable_boxes(
    codes: np.ndarray, values: np.ndarray, lengths: np.ndarray, used: np.ndarray, boxes: np.ndarray, probes: np.ndarray
) -> np.ndarray:
    """The first box with a draw whose every value is finite and bounded; -1 if there is none or the formula is flat."""
    n_draws, n_variables, n_points = probes.shape
    chosen, columns, y, end = np.empty(len(lengths), np.int64), np.empty((n_variables, BLOCK)), np.empty(BLOCK), 0
    for row in range(len(lengths)):
        start, end, chosen[row], work = end, end + lengths[row], -1, workspace(lengths[row])
        for attempt in range(len(boxes) * n_draws):
            box, draw = divmod(attempt, n_draws)
            lowest, highest, usable, done = np.inf, -np.inf, True, 0
            while usable and done < n_points:
                n = min(BLOCK if done else FIRST_PROBES, n_points - done)
                for k in range(used.shape[1]):
                    column, low, high = used[row, k], boxes[box, k, 0], boxes[box, k, 1]
                    for r in range(n):
                        columns[column, r] = low + (high - low) * probes[draw, column, np.uint64(done + r)]
                evaluate(codes[start:end], values[start:end], columns, y[:n], work)
                for r in range(n):
                    usable &= bool(abs(y[r]) <= MAX_TARGET)
                    lowest, highest = min(lowest, y[r]), max(highest, y[r])
                done += n
            if usable:
                chosen[row] = box if highest - lowest > 1e-8 + 1e-5 * abs(highest) else -1
                break
    return chosen
