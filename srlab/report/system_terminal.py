"""Differential equations as plain text that fits a screen."""

from rich.cells import cell_len

from srlab.report import system_wording as wording
from srlab.report.terminal import FIRST_GROUPS, FORMULA_WIDTH, aligned, cut
from srlab.report.wording import MAX_CONSTANTS
from srlab.results import system_text
from srlab.results.system import SystemAnswer, SystemModel

FRONT_LINES, MAX_RIVALS = 10, 4  # for the systems beside the answer


def render(answer: SystemAnswer) -> str:
    model = answer.model
    is_long = answer.searched and len(model.best.values) > MAX_CONSTANTS
    rest = f"{len(model.best.values)} constants, with their errors in --json and --report"
    sections = [
        _headline(model, named=not is_long),
        [wording.quality(answer), *_starts(answer)],
        [rest] if is_long else aligned(wording.constants(model)),
        _front(model),
        _variables(model),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _left_sides(model: SystemModel) -> list[str]:
    lefts = [f"d{state.symbol}/dt" for state in model.states]
    return [left + " " * (max(map(cell_len, lefts)) - cell_len(left)) for left in lefts]


def _headline(model: SystemModel, named: bool) -> list[str]:
    best, lines = model.best, []
    sides = system_text.rounded(best, model.symbols), system_text.with_names(best, model.symbols, best.names)
    for left, form, numbers, names in zip(_left_sides(model), best.forms, *sides):
        lines.append(f"{left} = {numbers}")
        if named and len(form.leaves[0]):
            lines.append(f"{' ' * cell_len(left)} = {names}")
    return lines


def _starts(answer: SystemAnswer) -> list[str]:
    if not (rows := wording.starts(answer.model)):
        return [wording.start(answer)]
    shown = rows if len(rows) <= FIRST_GROUPS + 2 else rows[: FIRST_GROUPS + 1]
    rest = [f"{len(rows) - len(shown):,} more runs in --json and --report"] * (len(shown) < len(rows))
    return [*aligned([[cut(label), *cells] for label, *cells in shown]), *rest]


def _front(model: SystemModel) -> list[str]:
    """The answer, those that fit as well from the smallest up, and then its neighbours, unless the mean fits better."""
    if len(model.front) < 2:
        return []
    others = [row for row in range(len(model.front)) if row != model.chosen]
    others = [row for row in others if model.front[row].fits_as_well or model.front[row].r2 >= 0]
    others.sort(key=lambda row: (0, row) if model.front[row].fits_as_well else (1, abs(row - model.chosen + 0.4)))
    shown = sorted([model.chosen, *others[: min(max(FRONT_LINES // len(model.states), 1), MAX_RIVALS)]])
    rows = [wording.FRONT_HEADING]
    for row in shown:
        cells = wording.front_cells(model, row)
        for line in _lines(model, row):
            rows.append([*cells, line])
            cells = [""] * len(cells)
    rest = f"; {len(model.front) - len(shown)} more in --json and --report" * (len(shown) < len(model.front))
    return [*aligned(rows), wording.legend(model, shown) + rest]


def _lines(model: SystemModel, row: int) -> list[str]:
    """An equation is never cut, so that what is copied is right. That a state's rate is its `_dot` goes unsaid."""
    system, positions = model.front[row], {state.rate_of for state in model.states}
    if row == model.chosen:
        return ["(above)"]
    pairs = enumerate(zip(_left_sides(model), system_text.rounded(system, model.symbols, digits=4)))
    lines = [f"{left} = {side}" for place, (left, side) in pairs if place not in positions]
    is_wide = max(map(cell_len, lines), default=0) > FORMULA_WIDTH
    return [f"({len(system.values)} constants; in --json and --report)"] if is_wide or not lines else lines


def _variables(model: SystemModel) -> list[str]:
    """Only if some symbol is not its column's header."""
    heading, *rows = wording.variables(model)
    return aligned([heading, *rows]) if any(name not in ("", symbol) for symbol, name, _ in rows) else []
