"""Posing a problem whose rows come in groups."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from srlab.expr.form import Form
from srlab.fitting.structures import Plain
from srlab.problem.layout import WHOLE
from srlab.problem.problem import Problem


def with_groups(problem: Problem, forms: Iterable[Form]) -> Problem:
    """If its table has any. Brackets in one of the user's forms settle for all which constants differ."""
    if problem.data.groups is None:
        return problem
    from srlab.fitting.grouped import Grouped, warm_up
    from srlab.scoring.groups import AnySpelling, SpareSetting

    warm_up()
    if not problem.rivals:
        problem = replace(problem, prior=AnySpelling(problem.prior, problem.layout))
    if not (problem.rivals or problem.starts) and problem.layout is WHOLE:  # the user's own forms are as they are
        settings = {row.tobytes() for row in problem.data.X[problem.data.screening_rows()]}
        problem = replace(problem, constraints=(*problem.constraints, SpareSetting(len(settings))))
    decides = not any(form.bracketed for form in forms)
    return replace(problem, structure=Grouped(cast(Plain, problem.structure), decides))
