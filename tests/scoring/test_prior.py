import csv
import math
from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp
from solving import problem_of

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.scoring.frequencies import COUNTS, costs
from srlab.scoring.grammar import SHAPES, STARTS
from srlab.scoring.prior import Estimated
from srlab.scoring.scorer import Scorer


def length(text, n_columns=4):
    return Estimated().form(canonical(parse(text, list("abcd"))), n_columns)


def score(text, x, y):
    problem = problem_of(x, y, known_laws=False)
    return Scorer(problem, problem.likelihoods[0]).candidate(parse(text, "a")).score


@pytest.mark.parametrize(
    ("likelier", "other"),
    [
        ("1.3*exp(0.4*a)", "1.3*tan(0.4*a)"),
        ("1.3*exp(0.4*a)", "1.3*exp(a)"),  # a column seldom comes in just the units that need no constant
        ("1.3*a**2", "1.3*a**3"),
        ("1.3*a**(3/2)", "1.3*a**(7/5)"),
        ("1.3*a**2.6", "1.3*(a**2)**1.3"),
        ("1.3*a*cos(0.4*b)", "1.3*a/cos(0.4*b)"),
        ("1.3*a/(a + 2.5)", "1.3*a/sqrt(a + 2.5)"),
        ("1.3*a**2 + 0.4*a", "a**2 + a"),
        ("1.3*sin(0.4*a + 0.2) + 2.1*sin(1.7*a + 0.2)", "1.3*sin(0.4*a + 0.2) + 2.1*sin(1.7*a**2 + 0.2)"),
    ],
)
def test_the_likelier_form_is_shorter(likelier, other):
    assert length(likelier) < length(other)


def test_the_order_of_factors_hardly_matters():
    spellings = ["1.3*a*b**2/(c + 2.5)", "b**2/(2.5 + c)*a*1.3", "1.3*(1/(c + 2.5))*(a*b**2)"]
    lengths = [Estimated().form(parse(text, "abc"), 3) for text in spellings]
    assert lengths == pytest.approx([lengths[0]] * 3, abs=1)


def test_a_wide_table_charges_for_each_column_once():
    one, again, two = (length(text, 1000) - length(text, 100) for text in ("1.3*a", "1.3*a*sin(a)", "1.3*a*b"))
    assert again == pytest.approx(one)
    assert two - one == pytest.approx(math.log(999 / 99))


def test_every_decision_is_a_distribution():
    for shape, start, end in zip(SHAPES, STARTS, STARTS[1:]):
        np.testing.assert_allclose(np.exp(-costs()[start:end]).reshape(shape).sum(axis=-1), 1)


@pytest.mark.parametrize("columns", [1, 2])
def test_the_short_forms_hold_most_of_the_probability_and_no_more_than_all(columns):
    by_size = {1: {Expression.constant(1.37), Expression.number(1), *map(Expression.variable, range(columns))}}
    for size in range(2, 7):
        trees = [Expression.apply(code, u) for code in (op.EXP, op.LOG, op.SQUARE) for u in by_size[size - 1]]
        for left, code in product(range(1, size - 1), (op.ADD, op.MUL, op.DIV, op.POW)):
            trees += [Expression.apply(code, *pair) for pair in product(by_size[left], by_size[size - 1 - left])]
        by_size[size] = set({form.form: form for form in map(canonical, trees)}.values())
    forms = {form.form: form for found in by_size.values() for form in found}
    assert 0.6 < sum(math.exp(-Estimated().form(form, columns)) for form in forms.values()) < 1


def test_the_occam_factor_is_the_integral_over_the_constants():
    """Against quadrature over both constants, with the noise integrated in closed form. Only differences count."""
    x = np.linspace(0.5, 4, 14)
    y = 3 * np.exp(-0.6 * x) + np.random.default_rng(0).normal(0, 0.03, 14)
    spread = np.linalg.norm(np.minimum(y, np.ptp(y)))

    def minus_log_evidence(predictions, effects, step):
        likelihood = gammaln(7) - 7 * np.log(((predictions - y) ** 2).sum(axis=-1))
        prior = sum(np.log(step / np.pi / (1 + np.log(np.linalg.norm(e, axis=-1) / spread) ** 2)) for e in effects)
        return -logsumexp(likelihood + prior)

    a, b = (grid[..., None] for grid in np.meshgrid(*np.exp(np.arange(-0.2, 0.2, 0.002)) * [[3], [0.6]]))
    decay = minus_log_evidence(a * np.exp(-b * x), [a * np.exp(-b * x), a * b * x * np.exp(-b * x)], 0.002)
    c = np.exp(np.arange(-2, 2, 0.002))[:, None]
    inverse = minus_log_evidence(c / x, [c / x], 0.002)
    expected = inverse + length("1.3/a", 1) - decay - length("3.0*exp(-0.6*a)", 1)
    assert score("1.3/a", x, y) - score("3.0*exp(-0.6*a)", x, y) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("text", ["1.0*a + 1.0", "1.0*a**0.5", "3.0*a/(a + {unit})"])
def test_the_odds_do_not_depend_on_units(text):
    x = np.linspace(1, 9, 20)
    y = 3 * x / (x + 2) + np.random.default_rng(0).normal(0, 0.05, 20)
    odds = [
        score(text.format(unit=float(u)), u * x, v * y) - score("1.0", u * x, v * y) for u, v in [(1, 1), (1e3, 1e-6)]
    ]
    assert odds[0] == pytest.approx(odds[1], abs=0.05)


def test_a_line_costs_the_same_from_any_distant_origin():
    x = np.arange(30.0)
    y = 5 + 0.3 * x + np.random.default_rng(0).normal(0, 0.5, 30)
    assert score("1.0*a + 1.0", 1990 + x, y) == pytest.approx(score("1.0*a + 1.0", 1.7e9 + x, y), abs=0.01)


def test_the_corpus_has_a_thousand_laws_of_many_fields():
    laws = list(csv.DictReader(COUNTS.with_name("corpus.csv").read_text(encoding="utf-8").splitlines()))
    assert len({law["name"] for law in laws}) == len(laws) >= 1000
    assert len({law["field"] for law in laws}) >= 30


def test_a_peak_of_no_width_is_less_probable_than_the_pole_that_it_has_become():
    x = np.linspace(0.5, 6, 50)
    y = 270 / (x + 1.3) ** 2 + np.random.default_rng(0).normal(0, 1, 50)
    peak, pole = "1e10/((6000.0*a + 7800.0)**2 + 1)", "270.0/(a + 1.3)**2"
    assert score(peak, x, y) - length(peak, 1) > score(pole, x, y) - length(pole, 1) + 3
