"""No search: the one form that the user gives is fitted."""

import math
import time
from itertools import compress

import numpy as np

from srlab.errors import InputError
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.starts import ManyStarts
from srlab.methods import Effort
from srlab.methods.searching import warm_up
from srlab.problem.problem import Problem
from srlab.results.answer import LARGE_TABLE, REWEIGHTINGS, Answer, answer, equation
from srlab.scoring.scorer import Scorer, likeliest


def solve(problem: Problem, effort: Effort) -> Answer:
    if effort.method != "auto" or effort.checkpoint is not None:
        name = "checkpoint" if effort.method == "auto" else "method"
        raise InputError(f"a given formula is fitted with no search, so it takes no {name}")
    warm_up()
    starts = ManyStarts(problem, np.random.default_rng(effort.seed), time.monotonic() + (effort.time_limit or math.inf))
    formula = starts.fit()
    likelihood = likeliest(problem, [formula]).likelihood if problem.likelihoods[1:] else problem.likelihoods[0]
    rounds = REWEIGHTINGS // 10 if len(problem.data.y) > LARGE_TABLE else 4 * REWEIGHTINGS
    formula = fit_likelihood(formula, problem, likelihood, rounds)
    if problem.cost(likelihood, formula) == math.inf:
        raise InputError(f"found no constants whose predictions the likelihood {likelihood.kind!r} allows; give bounds")

    scorer = Scorer(problem, likelihood, formula)
    fitted, names = equation(formula, scorer), starts.given.form.names
    held = np.isclose(fitted.values, starts.given.bounds, rtol=1e-12, atol=0).any(axis=0) & (fitted.r2 < 1)
    warnings = [f"{name} ends at a bound, so the standard errors do not hold" for name in compress(names, held)]
    if not starts.settled:
        warnings.append("the fit was stopped before it was sure of the best constants; give it bounds, or more time")
    return answer([fitted], fitted, scorer, "formula").warning(*warnings)
