import json
import re

import numba
import numpy as np
import pytest
import sympy
from solving import answer

from srlab.report.progress import announcing_compilation
from srlab.report.summary import summary
from srlab.report.terminal import render
from srlab.tables.table import Table


def solved(t, y, **question):
    table = Table(t[:, None], y, ("time (s)",), ("t",), "height")
    return answer(table, time_limit=None, max_evaluations=1000, **question)


def test_the_terminal_keeps_the_digits_that_cancellation_needs():
    t = np.arange(2000.0, 2031.0)
    y = 0.5 * (t - 2015.37) ** 2 + 1 + np.random.default_rng(0).normal(0, 0.01, len(t))
    headline = render(solved(t, y, formula="a*t**2 + b*t + c")).splitlines()[0]
    shown = sympy.lambdify("t", sympy.parse_expr(headline.removeprefix("height = ")))
    assert np.abs(shown(t) - y).max() < 0.04


def test_constants_come_with_the_standard_errors_of_least_squares():
    t = np.linspace(0, 5, 50)
    y = 3.17 * t + 77.3 + np.random.default_rng(0).normal(0, 0.01, len(t))
    values, covariance = np.polyfit(t, y, 1, cov=True)
    expected = np.column_stack([values, np.sqrt(np.diag(covariance))])
    found = solved(t, y)
    stated = sorted((constant["value"], constant["stderr"]) for constant in summary(found)["constants"])
    shown = sorted(re.findall(r"^c\d +(\S+) +(\S+) ", render(found), re.MULTILINE))
    assert np.array(stated) == pytest.approx(expected, rel=1e-6)
    assert np.array(shown, float) == pytest.approx(expected, rel=0.05)


def test_proportional_noise_and_exact_numbers_are_shown():
    t = np.geomspace(1, 1000, 200)
    found = solved(t, 7.77 * t**2 * np.random.default_rng(0).normal(1, 0.02, len(t)))
    assert re.search(r"noise (1\.9|2\.0)\d% of the value\n", render(found))
    assert re.search(r"^taken as 2 +(1\.99|2\.00)", render(found), re.MULTILINE)


def test_only_formulas_that_fit_as_well_are_marked():
    t = np.linspace(1, 2, 12)
    found = solved(t, 3.3 * np.sqrt(t) + np.random.default_rng(0).normal(0, 0.05, len(t)))
    best, tied = found.model.best, [equation for equation in found.model.front if equation.tied]
    assert tied and all(0.25 < equation.rss / best.rss < 4 for equation in tied)
    assert not found.model.front[0].tied and not best.tied
    marked = re.findall(r"^(\d+) ~", render(found), re.MULTILINE)
    assert marked and all(found.model.front[int(row)].tied for row in marked)


def test_an_undetermined_error_is_still_valid_json():
    found = solved(np.array([1.0, 2.0]), np.array([3.3, 7.1]), formula="a*t + b")
    assert json.loads(json.dumps(summary(found), allow_nan=False))["constants"][0]["stderr"] is None
    assert "not determined" in render(found)


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double, halve = numba.njit(lambda x: 2 * x), numba.njit(lambda x: x / 2)
    for lines in (1, 0):
        with announcing_compilation():
            double(halve(1.0))
        assert capsys.readouterr().err.count("compiling") == lines
