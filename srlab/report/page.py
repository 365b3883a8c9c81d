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
from srlab.results.legible import legible
from srlab.results.model import Equation, Model


def render_page(answer: Answer, command: str, exports: Mapping[str, str], methods: str | None) -> str:
    """`command` repeats the run, `methods` describes it, and `exports` holds the formula in other languages."""
    model = answer.model
    heading, entries = wording.formulas(model)
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        model=model,
        answer=answer,
        formula=typeset(model, model.best),
        form=typeset(model, model.best, named=True),
        law=wording.law(model.best),
        more_aliases=model.best.aliases[wording.ALIASES :],
        quality=wording.quality(answer),
        doubt=" ".join(wording.doubt(answer)),
        constants=wording.constants(answer),
        constant_names=[_constant(name) for name in model.best.form.names],
        derived=wording.derived(model),
        fit=[_picture(panel) for panel in plots.fit_panels(model, answer.sample)],
        formulas_heading=heading,
        formulas=[(e, typeset(model, e.equation, target=False) if e.equation else e.text) for e in entries],
        legend=wording.legend(model, entries),
        front_picture=_picture(plots.front_panel(model)) if len(model.front) > 1 and not model.rivals else None,
        columns=wording.columns(answer),
        exports=exports,
        command=command,
        methods=methods,
        version=__version__,
    )


def typeset(model: Model, equation: Equation, named: bool = False, target: bool = True) -> Markup:
    """The formula as a <math> element."""
    columns = {f"v{place}": symbol.rstrip("_") for place, symbol in enumerate(model.symbols)}
    constants = {f"c{place}": name for place, name in enumerate(equation.form.names)}
    text = equation.text(list(columns), constants=list(constants)) if named else legible(equation).text(list(columns))
    left = to_mathml("y", {"y": wording.left_side(model)}) + "<mo>=</mo>" if target else ""
    return Markup(f'<math displaystyle="true">{left}{to_mathml(text, columns, constants)}</math>')


def _constant(name: str) -> Markup:
    return Markup(f"<math>{to_mathml('c', {}, {'c': name})}</math>")


def _picture(panel: plots.Panel) -> tuple[str, str]:
    """The caption and a data URL."""
    image = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "srlab"}):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, with its own fonts.
        figure = Figure(layout="constrained")
        plots.tile(figure, [panel])
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    return panel.caption, "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
