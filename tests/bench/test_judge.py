import numpy as np
import pytest

from srlab.bench.formula import Formula
from srlab.bench.judge import nmse, recovered
from srlab.bench.problems import make_problem
from srlab.bench.suites import Benchmark, benchmarks

TINY = Benchmark("Test", "tiny", "2e-20*x1*x2", ((1, 3), (1, 3)), rows=20)
NARROW = Benchmark("Test", "narrow", "sin(x1)", ((0, 0.01),), rows=20)


def judge(text, benchmark, rows=20, **settings):
    problem = make_problem(benchmark, **settings)
    return recovered(Formula(text), problem, problem.points(rows, "test"))


def test_every_truth_is_recovered_and_none_survives_a_small_change():
    for benchmark in benchmarks():
        assert judge(benchmark.formula, benchmark), benchmark.name
        assert not judge(f"({benchmark.formula})*(1 + x1/1000)", benchmark, noise=0.1), benchmark.name


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(
    ("benchmark", "text"),
    [
        (TINY, "0"),
        (TINY, "2e-20*(x1 + x2)"),
        (TINY, "nan"),
        (TINY, "2e-20*x1*x2 + 0*sqrt(x1 - 2)"),
        (NARROW, "x1"),
        (NARROW, "1.0*x1"),
        ("Nguyen-1", "x1**3 + x1**2 + sin(x1)"),
        ("Nguyen-9", "sin(x2) + sin(x1**2)"),
        ("Nguyen-8", "9**9**9**9*x1"),
    ],
)
def test_wrong_formulas_fail(benchmark, text, noise):
    assert not judge(text, benchmark, noise=noise)


def test_a_series_that_matches_on_the_range_alone_fails():
    series = "x1 + x1**3/6 + x1**5/120 + x1**7/5040 + x1**9/362880"
    problem = make_problem("Livermore-7")
    X = problem.points(1000, "test")
    assert nmse(Formula(series)(X), problem.truth(X)) < 1e-12
    assert not judge(series, "Livermore-7")


@pytest.mark.parametrize(
    ("benchmark", "text"),
    [
        ("Nguyen-1", "x1*(x1*(x1 + x1/x1) + x1/x1)"),
        ("Nguyen-7", "log((x1 + 1)*(x1*x1 + 1))"),
        ("Nguyen-8", "exp(log(x1)*x1/(x1 + x1))"),
        ("Nguyen-10", "sin(x1 + x2) + sin(x1 - x2)"),
        ("Nguyen-11", "exp(x2*log(x1))"),
        ("Livermore-22", "exp(-0.50000001*x1**2)"),
    ],
)
def test_other_spellings_of_the_truth_pass(benchmark, text):
    assert judge(text, benchmark)


@pytest.mark.parametrize(
    ("benchmark", "text"),
    [("Constant-7", "2.1*sin(1.25*x1)*cos(x2)"), (TINY, "2.1e-20*x1*x2"), ("Nguyen-8", "1.02*x1**0.48")],
)
def test_constants_are_refitted_under_noise_only(benchmark, text):
    assert judge(text, benchmark, noise=0.1)
    assert not judge(text, benchmark)


def test_a_term_that_the_refit_removes_is_a_miss():
    assert judge("0.98*x1**3 + 1.01*x1**2 + x1", "Nguyen-1", noise=0.1)
    assert not judge("0.2*x1**4 + 0.98*x1**3 + 1.01*x1**2 + x1", "Nguyen-1", noise=0.1)


def test_only_the_real_column_counts_wherever_it_stands():
    problem = make_problem("Nguyen-8", irrelevant=10)
    X = problem.points(20, "test")
    verdicts = [recovered(Formula(f"sqrt({name})"), problem, X) for name in problem.names]
    assert tuple(np.flatnonzero(verdicts)) == problem.real_columns


def test_spare_terms_cannot_hide_by_cancelling_each_other():
    assert not judge("x1**3 + x1**2 + x1 + 0.3*sin(x1) - 0.29*sin(x1)", "Nguyen-1", noise=0.1)
    assert judge("1.5*(0.7*x1**3 + 0.6*x1**2 + 0.65*x1)", "Nguyen-1", noise=0.1)
