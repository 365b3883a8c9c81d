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
from srlab.expr.jit import compiled, compiled_apart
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
        # Every list of boxes that a formula can need, end to end, by positive_first and by its number of variables.
        most = min(n_variables, max_operators + 1)
        lists = [_boxes(n, first).reshape(-1, 2) for first in (False, True) for n in range(1, most + 1)]
        ends = np.cumsum([len(sides) for sides in lists])
        self.sides, self.spans = np.vstack(lists), np.column_stack([np.r_[0, ends[:-1]], ends]).reshape(2, most, 2)

    def candidates(self, count: int, rng: np.random.Generator) -> Formulas:
        n_trees = round(TREES_PER_FORMULA * count + 2 * count**0.5)
        n_operators = rng.integers(1, self.max_operators, n_trees, endpoint=True)
        forms = canonical_forms(self.trees.many(n_operators, rng), self.expand)
        return self._placed(forms, n_operators, rng.random(n_trees) < self.one_sided)

    def _placed(self, forms: Expressions, n_operators: np.ndarray, positive_first: np.ndarray) -> Formulas:
        """Those that obey the rules and have a usable box."""
        low, high = np.full((len(forms), self.n_variables), -BOUND), np.full((len(forms), self.n_variables), BOUND)
        low[positive_first] = 0
        nodes, boxes = (forms.codes, forms.values, forms.lengths), (self.sides, self.spans, self.probes)
        usable = np.empty(len(forms), bool)
        _place_all(*nodes, n_operators, positive_first, *boxes, low, high, usable)
        return Formulas(forms, low, high, np.zeros(low.shape, bool))[usable]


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
def _place_all(
    codes: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    n_operators: np.ndarray,
    positive_first: np.ndarray,
    sides: np.ndarray,
    spans: np.ndarray,
    probes: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    usable: np.ndarray,
) -> None:
    end, used = 0, np.empty(low.shape[1], np.int64)
    for row in range(len(lengths)):
        start, end, usable[row] = end, end + lengths[row], False
        n_used = _find_variables(codes[start:end], used)
        if n_used and _obeys_rules(codes[start:end], values[start:end], n_operators[row]):
            first, last = spans[int(positive_first[row]), n_used - 1]
            box = _first_usable_box(codes[start:end], values[start:end], used[:n_used], sides[first:last], probes)
            usable[row] = box >= 0
            for k in range(n_used if usable[row] else 0):
                low[row, used[k]], high[row, used[k]] = sides[first + box + k, 0], sides[first + box + k, 1]


@compiled_apart
def _find_variables(codes: np.ndarray, used: np.ndarray) -> int:
    count = 0
    for column in range(len(used)):
        used[count], is_read = column, False
        for code in codes:
            is_read |= code == op.VARIABLE + column
        count += is_read
    return count


@compiled_apart
def _obeys_rules(codes: np.ndarray, values: np.ndarray, n_operators: int) -> bool:
    """In canonical form, a linear formula only adds, and multiplies by numbers that stand first."""
    is_linear = True
    for node in range(len(codes)):
        code = codes[node]
        if values[node] != 0 and not CONSTANT_RANGE[0] <= abs(values[node]) < CONSTANT_RANGE[1]:
            return False
        scales = code == op.MUL and (codes[node + 1] == op.CONSTANT or codes[node + 1] == op.NUMBER)
        is_linear &= op.is_leaf(code) or scales or code in (op.ADD, op.SUB, op.NEG)
    return n_operators == 1 or not is_linear


@compiled_apart
def _first_usable_box(
    codes: np.ndarray, values: np.ndarray, used: np.ndarray, sides: np.ndarray, probes: np.ndarray
) -> int:
    """Where the first box starts that has a draw with only finite, bounded values; -1 if none, or if it is flat."""
    n_draws, n_variables, n_points = probes.shape
    columns, y, work = np.empty((n_variables, BLOCK)), np.empty(BLOCK), workspace(len(codes))
    for box in range(0, len(sides), len(used)):
        for draw in range(n_draws):
            lowest, highest, usable, done = np.inf, -np.inf, True, 0
            while usable and done < n_points:
                n = min(BLOCK if done else FIRST_PROBES, n_points - done)
                for k in range(len(used)):
                    column, low, high = used[k], sides[box + k, 0], sides[box + k, 1]
                    for r in range(n):
                        columns[column, r] = low + (high - low) * probes[draw, column, np.uint64(done + r)]
                evaluate(codes, values, columns, y[:n], work)
                for r in range(n):
                    usable &= bool(abs(y[r]) <= MAX_TARGET)
                    lowest, highest = min(lowest, y[r]), max(highest, y[r])
                done += n
            if usable:
                return box if highest - lowest > 1e-8 + 1e-5 * abs(highest) else -1
    return -1
