"""A reward and a sampling prior of your own, for NRSR.

srlab fit --config nrsr_nguyen 'plugins=[examples/my_search.py]' reward.name=short_and_robust \
    'formulas.priors=[inverse, trig, uniform_arity, soft_length, no_towers]'
"""

import numpy as np

from srlab import register_reward, register_sampling_prior
from srlab.expr.operators import EXP
from srlab.nrsr.rewards import Fits


@register_reward("short_and_robust")
class ShortAndRobust:
    """Goes by the median error, which a few wild rows do not move, and charges for each token."""

    def __init__(self, discount: float = 0.995) -> None:
        self.discount = discount

    def __call__(self, fits: Fits) -> np.ndarray:
        predictions = np.array([fits.expression(i)(fits.X) for i in range(len(fits.lengths))])
        return self.discount**fits.lengths / (1 + np.median(np.abs(predictions - fits.y), axis=1) / fits.y.std())


@register_sampling_prior("no_towers")
class NoTowers:
    """No exp directly beneath an exp. The parameter `parent` asks for that feature of the slot."""

    def __call__(self, tokens, config, parent):
        is_exp = tokens.codes == EXP
        return np.where(is_exp & is_exp[parent] & (parent != tokens.no_parent), -np.inf, 0)
