"""DN-CL: a trained model proposes formulas, their constants are fitted, and the score chooses."""

from dataclasses import dataclass, field, replace

import numpy as np

from srlab.config import build_config
from srlab.dncl.config import DecodingConfig
from srlab.dncl.models import open_model
from srlab.dncl.proposals import propose
from srlab.methods import Effort
from srlab.methods.searching import run_search
from srlab.problem.problem import Problem
from srlab.results.answer import Answer
from srlab.search.columns import Screen
from srlab.search.polish import settle
from srlab.search.state import Search

MAX_PASSES = 3  # over a wide table: a weak column shows only once the strong ones are explained


@dataclass
class Options:
    decoding: DecodingConfig = field(default_factory=DecodingConfig)


def solve(problem: Problem, effort: Effort) -> Answer:
    decoding, model = build_config(Options, effort.options).decoding, open_model(effort.checkpoint)
    shown: list[list[int]] = []

    def work(search: Search) -> None:
        screen = Screen(search)
        while len(shown) < MAX_PASSES and not search.budget.spent() and np.ptp(search.y):
            columns = _columns(screen, model.data.n_variables)
            if not columns or columns in shown:
                break
            shown.append(columns)
            search.score_all(propose(model, search.X, search.y, columns, decoding, search.rng))
            settle(search)

    found, seen = run_search(lambda search: search.run(work), problem, effort), sorted(set().union(*shown))
    if not seen or np.count_nonzero(problem.data.frame.widths) <= model.data.n_variables:
        return found
    names = ", ".join(problem.data.columns[column].name for column in seen)
    note = f"the table is wider than the model takes, so it was screened; the model saw {names}"
    return replace(found, notes=(*found.notes, note), details={"seen_columns": seen})


def _columns(screen: Screen, most: int) -> list[int]:
    """All, if the model takes so many. Otherwise those of the best formula, and those on which its residuals depend."""
    varying = screen.varying.tolist()
    if len(varying) <= most:
        return varying
    chances, used = dict(zip(varying, screen.chances(), strict=True)), screen.search.best.expression.variables
    suspects = sorted(screen.columns(lenient=False), key=lambda column: (column not in used, chances[column]))
    return sorted(suspects[:most])
