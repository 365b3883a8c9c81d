"""One form for all groups."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from solving import answer

from srlab.expr.canonical import canonical
from srlab.expr.text import parse
from srlab.fitting.grouped import varying
from srlab.methods.question import pose
from srlab.scoring.scorer import Scorer, trials
from srlab.tables.groups import Groups
from srlab.tables.table import Table

SATURATION = "a*x/(b + x)"
# Treloar's data, as in R's Puromycin.
CONC = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1] * 2, 2)[:23]
RATE = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200, 67, 51, 84, 86, 98, 115, 131, 124, 144, 158, 160]
STATE = np.arange(23) // 12


def table_of(x, y, index, **more):
    table = Table.of(x[:, None], np.array(y, float), ["x"])
    return replace(table, groups=Groups.of("g", index.tolist()), **more)


def saturations(sizes, spreads=(0.3, 0.0), seed=0):
    """The rows, their groups, each group's constants and the clean target."""
    rng, index = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    x, constants = rng.uniform(0.1, 8, len(index)), rng.lognormal([2, 0.2], spreads, (len(sizes), 2))
    return x, index, constants, constants[index, 0] * x / (constants[index, 1] + x)


def noise(rows, size=0.1):
    return np.random.default_rng(1).normal(0, size, rows)


@pytest.mark.parametrize("formula", ["Vm[g]*x/(K + x)", "Vm*x/(K + x)"])
def test_puromycin_is_as_by_least_squares(formula):
    model = answer(table_of(CONC, RATE, STATE), formula=formula, derive=["slope = Vm/K", "twice = 2*K"]).model
    own = model.best.by_group

    def curve(x, first, second, K):
        return np.where(STATE, second, first) * x / (K + x)

    values, covariance = optimize.curve_fit(curve, CONC, RATE, [200, 160, 0.1], xtol=1e-14, ftol=1e-14)
    assert own.varies.tolist() == [True, False] and own.spread is None and model.best.dof == 20
    for group in 0, 1:
        assert own.values[group] == pytest.approx(values[[group, 2]], rel=1e-6)
        assert own.covariance[group] == pytest.approx(covariance[np.ix_([group, 2], [group, 2])], rel=1e-4)

    least = np.sum((curve(CONC, *values) - RATE) ** 2)
    for end in own.profiled[1, 0]:
        rest = optimize.least_squares(lambda p: curve(CONC, p[0], end, p[1]) - RATE, values[::2])  # noqa: B023
        assert np.sqrt((2 * rest.cost / least - 1) * 20) == pytest.approx(stats.t.ppf(0.975, 20), rel=2e-3)
    assert [(one.name, one.group) for one in model.derived] == [("slope", 0), ("slope", 1), ("twice", None)]
    assert [one.value for one in model.derived] == pytest.approx([*values[:2] / values[2], 2 * values[2]], rel=1e-5)


@pytest.mark.parametrize("spreads", [(0.0, 0.0), (0.3, 0.0), (0.0, 0.4), (0.3, 0.4)])
def test_the_evidence_decides_which_constants_differ(spreads):
    x, index, _, y = saturations([12] * 6, spreads)
    best = answer(table_of(x, y + noise(len(y)), index), formula=SATURATION).model.best
    assert best.varies.tolist() == [spread > 0 for spread in spreads]


def test_brackets_overrule_the_evidence_also_in_a_rival():
    x, index, _, y = saturations([10] * 3)
    model = answer(table_of(x, y + noise(len(y)), index), formula=["a*x/(b[g] + x)", SATURATION]).model
    assert [model.front[rival.row].varies.tolist() for rival in model.rivals] == [[False, True], [False, False]]


@pytest.mark.parametrize("formula", [SATURATION, "a[g]*x/(b[g] + x)"])
def test_a_group_of_one_row_borrows(formula):
    x, index, constants, y = saturations([1] + [12] * 7, (0.3, 0.3))
    best = answer(table_of(x, y + noise(len(y), 0.05), index), formula=formula).model.best
    errors = np.sqrt(np.einsum("gjj->gj", best.by_group.covariance))
    assert (np.abs(best.by_group.values - constants) < 3.5 * errors).all()
    assert (errors[1:] < errors[0]).all() and (errors[0] < 0.5 * constants[0]).all()


def test_a_column_that_only_tells_the_groups_apart_keeps_its_constant():
    rng, index = np.random.default_rng(0), np.repeat(np.arange(20), 4)
    x = rng.uniform(0, 10, 20)[index]
    y = 2 * x + rng.normal(size=20)[index] + noise(80)
    best = answer(table_of(x, y, index), formula="a*x + b[g]").model.best
    line = stats.linregress(x[::4], y.reshape(20, 4).mean(axis=1))
    assert (best.values[0], best.stderr[0]) == pytest.approx((line.slope, line.stderr), rel=0.05)


def test_a_search_leaves_one_setting_to_spare():
    x = np.tile([1.0, 2, 3, 4], 5)
    problem = pose(table_of(x, x + noise(20), np.arange(20) // 4))
    assert problem.allows(parse("1.5*x**2.5 + 0.5", ["x"]))
    assert not problem.allows(parse("1.5*x**2.5 + 0.5*x + 3.5", ["x"]))


def test_the_evidence_is_that_of_a_linear_mixed_model():
    rng, index = np.random.default_rng(0), np.repeat(np.arange(12), 3)
    x = rng.normal(size=36)
    y = 2 * x + rng.normal(size=12)[index] + noise(36, 0.7)
    problem = pose(table_of(x, y, index))
    scorer = Scorer(problem, problem.likelihoods[0])
    formula = scorer.fit(parse("1.5*x + 0.5", ["x"]), 100, 1e-12).expression
    design, same = np.c_[x, np.ones(36)], np.equal.outer(index, index)

    def restricted(ratio):
        """-2 log of the REML likelihood, and the best linear unbiased prediction."""
        inverse = np.linalg.inv(covariance := np.eye(36) + ratio * same)
        left = y - design @ np.linalg.solve(precision := design.T @ inverse @ design, design.T @ inverse @ y)
        volumes = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(precision)[1]
        return 34 * np.log(left @ inverse @ left) + volumes, y - inverse @ left

    ratio = optimize.minimize_scalar(lambda ratio: restricted(ratio)[0], bounds=(0.01, 50)).x
    assert formula.spreads[0] == 0 and problem.predict(formula) == pytest.approx(restricted(ratio)[1], abs=0.01)
    assert problem.predict(pickle.loads(pickle.dumps(formula))) == pytest.approx(problem.predict(formula))


@pytest.mark.parametrize("kind", ["log", "poisson", "student", "correlated", "input"])
def test_every_likelihood_recovers_each_group(kind):
    x, index, constants, y = saturations([24] * 4)
    rng, more, errors = np.random.default_rng(2), {}, noise(len(y))
    if kind == "correlated":  # each group by itself, along the same times
        x = np.tile(np.linspace(0.1, 8, 24), 4)
        y = constants[index, 0] * x / (constants[index, 1] + x)
        errors = np.array([np.convolve(part, [0.6] * 3, "same") for part in errors.reshape(4, -1)]).ravel()
    elif kind == "input":
        more, x = {"input_sigmas": {0: np.full(len(y), 0.02)}}, x + rng.normal(0, 0.02, len(y))
    elif kind == "poisson":
        constants, y, errors = constants * [30, 1], rng.poisson(30 * y), 0
    y = (
        y * np.exp(errors / 3)
        if kind == "log"
        else y + errors + 6 * (kind == "student") * (np.arange(len(y)) % 19 == 0)
    )
    table = table_of(x, y, index, **more)
    best = answer(table, formula="a[g]*x/(b + x)", noise=None if more else kind).model.best
    errors = np.sqrt(np.einsum("gjj->gj", best.by_group.covariance))
    assert (np.abs(best.by_group.values - constants) < 3.5 * errors).all() and (errors < 0.1 * constants).all()


def test_noise_is_correlated_only_within_a_group():
    order = pose(table_of(np.array([3.0, 1, 2, 5]), [1, 2, 3, 4], np.array([0, 1, 0, 1]))).data.in_order((0,))
    assert (order.rows.tolist(), order.gaps.tolist(), order.span) == ([2, 0, 1, 3], [0, 1, np.inf, 4], 4)


def test_groups_may_stray_by_a_share_of_a_curve_that_reaches_zero():
    rng, index, x = np.random.default_rng(0), np.repeat(np.arange(3), 40), np.tile(np.linspace(0, 8, 40), 3)
    strays = np.ravel([np.convolve(rng.normal(0, 0.03, 47), np.ones(8), "valid") for _ in range(3)])
    curve = (index + 3) * np.exp(-x)
    problem = pose(table_of(x, curve + np.hypot(curve, 0.1) * strays, index))
    noisy = [one for one in problem.likelihoods if not one.robust]
    best = min(trials(problem, parse("3.5*exp(-1.1*x)", ["x"]), noisy), key=lambda one: one.score).scorer.likelihood
    assert best.columns and best.kind == "proportional"


def test_a_law_keeps_its_prior_with_a_factor_outside():
    prior = pose(table_of(CONC, RATE, STATE)).prior
    outside = parse("2.5*(-0.8*exp(-1.5*x) + 1)", ["x"])
    assert prior.form(outside, 1) == prior.form(canonical(outside), 1) < prior.prior.form(outside, 1)


def test_a_constant_cannot_vary_for_free_where_its_derivative_underflows():
    x, index, constants, _ = saturations([6] * 8, (0.3, 0.3))
    y = constants[index, 0] * np.exp(-x / constants[index, 1] / 3) + noise(len(x), 0.05)
    scorer = Scorer(problem := pose(table_of(x, y, index)), problem.likelihoods[0])
    law = scorer.candidate(parse("7.5*exp(-0.3*x)", ["x"]))
    codes = parse("1.5/cosh(1.5*x + 400.5)", ["x"])
    table = np.c_[law.expression.table * [np.exp(400.5) / 2, -1], np.full(8, 400.5)]
    twin = varying(codes, law.expression.members, table, np.array([0.3, 0.3, 0.0]))
    assert scorer.score(scorer.fit(twin)) > law.score


def test_a_constant_may_stand_twice_and_have_bounds():
    x, index, constants, _ = saturations([12] * 4, (0.0, 0.4))
    y = 3 * x**2 / (constants[index, 1] ** 2 + x**2 + constants[index, 1] * x)
    limit = np.sort(constants[:, 1])[:2].mean()
    model = answer(table_of(x, y, index), formula=f"a*x**2/(b[g]**2 + x**2 + b[g]*x); b > {limit}").model
    least = optimize.least_squares(
        lambda p: p[4] * x**2 / (p[index] ** 2 + x**2 + p[index] * x) - y, [3] * 5, bounds=(limit, np.inf), xtol=1e-14
    )
    assert model.best.by_group.values[:, 1] == pytest.approx(least.x[:4], rel=1e-4)
    assert any("b ends at a bound" in warning for warning in model.warnings)


def test_each_group_may_have_its_peak_elsewhere():
    places, index, x = np.array([1.5, 6.5, 3.0, 4.5]), np.repeat(np.arange(4), 30), np.tile(np.linspace(0, 8, 30), 4)
    y = 3 * np.exp(-((x - places[index]) ** 2) / 0.3) + noise(120, 0.05)
    best = answer(table_of(x, y, index), formula="a*exp(-(x - m)**2/(2*s**2))").model.best
    assert best.varies.tolist() == [False, True, False]
    assert best.by_group.values[:, 1] == pytest.approx(places, abs=0.03)


def test_a_search_sees_whole_groups_and_answers_for_all():
    x, index, constants, y = saturations([8] * 130)
    table = table_of(x, y + noise(len(y)), index)
    assert set(np.bincount(index[pose(table).data.screening_rows()])) == {0, 8}
    best = answer(table, max_evaluations=150, noise="constant", start=SATURATION, options={"model": False}).model.best
    assert best.law == "Michaelis-Menten" and best.varies.tolist() == [True, False]
    assert best.by_group.values == pytest.approx(constants, rel=0.06)


def test_a_search_of_exact_data_ends_with_the_law():
    x, index, constants, y = saturations([8] * 4, (0.3, 0.3))
    best = answer(table_of(x, y, index), max_evaluations=2000, options={"model": False}).model.best
    assert best.by_group.values == pytest.approx(constants, rel=1e-9)


@pytest.mark.parametrize(("law", "start"), [("x + sin(x)", "x + sin(x)"), ("x + 3", "1.1*x + 2.5")])
def test_one_factor_serves_where_all_terms_rise_together(law, start):
    x, index, constants, _ = saturations([8] * 8)
    problem = pose(table_of(x, constants[index, 0] * parse(law, ["x"])(x[:, None]) + noise(len(x)), index))
    formula = Scorer(problem, problem.likelihoods[0]).candidate(parse(start, ["x"])).expression
    [factors] = formula.table.T[formula.spreads > 0]
    assert factors / factors[0] == pytest.approx(constants[:, 0] / constants[0, 0], rel=0.02)
