import numpy as np
import pytest
from solving import problem_of

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.scoring.scorer import Scorer
from srlab.search.division import frames
from srlab.search.division.algebra import solutions
from srlab.search.division.implicit import Kind, attempt
from srlab.search.division.phases import phase
from srlab.search.division.smaller import divided
from srlab.search.division.surrogate import Surrogate
from srlab.search.division.symmetry import separate, substitution
from srlab.search.proposers.division import Division, Inner
from srlab.search.proposers.pursuit import Pursuit
from srlab.search.schedule import Plan, Schedule
from srlab.search.state import Budget, Search

POSITIVE = np.random.default_rng(0).uniform(1, 3, (500, 4))
SIGNED = np.random.default_rng(1).uniform(-6, 6, (500, 4))
EVERY = range(4)

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.fixture
def quietly():
    with np.errstate(all="ignore"):  # as in any search
        yield


def formula(text):
    return parse(text, ["a", "b", "c", "d", "u"])


def search_of(law, X, evaluations=np.inf, noise=0.0, **question):
    y = formula(law)(X) + noise * np.random.default_rng(2).standard_normal(len(X))
    problem = problem_of(X, y, **question)
    budget = Budget(max_evaluations=evaluations)
    return Search(Scorer(problem, problem.likelihoods[0]), budget, np.random.default_rng(0))


def finished(search, steps):
    for found in steps:
        search.score_all(found or ())
        if search.is_exact() or search.budget.spent():
            break
    return search


def surrogate(search):
    law = Surrogate(search, EVERY)
    list(law.learn())
    return law, search.X[law.rows[:150]]


@pytest.mark.parametrize(
    ("law", "X", "kind", "atoms"),
    [
        ("(a*b - 2.5*c)/(a*d + b**2 + 0.7)", SIGNED, Kind(1, 1), []),
        ("a*sqrt(b/c + d**2)", SIGNED**2 + 0.1, Kind(2, 1), []),
        ("(sqrt(b**2 + 4*a*c) - b)/(2*a)", POSITIVE, Kind(1, 2), []),
        ("a/(b + c*cos(d))", POSITIVE, Kind(1, 1), ["sin(d)", "cos(d)", "cos(a)"]),
        ("exp(a/(b + c*d))", POSITIVE, Kind(1, 1, frames.logarithm), []),
        ("log(a + b/c)", POSITIVE, Kind(1, 2, frames.exponential), []),
    ],
)
def test_an_implicit_relation_gives_the_law(law, X, kind, atoms):
    search = search_of(law, X)
    finished(search, attempt(search, kind.through(frames.whole(search)), kind, EVERY, [*map(formula, atoms)], 66))
    assert search.is_exact()
    assert len(search.best.expression) <= len(formula(law)) + 6


def test_noise_has_no_long_relation():
    search = search_of("a", POSITIVE, noise=1.0)
    found = [one for step in attempt(search, frames.whole(search), Kind(1, 1), EVERY, [], 66) for one in step]
    assert all(len(one.constants) <= 6 for one in found)


def test_a_relation_is_factored_and_rid_of_a_factor_without_the_target():
    relation = {}  # (a + 3)*(t*(a - b) - 2*(a + b)**2)
    inner = {(1, 1, 0): 1, (1, 0, 1): -1, (0, 2, 0): -2, (0, 1, 1): -4, (0, 0, 2): -2}
    for (t, a, b), value in inner.items():
        for power, factor in (1, 1.0), (0, 3.0):
            relation[t, a + power, b] = relation.get((t, a + power, b), 0) + value * factor
    [found] = solutions(relation, [formula("a"), formula("b")], 1)
    assert canonical(found) == canonical(formula("2*(a + b)**2/(a - b)"))


def test_plain_terms_are_peeled_off_and_the_rough_ones_stay():
    search = search_of("a*b - c + 0.01*sqrt(a + d)", POSITIVE)
    search.score(formula("1.0*a*b - 1.0*c + 1.0*d + 1.0"))
    assert frames.peeled(search).values == pytest.approx(formula("0.01*sqrt(a + d)")(POSITIVE))


def test_a_subtree_s_wanted_values_are_solved_for_through_the_rest():
    search = search_of("a + b*tanh(c/(c + d))", POSITIVE)
    search.score(formula("a + b*tanh(0.3*sqrt(c/d) + 0.2)"))
    assert frames.within(search).values == pytest.approx(formula("c/(c + d)")(POSITIVE), rel=1e-9)


@pytest.mark.parametrize(("law", "count"), [("a*b*atan(b*c/d)", 1), ("sqrt(a)*exp(sin(b - c)/d)", 2)])
def test_a_substitution_removes_columns(law, count):
    search = search_of(law, POSITIVE)
    factor, arguments = substitution(*surrogate(search), EVERY)
    assert len(arguments) == count
    # What is left of the law has no slope along the ways that keep the arguments as they are.
    rest = Expression.apply(op.DIV, formula(law), factor)
    slopes = [
        [(one(POSITIVE[:1] + h) - one(POSITIVE[:1] - h))[0] for h in 1e-5 * np.eye(4)] for one in (rest, *arguments)
    ]
    assert np.linalg.matrix_rank(np.array(slopes) / 1e-5, tol=1e-6) == count


def test_a_law_without_symmetry_has_no_substitution():
    assert substitution(*surrogate(search_of("a*b + sin(c)*d**2 + exp(a - d) + c/(1 + b)", POSITIVE)), EVERY) is None


@pytest.mark.parametrize(("sign", "code", "other"), [("+", op.ADD, op.MUL), ("*", op.MUL, op.ADD)])
def test_parts_in_separate_columns_are_told_apart(sign, code, other):
    law, X = surrogate(search_of(f"(a + c**2 + a*c) {sign} (b*d + exp(d/2))", POSITIVE))
    assert sorted(separate(law, X, EVERY, code)) == [[0, 2], [1, 3]]
    assert len(separate(law, X, EVERY, other)) == 1


@pytest.mark.parametrize("law", ["a*log(1 + b*c/d)/c", "(a + c**2)*(d + sin(b))"])
def test_the_smaller_problems_give_the_law(law):
    search = search_of(law, POSITIVE, 12_000)
    assert finished(search, divided(search, EVERY, Plan([Pursuit]), Inner)).is_exact()


def test_the_phase_of_a_wave_in_several_columns_is_found_and_none_in_noise():
    search = search_of("sin(a*b - c + d + 0.4)", SIGNED, noise=0.3)
    noise = np.random.default_rng(3).standard_normal(len(SIGNED))
    assert np.abs(phase(search, search.y, noise, EVERY)(SIGNED)) == pytest.approx(
        np.abs(formula("a*b - c + d")(SIGNED))
    )
    assert phase(search, noise, noise, EVERY) is None


def run(search):
    return finished(search, Schedule(search, Plan([Division])).run())


def test_the_proposer_repeats_exactly():
    first, second = (run(search_of("(a + b*cos(c))/(a*d - cos(c))", SIGNED, 4000)) for _ in range(2))
    assert first.is_exact()
    assert (first.best, first.budget.evaluations) == (second.best, second.budget.evaluations)


@pytest.mark.parametrize(
    "X",
    [
        np.round(SIGNED),
        np.column_stack([POSITIVE[:, :2], POSITIVE[:, 0], np.ones(len(POSITIVE))]),
        POSITIVE * [1, 1, 1e200, 1e-200],
    ],
    ids=["zeros", "twin and constant columns", "extreme sizes"],
)
def test_awkward_columns_end_in_an_answer(X):
    search = search_of("erf(a/4)*atan(b)", X, 2000)
    constant = search.best
    assert run(search).best.score <= constant.score
    assert search.budget.evaluations < 3000
