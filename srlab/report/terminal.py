"""An answer as plain text that fits a screen. No markup, so a header is shown as it is, and formulas copy whole."""

import textwrap

from rich.cells import cell_len

from srlab.report import wording
from srlab.results.answer import Answer
from srlab.results.model import Model

WIDTH = 80  # of sentences
MAX_FORMULAS = 7  # after a search; rivals are all shown
MAX_COLUMNS = 8  # Of more, those that are not used are only counted.


def render(answer: Answer) -> str:
    model = answer.model
    sections = [
        [*_headline(model), wording.law(model.best)],
        [wording.quality(answer)],
        _aligned(wording.constants(answer) + wording.derived(model)),
        [
            *_formulas(model),
            *textwrap.wrap(wording.doubt(answer), WIDTH, break_long_words=False, break_on_hyphens=False),
        ],
        _columns(answer),
    ]
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in sections)))


def _headline(model: Model) -> list[str]:
    best, names = model.best, model.best.form.names
    lines = [f"{model.target} = {best.text(model.symbols)}"]
    if len(names) > 1 or (names and (model.method == "formula" or best.law)):
        lines.append(f"{' ' * cell_len(model.target)} = {best.text(model.symbols, constants=names)}")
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
    """In their order: the chosen formula, the probable ones, and then the smaller ones that are nearest in size."""
    chosen = [entry.equation is model.best for entry in entries].index(True)
    chances = {place: entry.equation.probability for place, entry in enumerate(entries) if entry.equation}
    probable = sorted((place for place in chances if chances[place] >= wording.SLIGHT), key=lambda at: -chances[at])
    shown = list(dict.fromkeys([chosen, *probable, *reversed(range(chosen))]))[:MAX_FORMULAS]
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
