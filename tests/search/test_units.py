"""What units do for a search."""

import numpy as np
import pytest

from srlab import SymbolicRegressor
from srlab.expr.text import parse
from srlab.methods.question import Question, pose
from srlab.problem.dimensions import dimensions_of
from srlab.scoring.scorer import Scorer
from srlab.search.monomials import Monomials
from srlab.search.partners import Partners
from srlab.search.proposers.dimensionless import DimensionlessFactors
from srlab.search.state import Budget, Search
from srlab.tables.table import Table


def search_of(law, units, target, rows=200, noise=0.01):
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(len(units))]
    X = rng.uniform(1, 2, (rows, len(units)))
    y = parse(law, names)(X) * (1 + noise * rng.standard_normal(rows))
    problem = pose(Table.of(X, y), Question(units=dict(zip(names, units)), target_unit=target))
    return Search(Scorer(problem, problem.likelihoods[0]), Budget(), rng), lambda text: parse(text, names)


def test_monomials_have_the_dimension_and_the_sparse_ones_come_first():
    search, _ = search_of("x0", ["m", "m/s**2", "kg", "m"], "s")
    dimensions = dimensions_of(search.data.units)
    monomials = Monomials(dimensions, range(4))
    assert set(monomials.of(dimensions.target, 2)) == {((0, 0.5), (1, -0.5)), ((1, -0.5), (3, 0.5))}
    groups = [*monomials.of(0.0, 50)]
    assert set(groups[:3]) == {(), ((0, 1), (3, -1)), ((0, -1), (3, 1))}
    assert {column for group in groups for column, _ in group} == {0, 3}


def test_a_function_of_a_long_group_is_found_in_a_few_turns():
    law = "x0/(1 + x1*x2*x3/x4)"
    search, formula = search_of(law, ["Pa", "kg", "m/s**2", "m", "J"], "Pa")
    with np.errstate(all="ignore"):
        for _ in range(4):
            DimensionlessFactors().propose(search)
    assert search.best.expression(search.X) == pytest.approx(formula(law)(search.X))


def test_units_ask_for_the_columns_of_a_weak_term_and_of_the_target():
    search, formula = search_of("x0 + 0.02*x1*x2", ["m", "m/s", "s", "kg", "m/s", "s"], "m")
    partners, every = Partners(search, search.data.units), list(range(6))
    search.score(formula("1.0*x0 + 0.01"))
    with np.errstate(all="ignore"):
        assert {1, 2} <= set(partners.completed([0], every, 0.01)) <= {0, 1, 2}
        search.score(formula("x0 + 0.02*x1*x2"))
        assert partners.completed([0, 1, 2], every, 0.01) == [0, 1, 2]
        assert set(partners.completed([1], [1, 2, 3], 0.0)) == {1, 2}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("strict", [False, True])
def test_only_strict_units_drop_a_law_whose_constants_have_dimensions(strict):
    rng = np.random.default_rng(0)
    X = rng.uniform(0.2, 9, (30, 2))
    y = 3.3 * X[:, 0] / (X[:, 0] + 1.7) + 0.01 * rng.standard_normal(30)
    units = {"units": {"x0": "m", "x1": "s"}, "target_unit": "m/s", "strict_units": strict}
    model = SymbolicRegressor(max_evaluations=1500, random_state=0, **units).fit(X, y)
    ratio = model.predict(X) * X[:, 1] / X[:, 0]
    assert np.allclose(ratio, ratio[0]) == strict
    assert (model.score(X, y) > 0.99) != strict
