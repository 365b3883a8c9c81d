"""NRSR's policy and gate in the combined solver."""

import pickle
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import solving
import torch

from srlab.expr.text import parse
from srlab.methods.lineup import built_in
from srlab.nrsr import gated_columns as gating
from srlab.nrsr.lstm import Weights
from srlab.nrsr.proposer import BATCHES, PolicyProposer
from srlab.scoring.scorer import Scorer
from srlab.search.columns import Screen
from srlab.search.state import Budget, Search
from srlab.tables.groups import Groups
from srlab.tables.table import Table

X = np.random.default_rng(0).uniform(1, 3, (100, 3))
Y = 2 * X[:, 0] * np.sin(X[:, 1]) / X[:, 2]
ALONE = {name: False for name, _ in built_in(solving.problem_of(X, Y).data)} | {"model": False, "nrsr": True}


def search_of(X, y, **question):
    problem = solving.problem_of(X, y, **question)
    return Search(Scorer(problem, problem.likelihoods[0]), Budget(), np.random.default_rng(0))


def proposals(search, turns):
    proposer = pickle.loads(pickle.dumps(PolicyProposer))()  # as an island gets it
    with np.errstate(all="ignore"):
        return [formula for _ in range(turns) for formula in proposer.propose(search)]


def test_retraced_formulas_have_the_samplers_slots_and_torchs_slopes(make_sampler):
    sampler, runner = make_sampler()
    samples = sampler.sample(runner, 8, np.random.default_rng(0))
    paths = sampler.retraced([samples.tokens[:length, i].tolist() for i, length in enumerate(samples.lengths)])
    drawn = sampler.trajectories(samples, np.argsort(-samples.lengths, kind="stable"))
    np.testing.assert_equal(vars(paths), vars(drawn))

    logits = runner.logits(paths.inputs, paths.mask) + torch.from_numpy(paths.priors)
    (torch.nn.functional.cross_entropy(logits, torch.from_numpy(paths.tokens).long(), reduction="sum") / 8).backward()
    lstm, head = runner.policy.lstm, runner.policy.head
    arrays = (one.detach().numpy() for one in (*runner._weights(), head.weight.T, head.bias))
    expected = lstm.weight_ih_l0.grad.T, lstm.weight_hh_l0.grad.T, head.weight.grad.T, head.bias.grad
    for slope, torchs in zip(Weights(*arrays).slopes(paths, smoothing=0), expected, strict=True):
        assert slope == pytest.approx(torchs.numpy(), abs=1e-4)


def test_the_policy_mends_a_leader_that_it_would_not_find_alone():
    a, b, c = X.T
    y = a * np.sin(b) / c + np.exp(a / b) * np.log(c)
    led, alone = search_of(X, y), search_of(X, y)
    led.score(parse("a*sin(b)/b + exp(a/b)*log(c)", led.data.symbols))
    for search in led, alone:
        search.score_all(proposals(search, 2 * BATCHES))
    assert led.is_exact() and not alone.is_exact()


def test_proposals_keep_the_constraints_and_are_counted():
    search = search_of(X, Y, operators=("add", "mul", "exp"), max_size=9)
    found = proposals(search, 3)
    assert found and all(map(search.problem.allows, found))
    assert search.budget.screened > 10 and search.budget.bred > 100


def test_a_seed_and_a_budget_repeat():
    first, second = (solving.solve("auto", X, Y, max_evaluations=400, options=ALONE) for _ in range(2))
    assert first.model.best.expression == second.model.best.expression and first.model.best.expression.variables
    assert 400 <= first.evaluations == second.evaluations < 700


def test_the_policy_serves_groups_and_a_template():
    labels = np.arange(100) % 2
    table = replace(Table.of(X, (1 + labels) * X[:, 0] * X[:, 1], "abc"), groups=Groups.of("g", labels.tolist()))
    in_groups = solving.answer(table, max_evaluations=400, options=ALONE | {"each_group": False})
    assert in_groups.model.best.expression.variables == (0, 1)
    y = X[:, 0] * np.sin(X[:, 1])
    filled = solving.solve("auto", X, y, template="a*f(b)", max_evaluations=400, options=ALONE | {"gate": True})
    assert filled.model.best.expression(X) == pytest.approx(y)


def test_neither_imports_torch_until_the_gate_is_trained():
    code = "import sys, srlab.methods.auto, srlab.nrsr.proposer, srlab.nrsr.gated_columns; print(*sys.modules)"
    assert not {"torch", "lightning"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def settings():
    """Three that act only together, among too many for the scan of products."""
    X = np.random.default_rng(0).choice([-1.0, 1.0], (1000, 22))
    return X, X[:, 19:].prod(axis=1)


def test_the_gate_keeps_columns_that_the_tests_miss_and_is_trained_once():
    search = search_of(*settings())
    assert not {19, 20, 21} <= set(Screen(search).columns(lenient=False))
    screen = Screen(search, gating.gated_columns)
    for _ in range(2):
        assert {19, 20, 21} <= set(screen.columns(lenient=False))
    assert search.budget.screened == gating.COST


def test_the_gate_stands_aside_for_a_lead_or_a_short_budget():
    X, y = settings()
    search = search_of(X, y + X[:, 0] * X[:, 1])
    assert {0, 1} <= set(Screen(search, gating.gated_columns).columns(lenient=False)) and not search.budget.screened
    for search.budget in Budget(deadline=time.monotonic() + 1), Budget(max_evaluations=1000):
        assert gating.gated_columns(search) == [] and not search.budget.screened


@pytest.mark.parametrize("options", [{}, {"gate": True}])
def test_only_the_option_asks_the_gate(options, monkeypatch):
    asked = []
    monkeypatch.setattr(gating, "gated_columns", lambda search: asked.append(search) or [])
    solving.solve("auto", *settings(), max_evaluations=20, options=ALONE | {"nrsr": False} | options)
    assert len(asked) == len(options)
