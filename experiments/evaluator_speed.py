"""The compiled evaluator against vectorised NumPy on the Feynman formulas, in nodes x rows a second on one core.

python experiments/evaluator_speed.py
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import sympy

from srlab.bench.problems import make_problem
from srlab.bench.suites import select
from srlab.expr.canonical import canonical
from srlab.expr.expression import as_columns
from srlab.expr.jit import compiled
from srlab.expr.kernels import Workspace, check_and_evaluate, evaluate, workspace
from srlab.expr.symbolic import to_sympy
from srlab.expr.text import parse


@compiled
def repeat(
    times: int, codes: np.ndarray, values: np.ndarray, columns: np.ndarray, out: np.ndarray, work: Workspace
) -> None:
    for _ in range(times):
        evaluate(codes, values, columns, out, work)


def seconds(task: Callable[[], object], times: int) -> float:
    task()
    start = time.thread_time()
    for _ in range(times):
        task()
    return time.thread_time() - start


def compare(rows: int, times: int) -> None:
    work_done, totals = 0, np.zeros(4)
    for benchmark in select(["Feynman"]):
        problem = make_problem(benchmark, rows=rows)
        expression, columns = canonical(parse(benchmark.formula, problem.names)), as_columns(problem.X)
        arguments = expression.codes, expression.values, columns, np.empty(rows), workspace(len(expression))
        with_numpy = sympy.lambdify(sympy.symbols(problem.names), to_sympy(expression, problem.names), "numpy")
        totals += [
            seconds(partial(with_numpy, *columns), times),
            seconds(partial(repeat, times, *arguments), 1),
            seconds(partial(check_and_evaluate, *arguments[:-1]), times),
            seconds(partial(expression, columns.T), times),
        ]
        work_done += len(expression) * rows * times
    for label, total in zip(("NumPy", "srlab, from compiled code", "srlab, from Python", "call"), totals, strict=True):
        print(f"{rows} rows, {label}: {work_done / total / 1e9:.2f} G/s, {totals[0] / total:.1f} times")


if __name__ == "__main__":
    compare(100, 500)
    compare(10_000, 30)
