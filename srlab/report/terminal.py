"""An answer as plain text that fits a screen. No markup, so a header is shown as it is, and formulas copy whole."""

from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from srlab.report import constants, wording
from srlab.results.answer import Answer
from srlab.results.model import Model

MAX_FORMULAS = 7  # after a search; rivals are all shown
MAX_COLUMNS = 8  # Of more, those that are not used are only counted.
MAX_GROUPS, FIRST_GROUPS = 12, 5  # Of more than the former, the first few are shown, and the spread of all.
LABEL_WIDTH = 30
FORMULA_WIDTH = 160  # A longer formula is written out only if it is the answer.


def render(answer: Answer) -> str:
    model = answer.model
    sections = [
        [*_headline(model), *wording.functions(model), wording.law(model.best)],
        [wording.quality(answer), *wording.shapes(model)],
        _constants(answer),
        _groups(model),
        [*_formulas(model), *wording.doubt(answer)],
        _columns(answer),
    ]
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in sections)))


def _headline(model: Model) -> list[str]:
    best, names, left = model.best, model.constant_names(model.best), wording.left_side(model)
    lines = [f"{left} = {wording.text(model, best)}"]
    if not (best.varies.all() or wording.is_long(model)) and (len(names) > 1 or best.law or not model.is_searched):
        lines.append(f"{' ' * cell_len(left)} = {best.text(model.symbols, constants=names)}")
    return lines


def _constants(answer: Answer) -> list[str]:
    model = answer.model
    if wording.is_long(model):
        rest = f"{len(model.best.values)} constants, with their errors in --json and --report"
        return [rest, *aligned(constants.derived(model))]
    return [*aligned(constants.shared(answer) + constants.derived(model)), *constants.matches(model)]


def _groups(model: Model) -> list[str]:
    rows, rest = constants.by_group(model), ""
    if len(rows) > 1 + MAX_GROUPS:
        rest = f"{len(rows) - 1 - FIRST_GROUPS:,} more groups in --json and --report"
        rows = [*rows[: 1 + FIRST_GROUPS], ["..."], *constants.spread(model)]
    return [*aligned([[cut(label), *cells] for label, *cells in rows]), rest, constants.borrowing(model)]


def cut(label: str) -> str:
    return label if cell_len(label) <= LABEL_WIDTH else set_cell_size(label, LABEL_WIDTH - 3) + "..."


def _formulas(model: Model) -> list[str]:
    heading, entries = wording.formulas(model)
    if not entries:
        return []
    shown = entries if len(model.rivals) > 1 else _foremost(model, entries)
    rows = [[*entry.cells, _text(model, entry)] for entry in shown]
    rest = f"; {len(entries) - len(shown)} more in --json and --report" * (len(shown) < len(entries))
    return [*aligned([heading, *rows]), wording.legend(model, shown) + rest]


def _text(model: Model, entry: wording.Entry) -> str:
    """A formula is never cut, so that what is copied is right."""
    if not (entry.equation and model.is_searched and cell_len(entry.text) > FORMULA_WIDTH):
        return entry.text + f"  [{entry.law}]" * bool(entry.law)
    if entry.equation is model.best:
        return "(above)"
    return f"({len(entry.equation.values)} constants; in --json and --report)"


def _foremost(model: Model, entries: list[wording.Entry]) -> list[wording.Entry]:
    """In their order: the chosen formula, the probable ones, and then smaller ones, unless the mean fits better."""
    chosen = [entry.equation is model.best for entry in entries].index(True)
    equations = {place: entry.equation for place, entry in enumerate(entries) if entry.equation}
    chances = {place: equation.probability for place, equation in equations.items()}
    probable = sorted((place for place in chances if chances[place] >= wording.SLIGHT), key=lambda at: -chances[at])
    smaller = [place for place in reversed(range(chosen)) if round(equations[place].r2, 4) >= 0]
    if wording.is_long(model):  # its near twins say less than the trade of size for accuracy
        probable, on_front = [], [place for place in smaller if equations[place] in model.front]
        smaller = on_front[:: -(-len(on_front) // (MAX_FORMULAS - 1)) or 1]
    shown = list(dict.fromkeys([chosen, *probable, *smaller]))[:MAX_FORMULAS]
    return [entries[place] for place in sorted(shown)]


def _columns(answer: Answer) -> list[str]:
    heading, *rows = wording.columns(answer)
    used, has_gates = answer.model.best.expression.variables, answer.details.get("gates") is not None
    if len(rows) == len(used) == 1 and rows[0][0] == rows[0][1] and not has_gates:
        return []  # The formula says it all.
    if len(rows) <= MAX_COLUMNS or has_gates:
        return aligned([heading, *rows])
    count = len(rows) - len(used)
    unused = f"{count:,} of the {len(rows):,} columns {'is' if count == 1 else 'are'} not used" * (count > 0)
    if len(used) > MAX_COLUMNS and wording.is_long(answer.model):
        ranked = (rows[place] for place in sorted(used, key=lambda place: -answer.relevance[place]))
        shares = (f"{symbol}{f' ({name})' * (name != symbol)} {share}" for name, symbol, _, share in ranked)
        return ["Relevance: " + ", ".join(shares), unused]
    return [*aligned([heading, *(rows[place] for place in used)] if used else []), unused]


def aligned(rows: wording.Rows) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths)] for row in rows)
    return ["  ".join(row).rstrip() for row in padded]
