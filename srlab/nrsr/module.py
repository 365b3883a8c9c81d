"""The search as a LightningModule: risk-seeking PPO with mixed path entropy. One step is one batch of formulas."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor

from srlab.nrsr.config import Settings
from srlab.nrsr.reward import Scorer, Scores
from srlab.nrsr.rewards import checked_reward
from srlab.nrsr.runners import runner_for
from srlab.nrsr.sampler import Sampler, Samples
from srlab.nrsr.vocabulary import Vocabulary
from srlab.registry import POLICIES
from srlab.training.runtime import seeded
from srlab.training.trainer import is_last_step, is_row_due

METRICS = (
    *("formulas", "distinct_formulas", "reward_best", "reward_quantile", "step_entropy", "path_entropy"),
    *("approx_kl", "clip_fraction", "invalid_fraction"),
)


class SearchModule(LightningModule):
    """Looks for y in the given `columns` of X. It makes its own data, so any endless iterable serves as its loader."""

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        columns: Sequence[int],
        settings: Settings,
        seed: int,
        deadline: float = math.inf,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.settings, self.seed, self.deadline = settings, seed, deadline
        vocabulary = Vocabulary(settings.formulas, columns)
        self.policy = _new_policy(settings, vocabulary, seed)
        self.runner = runner_for(self.policy, vocabulary)
        self.sampler = Sampler(vocabulary, settings.formulas)
        rows = reward_rows(y, settings.search.rows, seed)
        self.scorer = Scorer(X, y, rows, vocabulary, settings.formulas.max_length, checked_reward(settings.reward))
        self.sampled = 0
        self.latest: dict[str, float] = {}

    @property
    def exact(self) -> bool:
        return self.scorer.best_reward > 1 / (1 + math.sqrt(self.settings.search.stop_nmse))

    @property
    def finished(self) -> bool:
        return self.exact or self.sampled >= self.settings.search.budget or time.monotonic() >= self.deadline

    def training_step(self, _: Any) -> Tensor:
        search = self.settings.search
        rng = np.random.default_rng([self.seed, self.sampled])  # so a checkpoint needs no generator state
        samples = self.sampler.sample(self.runner, min(search.batch_size, search.budget - self.sampled), rng)
        self.sampled += len(samples.lengths)
        loss = self.update(samples, self.scorer(samples))
        if self.exact:  # A few rows can miss a kink. The margin is for constants that were fitted to those rows alone.
            self.scorer.confirm(100 * search.stop_nmse)
        period = self.settings.ppo.restart_every
        if period is not None and self.sampled % period < len(samples.lengths):
            self.restart(int(rng.integers(2**32)))
        self.trainer.should_stop |= self.finished
        return loss

    def update(self, samples: Samples, scores: Scores) -> Tensor:
        ppo = self.settings.ppo
        rewards, identities, is_fresh = scores
        if not ppo.reward_repeats:  # or the policy settles on one good approximation, and draws little else
            rewards, identities = np.where(is_fresh, rewards, 0), np.where(is_fresh, identities, ~identities)

        # Seek risk: learn from the best formulas alone, with the worst of them as the baseline.
        quantile = np.quantile(rewards, 1 - ppo.risk, method="higher")
        best = np.flatnonzero(rewards >= quantile)

        # Repeats go through the policy once, and weigh as many times as they were drawn.
        _, firsts, counts = np.unique(identities[best], return_index=True, return_counts=True)
        order = np.argsort(-samples.lengths[best[firsts]], kind="stable")
        kept, shares = best[firsts[order]], counts[order] / len(best)

        # From here on there is one row for each token. Weighted, a sum over them is a mean over the best formulas.
        paths = self.sampler.trajectories(samples, kept)
        steps, formulas = np.nonzero(paths.mask)
        weights = _tensor(shares[formulas])
        advantages = weights * _tensor(rewards[kept][formulas] - quantile)
        decayed = weights * _tensor(ppo.step_entropy_decay**steps)
        mask, priors = torch.from_numpy(paths.mask), torch.from_numpy(paths.priors)
        tokens = torch.from_numpy(paths.tokens).long()[:, None]

        optimizer: Any = self.optimizers()
        for update in range(ppo.updates):
            log_policy = torch.log_softmax(self.runner.logits(paths.inputs, paths.mask) + priors, dim=1)
            log_p = log_policy.gather(1, tokens)[:, 0]
            if update == 0:
                old_log_p = log_p.detach()
            ratio = torch.exp(log_p - old_log_p)
            # No advantage is negative, so of PPO's two bounds only the upper one can bind.
            objective = advantages @ ratio.clamp(max=1 + ppo.clip)

            step_entropy = decayed @ _entropy_terms(log_policy).sum(dim=1)
            log_prefix = torch.zeros(mask.shape).masked_scatter(mask, log_p).cumsum(dim=0).masked_select(mask)
            path_entropy = weights @ _entropy_terms(log_prefix)

            loss = -objective - ppo.step_entropy * step_entropy - ppo.path_entropy * path_entropy
            optimizer.zero_grad()
            loss.backward()
            # Lightning hears only of the last update, so that its step counter counts batches.
            (optimizer if update == ppo.updates - 1 else optimizer.optimizer).step()

        change = (log_p.detach() - old_log_p).double().numpy()
        self.latest = {
            "reward_quantile": quantile,
            "step_entropy": step_entropy.item(),
            "path_entropy": path_entropy.item(),
            "approx_kl": np.average(np.expm1(change) - change, weights=shares[formulas]),
            "clip_fraction": np.average(np.expm1(change) > ppo.clip, weights=shares[formulas]),
            "invalid_fraction": np.mean(scores.rewards == 0),
        }
        return loss.detach()

    def restart(self, seed: int) -> None:
        """A policy that has settled on the wrong first tokens stays there. The formulas found so far are kept."""
        self.policy.load_state_dict(_new_policy(self.settings, self.sampler.vocabulary, seed).state_dict())
        self.trainer.optimizers[0].state.clear()

    def on_train_batch_end(self, *_: Any) -> None:
        self.trainer.should_stop = is_last_step(self.trainer)  # which makes Lightning log, whether that is due or not
        if self.trainer.loggers and is_row_due(self.trainer):
            totals = {"formulas": self.sampled, "distinct_formulas": self.scorer.distinct}
            row = {**totals, "reward_best": self.scorer.best_reward, **self.latest}
            self.log_dict({name: torch.tensor(value, dtype=torch.float64) for name, value in row.items()})

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.policy.parameters(), self.settings.ppo.learning_rate, fused=True)

    def get_extra_state(self) -> dict[str, Any]:
        return {"sampled": self.sampled, "scorer": self.scorer.state()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.sampled = state["sampled"]
        self.scorer.restore(state["scorer"])


def reward_rows(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` random rows. If the target varies at all, it varies among them, so that an error has a scale."""
    rows = np.random.default_rng(seed).choice(len(y), min(count, len(y)), replace=False)
    if np.all(y[rows] == y[rows[0]]):
        rows[-1] = np.argmax(y != y[rows[0]])
    return rows


def _new_policy(settings: Settings, vocabulary: Vocabulary, seed: int) -> torch.nn.Module:
    with seeded(seed):
        return POLICIES.build(settings.policy, in_features=vocabulary.n_inputs, n_tokens=len(vocabulary))


def _entropy_terms(log_p: Tensor) -> Tensor:
    """-p log p. Below exp(-30) nothing counts, and the floor keeps slow denormal numbers out of the gradients."""
    log_p = log_p.clamp(min=-30)
    return -log_p.exp() * log_p


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))
