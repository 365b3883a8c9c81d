"""Formulas scored a second by evolution and by Operon, on one core and 1,000 rows.

pip install pyoperon==0.6.2
python experiments/solver/evolution_speed.py

First both score the very same formulas, on all rows and with no shortcut. They are those of 25 to 35 nodes that Operon
has bred, counted its way: a column with its coefficient is one node. Then each runs its whole loop, as in a search.
"""

import time
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import pyoperon
from pyoperon.sklearn import SymbolicRegressor

from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.search.evolution.fitting import fit
from srlab.search.evolution.memory import FORMULA, ROOM
from srlab.search.evolution.population import Population
from srlab.search.evolution.simplifying import simplify
from srlab.search.evolution.views import View

ROWS, COLUMNS, SIZES, STEPS, FORMULAS = 1000, 5, range(25, 36), (0, 1, 5), 1000
SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,constant,variable"
rng = np.random.default_rng(0)
X = rng.random((ROWS, COLUMNS))
y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]  # Friedman's
y = (y + rng.standard_normal(ROWS) - y.mean()) / y.std()


def timed(task: Callable[[], np.ndarray]) -> tuple[float, float]:
    """The least of three times, and the median of the task's errors."""
    times = []
    for _ in range(3):
        start, errors = time.process_time(), task()
        times.append(time.process_time() - start)
    return min(times), float(np.median(errors))


def operon_search(steps: int, seed: int, generations: int) -> SymbolicRegressor:
    settings = {"max_length": SIZES[-1], "population_size": 300, "max_evaluations": 10**9, "n_threads": 1}
    model = SymbolicRegressor(
        SYMBOLS, optimizer_iterations=steps, generations=generations, random_state=seed, **settings
    )
    return model.fit(np.asfortranarray(X), y)


def by_operon(trees: list, steps: int) -> tuple[float, float]:
    data, table = pyoperon.Dataset(np.asfortranarray(np.column_stack([X, y]))), pyoperon.DispatchTable()
    *inputs, target = sorted(data.Variables, key=lambda variable: variable.Index)
    problem = pyoperon.Problem(data)
    problem.TrainingRange, problem.TestRange = pyoperon.Range(0, ROWS), pyoperon.Range(ROWS - 1, ROWS)
    problem.Target, problem.InputHashes = target, [variable.Hash for variable in inputs]
    metric, optimizer = pyoperon.RMSE(), pyoperon.LMOptimizer(table, problem, max_iter=steps)
    evaluator, optimize = pyoperon.Evaluator(problem, table, metric, True), pyoperon.CoefficientOptimizer(optimizer)
    random, individual = pyoperon.RandomGenerator(0), pyoperon.Individual()

    def score(tree: pyoperon.Tree) -> float:
        individual.Genotype = optimize(random, tree)[0] if steps else tree
        return evaluator(random, individual)[0]

    return timed(lambda: np.array(list(map(score, trees))))


@numba.njit
def score_all(works: np.ndarray, trees: np.ndarray, spare: np.ndarray, steps: int) -> np.ndarray:
    errors = np.full(len(trees), np.inf)
    for i in range(len(trees)):
        if simplify(works[0], trees[i], ROOM - trees[i].size, spare[0], spare[1]):
            fit(works[0], spare[1], works[0].rows, steps, np.inf)
            errors[i] = np.exp(spare[1].loss)
    return errors


def scorer_of(formulas: list[Expression]) -> Callable[[int], np.ndarray]:
    population, trees, spare = new_population(), np.zeros(len(formulas), FORMULA), np.zeros(2, FORMULA)
    population.work["rate"] = -np.inf  # so that no step gains too little for the next to be taken
    for tree, formula in zip(trees, formulas, strict=True):
        tree["size"] = size = len(formula)
        tree["codes"][-size:], tree["values"][-size:] = formula.codes, formula.values
    return lambda steps: score_all(population.works, trees, spare, steps) * y.std()


def new_population() -> Population:
    population = Population(())
    view = View(X, y, np.ones(ROWS), range(COLUMNS), np.ones(COLUMNS), for_law=False, rate=6 / ROWS)
    population.start(view, np.random.default_rng(0))
    return population


def same_formulas() -> None:
    """Evolution refuses a formula with a part that cancels, or a function of a number. Those are left out of both."""
    bred = [operon_search(0, seed, generations=15) for seed in range(12)]
    every = [one.Genotype for model in bred for one in model.individuals_[:300] if one.Genotype.Length in SIZES]
    texts = (pyoperon.InfixFormatter.Format(tree, bred[0].variables_, 9).replace("^", "**") for tree in every)
    formulas = [parse(text, [f"X{column + 1}" for column in range(COLUMNS)]) for text in texts]
    kept = np.flatnonzero(np.isfinite(scorer_of(formulas)(0)))[:FORMULAS]
    trees, score = [every[i] for i in kept], scorer_of([formulas[i] for i in kept])
    print(f"{len(trees)} formulas of {np.mean([tree.Length for tree in trees]):.0f} nodes: a second, and median error")
    for steps in STEPS:
        (ours, our_error), (theirs, their_error) = timed(partial(score, steps)), by_operon(trees, steps)
        print(
            f"{steps} steps: evolution {len(trees) / ours:7.0f} {our_error:.3f}, "
            f"Operon {len(trees) / theirs:6.0f} {their_error:.3f}, ratio {theirs / ours:.1f}"
        )


def whole_loops() -> None:
    population, start = new_population(), time.process_time()
    population.breed(1e9)
    seconds = time.process_time() - start
    print(f"evolution's loop: {population.work['screened'] / seconds:.0f} distinct formulas a second")
    start, model = time.process_time(), operon_search(STEPS[-1], 0, generations=20)
    print(f"Operon's loop: {model.stats_['evaluation_count'] / (time.process_time() - start):.0f} formulas a second")


if __name__ == "__main__":
    same_formulas()
    whole_loops()
