from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.operators import CONSTANT, COS, EXP, LOG, SIN, SQRT, SQUARE, arity, is_column, is_leaf
from srlab.nrsr import lstm_kernels
from srlab.nrsr.runners import TorchRunner
from srlab.nrsr.vocabulary import FEATURES


def draw(sampler, runner, size, seed=0):
    samples = sampler.sample(runner, size, np.random.default_rng(seed))
    return samples, [samples.tokens[:n, i].tolist() for i, n in enumerate(samples.lengths)]


def longest_first(samples):
    return np.argsort(-samples.lengths, kind="stable")


def slots_by_recursion(tokens, vocabulary):
    """Each slot's features, from a walk of the tree that shares nothing with the sampler."""
    codes, slots = vocabulary.codes[tokens].tolist(), []

    def visit(parent, sibling, in_trig):
        position = len(slots)
        before = codes[:position]
        slots.append(
            {
                "parent": vocabulary.no_parent if parent is None else tokens[parent],
                "sibling": vocabulary.no_sibling if sibling is None else tokens[sibling],
                "position": position,
                "open_slots": 1 + sum(arity(code) - 1 for code in before),
                "in_trig": in_trig,
                "beside_constant": sibling is not None and codes[sibling] == CONSTANT,
                "constants": before.count(CONSTANT),
                "has_variable": any(map(is_column, before)),
            }
        )
        for child in range(arity(codes[position])):
            visit(position, position + 1 if child else None, in_trig or codes[position] in (SIN, COS))

    visit(None, None, False)
    return [[slot[name] for name in FEATURES] for slot in slots]


def test_slots_describe_the_tree(make_sampler):
    sampler, runner = make_sampler()
    samples, formulas = draw(sampler, runner, 300)
    for i, tokens in enumerate(formulas):
        assert samples.slots[: len(tokens), i].tolist() == slots_by_recursion(tokens, sampler.vocabulary)


def test_formulas_obey_the_priors_and_the_mask(make_sampler):
    priors = ["inverse", "trig", "uniform_arity"]
    sampler, runner = make_sampler(columns=(2, 7), min_length=4, max_length=15, max_constants=2, priors=priors)
    formulas = [sampler.vocabulary.codes[tokens] for tokens in draw(sampler, runner, 1500)[1]]
    assert {len(codes) for codes in formulas} == set(range(4, 16))
    assert {np.sum(codes == CONSTANT) for codes in formulas} == {0, 1, 2}
    for codes in formulas:
        formula = Expression(codes, np.zeros(len(codes)))
        assert formula.variables in [(2,), (7,), (2, 7)]
        for node in np.flatnonzero(~is_leaf(codes)):
            below = formula.subtree(node).codes[1:].tolist()
            assert {codes[node], below[0]} not in [{EXP, LOG}, {SQRT, SQUARE}]
            assert codes[node] not in (SIN, COS) or not {SIN, COS} & set(below)
            assert set(below) != {CONSTANT}


def test_a_prior_that_is_left_out_does_not_act(make_sampler):
    sampler, runner = make_sampler(priors=[], operators=["exp", "log"], max_constants=0)
    assert any(tokens[:2] == [0, 1] for tokens in draw(sampler, runner, 200)[1])


def test_priors_have_the_published_values(make_sampler, plain_formulas):
    sampler, runner = make_sampler(**plain_formulas)
    samples, _ = draw(sampler, runner, 300)
    order = longest_first(samples)
    paths = sampler.trajectories(samples, order)
    slots = samples.slots[: len(paths.mask), order][paths.mask]
    n, d = slots[:, FEATURES.index("position")], slots[:, FEATURES.index("open_slots")]
    add, x = paths.priors[:, 0], paths.priors[:, -1]
    assert n.max() > 14
    np.testing.assert_allclose(add, -np.log(4) - (n >= 10) * (n - 10) ** 2 / 10, atol=1e-4)
    expected = -np.log(2) - (n < 10) * (d == 1) * (n - 10) ** 2 / 10
    np.testing.assert_allclose(x[n >= 3], expected[n >= 3], atol=1e-4)


@pytest.mark.parametrize("operators", [["sin"], ["add"], ["exp", "log"]])
def test_formulas_end_in_time_where_the_priors_conflict(make_sampler, operators):
    sampler, runner = make_sampler(operators=operators, min_length=6, max_length=6)
    for tokens in draw(sampler, runner, 100)[1]:
        assert len(Expression(sampler.vocabulary.codes[tokens], np.zeros(len(tokens)))) <= 6


def test_an_unknown_prior_lists_the_choices(make_sampler):
    with pytest.raises(InputError, match="soft_length"):
        make_sampler(priors=["softlength"])


def test_formulas_are_drawn_with_the_probabilities_that_the_update_uses(make_sampler):
    sampler, runner = make_sampler(operators=["add", "sin"], max_length=5, max_constants=1, priors=["uniform_arity"])
    samples, formulas = draw(sampler, runner, 40_000)
    counts = Counter(map(tuple, formulas))
    one_of_each = {tuple(tokens): i for i, tokens in enumerate(formulas)}
    kept = np.array(sorted(one_of_each.values(), key=lambda i: -samples.lengths[i]))
    paths = sampler.trajectories(samples, kept)
    logits = TorchRunner(runner.policy, sampler.vocabulary).logits(paths.inputs, paths.mask).detach().numpy()
    log_p = torch.log_softmax(torch.tensor(logits + paths.priors), 1).numpy()[np.arange(len(logits)), paths.tokens]
    p = np.exp(np.bincount(np.nonzero(paths.mask)[1], log_p))
    assert len(p) > 50 and p.sum() == pytest.approx(1, abs=2e-3)
    assert stats.chisquare([counts[tuple(formulas[i])] for i in kept], p / p.sum() * len(formulas)).pvalue > 1e-3


def test_compiled_and_torch_runners_draw_the_same_formulas(make_sampler):
    sampler, runner = make_sampler()
    assert draw(sampler, runner, 300)[1] == draw(sampler, TorchRunner(runner.policy, sampler.vocabulary), 300)[1]


@pytest.mark.parametrize("hidden_size", [32, 5])
def test_compiled_logits_and_gradients_equal_torchs(make_sampler, hidden_size):
    sampler, compiled = make_sampler(hidden_size=hidden_size)
    samples, _ = draw(sampler, compiled, 40)
    paths = sampler.trajectories(samples, longest_first(samples))
    parameters = [parameter for parameter in compiled.policy.parameters() if parameter.requires_grad]

    def results(runner):
        logits = runner.logits(paths.inputs, paths.mask)
        return logits, *torch.autograd.grad(logits.sin().sum(), parameters)

    reference = results(TorchRunner(compiled.policy, sampler.vocabulary))
    torch.testing.assert_close(results(compiled), reference, rtol=1e-4, atol=2e-4)


def test_tanh():
    x = np.concatenate([np.linspace(-12, 12, 2001), [-1e30, 1e30]]).astype(np.float32)
    np.testing.assert_allclose([lstm_kernels.tanh(value) for value in x], np.tanh(x), atol=2e-6, rtol=0)


def test_equal_prefixes_share_a_state_and_finished_formulas_drop_out(make_sampler):
    sampler, runner = make_sampler()
    step, rows = runner.stepper(), []
    runner.stepper = lambda: lambda inputs, *rest: rows.append(len(inputs)) or step(inputs, *rest)
    formulas = draw(sampler, runner, 500)[1]
    longest = max(map(len, formulas))
    assert rows == [len({tuple(tokens[:n]) for tokens in formulas if len(tokens) > n}) for n in range(longest)]
