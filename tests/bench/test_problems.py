import numpy as np
import pytest
import sympy

from srlab.bench.formula import Formula
from srlab.bench.problems import make_problem
from srlab.bench.suites import benchmarks, find, select, suites
from srlab.errors import InputError


def test_suites_have_their_published_sizes():
    sizes = {name: len(members) for name, members in suites().items()}
    assert sizes == {
        **{"Nguyen": 12, "Constant": 8, "R": 3, "Livermore": 22, "Koza": 2, "Keijzer": 15, "Jin": 6, "Neat": 9},
        **{"Feynman": 120, "classic": 91, "dncl": 61},
    }
    assert len({benchmark.name for benchmark in benchmarks()}) == len(benchmarks())


def test_every_truth_agrees_with_its_own_data_under_sympy():
    for benchmark in benchmarks():
        problem = make_problem(benchmark, irrelevant=2)
        assert problem.X.shape == (benchmark.rows, benchmark.n_variables + 2)
        assert np.isfinite(problem.y).all() and problem.y.std() > 0
        truth = sympy.parse_expr(benchmark.formula)
        symbols = sympy.symbols(f"x1:{benchmark.n_variables + 1}")
        assert truth.free_symbols == set(symbols)
        value = truth.xreplace(dict(zip(symbols, map(sympy.Float, problem.X[3, problem.real_columns]), strict=True)))
        assert float(value) == pytest.approx(problem.y[3], rel=1e-9, abs=1e-13), benchmark.name


def test_selection_takes_suites_and_problems_in_any_case():
    assert [b.name for b in select(["koza", "Koza-2", "nguyen-4"])] == ["Koza-2", "Koza-3", "Nguyen-4"]
    with pytest.raises(InputError, match="Keijzer"):
        select(["Ngyuen"])
    with pytest.raises(InputError, match="whole suite"):
        find("Nguyen")


def test_noise_is_a_share_of_the_rms_and_leaves_the_points_alone():
    clean, noisy = (make_problem("Nguyen-5", noise=noise, rows=20_000) for noise in (0, 0.1))
    assert np.array_equal(clean.X, noisy.X)
    assert (noisy.y - clean.y).std() == pytest.approx(0.1 * np.sqrt(np.mean(clean.y**2)), rel=0.03)


def test_irrelevant_columns_are_shuffled_in_among_the_same_real_ones():
    places = set()
    for seed in range(10):
        narrow, wide = (make_problem("Nguyen-9", seed=seed, irrelevant=count) for count in (0, 10))
        assert np.array_equal(wide.X[:, wide.real_columns], narrow.X)
        assert np.array_equal(wide.y, narrow.y)
        places.add(wide.real_columns)
    assert len(places) > 5


def test_seeds_and_purposes_give_other_points():
    problem = make_problem("Nguyen-1")
    assert np.array_equal(problem.X, make_problem("Nguyen-1").X)
    assert not np.isin(problem.X, make_problem("Nguyen-1", seed=1).X).any()
    assert not np.isin(problem.X, problem.points(1000, "test")).any()


def test_grids_include_both_ends_and_poles_are_avoided():
    assert make_problem("Keijzer-6").X.ravel().tolist() == list(range(1, 51))
    assert np.abs(make_problem("Livermore-12", rows=5000).y).max() < 100


@pytest.mark.parametrize(
    ("name", "ranges"),
    [("Nguyen-1", ((-5, 5),)), ("Nguyen-8", ((0, 5),)), ("Nguyen-11", ((0, 5), (-5, 5)))],
)
def test_dncl_ranges_fall_back_to_where_the_formula_is_finite(name, ranges):
    problem = make_problem(name, ranges="dncl")
    assert problem.benchmark.ranges == ranges
    assert len(problem.y) == 100 * len(ranges)


def test_every_dncl_formula_has_a_dncl_range():
    assert all(np.isfinite(make_problem(b, ranges="dncl").y).all() for b in select(["dncl"]))


@pytest.mark.parametrize("bad", [{"noise": -1}, {"irrelevant": -1}, {"rows": 1}, {"rows": 10**9}, {"ranges": "wide"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        make_problem("Nguyen-1", **bad)


@pytest.mark.parametrize(
    "text", ["open('f')", "x1.real", "x1 if x1 else 2", "'a'", "x1^2", "x1+" * 9000 + "1"], ids=len
)
def test_formulas_are_arithmetic_only(text):
    with pytest.raises(ValueError, match="the formula"):
        Formula(text)
