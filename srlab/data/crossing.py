"""New sums from the terms of a file's formulas. A field's laws share their terms more often than their whole form."""

from collections.abc import Sequence

import numpy as np

from srlab.data.expressions import Expressions
from srlab.data.listing import Line
from srlab.expr import operators as op
from srlab.expr.expression import Expression

PROBES = 64
MOST_BORROWED = 48  # terms that one line may take from others, so that a long file costs no square
KEPT = 0.5  # the chance that a line's own term stays
BORROWED = (0.0, 0.45, 0.4, 0.15)  # the chances of none, one, two and three terms from other lines
SPREAD = 3.0  # a borrowed term is up to this much larger or smaller than the line's own


def terms_of(expression: Expression) -> list[Expression]:
    """Each with its sign."""
    code = expression.codes[0]
    if code not in (op.ADD, op.SUB, op.NEG):
        return [expression]
    first = expression.subtree(1)
    last = terms_of(first if code == op.NEG else expression.subtree(1 + len(first)))
    signed = last if code == op.ADD else [Expression.apply(op.NEG, term) for term in last]
    return signed if code == op.NEG else terms_of(first) + signed


def borrowed_terms(lines: Sequence[Line]) -> list[list[Expression]]:
    """For each line, the other lines' terms whose variables it has by name, in its columns and of its terms' size."""
    rng, terms = np.random.default_rng(0), [terms_of(line.expression) for line in lines]
    offered = [
        (row, term, {lines[row].names[column] for column in term.variables})
        for row, own in enumerate(terms)
        for term in own
        if term.variables
    ]
    found = []
    for row, line in enumerate(lines):
        X, names = rng.uniform(line.low, line.high, (PROBES, len(line.names))), set(line.names)
        usual = np.median([_size(term(X)) for term in terms[row]])
        fitting = [(lines[other], term) for other, term, needed in offered if other != row and needed <= names]
        chosen = [fitting[int(place)] for place in rng.permutation(len(fitting))[:MOST_BORROWED]]
        moved = [_moved(source, term, line) for source, term in chosen]
        sized = [(term, _size(term(X))) for term in moved]
        found.append([_times(usual / size, term) for term, size in sized if 0 < size < np.inf and 0 < usual < np.inf])
    return found


def crossed(own: Sequence[Expression], borrowed: Sequence[Expression], rng: np.random.Generator) -> Expression:
    """Some of a line's own terms, and at least one of the others."""
    chosen = rng.permutation(len(borrowed))[: rng.choice(len(BORROWED), p=BORROWED)]
    terms = [term for term in own if rng.random() < KEPT] or [own[int(rng.integers(len(own)))]]
    terms += [_times(SPREAD ** rng.uniform(-1, 1), borrowed[int(place)]) for place in chosen]
    nodes, n_signs = Expressions.of(terms), len(terms) - 1
    return Expression(np.r_[[op.ADD] * n_signs, nodes.codes], np.r_[np.zeros(n_signs), nodes.values])


def _moved(source: Line, term: Expression, line: Line) -> Expression:
    places = {name: place for place, name in enumerate(line.names)}
    return term.substitute([Expression.variable(places.get(name, 0)) for name in source.names])


def _times(factor: float, term: Expression) -> Expression:
    return Expression.apply(op.MUL, Expression.constant(factor), term)


def _size(values: np.ndarray) -> float:
    """NaN if the term is undefined anywhere."""
    return float(np.abs(values).mean())
