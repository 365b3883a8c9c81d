import numpy as np
import pytest
from solving import solve

from srlab.expr.canonical import canonical
from srlab.expr.text import parse, to_text
from srlab.fitting.constants import fit_constants
from srlab.fitting.waves import lowest_waves

TURN = 2 * np.pi
EVEN = np.arange(40.0)
GRIDS = {
    "even": (EVEN, 1),
    "gaps": (np.delete(EVEN, [3, 4, 5, 17, 30, 31]), 1),
    "no gap is one step": (0.5 * np.cumsum(np.resize([2, 3, 5, 7, 3], 30)), 0.5),
    "repeated": (np.repeat(EVEN[:20], 2), 1),
    "rounded": (np.round(EVEN / 3, 4), 1 / 3),
    "shifted": (EVEN + 0.3, 1),
}


def lowest(text, x, y=None):
    X, formula = x[:, None], canonical(parse(text, ["x"]))
    y = formula(X) if y is None else y
    return lowest_waves(formula, lambda one: fit_constants(one, X, y), X)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("turns", [1, -1, 3, -7])
def test_an_alias_gives_way_to_the_lowest_frequency(grid, turns):
    x, step = GRIDS[grid]
    alias = f"2.5*sin({0.7 + turns * TURN / step}*x + {0.4 - turns * TURN * x[0] / step}) + 1.5"
    assert lowest(alias, x, 2.5 * np.sin(0.7 * x + 0.4) + 1.5).constants == pytest.approx([2.5, 0.7, 0.4, 1.5])


@pytest.mark.parametrize(
    ("text", "x", "usual"),
    [
        (f"2.5*sin({TURN - 0.7}*x)", EVEN, "-2.5*sin(0.7*x)"),
        (f"2.5*cos({TURN + 0.7}*x)", EVEN + 0.5, "-2.5*cos(0.7*x)"),
        (f"2.5*sin({np.pi + 0.7}*x)**2", EVEN, "2.5*sin(0.7*x)**2"),
        (f"tan({np.pi + 0.01}*x)", EVEN, "tan(0.01*x)"),
        ("2.5*sin(7*x)", EVEN, "2.5*sin(0.7168*x)"),
        ("2.5*sin(0.7*x + 20.0)", EVEN, "2.5*sin(0.7*x + 1.15)"),
        ("-2.5*exp(-0.1*x)*cos(0.7*x + 1.0)", EVEN, "2.5*exp(-0.1*x)*cos(0.7*x - 2.142)"),
    ],
)
def test_the_usual_spelling(text, x, usual):
    assert to_text(lowest(text, x), ["x"], 4) == usual


@pytest.mark.parametrize("jitter", [0.005, 0.4])
def test_a_fast_wave_stays_where_uneven_steps_show_it(jitter):
    x = EVEN + np.random.default_rng(0).uniform(-jitter, jitter, 40)
    assert lowest("2.5*sin(7.1*x + 0.4)", x).constants == pytest.approx([2.5, 7.1, 0.4])


@pytest.mark.parametrize("grid", ["even", "no gap is one step"])
def test_a_search_gives_the_lowest_frequency_even_from_an_alias(grid):
    x, step = GRIDS[grid]
    y = 2.6 * np.sin(0.7 * x + 0.9) + 0.05 * np.random.default_rng(0).normal(size=len(x))
    start = f"c*sin({0.7 + TURN / step}*a + p)"
    found = solve("auto", x, y, start=start, max_evaluations=300, options={"model": False}).model.best
    between = np.linspace(x[0], x[-1], 500)
    assert found.expression(between[:, None]) == pytest.approx(2.6 * np.sin(0.7 * between + 0.9), abs=0.1)
