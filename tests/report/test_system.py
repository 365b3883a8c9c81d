import base64
import json
import re
from dataclasses import replace

from systems import HOSTILE, spring

from srlab.export.system_formats import exports
from srlab.report.system_page import render_page
from srlab.report.system_summary import summary
from srlab.report.system_terminal import render


def test_the_terminal_shows_the_system_its_starts_and_its_front():
    lines = [" ".join(line.split()) for line in render(spring()).splitlines()]
    assert lines[:3] == ["dx/dt = x_dot", "dx_dot/dt = -4*x", "= k*x"]
    wanted = ["run x(0) x_dot(0)", "a 1 0", "k -4.000 0.040 -4.080 to -3.920", "0 ~ 2 0.9000 10% dx_dot/dt = 0"]
    assert set(wanted) <= set(lines)


def test_a_long_front_is_cut_to_the_screen_and_keeps_what_fits_as_well():
    answer = spring()
    tied, best = answer.model.front
    model = replace(answer.model, front=(tied, *[replace(tied, fits_as_well=False)] * 20, best), chosen=21)
    shown = render(replace(answer, model=model))
    assert len(shown.splitlines()) <= 24
    assert "\n0 ~" in shown and "17 more in --json" in shown


def test_json():
    content = json.loads(json.dumps(summary(spring()), allow_nan=False))
    assert content["equations"] == {"x": "x_dot", "x_dot": "-4.0*x"}
    assert content["variables"] == {"x": "x", "x_dot": None}
    assert content["start"] == content["starts"]["a"] == {"x": 1, "x_dot": 0}
    assert [constant["name"] for constant in content["constants"]] == ["k"]
    assert content["front"][content["chosen"]]["equations"] == content["equations"]


def test_the_page_has_its_plots_and_the_users_text_stays_text():
    answer = spring(HOSTILE)
    page = render_page(answer, exports(answer.model, answer.model.best), "srlab dynamics <b>.csv")
    pictures = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]
    assert len(pictures) == 4 and "The phase plane" in page and "solve_ivp" in page
    assert "<b>" not in page + "".join(pictures)
    assert "&lt;b&gt;$x^{$" in pictures[0]
