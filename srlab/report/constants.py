"""The tables of constants that the terminal and the HTML report both show. A table's first row is its heading."""

import math
from collections import defaultdict

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.results.answer import Answer
from srlab.results.derived import Derived
from srlab.results.estimates import Estimate, estimates
from srlab.results.model import LEVEL, Model
from srlab.tables.rows import printable

Rows = list[list[str]]


def shared(answer: Answer) -> Rows:
    """The fitted constants, then the numbers that were taken as exact, each as the data alone would have it."""
    best = answer.model.best
    rows = [_row(estimate) for estimate in estimates(best) if estimate.group is None]
    for number in answer.unsnapped:
        margin = best.reach(LEVEL) * number.stderr
        exact = to_text(Expression.number(number.exact), [])
        row = cells(f"taken as {exact}", number.value, number.stderr, number.value - margin, number.value + margin)
        if abs(number.value - number.exact) > max(margin, 1e-8):
            row[-1] += f", so {exact} is only an approximation"
        rows.append([*row, ""])
    return _table("Constant", rows)


def derived(model: Model) -> Rows:
    return _table("Derived", [_row(quantity) for quantity in model.derived if quantity.group is None])


def by_group(model: Model, intervals: bool = False) -> Rows:
    """A row for each group, with the constants and derived quantities that differ, and their standard errors."""
    if not (model.groups and (varying := _varying(model))):
        return []
    columns = [[model.groups.name, *map(printable, model.groups.texts)]]
    for own in varying:
        _, values, errors, ranges = zip(*(cells(e.name, e.value, e.stderr, e.low, e.high) for e in own))
        texts = (
            f"{value} ± {error}" if error[:1].isdigit() else value + " (not determined)" * bool(error)
            for value, error in zip(values, errors)
        )
        unit = _unit(own[0])
        columns.append([own[0].name + f" ({unit})" * bool(unit), *texts])
        columns += [[f"{LEVEL:.0%} interval", *ranges]] * intervals
    return list(map(list, zip(*columns)))


def spread(model: Model) -> Rows:
    """Rows that sum up those of `by_group`."""
    rows = [["(lowest)"], ["(median)"], ["(highest)"]]
    for own in _varying(model):
        known = [estimate for estimate in own if math.isfinite(estimate.value)]
        values, error = [e.value for e in known] or [math.nan], float(np.median([e.stderr for e in known] or math.nan))
        for row, value in zip(rows, np.percentile(values, [0, 50, 100])):
            row.append(like(value, value, error))
    return rows


def borrowing(model: Model) -> str:
    borrows = model.best.by_group and model.best.by_group.spread is not None
    return "The groups borrow from each other: a constant that its own rows leave unsure is drawn to the rest." * bool(
        borrows
    )


def matches(model: Model) -> list[str]:
    """A sentence for each constant that may be a physical one."""
    best = model.best
    return [f"{name} agrees with {match}" for name, match in zip(best.form.names, best.matches) if match]


def _varying(model: Model) -> list[list[Estimate | Derived]]:
    """Each quantity that differs, in all the groups."""
    found = defaultdict[tuple[type, str], list[Estimate | Derived]](list)
    every: list[Estimate | Derived] = [*estimates(model.best), *model.derived]
    for estimate in every:
        if estimate.group is not None:
            found[type(estimate), estimate.name].append(estimate)
    return list(found.values())


def _table(title: str, rows: Rows) -> Rows:
    heading = [title, "Value", "Standard error", f"{LEVEL:.0%} interval", "Unit"]
    width = len(heading) - (not any(row[-1] for row in rows))
    return [row[:width] for row in (heading, *rows)] if rows else []


def _row(estimate: Estimate | Derived) -> list[str]:
    return [*cells(estimate.name, estimate.value, estimate.stderr, estimate.low, estimate.high), _unit(estimate)]


def _unit(estimate: Estimate | Derived) -> str:
    return "" if estimate.unit in (None, "1") else printable(str(estimate.unit))


def cells(name: str, value: float, error: float, low: float, high: float) -> list[str]:
    if math.isnan(value):
        return [name, "not defined", "", ""]
    start, end = like(low, value, error), like(high, value, error)
    if math.isfinite(low) and math.isfinite(high):
        interval = f"{start} to {end}"
    else:
        interval = f"above {start}" if math.isfinite(low) else f"below {end}" if math.isfinite(high) else "unbounded"
    if not math.isfinite(error):
        return [name, like(value, value, error), "not determined", "" if interval == "unbounded" else interval]
    return [name, like(value, value, error), like(error, error, error) if error else "0", interval]


def like(number: float, value: float, error: float) -> str:
    """With the digits that take the value to the second digit of its error."""
    if not math.isfinite(error):
        return f"{number:.6g}"
    decades = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)) if error else 12
    text = format(number, f"#.{max(decades + 2, 2)}g" if decades < 10 else ".12g").rstrip(".")
    return f"{float(text):.0f}" if "e+" in text and abs(number) < 1e6 else text
