"""Searches within a template, and with the user's own functions."""

import numpy as np
import pytest

from srlab.errors import InputError
from srlab.methods import Effort, solve
from srlab.methods.question import Question, pose
from srlab.tables.groups import Groups
from srlab.tables.table import Table

RNG = np.random.default_rng(0)
X, NOISE = RNG.uniform(0.2, 5, (60, 2)), RNG.normal(size=60)
x, z = X.T


def search(y, evaluations, groups=None, **question):
    table = Table(X, y, ("x", "z"), ("x", "z"), "y", groups=groups and Groups.of("s", groups))
    problem = pose(table, Question(known_laws=False, noise="constant", **question))
    found = solve(problem, Effort(max_evaluations=evaluations, options={"model": False}))
    assert all(problem.layout.allows(one.expression) for one in (*found.model.front, *found.model.others))
    return found.model


def test_one_function_in_two_places_has_one_set_of_constants():
    model = search(3.3 * x**1.7 - 3.3 * z**1.7 + 0.05 * NOISE, 1200, template="f(x) - f(z)")
    assert model.best.values == pytest.approx([3.3, 1.7], rel=0.01) and model.best.dof == 58
    for equation in (*model.front, *model.others):
        [f] = equation.functions
        body = f.form.at(equation.values)
        assert equation.expression(X) == pytest.approx(body(X[:, :1]) - body(X[:, 1:]))


def test_functions_are_found_through_the_rest_of_the_formula():
    model = search(2.3 * x**2 * np.exp(-0.7 * np.sqrt(z)), 3000, template="f(x)*exp(-g(z))")
    assert model.best.r2 > 1 - 1e-12 and len(model.best.values) <= 2
    assert [(f.name, f.arguments) for f in model.best.functions] == [("f", ("x",)), ("g", ("z",))]


def test_a_template_holds_against_the_data_and_the_operators_are_those_of_its_functions():
    model = search(x + z + 0.1 * NOISE, 500, template="f(x)*exp(k*z); k < 0.1", operators="+ *", derive="d = 2*k")
    assert model.best.values[model.best.form.names.index("k")] == 0.1 and model.derived[0].value == 0.2


def test_no_spare_constant_is_left_when_the_budget_ends():
    model = search((x + 2) * (z + 3) + 0.1 * NOISE, 5, template="a*f(x)*g(z)")
    assert "a" in model.best.form.names and len(model.best.values) == 3 and np.isfinite(model.best.stderr).all()


def test_a_bracketed_constant_differs_by_group_and_the_functions_do_not():
    factors = np.resize([2.0, 3.0, 5.0], 60)
    y = factors * x**1.7 * np.exp(-0.3 * z) + 0.02 * NOISE
    best = search(y, 600, list("abc") * 20, template="V[s]*f(x)*exp(-0.3*z)").best
    assert best.by_group.varies.tolist() == [True, False]
    assert best.by_group.values == pytest.approx(np.array([[2, 1.7], [3, 1.7], [5, 1.7]]), rel=0.01)


def test_groups_hide_no_spare_constant():
    y = 21 + np.resize([40.0, 55.0, 70.0], 60) * np.exp(-np.resize([0.4, 0.9, 0.6], 60) * x) + 0.3 * NOISE
    best = search(y, 300, list("abc") * 20, template="room + f(x)").best
    assert best.by_group.varies.tolist() == [False, True, True] and best.values[0] == pytest.approx(21, abs=0.5)


def test_the_search_calls_a_defined_function():
    u = 2.1 * (x - 1.5)
    y = 1.7 * np.exp(-(u + np.exp(-u)) / 2) + 0.01 * NOISE
    best = search(y, 600, define="peak(u) = exp(-(u + exp(-u))/2)", operators="+ * peak").best
    assert len(best.values) <= 3 and best.noise.level < 0.012


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"template": "log(-1 - f(x)**2)"}, "found no formula"),
        ({"template": "f(x)*g(z)", "max_size": 2}, "the template alone has the size 3"),
        ({"template": "f(log(x - 2))"}, r"argument log\(x - 2\) has no finite value in \d+ of 60 rows"),
        ({"template": "f(x)", "use": "z"}, "z must be used, but the template has no place for it"),
        ({"template": "f(x)", "formula": "a*x"}, "takes no template"),
    ],
)
def test_a_template_that_nothing_can_obey_is_refused(question, cause):
    with pytest.raises(InputError, match=cause):
        search(x, 50, **question)
