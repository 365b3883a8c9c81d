import time

import numpy as np
import pytest
import solving
import torch

from srlab.errors import InputError
from srlab.registry import POLICIES


def table(rows, columns, low=1):
    return np.random.default_rng(0).uniform(low, 5, (rows, columns))


class GRUPolicy(torch.nn.Module):
    def __init__(self, in_features: int, n_tokens: int, width: int = 16, extra_logits: int = 0):
        super().__init__()
        self.gru, self.head = torch.nn.GRU(in_features, width), torch.nn.Linear(width, n_tokens + extra_logits)

    def forward(self, inputs, state):
        outputs, state = self.gru(inputs, None if state is None else state[None])
        return self.head(outputs), state[0]


@pytest.fixture
def gru(monkeypatch):
    monkeypatch.setattr(POLICIES, "_constructors", dict(POLICIES._constructors))
    POLICIES.register("gru")(GRUPolicy)


def test_a_law_with_a_constant_among_irrelevant_columns():
    X = table(2000, 22)
    result = solving.solve("nrsr", X, 2.5 * X[:, 3] / X[:, 16], max_evaluations=50_000)
    assert result.details["kept_columns"] == [3, 16] and len(result.details["gates"]) == 22
    assert result.model.best.complexity == 5 and result.evaluations < 50_000
    np.testing.assert_allclose(result.model.best.expression(9 * X), 2.5 * X[:, 3] / X[:, 16])


def test_without_constants_nothing_is_fitted_and_more_budget_is_never_worse(plain_formulas):
    X, options = table(20, 1), {"formulas": plain_formulas}
    results = [
        solving.solve("nrsr", X, X[:, 0] ** 1.37, max_evaluations=n, options=options) for n in (1000, 3000, 9000)
    ]
    assert not any(len(candidate.expression.constants) for result in results for candidate in result.model.front)
    assert results[0].model.best.r2 <= results[1].model.best.r2 <= results[2].model.best.r2 < 1


def test_a_fit_that_is_exact_only_on_the_reward_rows_does_not_end_the_search():
    X = np.linspace(-9.97, 0.03, 2001)[:, None]
    options = {"search": {"rows": 10, "batch_size": 10}, "formulas": {"operators": ["neg", "abs"], "max_length": 2}}
    for seed in range(8):  # -x fits all but the last six rows, and is drawn first as often as abs(x) is
        result = solving.solve("nrsr", X, np.abs(X[:, 0]), seed=seed, max_evaluations=1000, options=options)
        assert result.model.best.r2 == 1


def test_the_users_operators_and_size_bound_the_sampler():
    X = table(20, 1)
    result = solving.solve("nrsr", X, 3 * np.tanh(X[:, 0]), max_evaluations=2000, operators="*,tanh", max_size=4)
    np.testing.assert_allclose(result.model.best.expression(-X), -3 * np.tanh(X[:, 0]))
    assert result.details["distinct"] < 30


def test_a_registered_policy_solves(gru, plain_formulas):
    X, options = table(20, 1), {"policy": {"name": "gru", "width": 8}, "formulas": plain_formulas}
    result = solving.solve("nrsr", X, X[:, 0] ** 2 + X[:, 0], max_evaluations=50_000, options=options)
    np.testing.assert_allclose(result.model.best.expression([[10.0]]), 110)


def test_a_policy_of_the_wrong_shape_is_refused(gru):
    X = table(20, 1)
    with pytest.raises(InputError, match=r"GRUPolicy must map .* gave \(2, 3, 13\)"):
        solving.solve("nrsr", X, X[:, 0], options={"policy": {"name": "gru", "extra_logits": 1}})


def test_a_seed_repeats_and_leaves_torch_as_it_was():
    X, state = table(30, 2), torch.get_rng_state()
    y = np.random.default_rng(1).normal(X[:, 0] ** X[:, 1])
    first, again, other = (solving.solve("nrsr", X, y, seed=seed, max_evaluations=1500) for seed in (7, 7, 8))
    fronts = [[candidate.expression for candidate in result.model.front] for result in (first, again, other)]
    assert fronts[0] == fronts[1] != fronts[2]
    assert first.evaluations == 1500 and torch.equal(state, torch.get_rng_state())


def test_the_time_limit_covers_the_gate(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))  # a clock that moves only when it is read
    X = table(100, 3)
    options = {"search": {"batch_size": 10}}
    result = solving.solve("nrsr", X, np.random.default_rng(1).normal(X[:, 0]), time_limit=200, options=options)
    assert "the time limit stopped the gate after 3 of 20 epochs" in result.model.warnings
    assert 0 < result.evaluations <= 800


def test_a_constant_target_and_constant_columns_give_a_constant():
    X = table(60, 2)
    result = solving.solve("nrsr", X, np.full(60, 4.25))
    assert result.model.best.expression(X) == pytest.approx(4.25) and result.model.warnings == (
        "the target is constant",
    )
    result = solving.solve("nrsr", np.ones((60, 2)), X[:, 0])
    assert result.model.best.expression(X) == pytest.approx(X[:, 0].mean())
    assert result.model.warnings[0] == "every input column is constant"


def test_batches_with_no_valid_formula():
    X = table(20, 1, low=-5)
    formulas = {"operators": ["log", "sqrt"], "min_length": 2, "max_constants": 0}
    result = solving.solve("nrsr", X, X[:, 0], max_evaluations=5000, options={"formulas": formulas})
    assert "the 5,000 sampled formulas gave none that is finite on every row" in result.model.warnings
    assert result.model.best.expression(X) == pytest.approx(X.mean())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ppo": {"risk": 0}}, "ppo.risk"),
        ({"ppo": {"update": 2}}, "Did you mean 'updates'"),
        ({"formulas": {"operators": ["sine"]}}, "Did you mean 'sin'"),
        ({"formulas": {"min_length": 9, "max_length": 8}}, "min_length <= max_length"),
        ({"policy": {"name": "gru"}}, "unknown policy"),
        ({"policy": {"hidden_size": 0}}, "cannot build the policy"),
        ({"search": {"batch_size": 10**9}}, "search.batch_size"),
        ({"gate": {"epochs": 0}}, "gate.epochs"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    X = table(20, 1)
    with pytest.raises(InputError, match=cause):
        solving.solve("nrsr", X, X[:, 0], options=options)
