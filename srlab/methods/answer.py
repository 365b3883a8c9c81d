"""From a table and a question to an answer to read, save and draw, for the command and the estimator alike."""

import math
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any

import numpy as np

from srlab import methods
from srlab.errors import InputError
from srlab.expr.canonical import canonical
from srlab.expr.form import Form
from srlab.methods.formula import fit_form
from srlab.methods.question import Question, read_users_form
from srlab.problem.knowledge import Knowledge
from srlab.results.diagnostics import Sample, doubts, is_tied, relevance
from srlab.results.model import Column, Equation, Model, Noise
from srlab.scoring.description import r_squared
from srlab.scoring.likelihood import FLOORS
from srlab.search.result import Result, Unsnapped
from srlab.search.selection import check_magnitude
from srlab.tables.table import Table

SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Answer:
    model: Model
    sample: Sample
    relevance: np.ndarray  # of each column, to the chosen formula
    notes: tuple[str, ...]  # on how the table and the question were read
    unsnapped: tuple[Unsnapped, ...] = ()
    evaluations: int = 0
    details: dict[str, Any] = field(default_factory=dict)  # the method's own


def answer(table: Table, question: Question, progress: methods.Progress | None = None) -> Answer:
    _check_magnitudes(table)
    rows = np.random.default_rng(0).choice(len(table.y), min(len(table.y), SAMPLE_ROWS), replace=False)
    sample = Sample(table.X[rows], table.y[rows], None if table.sigma is None else table.sigma[rows])
    knowledge = Knowledge(table.sigma, question.robust, question.opcodes(), question.max_size)
    notes = list(table.notes)
    extras: dict[str, Any] = {}

    if (text := question.start if question.formula is None else question.formula) is not None:
        form, hints = read_users_form(text, table)
        if form.names:
            notes.append(f"took {', '.join(form.names)} as the formula's constants")
        elif question.formula is not None:
            notes.append("nothing was fitted, since the formula has no constants; its numbers stay as they are written")
    if question.formula is not None:
        fit = fit_form(
            form, hints, table.X, table.y, seed=question.seed, time_limit=question.time_limit, knowledge=knowledge
        )
        noise = Noise("constant" if table.sigma is None else "given", math.nan)
        r2, dof = r_squared(form.at(fit.values)(table.X), table.y), len(table.y) - len(form.names)
        front, chosen, warnings = [Equation(form, fit.values, fit.covariance, r2, fit.rss, dof, noise)], 0, fit.warnings
    else:
        if question.start is not None:
            share = question.time_limit and question.time_limit / 4
            start = fit_form(form, hints, sample.X, sample.y, time_limit=share, knowledge=knowledge.on_rows(rows))
            knowledge = replace(knowledge, starts=(form.at(start.values),))
            if not knowledge.allows(canonical(knowledge.starts[0])):
                raise InputError(
                    "the starting formula is past the maximum size, or has an operator that is not allowed"
                )
            if share:
                question = replace(question, time_limit=4 * share - min(start.seconds, share))
        result = _search(table, question, knowledge, progress)
        front, chosen, warnings = _equations(result, table), result.chosen, result.warnings
        if seen := result.details.get("seen_columns"):
            names = ", ".join(table.columns[column] for column in seen)
            notes.append(f"the table is wider than the model takes, so it was screened; the model saw {names}")
        extras = {"unsnapped": result.unsnapped, "evaluations": int(result.evaluations), "details": result.details}

    front = [
        replace(
            equation,
            noise=replace(equation.noise, level=_noise_level(equation, table, question.robust)),
            digits=_digits(equation, sample),
            tied=index != chosen and is_tied(equation, front[chosen]),
        )
        for index, equation in enumerate(front)
    ]
    method = question.method if question.formula is None else "formula"
    model = Model(table.target, _columns(table), tuple(front), chosen, len(table.y), method)
    model = replace(model, warnings=tuple(dict.fromkeys([*warnings, *doubts(model, sample, question.robust)])))
    return Answer(model, sample, relevance(model.best, sample.X), tuple(notes), **extras)


def _check_magnitudes(table: Table) -> None:
    sizes = [("the target", np.abs(table.y).max())]
    sizes += [] if table.sigma is None else [("sigma", table.sigma.min()), ("sigma", table.sigma.max())]
    for name, size in sizes:
        check_magnitude(name, size)


def _search(table: Table, question: Question, knowledge: Knowledge, progress: methods.Progress | None) -> Result:
    return methods.solve(
        question.method,
        table.X,
        table.y,
        seed=question.seed,
        time_limit=question.time_limit,
        max_evaluations=question.max_evaluations,
        n_jobs=question.n_jobs,
        checkpoint=question.checkpoint,
        knowledge=knowledge,
        progress=progress,
    )


def _equations(result: Result, table: Table) -> list[Equation]:
    """Constants are named from left to right, and none takes a column's symbol."""
    noise = Noise(result.noise, math.nan, _floor(result, table))
    equations = []
    for candidate in result.front:
        values = candidate.expression.constants
        names = islice((name for number in count(1) if (name := f"c{number}") not in table.symbols), len(values))
        form = Form.naming(candidate.expression, len(table.columns), list(names))
        dof = len(table.y) - len(values)
        equations.append(Equation(form, values, candidate.covariance, candidate.r2, candidate.rss, dof, noise))
    return equations


def _floor(result: Result, table: Table) -> float:
    """Of proportional noise: the one that the result's weights follow."""
    if result.noise != "proportional" or result.weights is None:
        return 0.0
    weights, prediction = result.weights, result.best.expression(table.X)

    def mismatch(floor: float) -> float:
        logs = np.log(np.sqrt(weights) * np.hypot(prediction, floor))
        return float(np.abs(logs - np.median(logs)).mean())

    floor = float(min(np.multiply(FLOORS, np.sqrt(np.mean(table.y**2))), key=mismatch))
    return floor if floor > 0.01 * np.abs(prediction).min() else 0.0  # One that no row feels says nothing.


def _noise_level(equation: Equation, table: Table, robust: bool) -> float:
    if equation.dof < 1:
        return math.nan
    prediction = equation.expression(table.X)
    units = replace(equation.noise, level=1.0).deviation(prediction) if table.sigma is None else table.sigma
    with np.errstate(all="ignore"):
        residuals = np.abs(table.y - prediction) / units
        typical = 1.4826 * np.median(residuals) if robust else np.sqrt(np.mean(residuals**2))
    return float(typical) * math.sqrt(len(residuals) / equation.dof)


def _digits(equation: Equation, sample: Sample) -> int:
    """The fewest digits, from four, that keep the formula within 1% of its error, and each constant within 10%."""
    exact = equation.expression(sample.X)
    tolerance = max(0.01 * np.abs(exact - sample.y).mean(), 1e-9 * np.abs(sample.y).mean())
    slack = np.maximum(0.1 * equation.stderr, 1e-9 * np.abs(equation.values))
    for digits in range(4, 17):
        rounded = equation.rounded(digits)
        with np.errstate(all="ignore"):
            change = np.abs(equation.form.at(rounded)(sample.X) - exact).mean()
        if change <= tolerance and (np.abs(rounded - equation.values) <= slack).all():
            return digits
    return 17


def _columns(table: Table) -> tuple[Column, ...]:
    headers = table.headers or table.columns
    return tuple(
        Column(name, symbol, headers.index(name), float(values.min()), float(values.max()))
        for name, symbol, values in zip(table.columns, table.symbols, table.X.T)
    )
