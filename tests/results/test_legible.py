import numpy as np
import pytest

from srlab.expr.form import read_form
from srlab.expr.text import parse
from srlab.problem.noise import Noise
from srlab.results.legible import legible
from srlab.results.model import Equation


@pytest.mark.parametrize(
    ("form", "values", "shown"),
    [
        ("x - a", [-2.3546], "x + 2.355"),
        ("exp(-k*x)", [-0.2943], "exp(0.2943*x)"),
        ("a - b*exp(-k*x)", [1.5, -2.046, 0.3], "1.5 + 2.046*exp(-0.3*x)"),
        ("a*exp(-x/tau)", [-2, -3], "-2*exp(x/3)"),
        ("a - x*(b - x)/c", [1, -2, -4], "1 + x*(-2 - x)/4"),
        ("x**a + (-b*x)**2", [-1.5, 2], "x**(-1.5) + (-2*x)**2"),
        ("p + (y0 - p)*exp(-x)", [1.28512, 7.75131], "1.285 + 6.466*exp(-x)"),
        ("p + (y0 - p)*exp(-x)", [7.75131, 1.28512], "7.751 - 6.466*exp(-x)"),
        ("(1 + rate)**x", [0.000123412], "1.0001234**x"),
        ("x - (a + b)", [2000, 15.37], "x - 2015.37"),
        ("a*x/sqrt(2) - pi + 0.123456", [2.5], "2.5*x/sqrt(2) - pi + 0.123456"),
        ("x + exp(-1/a)*x", [0.0], "x + 0*x"),
    ],
)
def test_numbers_are_filled_in_as_by_hand(form, values, shown):
    form, _ = read_form(form, {"x": 0}, 1, {})
    equation = Equation(form, np.array(values, float), np.eye(len(values)), 1, 0, 5, Noise("constant", 1), digits=4)
    assert legible(equation).text(["x"]) == shown
    X = np.array([[0.5], [1.5]])
    assert parse(shown, ["x"])(X) == pytest.approx(equation.expression(X), rel=1e-3)
