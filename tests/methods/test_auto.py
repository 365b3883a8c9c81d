import gc
import os
import random
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import solving

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.text import parse, to_text

NAMES = list("abcdefghijkl")


def table(law, columns, rows=300, noise=0.0, low=1.0, high=3.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(low, high, (rows, columns))
    y = parse(law, NAMES)(X)
    return X, y + noise * np.sqrt(np.mean(y**2)) * rng.standard_normal(rows)


def solve(X, y, max_evaluations=1500, **options):
    return solving.solve("auto", X, y, max_evaluations=max_evaluations, **options)


def text(result, digits=2):
    return to_text(canonical(result.model.best.expression), NAMES, digits)


def only(*stages):
    return {
        stage: stage in stages
        for stage in ("products", "pursuit", "curves", "terms", "local_search", "evolution", "division", "model")
    }


@pytest.mark.parametrize(
    ("stage", "law", "columns"),
    [
        ("products", "3.7*a**2*sqrt(b)/c", 4),
        ("products", "0.4*a*exp(-1.3*b/c)", 3),
        ("pursuit", "sqrt(1.9*a*b + 0.6*c**2 + 3.3/a)", 3),
        ("pursuit", "2.2*a*sin(b)/(a + c)**2", 3),
        ("pursuit", "(1.3*a*b + 2.1*c)/(a + 0.7*b*c)", 3),
        ("curves", "(1.5 + 2.3*a**2)/(1 + 0.7*a)", 1),
        ("curves", "3.3/(exp(1.7*a) - exp(-1.7*a))**2", 1),
        ("curves", "4.4/(1 + exp(-3.1*(a - 1.8)))", 1),
        ("curves", "3.2*exp(-2.1*a) + 0.3*exp(-0.27*a)", 1),
        ("curves", "1.3*a*exp(-3.4*exp(-0.8*b))", 2),
        ("local_search", "1.7*a*cos(b - c) + 0.9*log(c)", 3),
        ("model", "2.4*a/(1 + 0.8*b)", 2),
    ],
)
def test_each_stage_finds_its_kind_of_law_alone(stage, law, columns):
    result = solve(*table(law, columns), max_evaluations=6000, options=only(stage))
    X, y = table(law, columns, high=3.1, seed=1)
    np.testing.assert_allclose(result.model.best.expression(X), y, rtol=1e-7, atol=1e-9)
    assert result.model.best.complexity <= len(parse(law, NAMES)) + 6


@pytest.mark.parametrize("law", ["800.0*exp(-0.05*a)", "2.1*log(a + 3.3)", "1.5*sin(0.7*a)", "2.2*tanh(0.3*a)"])
def test_a_ratio_of_polynomials_that_is_exact_does_not_end_the_search(law):
    x = np.linspace(1, 3, 20)
    best = solve(x, parse(law, NAMES)(x[:, None]), 10**5, known_laws=False).model.best
    assert best.complexity <= len(parse(law, NAMES))


def test_a_curve_of_six_rows_is_not_taken_for_a_line():
    x = np.array([3.0, 5, 10, 15, 20, 25])
    y = 94 - 102 * np.exp(-0.04 * x) + np.array([0.2, -0.3, 0.1, 0.3, -0.4, 0.1])
    assert solve(x, y, max_evaluations=4000).model.best.r2 > 0.999


def test_short_tables_of_noise_never_end_a_fit():
    rng = np.random.default_rng(0)
    results = [solve(rng.uniform(1, 9, rows), rng.normal(5, 1, rows), 600) for rows in [5, 6, 8, 12] * 5]
    assert sum(bool(result.model.best.expression.variables) for result in results) <= 2


def test_a_fast_wave_of_three_columns_is_found_among_many():
    result = solve(*table("sin(5.3*a*b/c)**2", 10, rows=1000, noise=0.05), max_evaluations=10**5)
    assert result.model.best.expression.variables == (0, 1, 2)
    assert result.model.best.r2 > 0.98


def test_it_stops_when_nothing_is_left_to_explain():
    assert solve(*table("a*b/c", 3), max_evaluations=10**6).evaluations < 200
    assert solve(*table("2.7*a", 1, noise=0.05), max_evaluations=10**6).evaluations < 5000


def test_it_stops_when_the_kind_of_noise_is_settled_after_the_law():
    X, y = table("a*sin(b)", 4, 400, noise=0.006)
    assert solve(X, y, 25_000, options={"model": False}).evaluations < 20_000


def test_it_does_not_give_up_on_a_poor_fit_of_many_rows():
    X, y = table("a", 1, noise=1.0)
    assert solve(X, y, 6000, options={"model": False}).evaluations >= 6000


@pytest.mark.parametrize(("rows", "columns"), [(1000, 200), (50_000, 5)])
def test_irrelevant_columns_are_left_out_and_a_weak_one_is_kept(rows, columns):
    result = solve(*table("a*b + sin(c)", columns, rows, noise=0.01, high=5), max_evaluations=3000)
    assert text(result) == "a*b + sin(c)"


def test_columns_that_matter_only_together_are_kept():
    X, y = table("1.6*cos(a - b) + c", 12, noise=0.05, low=0, high=2 * np.pi)
    assert text(solve(X, y, options=only("pursuit"))) == "1.6*cos(b - a) + c"


def test_a_fast_wave_of_a_product_is_found():
    X, y = table("2.7*sin(5.3*a*b/c)", 6, noise=0.05)
    assert text(solve(X, y, 4000, options=only("curves"))) == "2.7*sin(5.3*a*b/c)"


def test_proportional_noise_is_noticed_and_snapped_values_are_kept():
    rng = np.random.default_rng(0)
    x = 10 ** rng.uniform(0, 4, 80)
    result = solve(x, 3.7 * x**1.5 * (1 + 0.02 * rng.standard_normal(80)))
    assert (text(result), result.model.best.noise.kind) == ("3.7*a**(3/2)", "proportional")
    [exponent] = result.unsnapped
    assert exponent.exact == 1.5
    assert 0 < abs(exponent.value - 1.5) < 3 * exponent.stderr < 0.01
    assert solve(*table("3.7*a**2", 1, noise=0.02)).model.best.noise.kind == "constant"


@pytest.mark.parametrize(("low", "high", "factor"), [(24, 31, "9e+16"), (3, 6, "6.6e-34"), (-30, -24, "1.3e-30")])
def test_scale_does_not_matter(low, high, factor):
    x = 10 ** np.random.default_rng(0).uniform(low, high, 40)
    assert text(solve(x, float(factor) * x)) == f"{factor}*a"


@pytest.mark.parametrize(("start", "step"), [(2000, 1), (1.7e9, 86400)])
def test_years_and_unix_times(start, step):
    days = np.arange(60.0)
    for y in (0.5 * (days - 15.37) ** 2 + 1, 40 * np.exp(-days / 13), 5 * np.exp(0.4 * days)):
        assert solve(start + step * days, y).model.best.r2 > 1 - 1e-9


def test_candidates_that_are_undefined_at_zero_never_end_a_fit():
    x = np.arange(-5.0, 6.0)
    for seed in range(20):
        result = solve(x, x**3 - x, seed=seed)
        assert text(result) in ("a**3 - a", "(a**2 - 1)*a")
        assert all(np.isfinite(candidate.expression(x[:, None])).all() for candidate in result.model.front)


def test_constant_targets_and_columns():
    x = np.arange(1.0, 21.0)
    assert [text(solve(x, np.full(20, value)), 3) for value in (4.25, 0.0)] == ["4.25", "0"]
    assert text(solve(np.column_stack([np.full(20, 7.0), x]), 2 * x)) == "2*b"
    assert text(solve(np.full(20, 7.0), x), 3) == "10.5"


def test_a_short_table_is_not_overfitted():
    x = np.arange(1.0, 13.0)
    best = solve(x, 5 * x / (3 + x) * (1 + 0.03 * np.random.default_rng(0).standard_normal(12))).model.best
    middles = x[:-1] + 0.5
    assert len(best.values) <= 3
    np.testing.assert_allclose(best.expression(middles[:, None]), 5 * middles / (3 + middles), rtol=0.08)


@pytest.mark.parametrize(("rows", "columns"), [(12, 1), (200, 8)])
def test_pure_noise_has_no_law(rows, columns):
    rng = np.random.default_rng(0)
    result = solve(rng.uniform(1, 5, (rows, columns)), rng.standard_normal(rows))
    assert result.model.best.expression.variables == ()
    assert "no law was found" in result.model.warnings[0]


def test_no_operator_is_protected():
    x = np.r_[np.linspace(-4, -0.5, 30), np.linspace(0.5, 4, 30)]
    assert text(solve(x, np.log(np.abs(x)))) in ("log(Abs(a))", "1/2*log(a**2)")
    x = np.linspace(1, 9, 30)
    assert np.isnan(solve(x, np.sqrt(x)).model.best.expression([[-1.0]]))


def test_what_the_user_knows_is_used():
    X, y = table("exp(a/2)", 1, noise=0.01)
    limited = solve(X, y, operators="+*", max_size=8)
    assert all(len(row.expression) <= 8 and op.EXP not in row.expression.codes for row in limited.model.front)
    assert limited.model.best.r2 > 0.99
    X, y = table("tan(0.4*a)**b", 2)
    assert solve(X, y, 100, start="tan(0.3*a)**b").model.best.r2 == 1
    X, y = table("2.7*a**2", 1, noise=0.01)
    y[::15] *= 3
    assert text(solve(X, y, 3000, robust=True)) == "2.7*a**2"


def test_outliers_are_not_fitted_and_do_not_hide_the_law():
    x = np.linspace(0.5, 10, 30)
    assert text(solve(x, np.where(x == x[3], 50, 2 * x), robust=True)) == "2*a"
    y = 4 * np.exp(-0.3 * x) + 1 + np.random.default_rng(0).normal(0, 0.02, 30) + 3 * np.isin(x, x[[4, 20]])
    assert text(solve(x, y, 4000, robust=True), 1) == "4*exp(-0.3*a) + 1"


@pytest.mark.parametrize("typos", [[3], [3, 17]])
def test_no_pole_is_built_for_a_typing_error(typos):
    X, y = table("1.3*a*b", 2, 40, noise=0.01, high=10)
    assert not solve(X, y).model.warnings
    y[typos] += 15
    poles = "".join(f" + 1.5e-4/(a - {X[row, 0] - 1e-5})" for row in typos)
    result = solve(X, y, start="1.3*a*b" + poles)
    assert text(result) == "1.3*a*b"
    [warning] = result.model.warnings
    assert "the formula is far off" in warning
    assert all(f"{value:.6g}" in warning for value in y[typos])


@pytest.mark.parametrize("row", [0, 7, 19])
def test_a_code_for_a_missing_value_is_pointed_out(row):
    x = np.arange(1.0, 21.0)
    y = 3 * x + 2 + np.random.default_rng(0).normal(0, 0.3, 20)
    y[row] = -999
    assert "where the target is -999" in " ".join(solve(x, y, 4000).model.warnings)


@pytest.mark.parametrize("reading_error", [0, 0.03])
@pytest.mark.parametrize("seed", range(3))
def test_replicates_that_share_an_error_are_no_evidence_for_a_longer_formula(seed, reading_error):
    rng, x = np.random.default_rng(seed), np.repeat(np.arange(1.0, 9.0), 3)
    errors = np.repeat(rng.normal(0, 0.3, 8), 3) + rng.normal(0, reading_error, 24)
    line = solve(x, 2.3 * x + 4.4 + errors, 5000)
    assert line.model.best.complexity == 5
    assert "rows with the same inputs agree better" in line.model.warnings[0]
    assert solve(x, errors, 5000).model.best.expression.variables == ()
    assert not solve(x, 2.3 * x + 4.4 + rng.normal(0, 0.3, 24)).model.warnings


def test_the_effect_of_a_flag_can_be_read_off():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(1, 5, 60), rng.integers(0, 2, 60)])
    disguised = parse("1.7*a + 2.6*exp(b)", NAMES)
    result = solve(X, disguised(X) + rng.normal(0, 0.01, 60), start="1.7*a + 2.6*exp(b)")
    assert text(result) == "4.5*b + 1.7*a + 2.6"


def test_a_flag_that_is_seldom_set_is_found_in_a_long_table():
    X, y = table("2.3*a", 2, 100_000, noise=0.002)
    X[:, 1] = np.arange(len(y)) % 20_000 == 7
    assert text(solve(X, y + 5.4 * X[:, 1])) == "5.4*b + 2.3*a"


def test_an_input_whose_sum_would_overflow_is_refused():
    with pytest.raises(InputError, match="an input reaches"):
        solve(np.linspace(-1, 1, 20) * 1.7e308, np.arange(20.0))


def test_ctrl_c_gives_the_best_formula_so_far():
    def interrupt(status):
        if status.r2 > 0.5:
            raise KeyboardInterrupt

    result = solve(*table("a*b + tan(c/3)**a", 3), progress=interrupt)
    assert result.model.best.r2 > 0.5
    assert "interrupted" in result.model.warnings[0]


def test_a_deadline_that_has_passed_ends_the_search_on_a_large_table():
    X, y = table("a*b + sin(c)", 5, 500_000)
    result = solve(X, y, max_evaluations=None, time_limit=1e-6, noise="constant")
    assert result.model.best.rss == pytest.approx(np.sum((result.model.best.expression(X) - y) ** 2))
    assert result.evaluations < 20
    assert np.isfinite(result.model.best.r2)


REPEAT = """
import numpy as np
import solving
rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (100, 2))
y = X[:, 0] * np.sin(X[:, 1]) + rng.normal(0, 0.05, 100)
front = [row.expression for row in solving.solve("auto", X, y, seed=7, max_evaluations=1500, n_jobs={}).model.front]
"""


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_seed_gives_the_same_front_in_any_process_and_leaves_global_state_alone(n_jobs):
    before, here = (random.getstate(), np.random.get_state()[1].tolist()), {}
    exec(REPEAT.format(n_jobs), here)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())
    script = REPEAT.format(n_jobs) + "import sys; print(front, 'lightning' in sys.modules)"
    there = subprocess.check_output(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": "5"}, text=True
    )
    assert there.strip() == f"{here['front']} False"


def test_the_model_is_loaded_only_if_asked_for_and_for_a_misfit_and_without_torch():
    script = """
import sys
import numpy as np
import solving
X = np.random.default_rng(0).uniform(1, 3, (100, 2))
easy, hard = X[:, 0] ** 2 + np.random.default_rng(1).normal(0, 0.1, 100), np.tan(X[:, 0] / 3) ** X[:, 1]
solving.solve("auto", X[:, :1], easy, max_evaluations=3000, options={"model": True})
solving.solve("auto", X, hard, max_evaluations=500, options={"pursuit": False})
print("onnxruntime" in sys.modules)
solving.solve("auto", X, hard, max_evaluations=500, options={"pursuit": False, "model": True})
print("onnxruntime" in sys.modules, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\nTrue False\n"


def test_memory_levels_off():
    def fit(seeds):
        for seed in seeds:
            solve(*table("a*sin(b)", 2, 200, noise=0.05, seed=seed), max_evaluations=150)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    fit([0])
    tracemalloc.start()
    try:
        assert -fit(range(2)) + fit(range(2, 8)) < 200_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", range(3))
def test_a_line_in_unix_time_is_a_line(seed):
    seconds = 60 * np.arange(100.0)
    y = 20 + 1e-3 * seconds + np.random.default_rng(seed).normal(0, 0.1, 100)
    assert text(solve(1.7e9 + seconds, y)) == "0.001*a - 1.7e+06"


@pytest.mark.parametrize(("level", "slope", "noise"), [(14, 0.018, 0.1), (340, 1.7, 2), (20, -0.1, 0.3)])
def test_a_trend_over_forty_years_is_a_line_and_growth_is_not(level, slope, noise):
    years, errors = np.arange(40.0), np.random.default_rng(0).normal(0, noise, 40)
    model = solve(1980 + years, level + slope * years + errors, 4000).model
    # A rise of a fifth is as well a slow exponential, but never a power of the year.
    assert model.best.law in ("straight line", "exponential growth", "exponential decay")
    assert sum(one.probability for one in model.alternatives if one.law == "straight line") > 0.15
    assert "exp" in text(solve(1980 + years, level * np.exp(0.04 * years) + errors, 4000))


def test_a_small_slope_on_a_huge_offset_is_found():
    x = np.linspace(10, 30, 40)
    assert text(solve(x, 9192631770 + 2e-4 * x)) == "0.0002*a + 9.2e+09"


def test_multiple_regression_is_found_at_once():
    X, y = table("1.3*a + 2.1*b - 3.7*c + 0.6*d + 5.2*e - 1.7*f + 7.7*g + 4.4*h + 2.6", 12, noise=0.002, low=-2)
    assert solve(X, y, 30).model.best.expression.variables == tuple(range(8))


def test_a_curve_whose_means_overflow_is_passed_over():
    X, y = table("(sin(a**2)*exp(-a/3) + a/(1 + a))*b", 2, noise=0.01)
    assert solve(X * [1e200, 1e-200], 1e120 * y, 4000).model.best.r2 > 0


def test_without_its_weights_the_search_goes_on_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr("srlab.dncl.models.SHIPPED_MODEL", tmp_path / "gone.safetensors")
    result = solve(*table("a*b + tan(a/3)**b", 2), max_evaluations=2000, options=only("model", "products"))
    assert result.model.best.r2 > 0.8
    assert "without the model: there is no weights file" in result.model.warnings[0]


def test_an_exact_law_over_hundreds_of_decades_keeps_its_factor():
    X = np.random.default_rng(0).uniform([0.01, 1000, 200], [100, 100_000, 1000], (300, 3))
    y = X[:, 0] * np.exp(-X[:, 1] / X[:, 2])
    best = solving.solve("auto", X, y, max_evaluations=3000, options={"model": False}).model.best
    assert best.expression(X) == pytest.approx(y, rel=1e-8, abs=0)
