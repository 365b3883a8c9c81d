"""A DN-CL model as a proposer of the combined solver."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from srlab.dncl.questions import Question, Wanted, about_columns, about_curves
from srlab.errors import InputError, ctrl_c_put_off
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants
from srlab.scoring.scorer import by_score
from srlab.search.polish import polish
from srlab.search.proposers import Proposer
from srlab.search.state import Search

if TYPE_CHECKING:
    from srlab.dncl.models import TrainedModel

BEAMS = 16
QUESTION_COST = 100  # fits that take as long as the shipped model's answer
ROWS, STEPS, TOLERANCE, SCORED = 128, 10, 1e-3, 4  # rough fits choose so many answers for the score
# Simplifying costs more than asking, so it takes an answer with few constants, within so many nats of the best.
MOST_CONSTANTS, NEAR_THE_BEST = 6, 30


class ModelProposer(Proposer):
    """Puts three new questions to the model in each round: one about columns, and two about curves.

    A checkpoint is read at once, so that a bad one fails before the search does any work. The shipped model is loaded
    and asked only while there is a misfit, so an easy table does not wait for it.
    """

    polished = 0

    def __init__(self, checkpoint: str | None) -> None:
        self.model = None if checkpoint is None else _load(checkpoint)
        self.is_given = checkpoint is not None
        self.failure = ""  # why the shipped model could not be read

    def propose(self, search: Search) -> Iterable[Expression]:
        if self.failure or not (search.misfit or self.is_given):
            return ()
        try:
            self.model = model = self.model or _load(None)
        except InputError as error:
            self.failure = str(error)
            return ()
        for questions, count in (about_columns(search), 1), (about_curves(search), 2):
            for question, wanted in islice(_new(questions, model.data.n_variables, search), count):
                _take(search, _answers(model, question, wanted, search))
        return ()


def _new(questions: Iterable[Question], most_arguments: int, search: Search) -> Iterator[tuple[Question, Wanted]]:
    for question in questions:
        forms = canonical(question.frame(search)).form, *(argument.form for argument in question.arguments)
        task = "model", "curve" if question.curve else "rows", *forms
        is_new = 0 < len(question.arguments) <= most_arguments and search.first_time(*task)
        if is_new and (wanted := question.wanted(search)):
            yield question, wanted


def _answers(model: "TrainedModel", question: Question, wanted: Wanted, search: Search) -> list[Expression]:
    from srlab.dncl.config import DecodingConfig
    from srlab.dncl.proposals import propose

    [rng] = search.rng.spawn(1)  # so that a fruitless question leaves the other proposers' draws as they were
    (X, y, weights, floor, rows_each), columns = wanted, range(len(question.arguments))
    functions = map(canonical, propose(model, X, y, columns, DecodingConfig(width=BEAMS), rng, views=1))
    rows = rng.permutation(len(y))[:ROWS]
    sample = np.asfortranarray(X[rows]), y[rows], weights[rows]
    fits = [fit_constants(one, *sample, STEPS, TOLERANCE) for one in {one.form: one for one in functions}.values()]
    search.budget.screened += QUESTION_COST
    search.budget.fitted += len(fits)
    in_layout, allows = search.problem.layout.canonical, search.problem.allows
    answers = ((fit.rss + floor, in_layout(question.answered(fit.expression))) for fit in fits if fit.rss < math.inf)
    return search.shortlist(((error, one) for error, one in answers if allows(one)), len(rows) * rows_each / 2, SCORED)


def _take(search: Search, answers: list[Expression]) -> None:
    best = min(search.score_all(answers), key=by_score, default=None)
    if best and len(best.expression.constants) <= MOST_CONSTANTS and best.score < search.best.score + NEAR_THE_BEST:
        polish(search, best)


def _load(checkpoint: str | None) -> "TrainedModel":
    with ctrl_c_put_off():  # half an import of the runtime, or of torch, cannot be undone or finished
        from srlab.dncl.models import open_model

        return open_model(checkpoint)
