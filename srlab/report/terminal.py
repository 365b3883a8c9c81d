"""An answer as plain text that fits a screen. No markup, so a header is shown as it is, and formulas copy whole."""

from rich.cells import cell_len

from srlab.report import wording
from srlab.results.answer import Answer
from srlab.results.legible import legible
from srlab.results.model import Model

MAX_FORMULAS = 7  # after a search; rivals are all shown
MAX_COLUMNS = 8  # Of more, those that are not used are only counted.


def render(answer: Answer) -> str:
    model = answer.model
    sections = [
        [*_headline(model), wording.law(model.best)],
        [wording.quality(answer)],
        _aligned(wording.constants(answer) + wording.derived(model)),
        [*_formulas(model), *wording.doubt(answer)],
        _columns(answer),
    ]
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in sections)))


def _headline(model: Model) -> list[str]:
    best, names, left = model.best, model.best.form.names, wording.left_side(model)
    lines = [f"{left} = {legible(best).text(model.symbols)}"]
    if len(names) > 1 or (names and (best.law or not model.is_searched)):
        lines.append(f"{' ' * cell_len(left)} = {best.text(model.symbols, constants=names)}")
    return lines


def _formulas(model: Model) -> list[str]:
    heading, entries = wording.formulas(model)
    if not entries:
        return []
    shown = entries if len(model.rivals) > 1 else _foremost(model, entries)
    rows = [[*entry.cells, entry.text + f"  [{entry.law}]" * bool(entry.law)] for entry in shown]
    rest = f"; {len(entries) - len(shown)} more in --json and --report" * (len(shown) < len(entries))
    return [*_aligned([heading, *rows]), wording.legend(model, shown) + rest]


def _foremost(model: Model, entries: list[wording.Entry]) -> list[wording.Entry]:
    """In their order: the chosen formula, the probable ones, and then smaller ones, unless the mean fits better."""
    chosen = [entry.equation is model.best for entry in entries].index(True)
    equations = {place: entry.equation for place, entry in enumerate(entries) if entry.equation}
    chances = {place: equation.probability for place, equation in equations.items()}
    probable = sorted((place for place in chances if chances[place] >= wording.SLIGHT), key=lambda at: -chances[at])
    smaller = [place for place in reversed(range(chosen)) if round(equations[place].r2, 4) >= 0]
    shown = list(dict.fromkeys([chosen, *probable, *smaller]))[:MAX_FORMULAS]
    return [entries[place] for place in sorted(shown)]


def _columns(answer: Answer) -> list[str]:
    heading, *rows = wording.columns(answer)
    used, has_gates = answer.model.best.expression.variables, answer.details.get("gates") is not None
    if len(rows) == len(used) == 1 and rows[0][0] == rows[0][1] and not has_gates:
        return []  # The formula says it all.
    if len(rows) <= MAX_COLUMNS or has_gates:
        return _aligned([heading, *rows])
    unused = f"{len(rows) - len(used):,} of the {len(rows):,} columns are not used" * (len(used) < len(rows))
    return [*_aligned([heading, *(rows[place] for place in used)] if used else []), unused]


def _aligned(rows: wording.Rows) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths)] for row in rows)
    return ["  ".join(row).rstrip() for row in padded]
