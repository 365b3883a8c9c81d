"""Formulas sampled, scored and learnt from in a second of one core, against plain PyTorch with NumPy evaluation.

All rows run the same search on Nguyen-12, with the same priors and the same update.
"""

import itertools
import time

import numpy as np
import torch

from srlab.bench.problems import make_problem
from srlab.config import load_config
from srlab.expr.operators import OPERATORS, VARIABLE, is_column
from srlab.nrsr.module import SearchModule
from srlab.nrsr.reward import Scorer, Scores
from srlab.nrsr.runners import Runner, TorchRunner
from srlab.nrsr.sampler import Sampler, Samples
from srlab.nrsr.train import Config
from srlab.nrsr.vocabulary import FEATURES, IN_TRIG, OPEN_SLOTS, PARENT, POSITION, SIBLING
from srlab.training.runtime import one_thread
from srlab.training.trainer import fit_quietly

FORMULAS = 100_000


class PlainSampler(Sampler):
    """The whole batch goes through torch until its last formula ends. The bookkeeping is vectorised NumPy."""

    @torch.no_grad()
    def sample(self, runner: Runner, size: int, rng: np.random.Generator) -> Samples:
        vocabulary, priors, step, every = self.vocabulary, self.priors, runner.stepper(), np.arange(size)
        tokens = np.zeros((self.max_length, size), np.int32)
        slots = np.zeros((self.max_length + 1, size, len(FEATURES)), np.int32)
        slots[0] = vocabulary.root()
        filler = np.zeros((size, self.max_length), np.int64)  # the position last filled at each count of open slots
        lengths, going, states = np.zeros(size, np.int64), np.ones(size, bool), None
        for position in range(self.max_length):
            now, then = slots[position], slots[position + 1]
            logits, states = step(vocabulary.hot_inputs(now), states, every)
            logits += priors.logits[priors.starts + now @ priors.strides.T].sum(axis=1)
            cumulative = torch.softmax(torch.from_numpy(logits), dim=1).numpy().cumsum(axis=1)
            tokens[position] = (cumulative[:, :-1] <= rng.random((size, 1)) * cumulative[:, -1:]).sum(axis=1)

            arities = vocabulary.arities[tokens[position]]
            filler[every, now[:, OPEN_SLOTS]] = position
            open_slots = now[:, OPEN_SLOTS] + arities - 1
            parents = np.where(arities > 0, position, filler[every, open_slots])
            then[:, POSITION], then[:, OPEN_SLOTS], then[:, PARENT] = position + 1, open_slots, tokens[parents, every]
            left = tokens[np.minimum(parents + 1, position), every]
            then[:, SIBLING] = np.where(arities > 0, vocabulary.no_sibling, left)
            then[:, IN_TRIG] = slots[parents, every, IN_TRIG] | vocabulary.is_trig[then[:, PARENT]]
            lengths += going
            going &= open_slots > 0
            then[~going] = vocabulary.root()
            if not going.any():
                break
        return Samples(tokens, slots, lengths)


class PlainScorer(Scorer):
    """One NumPy call for each operator of each formula."""

    def __call__(self, samples: Samples) -> Scores:
        columns, y, root_weights = self.table
        errors = np.empty(len(samples.lengths))
        with np.errstate(all="ignore"):
            for formula, length in enumerate(samples.lengths):
                stack: list[np.ndarray] = []
                for code in self.vocabulary.codes[samples.tokens[:length, formula]][::-1].tolist():
                    if is_column(code):
                        stack.append(columns[code - VARIABLE])
                    else:
                        stack.append(OPERATORS[code].function(*[stack.pop() for _ in range(OPERATORS[code].arity)]))
                errors[formula] = np.linalg.norm((stack[0] - y) * root_weights)
            return Scores(np.nan_to_num(1 / (1 + errors)), np.arange(len(errors)), np.ones(len(errors), bool))


def measure(variant: str, formulas: int) -> tuple[float, float]:
    """Formulas a second, and the last batch's quantile reward. The plain sampler has other random draws."""
    config = load_config(Config, "nrsr_nguyen", [f"search.budget={formulas}", "ppo.reward_repeats=true"])
    problem = make_problem("Nguyen-12")
    search = SearchModule(problem.X, problem.y, [0, 1], config, seed=0)
    vocabulary = search.sampler.vocabulary
    if variant != "compiled LSTM":
        search.runner = TorchRunner(search.policy, vocabulary)
    if variant == "plain":
        search.sampler = PlainSampler(vocabulary, config.formulas)
        search.scorer = PlainScorer(problem.X, problem.y, search.scorer.rows, vocabulary, config.formulas.max_length)
    start = time.process_time()
    fit_quietly(search, itertools.count())
    return search.sampled / (time.process_time() - start), search.latest["reward_quantile"]


def main() -> None:
    results = {}
    for variant in ("plain", "LSTM through torch", "compiled LSTM"):
        measure(variant, 1000)  # loads the kernels
        results[variant] = rate, quantile = measure(variant, FORMULAS)
        print(
            f"{variant:20} {rate:8,.0f} a second {rate / results['plain'][0]:6.1f} x   quantile reward {quantile:.3f}"
        )


if __name__ == "__main__":
    with one_thread():
        main()
