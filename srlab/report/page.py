"""An answer as one HTML file that needs no network and no script: MathML for formulas, and SVG for plots."""

import base64
import io
import warnings
from collections.abc import Mapping
from importlib.resources import files

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from srlab import __version__
from srlab.expr.typeset import to_mathml
from srlab.report import plots, wording
from srlab.results.answer import Answer
from srlab.results.model import Equation, Model


def render_page(answer: Answer, command: str, exports: Mapping[str, str]) -> str:
    """`command` repeats the run, and `exports` holds the chosen formula in other languages."""
    model = answer.model
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        model=model,
        answer=answer,
        formula=typeset(model, model.best),
        form=typeset(model, model.best, named=True),
        quality=wording.quality(model),
        constants=wording.constants(answer),
        fit=[_picture(panel) for panel in plots.fit_panels(model, model.best, answer.sample)],
        front=wording.front(model),
        front_formulas=[typeset(model, equation, target=False) for equation in model.front],
        front_legend=wording.front_legend(model),
        front_picture=_picture(plots.front_panel(model)) if len(model.front) > 1 else None,
        columns=wording.columns(answer),
        exports=exports,
        command=command,
        version=__version__,
    )


def typeset(model: Model, equation: Equation, named: bool = False, target: bool = True) -> Markup:
    """The formula as a <math> element."""
    columns = {f"v{place}": symbol.rstrip("_") for place, symbol in enumerate(model.symbols)}
    constants = {f"c{place}": name for place, name in enumerate(equation.form.names)}
    text = equation.text(list(columns), constants=list(constants) if named else None)
    left = to_mathml("y", {"y": model.target}) + "<mo>=</mo>" if target else ""
    return Markup(f'<math displaystyle="true">{left}{to_mathml(text, columns, constants)}</math>')


def _picture(panel: plots.Panel) -> tuple[str, str]:
    """The caption and a data URL."""
    image = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "srlab"}):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, with its own fonts.
        figure = Figure(plots.PANEL_SIZE, layout="constrained")
        panel.draw(figure.add_subplot())
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    return panel.caption, "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
