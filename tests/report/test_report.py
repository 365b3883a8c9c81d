import json
import re
from dataclasses import replace

import numba
import numpy as np
import pytest
import sympy
from solving import answer

from srlab.fitting.simplify import Unsnapped
from srlab.report import constants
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
    shown = sorted(re.findall(r"^\w+ +(\S+) +(\S+) +\S+ to \S+$", render(found), re.MULTILINE))
    assert np.array(stated) == pytest.approx(expected, rel=1e-6)
    assert np.array(shown, float) == pytest.approx(expected, rel=0.05)


def test_proportional_noise_and_exact_numbers_are_shown():
    t = np.geomspace(1, 1000, 200)
    found = solved(t, 7.77 * t**2 * np.random.default_rng(0).normal(1, 0.02, len(t)))
    assert re.search(r"noise (1\.9|2\.0)\d% of the value\n", render(found))
    assert re.search(r"^taken as 2 +(1\.99|2\.00)", render(found), re.MULTILINE)


def test_formulas_that_the_data_cannot_tell_apart_are_marked_and_the_output_says_where_to_measure():
    t = np.linspace(1, 2, 7)
    found = solved(t, 3 * t**0.7 + np.random.default_rng(0).normal(0, 0.1, len(t)))
    text, contenders = render(found), found.model.contenders
    marked = re.findall(r"^\S+ ~ .* (\d+)% ", text, re.MULTILINE)
    assert marked and set(marked) <= {f"{100 * equation.probability:.0f}" for equation in contenders}
    sentence = re.search(r"cannot tell .* from (\d+) others.\nA new measurement at t = (\S+) ", text)
    assert (int(sentence[1]), float(sentence[2])) == (len(contenders), pytest.approx(found.next_measurement["t"], 0.01))
    assert len(text.splitlines()) <= 30
    listed = summary(found)
    assert json.loads(json.dumps(listed))["next_measurement"] == found.next_measurement
    assert listed["alternatives"][0]["formula"] == listed["formula"]
    assert listed["alternatives"][0]["probability"] == listed["front"][listed["chosen"]]["probability"]
    assert 0.5 < sum(entry["probability"] for entry in listed["alternatives"]) <= 1 + 1e-9


def test_a_clear_answer_raises_no_doubt_and_a_wide_table_still_fits_a_screen():
    X = np.random.default_rng(0).uniform(1, 3, (60, 40))
    text = render(answer(Table.of(X, 2.537 * X[:, 7]), max_evaluations=300))
    assert "39 of the 40 columns are not used" in text and "cannot tell" not in text
    assert len(text.splitlines()) <= 30


def test_an_interval_that_is_open_on_one_side_says_so():
    t = np.linspace(1, 5, 8)
    found = solved(t, 2 * t / (1 + t / 60) + np.random.default_rng(0).normal(0, 0.2, 8), formula="V*t/(K + t); K > 0")
    assert re.search(r"^K .* above \d", render(found), re.MULTILINE)
    assert [(constant["low"] > 0, constant["high"]) for constant in summary(found)["constants"]] == [(True, None)] * 2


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


def test_an_exact_number_that_the_data_refute_is_called_an_approximation():
    found = solved(t := np.linspace(1, 9, 20), t**1.5)
    for value, is_refuted in (1.49995, False), (1.4998, True):
        text = render(replace(found, unsnapped=(Unsnapped(0, 1.5, value, 5e-5),)))
        assert "taken as 3/2" in text and ("so 3/2 is only an approximation" in text) == is_refuted


def test_r2_is_also_given_without_the_outliers():
    t = np.arange(15.0)
    y = 3 * t + np.random.default_rng(0).normal(0, 0.5, 15) + 300 * (t == 7)
    found = solved(t, y, formula="a*t + b", robust=True)
    whole, rest = re.search(r"R2 = (\S+) on 15 rows, or (\S+) without the outlier;", render(found)).groups()
    misses = (y - found.model.best.expression(t[:, None]))[t != 7]
    assert float(whole) < 0.1 and float(rest) == pytest.approx(1 - np.mean(misses**2) / y[t != 7].var(), abs=1e-4)
    assert "of 1 degree of freedom" in render(found)
    assert "outlier" not in render(solved(t, y, formula="a*t + b"))


def test_a_probability_is_not_set_equal_to_the_count():
    table = Table(np.arange(1.0, 6)[:, None], np.array([1.0, 3, 5, 8, 9]), ("t",), ("t",), "dead")
    found = answer(replace(table, trials=np.full(5, 10.0)), formula="1/(1 + exp(a - b*t))")
    assert re.match(r"P\(dead\) = 1/.*\n {7} = 1/", render(found))


def test_the_terminal_leaves_out_improbable_formulas_that_are_worse_than_the_mean():
    found = solved(t := np.linspace(1, 9, 20), 3.3 * t + 7.7 + np.random.default_rng(0).normal(0, 0.01, 20))
    for r2, is_shown in (0.1234, True), (-0.1234, False):
        first, *rest = found.model.front
        model = replace(found.model, front=(replace(first, r2=r2), *rest))
        assert ("0.1234" in render(replace(found, model=model))) == is_shown


def test_rivals_begin_with_their_marks_and_not_with_numbers_that_look_like_ranks():
    t = np.linspace(1, 9, 20)
    text = render(solved(t, 2 * t + 5 + np.random.default_rng(0).normal(0, 0.1, 20), formula=["a*t + b", "a*t"]))
    assert re.search(r"Probability  Index  Formula\n\* .* >99% +1 .*\n  .* <1% +0 ", text)


def test_an_estimate_of_zero_has_the_digits_of_its_error():
    assert constants.cells("n", 0.0, 0.105, 0.0, 0.20585743501)[-1].endswith(" to 0.21")
