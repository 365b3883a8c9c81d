"""Dimensional analysis, and the prior and the constraint that rest on it."""

import math
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.text import parse
from srlab.methods.question import Question, pose
from srlab.problem.dimensions import Dimensions
from srlab.problem.units import Unit, Units
from srlab.scoring.outlines import outline
from srlab.scoring.prior import Estimated
from srlab.scoring.units import WithUnits, with_units
from srlab.search.catalogue import fill, power_product
from srlab.tables.table import Table


def unit(m=0, kg=0, s=0, K=0, offset=0.0):
    return Unit("some unit", (m, kg, s, 0, K, 0, 0), offset=offset)


COLUMNS = {"x": unit(1), "z": unit(1), "t": unit(s=1), "v": unit(1, s=-1), "c": unit(1, s=-1), "n": unit(), "u": None}
COLUMNS["T"] = unit(K=1, offset=273.15)


def formula(text):
    return canonical(parse(text, list(COLUMNS)))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("1.5*v*t", 0),
        ("(x - v*t)/sqrt(1 - v**2/c**2)", 0),
        ("x*(v/c)**1.3", 0),
        ("max(x - z, 0)*sin(n)", 0),
        ("u*t + exp(u)*x", 0),
        ("x*T/(T + 273.15)", 0),
        ("x*t/(t + 273.15)", 1),
        ("t**(3/2)", 1),  # a missing one counts
        ("1.5", 1),
        ("1.5*t**1.2*v**0.7", 1),
        ("1.5*v + 2.5*c", 1),  # as 1.5*(v + 1.7*c)
        ("x*log(t)", 1),
        ("x*n**t", 1),
        ("1.5*t/(t + 2.5)", 2),
        ("1.5*exp(-2.5/t)", 2),
        ("1.5*t**2 + 2.5*t + 0.5", 3),
    ],
)
def test_the_least_number_of_constants_with_a_dimension(text, count):
    assert Dimensions(Units(tuple(COLUMNS.values()), unit(1))).analyse(formula(text)).dimensioned == count


def gain(text, target):
    prior, law = WithUnits(Estimated(), Units(tuple(COLUMNS.values()), target)), formula(text)
    return Estimated().form(law, len(COLUMNS)) - prior.form(law, len(COLUMNS))


def test_agreements_gain_and_constants_with_a_dimension_pay():
    texts = "(x - v*t)/sqrt(1 - v**2/c**2)", "x - v*t", "1.5", "1.5*t", "1.5*t/(t + 2.5)"
    long, short, constant, one, two = (gain(text, unit(1)) for text in texts)
    assert long > short > constant == 0 > one > two > -2


def test_a_constant_that_every_formula_needs_costs_nothing():
    prior = WithUnits(Estimated(), Units((unit(1),), unit(s=1)))
    for law in map(formula, ("x**(3/2)", "1.5*x**1.2")):
        assert prior.form(law, 1) == Estimated().form(law, 1)


def test_units_move_probability_among_monomials_and_add_little():
    units = Units((unit(1), unit(1), unit(s=1), unit(1, s=-1), unit(kg=1)), unit(2, 1, -2))
    every = [
        canonical(fill("1.5*u", power_product(zip(columns, powers))))
        for count in (1, 2, 3)
        for columns in combinations(range(5), count)
        for powers in product((1, -1, 2, -2), repeat=count)
    ]
    priors = Estimated(), WithUnits(Estimated(), units)
    before, after = (np.exp([-prior.form(one, 5) for one in every]) for prior in priors)
    assert 0.5 < after.sum() / before.sum() < 1.5
    assert (after / before).max() > 100


def test_an_outline_ignores_columns_coefficients_and_the_sign_of_a_bracket():
    texts = "x/(exp(v/c) - 1)", "-2*z*t/(1 - exp(0.3*v*t/x))", "x/(exp(-v/c) - 1)"
    first, same, other = (outline(formula(text))[0] for text in texts)
    assert first == same != other


def strict_problem(columns, target, **question):
    X = np.random.default_rng(0).uniform(1, 2, (9, len(columns)))
    problem = pose(Table.of(X, X.sum(axis=1)), Question(**question))
    return with_units(replace(problem, data=replace(problem.data, units=Units(columns, target, strict=True))))


def test_a_templates_function_may_have_any_dimension():
    assert strict_problem((unit(1), unit(s=1)), unit(1), template="f(x0)*exp(g(x1)*x1)").constraints


def test_strict_units_allow_no_constant_with_a_dimension():
    problem = strict_problem((unit(1), unit(1)), unit(2))
    allowed = [problem.allows(parse(text, "ab")) for text in ("1.5*a*b + a**2", "a*b + 1.5", "a", "1.5")]
    assert allowed == [True, False, False, False]
    assert math.isfinite(problem.prior.form(parse("a*b", "ab"), 2))


@pytest.mark.parametrize(
    ("columns", "target", "question", "cause"),
    [
        ((unit(1), None), unit(1), {}, "none is known for 'x1'"),
        ((unit(1),), None, {}, "none is known for 'y'"),
        ((unit(1),), unit(s=1), {}, "none of their units holds s"),
        ((unit(1, s=-1),), unit(1), {}, "no product of powers of the columns has the dimension"),
        ((unit(1), unit(s=1)), unit(), {}, "every product of powers of the columns has one"),
        ((unit(1), unit(s=1)), unit(1), {"template": "f(x0)*exp(x1)"}, "the template breaks strict units"),
        ((unit(1),), unit(1), {"formula": "a*x0 + b"}, "it needs a constant that has a dimension"),
    ],
)
def test_strict_units_that_cannot_be_met_name_the_cause(columns, target, question, cause):
    with pytest.raises(InputError, match=cause):
        strict_problem(columns, target, **question)
