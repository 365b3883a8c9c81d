"""Systems whose solutions are known, as the solver would give them."""

import numpy as np

from srlab.expr.form import Form
from srlab.expr.text import parse
from srlab.results.system import FittedSystem, SystemAnswer, SystemModel, Variable
from srlab.tables.groups import Groups
from srlab.tables.series import Series

HOSTILE = "<b>$x^{$ \"'\\ (m)"


def fitted(symbols, sides, constants, starts, r2=0.99, probability=1.0, fits_as_well=True):
    forms = tuple(Form(parse(side, [*symbols, *constants]), len(symbols), tuple(constants)) for side in sides)
    values = np.array(list(constants.values()), float)
    errors = np.abs(values) / 100
    ends = values - 2 * errors, values + 2 * errors
    return FittedSystem(forms, values, errors, *ends, np.array(starts, float), 1.0, r2, 0.0, probability, fits_as_well)


def model_of(states, front, inputs=(), labels=(), chosen=0, time=None):
    group = "run" if labels else None
    return SystemModel(time or Variable("t", "t"), states, inputs, group, labels, front, chosen, "noise 0.1")


def spring(name="x"):
    """x = cos(2*t) in the run a, and sin(2*t) in the run b. Row 0 of the front is a straight line."""
    symbols, starts, t = ["x", "x_dot"], [[1, 0], [0, 2]], np.linspace(0, 3, 31)
    front = (
        fitted(symbols, ["x_dot", "0"], {}, starts, 0.9, 0.1),
        fitted(symbols, ["x_dot", "k*x"], {"k": -4.0}, starts, probability=0.9),
    )
    model = model_of((Variable("x", name), Variable("x_dot", None, rate_of=0)), front, (), ("a", name), 1)
    columns = {"t": np.r_[t, t], name: np.r_[np.cos(2 * t), np.sin(2 * t)]}
    return SystemAnswer(model, Series.of(columns, "t", (), Groups.of("run", ["a"] * 31 + [name] * 31)), True, {})


def driven():
    """With u constant, y = y(0) + u*t + t**2, and the hidden S = S(0)*exp(-t)."""
    system = fitted(["y", "S", "u", "t"], ["u + a*t", "-S"], {"a": 2.0}, [[0, 5]])
    return model_of((Variable("y", "y"), Variable("S", None)), (system,), (Variable("u", "u"), Variable("t", "t")))


def explosive(time=None):
    """From 1, x = 1/(1 - t/2.5)."""
    return model_of((Variable("x", "x"),), (fitted(["x"], ["a*x**2"], {"a": 0.4}, [[1]]),), time=time)
