"""What the terminal and the HTML report both say of a system. A table's first row is its heading."""

from srlab.report.constants import Rows, cells
from srlab.report.wording import percent, r_squared
from srlab.results.model import LEVEL
from srlab.results.system import SystemAnswer, SystemModel
from srlab.results.system_forecast import moment
from srlab.results.system_text import state_names
from srlab.tables.rows import printable

FRONT_HEADING = ["Row", "Size", "R2", "Probability", "Equations"]


def quality(answer: SystemAnswer) -> str:
    model, runs = answer.model, len(answer.model.labels)
    rows = f"{len(answer.series.t):,} rows" + f" in {runs:,} runs" * (runs > 1)
    return f"R2 = {r_squared(model.best.r2)} for the trajectory, on {rows}; {model.noise}"


def constants(model: SystemModel) -> Rows:
    best = model.best
    rows = [cells(*estimate) for estimate in zip(best.names, best.values, best.errors, best.low, best.high)]
    return [["Constant", "Value", "Standard error", f"{LEVEL:.0%} interval"], *rows] if rows else []


def start(answer: SystemAnswer) -> str:
    """Of the first run."""
    model = answer.model
    values = ", ".join(f"{state.symbol} = {value:z.5g}" for state, value in zip(model.states, model.best.starts[0]))
    return f"Start, at {printable(moment(model.time, answer.series.t[0]))}: {values}"


def starts(model: SystemModel) -> Rows:
    """A row for each run, if there are several."""
    rows = [[printable(label), *(f"{v:z.5g}" for v in own)] for label, own in zip(model.labels, model.best.starts)]
    return [[printable(str(model.group)), *(f"{s.symbol}(0)" for s in model.states)], *rows] if rows[1:] else []


def front_cells(model: SystemModel, row: int) -> list[str]:
    system = model.front[row]
    mark = "*" if row == model.chosen else "~" * bool(system.fits_as_well)
    return [f"{row} {mark}".strip(), str(system.complexity), r_squared(system.r2), percent(system.probability)]


def legend(model: SystemModel, rows: list[int]) -> str:
    is_tied = any(model.front[row].fits_as_well for row in rows if row != model.chosen)
    return "* chosen" + "; ~ fits as well, within the noise" * is_tied


def variables(model: SystemModel) -> Rows:
    names, rows = state_names(model), [["Symbol", "Column", "Role"]]
    for state in model.states:
        role = "state" if state.name else "hidden state"
        role = role if state.rate_of is None else f"rate of {printable(names[state.rate_of])}"
        rows.append([state.symbol, printable(state.name or ""), role])
    return rows + [[v.symbol, printable(str(v.name)), "input"] for v in model.inputs]
