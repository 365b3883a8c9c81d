"""Find the formula behind noisy measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from srlab.registry import (
    register_callback,
    register_decoder,
    register_embedding,
    register_encoder,
    register_generator,
    register_likelihood,
    register_loss,
    register_noise,
    register_policy,
    register_proposer,
    register_reward,
    register_sampling_prior,
)

if TYPE_CHECKING:
    from srlab.estimator import SymbolicRegressor
    from srlab.estimator.dynamics import DynamicsRegressor
    from srlab.problem.problem import Likelihood
    from srlab.search.proposers import Proposer

__version__ = "0.1.0"
__all__ = [
    "DnclModule",
    "DynamicsRegressor",
    "FormulaDataModule",
    "Likelihood",
    "Proposer",
    "SymbolicRegressor",
    "load_config",
    "register_callback",
    "register_decoder",
    "register_embedding",
    "register_encoder",
    "register_generator",
    "register_likelihood",
    "register_loss",
    "register_noise",
    "register_policy",
    "register_proposer",
    "register_reward",
    "register_sampling_prior",
]
# These bring Numba, scikit-learn or Lightning, which `srlab --help` should not wait for.
_ON_DEMAND = {
    "DnclModule": "srlab.research",
    "DynamicsRegressor": "srlab.estimator.dynamics",
    "FormulaDataModule": "srlab.research",
    "Likelihood": "srlab.problem.problem",
    "Proposer": "srlab.search.proposers",
    "SymbolicRegressor": "srlab.estimator",
    "load_config": "srlab.research",
}


def __getattr__(name: str) -> Any:
    if name in _ON_DEMAND:
        return getattr(import_module(_ON_DEMAND[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
