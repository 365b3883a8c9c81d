"""The sentences and tables that the terminal and the HTML report both show. A table's first row is its heading."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from srlab.nrsr import verdict
from srlab.problem.dataset import Column
from srlab.problem.noise import OUTLIER, degrees_of_freedom
from srlab.report.constants import Rows, like
from srlab.results.answer import Answer
from srlab.results.knowledge import ShapeVerdict
from srlab.results.legible import in_numbers
from srlab.results.model import Equation, Model
from srlab.results.rivals import Rival

ALTERNATIVES = 3  # shown beside the front
SLIGHT = 0.01  # a smaller probability is shown only as such
MAX_CONSTANTS = 12  # A formula with more is shown as a model, and not as a law.
ALIASES = 2  # of a law's other names


class Entry(NamedTuple):
    """A row of a table of formulas."""

    cells: list[str]
    equation: Equation | None  # None for a rival that could not be fitted
    text: str
    law: str | None


def left_side(model: Model) -> str:
    return f"P({model.target})" if model.best.noise.is_of_trials else model.target


def text(model: Model, equation: Equation, digits: int | None = None) -> str:
    """With numbers for the constants, but for those that differ by group."""
    return in_numbers(equation, model.symbols, model.constant_names(equation), digits)


def functions(model: Model) -> list[str]:
    """Such as `f(T) = 2.5*T**2`, for each of the template's."""
    best, lines = model.best, []
    for function in best.functions:
        body = best.of_function(function)
        filled = in_numbers(body, function.arguments, model.constant_names(body))
        lines.append(f"{function.head} = {filled}")
    return lines


def shapes(model: Model) -> list[str]:
    def verdict(shape: ShapeVerdict) -> str:
        cost = f"; the data speak against it, at a cost of {shape.cost:,.1f} nats" * (shape.cost > 0)
        return ("proved" if shape.proved else "only checked on a grid") + cost

    return [f"Required: {shape.text} ({verdict(shape)})" for shape in model.shapes]


def law(equation: Equation) -> str:
    """Such as `Michaelis-Menten (Langmuir, Monod): Vmax = 212.7, Km = 0.0641`; empty if the form has no name."""
    if equation.law is None:
        return ""
    name = equation.law[:1].upper() + equation.law[1:]
    name += f" ({', '.join(equation.aliases[:ALIASES])})" if equation.aliases else ""
    constants = compress(zip(equation.form.names, equation.values, equation.stderr), ~equation.varies)
    values = ", ".join(f"{constant} = {like(value, value, error)}" for constant, value, error in constants)
    return f"{name}: {values}" if values else name


def quality(answer: Answer) -> str:
    model, best = answer.model, answer.model.best
    noise = best.noise.describe()
    if answer.sample.sigma is not None and math.isfinite(best.reduced_chi2):
        first, comma, rest = noise.partition(",")
        noise = f"{first} with {degrees_of_freedom(best.dof)}{comma}{rest}"
    if answer.sample.weights is not None and math.isfinite(best.noise.level):
        noise += ", for a row of mean weight"
    if best.noise.is_of_trials:
        noise += "; the formula is the probability of success"
    groups = f" in {count:,} group{'s' * (count > 1)}" if (count := model.groups and len(model.groups.labels)) else ""
    return f"R2 = {r_squared(best.r2)} on {model.rows:,} rows{groups}{_without_outliers(answer)}; {noise}"


def formulas(model: Model) -> tuple[list[str], list[Entry]]:
    """The heading and the rows: of the rivals if there are any, and otherwise of the front and its alternatives."""
    if len(model.rivals) > 1:
        return ["", "R2", "AICc", "Probability", "Index", "Formula"], [_rival(model, rival) for rival in model.rivals]
    on_front = {equation.expression for equation in model.front}
    others = [e for e in model.others if (e.tied or e.probability >= SLIGHT) and e.expression not in on_front]
    listed = sorted(
        [*enumerate(model.front), *((None, e) for e in others[:ALTERNATIVES])], key=lambda pair: pair[1].complexity
    )
    entries = [_found(model, row, equation) for row, equation in listed]
    return ["Row", "Size", "R2", "Probability", "Formula"], entries if len(entries) > 1 else []


def legend(model: Model, entries: Sequence[Entry]) -> str:
    tied = any(entry.equation and entry.equation.tied for entry in entries)
    return "* chosen" + "; ~ about as probable" * tied + "; probabilities from equal odds" * (len(model.rivals) > 1)


def is_long(model: Model) -> bool:
    return model.is_searched and len(model.best.values) > MAX_CONSTANTS and not (model.groups or model.template)


def doubt(answer: Answer) -> list[str]:
    """No sentence, if the data speak clearly for the chosen formula, or if it makes no claim to be the law."""
    model = answer.model
    if not model.contenders or is_long(model):
        return []
    sentences = [f"The data cannot tell the chosen formula from {contenders(model)}."]
    if answer.next_measurement:
        by_symbol = dict(zip(model.symbols, model.columns))
        place = ", ".join(_setting(by_symbol[symbol], value) for symbol, value in answer.next_measurement.items())
        place += f", in the group {model.groups.texts[0]!r}," if model.groups else ""
        sentences.append(f"A new measurement at {place} would help most.")
    return sentences


def contenders(model: Model) -> str:
    return f"{len(model.contenders)} others" if model.contenders[1:] else "the runner-up"


def columns(answer: Answer) -> Rows:
    model, details = answer.model, answer.details
    used = model.best.expression.variables
    rows = [["Column", "Symbol", "Used", "Relevance"]]
    for place, (column, share) in enumerate(zip(model.columns, answer.relevance)):
        relevance = f"{share:.0%}" if share >= 0.01 else "<1%"
        rows.append([column.label, column.symbol, *(["yes", relevance] if place in used else ["no", ""])])
    if details.get("gates") is not None:
        rows[0].append(f"Gate (cut at {details['gate_cut']:.3f})")
        for place, (row, gate) in enumerate(zip(rows[1:], details["gates"])):
            row.append(f"{gate:.3f} {verdict(gate, details['gate_cut'], place in details['kept_columns'])}")
    return rows


def percent(probability: float) -> str:
    """Never 0% or 100%, since no finite data prove so much."""
    if math.isnan(probability):
        return ""
    return "<1%" if probability < SLIGHT else ">99%" if probability > 1 - SLIGHT else f"{probability:.0%}"


def _without_outliers(answer: Answer) -> str:
    """One far row can ruin the R2 of a fit that rightly ignores it."""
    best, sample = answer.model.best, answer.sample
    if best.noise.dof == math.inf:
        return ""
    misses = sample.y - sample.predicted(best)
    kept = ~(np.abs(sample.standardised_residuals(best)) > OUTLIER)
    if kept.all() or len(set(sample.y[kept])) < 2:
        return ""
    r2 = 1 - np.mean(misses[kept] ** 2) / sample.y[kept].var()
    return f", or {r_squared(r2)} without the outlier{'s' * int((~kept).sum() > 1)}"


def _found(model: Model, row: int | None, equation: Equation) -> Entry:
    label = f"{'-' if row is None else row} {_mark(model, equation)}".strip()
    cells = [label, str(equation.complexity), r_squared(equation.r2), percent(equation.probability)]
    return Entry(cells, equation, text(model, equation), equation.law)


def _rival(model: Model, rival: Rival) -> Entry:
    if rival.row is None:
        return Entry(["", "", "", "no fit", ""], None, rival.formula, rival.law)
    equation, aicc = model.front[rival.row], f"{rival.aicc:.1f}" if math.isfinite(rival.aicc) else "too few rows"
    cells = [_mark(model, equation), r_squared(equation.r2), aicc, percent(rival.probability), str(rival.row)]
    return Entry(cells, equation, text(model, equation), rival.law)


def _mark(model: Model, equation: Equation) -> str:
    return "*" if equation is model.best else "~" * equation.tied


def _setting(column: Column, value: float) -> str:
    """To about a hundredth of the column's range."""
    width = column.high - column.low
    digits = 2 + math.ceil(math.log10(abs(value) / width)) if abs(value) > width > 0 else 3
    unit = f" ({column.scale})" if column.scale and column.scale.unit else ""
    return f"{column.symbol} = {float(f'{value:.{digits}g}'):.15g}{unit}"


def r_squared(r2: float) -> str:
    """With enough places that a good fit does not look like a perfect one."""
    places = min(math.ceil(-math.log10(1 - r2)) + 1, 15) if 0.999 < r2 < 1 - 1e-15 else 4
    return f"{r2:z.{places}f}" if r2 > -1000 else f"{r2:.3g}"
