"""The formula generator and the constant fitter, each against the usual SymPy route, on one core.

python experiments/solver/core_speed.py
"""

import signal
import time
import warnings
from collections.abc import Callable
from typing import NoReturn

import numpy as np
import sympy
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from srlab.data.symformer import SymFormerGenerator
from srlab.data.trees import TreeSampler
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.symbolic import to_sympy
from srlab.fitting.constants import fit_constants
from srlab.methods.searching import warm_up

POINTS = 100
X_SYMBOL = sympy.Symbol("x")


def per_second(task: Callable[[], object], count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        task()
    return count / (time.process_time() - start)


def give_up(*_: object) -> NoReturn:
    raise TimeoutError


def sympy_formula_with_points(trees: TreeSampler, rng: np.random.Generator) -> np.ndarray:
    """The same trees through SymFormer's steps: simplify within 5 s, expand, reject, lambdify, try the intervals."""
    while True:
        n_operators = int(rng.integers(1, 11))
        signal.alarm(5)
        try:
            formula = sympy.simplify(to_sympy(trees(n_operators, rng), ["x"])).expand().evalf(8)
            if not formula.free_symbols or formula.has(sympy.I) or (n_operators > 1 and formula.diff(X_SYMBOL, 2) == 0):
                continue
            function = sympy.lambdify(X_SYMBOL, formula)
            for low, high in np.repeat([(-5, 5), (-5, 0), (0, 5)], 4, axis=0):
                y = function(rng.uniform(low, high, 500))
                if np.isrealobj(y) and (np.abs(y) <= 1e7).all():
                    return y[:POINTS]
        except Exception:  # SymFormer drops a formula on any error
            continue
        finally:
            signal.alarm(0)


def compare_generators() -> None:
    signal.signal(signal.SIGALRM, give_up)
    rng, trees = np.random.default_rng(0), TreeSampler(1, 10)
    baseline = per_second(lambda: sympy_formula_with_points(trees, rng), 300)
    print(f"SymPy generator: {baseline:.1f} formulas/s")
    for expand in (False, True):
        generator = SymFormerGenerator(1, expand=expand)
        generator.formula(rng)
        rate = per_second(lambda g=generator: g.points(g.formula(rng), POINTS, rng), 10_000)
        print(f"srlab generator, expand={expand}: {rate:,.0f} formulas/s, {rate / baseline:.0f} times")


def bfgs(start: Expression, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The residual sum of squares, and the seconds that SciPy took; lambdify's own time is not counted."""
    general = Expression(start.codes, start.values)
    nodes = np.flatnonzero(start.codes == op.CONSTANT)
    general.codes[nodes] = op.VARIABLE + 1 + np.arange(len(nodes))
    names = ["x", *(f"c{index}" for index in range(len(nodes)))]
    function = sympy.lambdify(sympy.symbols(names), to_sympy(general, names))
    began = time.process_time()
    result = minimize(lambda c: np.mean((function(X[:, 0], *c) - y) ** 2), start.constants, method="BFGS")
    return float(np.nan_to_num(result.fun * len(y), nan=np.inf)), time.process_time() - began


def compare_fitters(count: int = 500) -> None:
    """Generated formulas with 1% noise, from constants that are each off by about 30%."""
    rng, generator = np.random.default_rng(0), SymFormerGenerator(1)
    problems = []
    while len(problems) < count:
        formula = generator.formula(rng)
        X, y = generator.points(formula, POINTS, rng)
        constants = formula.expression.constants
        start = formula.expression.with_constants(constants * rng.lognormal(0, 0.3, len(constants)))
        if len(constants) and np.isfinite(start(X)).all():
            problems.append((start, X, y + 0.01 * np.sqrt(np.mean(y**2)) * rng.standard_normal(POINTS)))
    warm_up()
    began = time.process_time()
    ours = np.array([fit_constants(*problem).rss for problem in problems])
    seconds = time.process_time() - began
    theirs, their_seconds = np.array([bfgs(*problem) for problem in problems]).T
    print(f"fitting: {1e6 * seconds / count:.0f} us a formula, {their_seconds.sum() / seconds:.0f} times BFGS")
    lowest = 1.001 * np.minimum(ours, theirs)
    print(
        f"within 0.1% of the lower error, of {count}: srlab {(ours <= lowest).sum()}, BFGS {(theirs <= lowest).sum()}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        compare_fitters()
        compare_generators()
