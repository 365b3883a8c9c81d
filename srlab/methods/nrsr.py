"""NRSR: a gate masks the irrelevant columns, and a policy learns to write formulas in the rest."""

import itertools
import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from srlab.config import build_config
from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.operators import OPERATORS
from srlab.methods import Effort
from srlab.methods.searching import choose
from srlab.nrsr.config import FormulaConfig, SearchConfig, Settings
from srlab.nrsr.module import SearchModule
from srlab.nrsr.screening import Screening, screen
from srlab.problem.problem import Problem
from srlab.results.answer import Answer, answer
from srlab.results.equations import equation
from srlab.scoring.constraints import MaxSize, Operators
from srlab.scoring.scorer import Scorer
from srlab.training.runtime import one_thread
from srlab.training.trainer import fit_quietly

# The shares of the time limit by which the gate and the search must end. The rest is for choosing.
GATE_SHARE, SEARCH_SHARE = 0.5, 0.9


def solve(problem: Problem, effort: Effort) -> Answer:
    if effort.checkpoint is not None:
        raise InputError("the method nrsr learns on the table itself, and takes no checkpoint")
    if problem.data.groups:
        raise InputError("the method nrsr rewards one fit to all rows, so it cannot honour groups; use the method auto")
    X, y, most = problem.data.X, problem.data.y, effort.max_evaluations
    budget = {} if most is None else {"search": {"budget": most}}
    settings = build_config(Settings, budget, effort.options, {"formulas": _limits(problem)})
    settings.search.budget = min(settings.search.budget, most or settings.search.budget)
    with one_thread():
        _rehearse(settings)
        if not (np.ptp(y) and problem.data.frame.widths.any()):
            constant = choose([], problem, effort, polish=False)
            return constant.warning("every input column is constant") if np.ptp(y) else constant
        choose([], replace(problem, constraints=(), requirements=()), effort, polish=False)  # it may refuse the table
        start, limit = time.monotonic(), effort.time_limit or math.inf
        screening = screen(X, y, settings.gate, effort.seed, start + GATE_SHARE * limit)
        search = SearchModule(X, y, screening.kept, settings, effort.seed, start + SEARCH_SHARE * limit)
        fit_quietly(search, itertools.count())
        return conclude(problem, search, screening, max(start + limit - time.monotonic(), 1e-9))


@np.errstate(all="ignore")
def conclude(problem: Problem, search: SearchModule, screening: Screening, seconds: float | None = None) -> Answer:
    """Chooses among the best formulas of each length."""
    formulas = [formula for formula in search.scorer.best_formulas() if np.isfinite(problem.predict(formula)).all()]
    is_free = not (problem.requirements or (problem.data.units and problem.data.units.strict))
    if search.settings.formulas.max_constants or not (is_free and formulas):
        found = choose(formulas, problem, Effort("nrsr", time_limit=seconds), polish=bool(formulas))
    else:
        found = _as_written(formulas, problem)
    invalid = () if formulas else (f"the {search.sampled:,} sampled formulas gave none that is finite on every row",)
    gates = {"gates": screening.gates, "gate_cut": screening.cut, "kept_columns": screening.kept}
    details = gates | {"distinct": search.scorer.distinct}
    return replace(found.warning(*screening.warnings, *invalid), evaluations=int(search.sampled), details=details)


def _as_written(formulas: list[Expression], problem: Problem) -> Answer:
    """Without constants, the answer is the first formula, that of the highest reward, and nothing in it is fitted."""
    scorer, front = Scorer(problem, problem.likelihoods[0]), list[Expression]()
    for formula in formulas:
        tidied = canonical(formula)
        formula = formula if len(tidied.constants) else tidied  # cos(x/x) would have become a free constant
        if not front or len(formula) < len(front[-1]):
            front.append(formula)
    equations = [equation(formula, scorer) for formula in front]
    return answer(equations, equations[0], scorer, "nrsr")


def _limits(problem: Problem) -> dict[str, Any]:
    """The constraints that the policy can keep as it writes. Any other applies when the answer is chosen."""
    limits: dict[str, Any] = {}
    for constraint in problem.constraints:
        if isinstance(constraint, Operators):
            limits["operators"] = [OPERATORS[code].name for code in sorted(constraint.codes)]
        elif isinstance(constraint, MaxSize):
            limits["max_length"] = min(constraint.nodes, FormulaConfig.max_length)
    return limits


def _rehearse(settings: Settings) -> None:
    """One tiny batch, before the clock starts: it loads or compiles the kernels, and finds bad settings."""
    x = np.arange(1.0, 4.0)
    fit_quietly(SearchModule(x[:, None], x, [0], replace(settings, search=SearchConfig(budget=2)), seed=0), range(1))
