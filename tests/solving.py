"""Plain arrays and keywords, as a problem and its answer."""

from dataclasses import fields, replace

from srlab import methods
from srlab.methods.question import Question, pose
from srlab.tables.table import Table


def problem_of(X, y, sigma=None, weights=None, trials=None, input_sigmas=None, **question):
    """The columns are a, b, c and so on, unless there are too many."""
    X = X.reshape(len(y), -1)
    table = Table.of(X, y, "abcdefghijkl"[: X.shape[1]] if X.shape[1] <= 12 else None)
    return pose(
        replace(table, sigma=sigma, weights=weights, trials=trials, input_sigmas=input_sigmas or {}),
        Question(**question),
    )


def answer(table, **options):
    question = {field.name: options.pop(field.name) for field in fields(Question) if field.name in options}
    return methods.solve(pose(table, Question(**question)), methods.Effort(**options))


def solve(method, X, y, sigma=None, **options):
    question = {field.name: options.pop(field.name) for field in fields(Question) if field.name in options}
    errors = {name: options.pop(name, None) for name in ("weights", "trials", "input_sigmas")}
    return methods.solve(problem_of(X, y, sigma, **errors, **question), methods.Effort(method, **options))
