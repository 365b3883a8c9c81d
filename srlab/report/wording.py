"""The sentences and tables that the terminal and the HTML report both show. A table's first row is its heading."""

import math

from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.nrsr import verdict
from srlab.results.answer import Answer
from srlab.results.model import Model

Rows = list[list[str]]


def quality(model: Model) -> str:
    best, noise = model.best, model.best.noise
    if not math.isfinite(noise.level):
        scatter = "no row is left to estimate the noise"
    elif noise.kind == "given":
        scatter = f"reduced chi-square {best.reduced_chi2:.3g} with {best.dof:,} degrees of freedom"
    elif noise.kind == "proportional":
        scatter = f"noise {100 * noise.level:.3g}% of the value"
        scatter += f", and at least {noise.level * noise.floor:.2g}" if noise.floor else ""
    else:
        scatter = f"{f'{noise.kind} ' * (noise.kind != 'constant')}noise {noise.level:.3g} (standard deviation)"
    return f"R2 = {_r2(best.r2)} on {model.rows:,} rows; {scatter}"


def constants(answer: Answer) -> Rows:
    """The fitted constants, then the numbers that were taken as exact, each as the data alone would have it."""
    best = answer.model.best
    named = zip(best.form.names, best.values, best.stderr)
    freed = ((f"taken as {to_text(Expression.number(n.exact), [])}", n.value, n.stderr) for n in answer.unsnapped)
    rows = [_estimate(name, value, error, best.reach(0.95)) for name, value, error in (*named, *freed)]
    return [["Constant", "Value", "Standard error", "95% interval"], *rows] if rows else []


def front(model: Model) -> Rows:
    """The last cell of each row is the formula."""
    rows = [
        [
            f"{index} {'*' if index == model.chosen else '~' * e.tied}".strip(),
            str(e.complexity),
            _r2(e.r2),
            e.text(model.symbols),
        ]
        for index, e in enumerate(model.front)
    ]
    return [["Row", "Size", "R2", "Formula"], *rows] if len(rows) > 1 else []


def front_legend(model: Model) -> str:
    return "* chosen" + "; ~ the data cannot tell it from the chosen one" * any(e.tied for e in model.front)


def columns(answer: Answer) -> Rows:
    model, details = answer.model, answer.details
    used = model.best.expression.variables
    rows = [["Column", "Symbol", "Used", "Relevance"]]
    for place, (column, share) in enumerate(zip(model.columns, answer.relevance)):
        rows.append([column.label, column.symbol, *(["yes", _share(share)] if place in used else ["no", ""])])
    if details.get("gates") is not None:
        rows[0].append(f"Gate (cut at {details['gate_cut']:.3f})")
        for place, (row, gate) in enumerate(zip(rows[1:], details["gates"])):
            row.append(f"{gate:.3f} {verdict(gate, details['gate_cut'], place in details['kept_columns'])}")
    return rows


def _estimate(name: str, value: float, error: float, reach: float) -> list[str]:
    """To the second digit of the error."""
    if not math.isfinite(error):
        return [name, f"{value:.6g}", "not determined", ""]
    decades = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) if value and error else 12
    style = f"#.{min(max(decades + 2, 2), 12)}g" if decades < 10 else ".12g"
    value_text, low, high = (
        format(v, style).rstrip(".") for v in (value, value - reach * error, value + reach * error)
    )
    return [name, value_text, f"{error:#.2g}".rstrip("."), f"{low} to {high}"]


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _r2(r2: float) -> str:
    """With enough places that a good fit does not look like a perfect one."""
    places = min(math.ceil(-math.log10(1 - r2)) + 1, 15) if 0.999 < r2 < 1 - 1e-15 else 4
    return f"{r2:z.{places}f}" if r2 > -1000 else f"{r2:.3g}"
