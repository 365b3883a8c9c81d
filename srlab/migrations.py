"""Opens the pickled estimators of release 0.1.0, which held the module paths of its classes and raw opcodes.

Importing this makes those paths known to `pickle`, which meets `srlab.estimator` before any of them.
"""

import sys
from collections import namedtuple
from dataclasses import replace
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from srlab.export import saved
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.dataset import Column
from srlab.problem.problem import Noise
from srlab.results.model import Equation, Model

_OPERATORS = "add sub mul div pow neg inv sqrt square cube exp log sin cos tan cot asin acos atan acot abs tanh".split()  # noqa: SIM905
_MODULES = {
    "srlab.fitting.model": {
        "Column": namedtuple("Column", "name symbol place low high"),
        **{name: type(name, (SimpleNamespace,), {}) for name in ("Model", "Equation", "Noise")},
    },
    "srlab.fitting.diagnostics": {"Sample": namedtuple("Sample", "X y sigma")},
    "srlab.fitting.result": {"Unsnapped": namedtuple("Unsnapped", "node exact value stderr")},
    "srlab.methods.answer": {"Answer": type("Answer", (SimpleNamespace,), {})},
}
for _path, _classes in _MODULES.items():
    vars(sys.modules.setdefault(_path, ModuleType(_path))).update(_classes)


def upgrade_estimator(state: dict[str, Any]) -> dict[str, Any]:
    """To the state that `SymbolicRegressor.__getstate__` gives. What is derived from the model is made again."""
    state = {"noise": None} | state
    model, answer = state.pop("_model", None), state.pop("_answer", None)
    if "equations_" not in state:
        return state
    columns, front = tuple(Column(*column) for column in model.columns), tuple(map(_equation, model.front))
    state["saved_model"] = saved.to_content(Model(**vars(model) | {"columns": columns, "front": front}))
    if answer is not None:
        rest = {"sample": tuple(answer.sample), "unsnapped": list(map(tuple, answer.unsnapped))}
        state["saved_answer"] = {name: value for name, value in vars(answer).items() if name != "model"} | rest
    return state


def _equation(old: Any) -> Equation:
    opcodes = np.array([*(op.OPCODES[name] for name in _OPERATORS), op.CONSTANT, op.NUMBER, op.VARIABLE])
    codes, first_column = old.form.expression.codes, len(opcodes) - 1
    codes = opcodes[np.minimum(codes, first_column)] + np.maximum(codes - first_column, 0)
    form, noise = replace(old.form, expression=Expression(codes, old.form.expression.values)), Noise(**vars(old.noise))
    return Equation(form, old.values, old.covariance, old.r2, old.rss, old.dof, noise, old.digits, old.tied)
