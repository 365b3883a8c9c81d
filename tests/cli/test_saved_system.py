"""`srlab predict` and `srlab export` on differential equations."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from systems import HOSTILE, driven, explosive, spring

from srlab.export import saved_system
from srlab.results.system import Variable
from srlab.tables.scales import Scale

STORED = Path(__file__).parents[1] / "fixtures" / "system1" / "spring.json"
FORMULA = Path(__file__).parents[1] / "export" / "version1.json"


@pytest.fixture
def file_of(tmp_path):
    def write(model):
        saved_system.save(model, tmp_path / "model.json")
        return tmp_path / "model.json"

    return write


@pytest.fixture
def predict(srlab_cli, tmp_path):
    def run(path, rows, *flags):
        (tmp_path / "new.csv").write_text("\n".join(rows.split()))
        code, out, err = srlab_cli("predict", path, tmp_path / "new.csv", *flags)
        return None if code else pd.read_csv(io.StringIO(out), skip_blank_lines=False), err

    return run


def test_each_run_starts_from_its_first_row_and_rows_keep_their_order(predict):
    table, err = predict(STORED, "run,t,x,x_dot a,0,1,0 new,1,0,2 a,2,, new,3,, a,1,, a,,,")
    np.testing.assert_allclose(table["x"], [1, 0, np.cos(4), np.sin(4), np.cos(2), np.nan], atol=1e-6)
    assert list(table) == ["x", "x_dot"]
    assert err == "note: 't' has no number on line 7\n"
    assert predict(STORED, "t,x,x_dot 0,1,3 2,,", "--pick", 0)[0]["x"].tolist() == pytest.approx([1, 7])


def test_a_rate_starts_from_the_slope_of_the_first_rows_or_else_as_it_was_fitted(predict):
    table, err = predict(STORED, "t,x " + " ".join(f"{t},{3 * np.sin(2 * t)}" for t in np.arange(9) / 50))
    assert table["x_dot"][0] == pytest.approx(6, rel=1e-3)
    assert "the slope of the first 5 values of 'x'" in err
    table, err = predict(STORED, "run,t,x x,0,0 x,1,")
    assert table["x_dot"][0] == 2
    assert "'x_dot' starts at 2, its fitted start" in err


def test_inputs_time_and_hidden_states(predict, file_of):
    table, err = predict(file_of(driven()), "t,y,u 0,1,3 1,, 2,,3")
    np.testing.assert_allclose(table[["y", "S"]].T, [[1, 5, 11], 5 * np.exp([0, -1, -2])], rtol=1e-6)
    assert "'S' starts at 5" in err
    assert predict(file_of(driven()), "t,y,u,S 0,1,3,7 1,,3,")[0]["S"][0] == 7
    assert "unknown column 'u'" in predict(file_of(driven()), "t,y 0,1 1,")[1]


def test_a_blow_up_says_when(predict, file_of):
    model = explosive(Variable("t", "day", Scale("date", "days", "2024-03-01")))
    table, err = predict(file_of(model), "day,x 2024-03-02,1 2024-03-04, 2024-03-09,")
    np.testing.assert_allclose(table["x"], [1, 5, np.nan], rtol=1e-6)
    assert "blows up, or cannot be followed, at day = 2024-03-04 12:00:00" in err


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("t,x 2,1 1, 3,", "line 3 is earlier"), ("t,x 0,1 1,2 0,3", "the same on lines 2, 4"), ("t,y 0,1", "column 'x'")],
)
def test_tables_that_have_no_clear_start_are_refused(predict, rows, cause):
    assert cause in predict(STORED, rows)[1]


def test_the_code_for_scipy_runs_and_agrees(srlab_cli, file_of):
    def simulate(model, *flags):
        exec(srlab_cli("export", file_of(model), *flags).out, names := {})
        return names["simulate"]

    t = np.linspace(0, 2, 5)
    np.testing.assert_allclose(simulate(spring(HOSTILE).model, "scipy")(t)[:, 0], np.cos(2 * t), atol=1e-7)
    np.testing.assert_allclose(simulate(spring().model, "numpy", "--group", "x")(t)[:, 0], np.sin(2 * t), atol=1e-7)
    found = simulate(driven(), "scipy")(t, {"u": lambda _: 3}, start=[1, 1])
    np.testing.assert_allclose(found.T, [1 + 3 * t + t**2, np.exp(-t)], rtol=1e-7)


def test_sympy_and_latex(srlab_cli, file_of):
    lines = srlab_cli("export", file_of(driven()), "sympy").out.splitlines()
    assert lines == ["dy/dt = u + 2.0*t", "dS_/dt = -S_"]
    assert sympy.parse_expr(lines[1].split("=")[1]) == -sympy.Symbol("S_")
    assert r"\frac{d\,x_{dot}}{dt} &= -4 \, x" in srlab_cli("export", STORED, "latex").out
    assert r"&= k \, x" in srlab_cli("export", STORED, "latex", "--named").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["export", STORED, "torch"], "cannot be written as torch"),
        (["export", STORED, "sympy", "--group", "a"], "all runs have the same equations"),
        (["export", STORED, "sympy", "--pick", 2], "there is no system 2"),
        (["export", FORMULA, "scipy"], "is for the differential equations"),
        (["predict", STORED, "-", "--intervals"], "--intervals is for a formula"),
        (["predict", STORED, "-", "--invert", "t"], "--invert is for a formula"),
        (["solve", "-", "--continue", STORED], "holds differential equations"),
    ],
)
def test_what_makes_no_sense_is_refused(srlab_cli, words, cause):
    code, _, err = srlab_cli(*words)
    assert code == 2 and cause in err


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["version"], 2, "from a newer srlab"),
        (["chosen"], 2, "not in its front"),
        (["states", 0, "symbol"], "x; import os", "symbol is no name"),
        (["states", 1, "rate_of"], 5, "a rate is of no state"),
        (["front", 1, "prefixes", 1, 0], "times", "no operator"),
        (["front", 1, "prefixes", 0], [{"column": 2}], "no operator, column or constant"),
        (["front", 0, "starts"], [[1, 0]], "starts do not fit"),
        (["front", 1, "constants", 0], {"name": "k"}, "'value' is missing"),
        (["time"], [], "is damaged"),
    ],
)
def test_a_damaged_file_is_refused(srlab_cli, tmp_path, path, value, cause):
    part = content = json.loads(STORED.read_text())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(content))
    code, _, err = srlab_cli("export", tmp_path / "model.json", "sympy")
    assert code == 2 and cause in err
