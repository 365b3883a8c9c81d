"""A constant such as `Vm[state]` names the column of the groups, so that they need no flag."""

from srlab.errors import InputError
from srlab.expr.form import grouping_column
from srlab.methods.question import Question
from srlab.tables.names import find_column
from srlab.tables.table import Table


def bracketed_column(question: Question) -> str | None:
    return grouping_column(filter(None, [*question.formulas, question.start, question.template]))


def check_bracket(question: Question, table: Table) -> None:
    name = bracketed_column(question)
    if name and table.groups and find_column(name, list(table.headers)) != table.groups.name:
        raise InputError(f"the groups are those of {table.groups.name!r}, so no constant can differ by {name!r}")
