"""An answer as one HTML file that needs no network and no script: MathML for formulas, and SVG for plots."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import compress
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from srlab import __version__
from srlab.expr.typeset import to_mathml
from srlab.report import constants, plots, wording
from srlab.results.answer import Answer
from srlab.results.knowledge import Filled
from srlab.results.legible import in_numbers
from srlab.results.model import Equation, Model


def render_pages(parts: Sequence[tuple[Answer, Mapping[str, str], str | None]], command: str) -> str:
    """One page, with a part for each target: its answer, exports and methods. `command` repeats the run."""
    sections = []
    for number, part in enumerate(parts, 1):
        mark, last = f"-{number}" * (len(parts) > 1), command * (number == len(parts))  # so no two ids are alike
        sections.append(
            Markup(template("target.html").render(_part(*part), mark=mark, command=last, version=__version__))
        )
    title = "A formula for " + ", ".join(answer.model.target for answer, *_ in parts)
    return template("page.html").render(title=title, parts=sections)


def template(name: str) -> jinja2.Template:
    source = files(__package__).joinpath(name).read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)


def _part(answer: Answer, exports: Mapping[str, str], methods: str | None) -> dict[str, Any]:
    model = answer.model
    heading, entries = wording.formulas(model)
    return {
        "model": model,
        "answer": answer,
        "formula": typeset(model, model.best),
        "form": typeset(model, model.best, named=True),
        "law": wording.law(model.best),
        "more_aliases": model.best.aliases[wording.ALIASES :],
        "quality": wording.quality(answer),
        "doubt": " ".join(wording.doubt(answer)),
        "functions": [_function(model, function) for function in model.best.functions],
        "shapes": wording.shapes(model),
        "constants": constants.shared(answer),
        "constant_names": [typeset_constant(name) for name in compress(model.best.form.names, ~model.best.varies)],
        "matches": constants.matches(model),
        "by_group": constants.by_group(model, intervals=True),
        "borrowing": constants.borrowing(model),
        "derived": constants.derived(model),
        "derivations": {quantity.name: quantity.text for quantity in model.derived},
        "fit": [picture(panel) for panel in plots.fit_panels(model, answer.sample)],
        "formulas_heading": heading,
        "formulas": [(e, typeset(model, e.equation, target=False) if e.equation else e.text) for e in entries],
        "legend": wording.legend(model, entries),
        "front_picture": picture(plots.front_panel(model)) if len(model.front) > 1 and not model.rivals else None,
        "columns": wording.columns(answer),
        "exports": exports,
        "methods": methods,
    }


def typeset(model: Model, equation: Equation, named: bool = False, target: bool = True) -> Markup:
    """The formula as a <math> element."""
    left = to_mathml("y", {"y": wording.left_side(model)}) + "<mo>=</mo>" if target else ""
    return _math(left, model, equation, model.symbols, named)


def _function(model: Model, function: Filled) -> Markup:
    left = to_mathml("f", {"f": function.head}) + "<mo>=</mo>"
    return _math(left, model, model.best.of_function(function), function.arguments)


def _math(left: str, model: Model, equation: Equation, symbols: Sequence[str], named: bool = False) -> Markup:
    columns = {f"v{place}": symbol.rstrip("_") for place, symbol in enumerate(symbols)}
    names = {f"c{place}": name for place, name in enumerate(model.constant_names(equation))}
    text = equation.text([*columns], constants=[*names]) if named else in_numbers(equation, [*columns], [*names])
    return Markup(f'<math displaystyle="true">{left}{to_mathml(text, columns, names)}</math>')


def typeset_constant(name: str) -> Markup:
    return Markup(f"<math>{to_mathml('c', {}, {'c': name})}</math>")


def picture(panel: plots.Panel) -> tuple[str, str]:
    """The caption and a data URL."""
    image = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "srlab"}):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, with its own fonts.
        figure = Figure(layout="constrained")
        plots.tile(figure, [panel])
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    return panel.caption, "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
