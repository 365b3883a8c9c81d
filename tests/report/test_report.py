import json
import re

import numpy as np
import pytest
import sympy

from srlab.data.tables import Table
from srlab.expr.text import parse
from srlab.fitting.selection import choose
from srlab.report.summary import summary
from srlab.report.terminal import render


def fitted(formula, x, y):
    table = Table(x[:, None], y, ("time (s)",), ("t",), "height")
    return choose([parse(formula, ["t"])], table.X, y, polish=False), table


def test_the_terminal_keeps_the_digits_that_cancellation_needs():
    t = np.arange(2000.0, 2031.0)
    y = 0.5 * (t - 2015.37) ** 2 + 1 + np.random.default_rng(0).normal(0, 0.01, len(t))
    headline = render(*fitted("0.4*t**2 - 2000.0*t + 2.0e6", t, y)).splitlines()[0]
    shown = sympy.lambdify("t", sympy.parse_expr(headline.removeprefix("height = ")))
    assert np.abs(shown(t) - y).max() < 0.04


def test_constants_come_with_the_standard_errors_of_least_squares():
    t = np.linspace(0, 5, 50)
    y = 3.3 * t + 7.7 + np.random.default_rng(0).normal(0, 0.3, len(t))
    values, covariance = np.polyfit(t, y, 1, cov=True)
    expected = np.column_stack([values, np.sqrt(np.diag(covariance))])
    result, table = fitted("1.0*t + 1.0", t, y)
    stated = sorted((constant["value"], constant["stderr"]) for constant in summary(result, table, "nrsr")["constants"])
    shown = sorted(re.findall(r"^c\d +(\S+) +(\S+)$", render(result, table), re.MULTILINE))
    assert np.array(stated) == pytest.approx(expected, rel=1e-6)
    assert np.array(shown, float) == pytest.approx(expected, rel=0.03)


def test_an_undetermined_error_is_still_valid_json():
    result, table = fitted("1.0*t + 1.0", np.array([1.0, 2.0]), np.array([3.3, 7.1]))
    assert json.loads(json.dumps(summary(result, table, "nrsr"), allow_nan=False))["rows"] == 2
