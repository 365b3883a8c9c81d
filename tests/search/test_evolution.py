import numpy as np
import pytest
from solving import problem_of

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.scoring.constraints import Operators
from srlab.scoring.scorer import Scorer
from srlab.search.evolution.population import Population
from srlab.search.evolution.views import View
from srlab.search.proposers.evolution import Evolution
from srlab.search.schedule import Plan, Schedule
from srlab.search.state import Budget, Search

X = np.random.default_rng(0).uniform(0.2, 1.0, (200, 3))
SIGNED = np.random.default_rng(1).uniform(-5, 5, (300, 3))


def started(X, y, for_law=True, weights=None, constraints=(), population=None):
    population, count = population or Population(constraints), X.shape[1]
    roots = np.ones(len(y)) if weights is None else weights
    population.start(View(X, y, roots, range(count), np.ones(count), for_law, 0.01), np.random.default_rng(0))
    return population


def best(population):
    return population.best[np.argmin(population.merits(0.01))]


def members(population):
    return [population.written(member) for member in population.best if member["size"]]


def miss(population, X, y):
    return np.abs(population.written(best(population))(X) - y).max() / np.ptp(y)


def searched(X, y, evaluations, **question):
    problem = problem_of(X, y, **question)
    search = Search(
        Scorer(problem, problem.likelihoods[0]), Budget(max_evaluations=evaluations), np.random.default_rng(0)
    )
    list(Schedule(search, Plan([Evolution])).run())
    return search


@pytest.mark.parametrize("code", range(op.CONSTANT), ids=[operator.name for operator in op.OPERATORS])
def test_each_operator_has_its_values_and_slopes_in_single_precision(code):
    def formula(*operands):
        inner = Expression.apply(code, *(parse(one, "abc") for one in operands[: op.arity(code)]))
        return parse("1/(a + 3)", "a").substitute([inner])

    y = formula("0.3*a + 0.6*b", "0.7*c + 0.2")(X)
    population = started(X, y, for_law=False)
    population.work["rate"] = 1e-9
    population.plant(formula("0.31*a + 0.59*b", "0.69*c + 0.21"))
    assert miss(population, X, y) < 2e-4


def random_tree(rng, depth):
    if not depth or rng.random() < 0.15:
        number = Expression.constant(rng.choice([1.0, -1.0, 2.0, 0.7, -1.3]))
        return Expression.variable(rng.integers(3)) if rng.random() < 0.7 else number
    code = rng.choice(
        [op.ADD, op.SUB, op.MUL, op.DIV] * 2 + [op.NEG, op.SQUARE, op.INV, op.SQRT, op.SIN, op.EXP, op.LOG]
    )
    return Expression.apply(code, *(random_tree(rng, depth - 1) for _ in range(op.arity(code))))


def test_simplifying_keeps_a_formulas_values():
    rng, population, misses = np.random.default_rng(0), Population(()), []
    for _ in range(600):
        y = (tree := random_tree(rng, 4))(X)
        if np.isfinite(y).all() and np.abs(y).max() < 50 and np.ptp(y) > 0.1:
            started(X, y, population=population).plant(tree)
            if population.work["highest"] > population.view.constant_cost:  # or else a part cancels, and it is refused
                misses.append(miss(population, X, y))
    assert len(misses) > 150 and max(misses) < 1e-3


def test_formulas_that_algebra_makes_equal_have_one_key():
    def key(text):
        formula = parse(text, "abc")
        population = started(X, formula(X))
        population.plant(formula)
        return best(population)["key"]

    assert key("sin(a*(b + c)) + 2*a/b") == key("a*(1/b)*7 - sin(c*a + a*b)")
    assert len({key(text) for text in ("sin(a - b)", "sin(a + b)", "cos(a + b)", "sin(a/b)", "sin(b/a)")}) == 5


@pytest.mark.parametrize(("unit", "origin"), [(1.0, 0.0), (1e-30, 0.0), (1e4, 1.7e9)])
def test_it_finds_a_law_with_a_pole_in_any_units(unit, origin):
    a, b, c = SIGNED.T
    y = 1e40 * (a * b + 2.5 * c / (a - 1.3))
    population = started(table := SIGNED * unit + [origin, 0, 0], y)
    population.breed(1.5e8)
    assert miss(population, table, y) < 1e-3


def test_a_model_has_no_pole_amid_its_rows():
    rows = SIGNED[np.abs(SIGNED[:, 0] - 1) > 0.5]
    population = started(rows, y := 1 / (rows[:, 0] - 1), for_law=False)
    population.breed(5e7)
    between = np.column_stack([np.linspace(0.5, 1.5, 1000), np.ones((1000, 2))])
    assert miss(population, rows, y) < 0.3
    assert max(np.abs(member(between)).max() for member in members(population)) < 20


def test_rows_of_little_weight_count_for_little():
    y, spoiled = X[:, 0] * X[:, 1], np.arange(len(X)) % 2
    population = started(X, y + spoiled * X[:, 2], for_law=False, weights=1e-6**spoiled)
    population.breed(1e7)
    assert miss(population, X, y) < 1e-3


def test_it_uses_only_the_operators_that_are_allowed():
    allowed = Operators(frozenset({op.ADD, op.MUL, op.COS}))
    population = started(X, np.exp(X[:, 0]) / X[:, 1], for_law=False, constraints=[allowed])
    population.breed(3e7)
    assert len(found := members(population)) > 10 and all(map(allowed.allows, found))


def test_alone_it_hands_over_an_exact_law_without_the_abs_that_it_searched_with():
    a, b, c = np.abs(SIGNED.T)
    search = searched(np.column_stack([a, a + b, c]), 1.7 * np.sqrt(b) + c * np.cos(a), 3000)
    assert search.is_exact() and not search.best.expression.nodes(op.ABS)


def test_a_seed_repeats_on_a_wide_and_noisy_table():
    wide = np.random.default_rng(0).normal(size=(150, 120)).round(3)
    y = (np.sin(2 * wide[:, 110]) + wide[:, 7] + 0.1 * np.random.default_rng(1).normal(size=150)).round(3)
    first, second = (searched(wide, y, 600).best.expression for _ in range(2))
    assert first == second and first.variables == (7, 110)
