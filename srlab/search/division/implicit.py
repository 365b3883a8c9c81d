"""One attempt at an implicit relation: for one function of the target, and one choice of atoms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.search.division.algebra import solutions
from srlab.search.division.frames import Aim
from srlab.search.division.relations import EXACT, Relation
from srlab.search.state import Search

ROWS_EACH, MIN_ROWS = 3.5, 40  # for each monomial, and in all
STEPS, MIN_SIZE = 14, 10
COLUMN_COST, ATOM_COST = 1.0, 0.7  # the second for each node
# In fits: of a step, of one cell of a factorisation, and of one neighbour at one row.
STEP_COST, SOLVE_COST, MOVE_COST = 8.0, 1.5e-5, 3e-6
ATOM_WORK = 0.2
KEPT, MAX_SIZE = 2, 90  # relations of an attempt; nodes


class Kind(NamedTuple):
    power: int  # t is the unknown to this power
    degree: int  # of the relation, in t
    through: Callable[[Aim], Aim | None] = lambda aim: aim  # a function of the unknown that takes its place


def attempt(
    search: Search, aim: Aim, kind: Kind, columns: Sequence[int], functions: Sequence[Expression], size: int
) -> Iterator[list[Expression]]:
    """Yields after each step, and then the formulas. The set grows to `size`, so that short relations show first."""
    target = aim.values**kind.power
    usable = np.flatnonzero((np.abs(target) > 1e-150) & (np.abs(target) < 1e150))
    if len(usable) < max(MIN_ROWS, len(target) / 4):
        return
    rows = search.rng.permutation(usable)[: max(2 * MIN_ROWS, int(ROWS_EACH * size))]
    X, size = np.asfortranarray(search.X[rows]), min(size, int(len(rows) / ROWS_EACH))
    known = {atom: atom(X) for atom in map(Expression.variable, columns)} | _new(functions, X, columns)
    search.budget.screened += ATOM_WORK * len(known)
    atoms, table = list(known), np.vstack([target[rows], *known.values()])
    costs = np.array([0, *(COLUMN_COST if len(atom) == 1 else ATOM_COST * (1 + len(atom)) for atom in atoms)])
    with suppress(np.linalg.LinAlgError, ArithmeticError):  # values past all doubles
        relation = Relation(table, costs, len(columns), kind.degree, 2 * size // 3, search.rng)
        for own in np.minimum(size, np.linspace(size / 2, 1.5 * size, min(STEPS, size // 3)).astype(int)).tolist():
            if not relation.error > EXACT:
                break
            relation.step(own)
            search.budget.screened += STEP_COST + len(rows) * own * (SOLVE_COST * own + MOVE_COST * len(relation.moves))
            yield []
        search.budget.screened += 4 * STEP_COST
        is_exact = relation.error <= EXACT
        variables = list(map(Expression.variable, range(X.shape[1])))
        for polynomial in relation.sparse()[:KEPT]:
            formulas = (aim.frame.substitute([*variables, u]) for u in solutions(polynomial, atoms, kind.power))
            yield _closest(search, [one for one in dict.fromkeys(map(canonical, formulas)) if len(one) <= MAX_SIZE])
        if is_exact and size > MIN_SIZE and not search.is_exact():  # so many monomials can imitate any law
            yield from attempt(search, aim, kind, columns, functions, size // 2)


def _new(functions: Sequence[Expression], X: np.ndarray, columns: Sequence[int]) -> dict[Expression, np.ndarray]:
    """Those that are defined, vary, and are no multiple of a column or of an earlier one."""
    found: dict[bytes, tuple[Expression, np.ndarray]] = {}
    for atom in (*map(Expression.variable, columns), *functions):
        values = atom(X)
        if 1e-9 * (size := np.abs(values).max()) < np.ptp(values) and size < 1e100 and np.median(np.abs(values)) > 0:
            found.setdefault((values[:12] / size * np.sign(values[0])).round(9).tobytes(), (atom, values))
    return dict(found.values())


def _closest(search: Search, formulas: list[Expression]) -> list[Expression]:
    """A wrong sign or branch is not worth a fit."""
    search.budget.screened += len(formulas)
    errors = np.nan_to_num([np.mean(np.abs(one(search.X) - search.y)) for one in formulas], nan=np.inf, posinf=np.inf)
    bar = 2 * errors.min(initial=np.inf) + 1e-9 * np.abs(search.y).mean()
    return [one for one, error in zip(formulas, errors, strict=True) if error < bar]
