"""One question about one table or several, which differ in their targets, as a task for each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from srlab.errors import InputError
from srlab.methods import Effort
from srlab.methods.brackets import check_bracket
from srlab.methods.question import Question, pose
from srlab.problem.problem import Problem
from srlab.results.model import Model
from srlab.tables.names import find_column, plain_name, symbols_for
from srlab.tables.table import Table


class Task(NamedTuple):
    question: Question
    problem: Problem
    effort: Effort


def tasks_for(tables: Sequence[Table], question: Question, effort: Effort, saved: Sequence[Model] = ()) -> list[Task]:
    """All are posed before any is solved, so that a mistake costs no time. They go on from the `saved` models.

    The targets share the time limit equally. Each has all of a budget of evaluations, and so its answer alone.
    """
    targets, tasks = [table.target for table in tables], []
    effort = replace(effort, time_limit=effort.time_limit and effort.time_limit / len(tables))
    if saved:
        from srlab.methods.continuing import going_on, matched
    for table, earlier in zip(tables, matched(saved, targets) if saved else [None] * len(tables)):
        with naming_target(table, tables):
            own = _about(question, table, [other for other in targets if other != table.target])
            check_bracket(own, table)
            problem = pose(table, own)
            if saved and not earlier:
                problem = replace(problem, notes=(*problem.notes, "no formulas were saved for this target"))
            tasks.append(Task(own, *going_on(earlier, problem, effort)) if earlier else Task(own, problem, effort))
    return tasks


@contextmanager
def naming_target(table: Table, tables: Sequence[Table]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if len(tables) == 1:
            raise
        raise InputError(f"for the target {table.target!r}: {error}") from error


def _about(question: Question, table: Table, others: Sequence[str]) -> Question:
    """Without what names only other targets, as `v = a*x` and `v > 0` do, and what derives from that."""
    if not others:
        return question

    def own(*given: str | None) -> list[str]:
        texts = [text for text in given if text is not None]
        return [text for text in texts if _names(text, table.target) or not any(_names(text, name) for name in others)]

    def is_other(column: str) -> bool:
        with suppress(InputError):
            return find_column(str(column), [*table.columns, table.target, *others]) in others
        return False

    forms, derivations = [*question.formulas, question.start or "", question.template or ""], []
    foreign = _words(*forms) - _words(*own(*forms), "pi")
    for text in question.derivations:
        name, _, right = text.partition("=")
        if foreign & _words(right):
            foreign |= _words(name)
        else:
            derivations.append(text)
    return replace(
        question,
        formula=own(*question.formulas) or None,
        derive=derivations or None,
        require=own(*question.shapes) or None,
        start=question.start if own(question.start) else None,
        template=question.template if own(question.template) else None,
        units={column: unit for column, unit in (question.units or {}).items() if not is_other(column)} or None,
    )


def _names(text: str, target: str) -> bool:
    words = _words(text).union(re.findall(r"^\s*(\w+) ?\([^()]*\)\s*=", text))  # v(t) = ...
    return bool(words & {target, plain_name(target), *symbols_for([target])})


def _words(*texts: str) -> set[str]:
    """The names of columns and constants, but not of functions."""
    return {quoted or word for quoted, word in re.findall(r"`([^`]*)`|\b([^\W\d]\w*)(?!\w| ?\()", ";".join(texts))}
