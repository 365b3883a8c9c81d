import copy
import itertools

import numpy as np
import pytest
import torch

from srlab.config import build_config
from srlab.nrsr.config import Settings
from srlab.nrsr.module import SearchModule, reward_rows
from srlab.training.trainer import fit_quietly

X = np.random.default_rng(0).uniform(-1, 1, (20, 1))
Y = np.tanh(3 * X[:, 0])  # which no formula of the search space equals


def search(formulas, **settings):
    return SearchModule(X, Y, [0], build_config(Settings, {"formulas": formulas}, settings), seed=0)


def textbook_loss(policy, old_policy, sampler, samples, rewards, ppo):
    """One formula at a time, with repeats, and with both of PPO's bounds."""
    quantile = np.sort(rewards)[int(np.ceil((1 - ppo.risk) * (len(rewards) - 1)))]
    losses = []
    for formula in np.flatnonzero(rewards >= quantile):
        path = sampler.trajectories(samples, np.array([formula]))
        inputs = torch.eye(sampler.vocabulary.n_inputs)[path.inputs.tolist(), :].sum(dim=1)[:, None]
        new, old = (
            torch.distributions.Categorical(logits=network(inputs, None)[0][:, 0] + torch.tensor(path.priors))
            for network in (policy, old_policy)
        )
        log_p = new.log_prob(torch.tensor(path.tokens))
        ratio = (log_p - old.log_prob(torch.tensor(path.tokens)).detach()).exp()
        advantage = rewards[formula] - quantile
        objective = torch.minimum(ratio * advantage, ratio.clamp(1 - ppo.clip, 1 + ppo.clip) * advantage).sum()
        step_entropy = sum(ppo.step_entropy_decay**t * entropy for t, entropy in enumerate(new.entropy()))
        path_entropy = -sum(log_p[: t + 1].sum().exp() * log_p[: t + 1].sum() for t in range(len(log_p)))
        losses.append(-objective - ppo.step_entropy * step_entropy - ppo.path_entropy * path_entropy)
    return torch.stack(losses).mean()


@pytest.mark.parametrize(("reward_repeats", "risk"), [(True, 0.2), (False, 0.2), (False, 0.9)])
def test_the_update_is_the_textbook_one(plain_formulas, reward_repeats, risk):
    ppo = {"reward_repeats": reward_repeats, "risk": risk, "updates": 3, "clip": 0.05, "path_entropy": 0.1}
    module = search({**plain_formulas, "max_length": 5}, ppo=ppo, search={"budget": 100})
    module.configure_optimizers = lambda: torch.optim.SGD(module.parameters(), 3.0)  # Adam would hide a wrong scale
    policy, old_policy = copy.deepcopy(module.policy), copy.deepcopy(module.policy)
    update, seen = module.update, []
    module.update = lambda *batch: seen.extend(batch) or update(*batch)
    fit_quietly(module, itertools.count())

    samples, scores = seen
    rewards = scores.rewards if reward_repeats else scores.rewards * scores.is_fresh
    optimizer = torch.optim.SGD(policy.parameters(), 3.0)
    for _ in range(3):
        optimizer.zero_grad()
        textbook_loss(policy, old_policy, module.sampler, samples, rewards, module.settings.ppo).backward()
        optimizer.step()
    torch.testing.assert_close(module.policy.state_dict(), policy.state_dict(), atol=2e-5, rtol=1e-4)
    assert module.latest["clip_fraction"] > 0 and module.latest["approx_kl"] > 0
    assert not scores.is_fresh.all()


def test_with_one_update_the_policy_is_never_off_its_own_samples(plain_formulas):
    module = search(plain_formulas, ppo={"updates": 1}, search={"budget": 2500})
    fit_quietly(module, itertools.count())
    assert module.latest["approx_kl"] == module.latest["clip_fraction"] == 0
    assert module.sampled == 2500


def test_the_policy_learns(plain_formulas):
    def quantile_after(budget):
        module = search(plain_formulas, ppo={"learning_rate": 5e-3}, search={"budget": budget})
        fit_quietly(module, itertools.count())
        return module.latest["reward_quantile"]

    assert quantile_after(40_000) > quantile_after(1000) + 0.1


@pytest.mark.parametrize(("budget", "restarted"), [(200, False), (300, True), (400, False), (500, True)])
def test_a_restart_forgets_the_policy_and_keeps_the_formulas(plain_formulas, budget, restarted):
    module = search(plain_formulas, ppo={"restart_every": 250}, search={"budget": budget, "batch_size": 100})
    fit_quietly(module, itertools.count())
    assert bool(module.policy.head.bias.any()) == bool(module.trainer.optimizers[0].state) != restarted
    assert module.scorer.distinct > 0.9 * budget


@pytest.mark.parametrize("seed", range(3))
def test_a_target_that_seldom_varies_does_so_among_the_reward_rows(seed):
    y = np.zeros(10_000)
    y[1234] = 1
    assert 1234 in reward_rows(y, 20, seed)
