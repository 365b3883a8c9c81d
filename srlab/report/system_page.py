"""Differential equations as one HTML file, in the manner of a formula's."""

from collections.abc import Mapping
from functools import partial

from markupsafe import Markup

from srlab import __version__
from srlab.expr.typeset import to_mathml
from srlab.report import system_wording as wording
from srlab.report.page import picture, template, typeset_constant
from srlab.report.plots import front_panel
from srlab.report.system_plots import system_panels
from srlab.results import system_text
from srlab.results.system import FittedSystem, SystemAnswer, SystemModel

_ROW = (
    '<tr><td><math displaystyle="true"><mfrac><mrow><mi>d</mi><mspace width="0.15em"></mspace>{}</mrow>'
    '<mrow><mi>d</mi><mi>t</mi></mrow></mfrac></math></td><td><math displaystyle="true"><mo>=</mo>{}</math></td></tr>'
)


def render_page(answer: SystemAnswer, exports: Mapping[str, str], command: str) -> str:
    """`command` repeats the run."""
    model, rows = answer.model, list(range(len(answer.model.front)))
    title, show = f"Differential equations for {', '.join(answer.series.states)}", partial(typeset, model)
    size_and_error = front_panel(model)._replace(caption="Error against size. The star is the chosen system.")
    part = template("system.html").render(
        title=title,
        model=model,
        system=show(model.best),
        form=show(model.best, named=True),
        quality=wording.quality(answer),
        constants=wording.constants(model),
        constant_names=list(map(typeset_constant, model.best.names)),
        start=wording.start(answer),
        starts=wording.starts(model),
        fit=list(map(picture, system_panels(answer))),
        front_heading=wording.FRONT_HEADING,
        front=[(wording.front_cells(model, row), show(model.front[row], digits=4)) for row in rows],
        legend=wording.legend(model, rows),
        front_picture=picture(size_and_error) if rows[1:] else None,
        variables=wording.variables(model),
        notes=answer.series.notes,
        exports=exports,
        command=command,
        version=__version__,
    )
    return template("page.html").render(title=title, parts=[Markup(part)])


def typeset(model: SystemModel, system: FittedSystem, digits: int | None = None, named: bool = False) -> Markup:
    """As a table, whose equals signs stand in one column."""
    rows = (_ROW.format(*pair) for pair in system_text.typeset(model, system, to_mathml, digits, named))
    return Markup(f'<table class="system">{"".join(rows)}</table>')
