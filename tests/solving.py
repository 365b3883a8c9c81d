"""Plain arrays and keywords, as a problem and its answer."""

from dataclasses import fields, replace

from srlab import methods
from srlab.methods.question import Question, pose
from srlab.tables.table import Table


def problem_of(X, y, sigma=None, **question):
    """The columns are a, b, c and so on, unless there are too many."""
    X = X.reshape(len(y), -1)
    table = Table.of(X, y, "abcdefghijkl"[: X.shape[1]] if X.shape[1] <= 12 else None)
    return pose(replace(table, sigma=sigma), Question(**question))


def answer(table, **options):
    question = {field.name: options.pop(field.name) for field in fields(Question) if field.name in options}
    return methods.solve(pose(table, Question(**question)), methods.Effort(**options))


def solve(method, X, y, sigma=None, **options):
    question = {field.name: options.pop(field.name) for field in fields(Question) if field.name in options}
    return methods.solve(problem_of(X, y, sigma, **question), methods.Effort(method, **options))
