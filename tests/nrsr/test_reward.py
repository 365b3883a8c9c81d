import numpy as np
import pytest

from srlab.expr.expression import Expression
from srlab.nrsr import reward
from srlab.nrsr.reward import Scorer
from srlab.nrsr.sampler import Samples

X = np.random.default_rng(0).uniform(-1, 1, (20, 2))
Y = X[:, 0] ** 2 + X[:, 1]


def batches(sampler, runner, count):
    for seed in range(count):
        samples = sampler.sample(runner, 300, np.random.default_rng(seed))
        codes = [sampler.vocabulary.codes[samples.tokens[:n, i]] for i, n in enumerate(samples.lengths)]
        yield samples, [Expression(formula, np.zeros(len(formula))) for formula in codes]


def plain_reward(formula):
    with np.errstate(all="ignore"):
        return np.nan_to_num(1 / (1 + np.sqrt(np.mean((formula(X) - Y) ** 2)) / Y.std()))


def test_rewards_distinct_formulas_and_the_best_of_each_length(make_sampler):
    sampler, runner = make_sampler(max_constants=0, max_length=6)
    scorer, seen = Scorer(X, Y, np.arange(20), sampler.vocabulary, 6), []
    for samples, formulas in batches(sampler, runner, 3):
        rewards, identities, is_fresh = scorer(samples)
        known = set(seen)
        assert is_fresh.tolist() == [f not in known and f not in formulas[:i] for i, f in enumerate(formulas)]
        np.testing.assert_allclose(rewards, [plain_reward(formula) for formula in formulas], atol=1e-12)
        assert len(set(identities)) == len(set(formulas)) == len(set(zip(identities, formulas)))
        assert (rewards == 0).any()
        seen += formulas
    assert scorer.distinct == len(set(seen)) < len(seen)
    for best in scorer.best_formulas():
        assert plain_reward(best) == pytest.approx(
            max(plain_reward(other) for other in seen if len(other) == len(best))
        )
    assert plain_reward(scorer.best_formulas()[0]) == pytest.approx(scorer.best_reward)


def test_a_full_cache_starts_again_and_stays_right(make_sampler, monkeypatch):
    monkeypatch.setattr(reward, "CACHE_SLOTS", 1024)
    sampler, runner = make_sampler(max_constants=0)
    scorer = Scorer(X, Y, np.arange(20), sampler.vocabulary, 64)
    for samples, formulas in batches(sampler, runner, 8):
        np.testing.assert_allclose(scorer(samples)[0], [plain_reward(formula) for formula in formulas], atol=1e-12)
    assert scorer.distinct > 1024 >= 2 * np.count_nonzero(scorer.cache_keys)


def test_with_constants_a_reward_is_that_of_the_fitted_formula(make_sampler):
    # c + exp(exp(exp(exp(x)))) at a constant x: the fit cancels the huge term, and the target is lost in rounding.
    sampler, _ = make_sampler(columns=[0], operators=["add", "exp"])
    scorer = Scorer(np.full((16, 1), 0.4), Y[:16], np.arange(16), sampler.vocabulary, 7)
    tokens = np.array([[0, 2, 1, 1, 1, 1, 3]], np.int32).T.copy()
    assert scorer(Samples(tokens, None, np.array([7]))).rewards[0] <= 0.5


@pytest.mark.parametrize("size", [1e-34, 2.5, 1e47])
def test_constants_are_fitted_at_any_magnitude(make_sampler, size):
    sampler, runner = make_sampler(operators=["mul"], max_length=3, priors=[])
    scorer = Scorer(X, size * X[:, 1], np.arange(20), sampler.vocabulary, 3)
    scorer(next(batches(sampler, runner, 1))[0])
    assert scorer.best_reward == pytest.approx(1)
    assert scorer.best_formulas()[0].constants / size == pytest.approx([1])
