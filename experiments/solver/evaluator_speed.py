"""The compiled evaluator against vectorised NumPy on the Feynman formulas, in nodes x rows a second on one core.

python experiments/solver/evaluator_speed.py [--operon]

--operon adds Operon's evaluator, and needs `pip install pyoperon`. Its wheels work in single precision.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import sympy

from srlab.bench.problems import make_problem
from srlab.bench.suites import select
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression, as_columns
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
    start = time.process_time()
    for _ in range(times):
        task()
    return time.process_time() - start


def time_numpy(expression: Expression, X: np.ndarray, times: int) -> dict[str, float]:
    names = [f"x{column}" for column in range(X.shape[1])]
    function = sympy.lambdify(sympy.symbols(names), to_sympy(expression, names), "numpy")
    return {"NumPy": seconds(partial(function, *X.T), times)}


def time_srlab(expression: Expression, X: np.ndarray, times: int) -> dict[str, float]:
    arguments = expression.codes, expression.values, as_columns(X), np.empty(len(X))
    return {
        "srlab, from compiled code": seconds(partial(repeat, times, *arguments, workspace(len(expression))), 1),
        "srlab, the kernel from Python": seconds(partial(check_and_evaluate, *arguments), times),
        "srlab, expression(X)": seconds(partial(expression, X), times),
    }


def time_operon(expression: Expression, X: np.ndarray, times: int) -> dict[str, float]:
    import pyoperon

    table = np.asfortranarray(X, np.float32)
    data, rows, dispatch = pyoperon.Dataset(table), pyoperon.Range(0, len(X)), pyoperon.DispatchTable()
    hashes = [variable.Hash for variable in sorted(data.Variables, key=lambda variable: variable.Index)]

    def leaf(code: int, value: float) -> list[Any]:
        if op.is_column(code):
            node = pyoperon.Node(pyoperon.NodeType.Variable, hashes[code - op.VARIABLE])
        else:
            node = pyoperon.Node(pyoperon.NodeType.Constant)
        node.Value = 1.0 if op.is_column(code) else value  # a variable's is its weight
        return [node]

    def apply(code: int, *operands: list[Any]) -> list[Any]:
        """Operon's order is the reverse of prefix order. It negates and inverts with one operand of Sub and Div."""
        if code == op.CUBE:
            return apply(op.MUL, apply(op.SQUARE, *operands), *operands)
        name = {op.NEG: "sub", op.INV: "div"}.get(code, op.OPERATORS[code].name)
        node = pyoperon.Node(pyoperon.NodeType[name.capitalize()])
        node.Arity = len(operands)
        return [*chain(*reversed(operands)), node]

    tree = pyoperon.Tree(expression.fold(leaf, apply)).UpdateNodes()
    one = partial(pyoperon.Evaluate, dispatch, tree, data, rows)
    assert np.median(np.abs(one() / expression(X) - 1)) < 1e-4, f"Operon got another formula than {expression}"
    batch = partial(pyoperon.EvaluateTrees, [tree] * times, data, rows, np.empty(times * len(X), np.float32), 1)
    return {"Operon, from compiled code": seconds(batch, 1), "Operon, from Python": seconds(one, times)}


def compare(rows: int, times: int, operon: bool) -> None:
    work_done, totals = 0, Counter[str]()
    for benchmark in select(["Feynman"]):
        problem = make_problem(benchmark, rows=rows)
        expression, X = canonical(parse(benchmark.formula, problem.names)), np.asfortranarray(problem.X)
        for timer in [time_numpy, time_srlab] + [time_operon] * operon:
            totals.update(timer(expression, X, times))
        work_done += len(expression) * rows * times
    for label, total in totals.items():
        print(f"{rows} rows, {label}: {work_done / total / 1e9:.2f} G/s, {totals['NumPy'] / total:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--operon", action="store_true")
    operon = parser.parse_args().operon
    compare(100, 2000, operon)
    compare(10_000, 50, operon)
