"""An answer as plain text. No markup, so a header is shown as it is, and no wrapping, so formulas copy whole."""

from rich.cells import cell_len

from srlab.report import wording
from srlab.results.answer import Answer


def render(answer: Answer) -> str:
    model = answer.model
    headline = f"{model.target} = {model.best.text(model.symbols)}"
    if len(model.best.values) > 1 or (model.method == "formula" and model.best.form.names):
        headline += (
            f"\n{' ' * cell_len(model.target)} = {model.best.text(model.symbols, constants=model.best.form.names)}"
        )
    front = _aligned(wording.front(model))
    sections = [
        headline,
        wording.quality(model),
        _aligned(wording.constants(answer)),
        front and f"{front}\n{wording.front_legend(model)}",
        _aligned(wording.columns(answer)),
    ]
    return "\n\n".join(filter(None, sections))


def _aligned(rows: wording.Rows) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths)] for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in padded)
