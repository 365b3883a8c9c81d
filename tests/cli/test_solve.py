import html
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

PLANETS = Path(__file__).parents[2] / "examples" / "planets.csv"


@pytest.fixture
def solve(tmp_path, srlab_cli):
    """Runs the command on a DataFrame or on a file's text, and returns what it wrote."""

    def solve(table, *flags, status=0):
        path = tmp_path / "table.csv"
        path.write_text(table if isinstance(table, str) else table.to_csv(index=False), encoding="utf-8")
        code, out, err = srlab_cli("solve", path, *flags)
        assert code == status, err
        return out, err

    return solve


def uniform(columns, rows=40):
    return pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (rows, len(columns))), columns=columns)


def evaluate(formula, variables, table):
    function = sympy.lambdify([sympy.Symbol(symbol) for symbol in variables], sympy.parse_expr(formula))
    return np.broadcast_to(function(*(table[column].to_numpy(float) for column in variables.values())), len(table))


def assert_scores_are_those_of_the_printed_formulas(answer, table):
    y = table[answer["target"]].to_numpy()
    for row in [answer, *answer["front"]]:
        errors = evaluate(row["formula"], answer["variables"], table) - y
        assert row["r2"] == pytest.approx(1 - np.mean(errors**2) / y.var(), abs=1e-9), row


def test_the_planets_give_keplers_law(solve):
    out, err = solve(PLANETS.read_text(), "--max-evaluations", "3000")
    assert "left out the column 'planet'" in err
    assert "target: period (years) (the last" in err
    formula = out.splitlines()[0].removeprefix("period (years) = ")
    assert float(sympy.parse_expr(formula).subs("distance", 16)) == pytest.approx(64, rel=0.01)


@pytest.mark.parametrize(
    "columns",
    [
        ["E", "lambda", "N", "I", "S", "gamma"],
        ["pi", "c1", "sin"],
        ["x1", "x0"],
        ["humidity %", "T (°C)", "2θ", "a b", "a_b"],
    ],
)
def test_any_header_is_a_plain_variable(solve, columns):
    table = uniform(columns)
    table["y"] = 2.537 * table[columns[0]] + table[columns[1]]
    answer = json.loads(solve(table, "--json")[0])
    assert list(answer["variables"].values()) == columns
    assert [answer["variables"][symbol] for symbol in answer["used"]] == columns[:2]
    assert evaluate(answer["formula"], answer["variables"], table) == pytest.approx(table["y"].to_numpy())
    assert answer["constants"] and not {constant["name"] for constant in answer["constants"]} & set(answer["variables"])


def test_the_number_pi_and_a_column_of_that_name_stay_apart(solve, srlab_cli, tmp_path):
    table = uniform(["pi", "g"]).assign(y=lambda table: 2 * np.pi * table["pi"] / table["g"])
    answer = json.loads(solve(table, "--json", "--max-evaluations", "60000", "--save", tmp_path / "model.json")[0])
    assert answer["formula"] == "2*pi*pi_/g"
    assert_scores_are_those_of_the_printed_formulas(answer, table)
    for language, text in {
        "latex": r"\pi \, \text{pi}",
        "numpy": "2*np.pi*pi_/g",
        "spreadsheet": "2*PI()*A2/B2",
    }.items():
        assert text in srlab_cli("export", tmp_path / "model.json", language)[1]


def test_the_terminal_shows_each_columns_gate_and_keeps_headers_as_text(solve):
    table = uniform(["[red]a", "<b>T</b>", "\x1b[2J=A1"], rows=400)
    table.insert(0, "y", 3.7 * table["<b>T</b>"])
    out, _ = solve(table, "--target", "Y", "--method", "nrsr", "--max-evaluations", "60000")
    assert re.search(r"Gate \(cut at 0\.\d+\)", out)
    assert re.search(r"^<b>T</b> +b_T_b +yes +\d+% +0\.\d+ kept$", out, re.MULTILINE)
    assert re.search(r"^\[red\]a +red_a +no +0\.\d+ masked$", out, re.MULTILINE)
    assert "\x1b" not in out


def test_a_table_wider_than_the_model_is_screened_and_never_cut(solve, fit, tmp_path):
    assert fit("run", "trainer.max_steps=1", "data.n_variables=1").code == 0
    table = uniform(["a", "b"]).assign(y=lambda table: 2 * table["b"])
    flags = ["--method", "dncl", "--checkpoint", tmp_path / "run" / "last.ckpt", "--json"]
    assert json.loads(solve(table, *flags)[0])["seen"] == ["b"]
    out, _ = solve(table, *flags, "--ignore", "a")
    assert json.loads(out)["variables"] == {"b": "b"}
    assert_scores_are_those_of_the_printed_formulas(json.loads(out), table)


def test_rows_with_gaps_are_dropped_and_counted(solve):
    rows = [[x, "", x**2] for x in range(1, 31)]
    rows[3][0], rows[7][2], rows[9][2] = "", "NA", "inf"
    out, err = solve(pd.DataFrame(rows, columns=["x", "blank", "y"]), "--json", "--max-evaluations", "60000")
    answer = json.loads(out)
    assert "left out 3 of 30 rows" in err and "'blank', which is empty" in err
    assert answer["rows"] == 27 and sympy.parse_expr(answer["formula"]) == sympy.parse_expr("x**2")


def test_candidates_that_are_not_finite_at_zero_end_no_fit(solve):
    x = np.arange(-5.0, 6.0)
    table = pd.DataFrame({"x": x, "y": x**3 - x})
    for seed in range(20):
        answer = json.loads(solve(table, "--json", "--seed", str(seed), "--max-evaluations", "300")[0])
        assert_scores_are_those_of_the_printed_formulas(answer, table)


def test_printed_formulas_have_the_reported_scores_far_from_the_origin(solve):
    t = np.arange(2000.0, 2031.0)
    table = pd.DataFrame({"t": t, "y": 0.5 * (t - 2015.37) ** 2 + 1})
    assert_scores_are_those_of_the_printed_formulas(
        json.loads(solve(table, "--json", "--max-evaluations", "3000")[0]), table
    )


def test_a_given_formula_with_sigma_carries_its_statistics(solve):
    table = uniform(["x", "error"])
    table["y"] = 2 * table["x"] + table["error"] * np.random.default_rng(1).normal(size=40)
    out, err = solve(table, "--formula", "slope*x", "--sigma", "error", "--json")
    answer, weights = json.loads(out), table["error"] ** -2
    information = np.sum(weights * table["x"] ** 2)
    slope = np.sum(weights * table["x"] * table["y"]) / information
    assert "took slope as the formula's constants" in err
    error, reach = information**-0.5, 1.959964 * information**-0.5
    expected = {"name": "slope", "value": slope, "stderr": error, "low": slope - reach, "high": slope + reach}
    assert answer["constants"] == [pytest.approx(expected | {"group": None, "unit": None})]
    assert (answer["covariance"], answer["dof"]) == ([[pytest.approx(1 / information)]], 39)
    assert answer["reduced_chi2"] == pytest.approx(np.sum(weights * (table["y"] - slope * table["x"]) ** 2) / 39)
    searched = json.loads(solve(table, "--sigma", "error", "--json", "--max-evaluations", "900")[0])
    assert searched["noise"]["kind"] == "given" and searched["reduced_chi2"] == pytest.approx(1, abs=0.4)


def test_a_robust_search_with_sigma_has_the_errors_of_the_good_rows(solve):
    table = uniform(["x"]).assign(error=0.01)
    table["y"] = 3.17 * table["x"] + np.random.default_rng(1).normal(0, 0.01, 40) + 50 * (table.index < 4)
    out, err = solve(table, "--sigma", "error", "--robust", "--start", "a*x", "--json", "--max-evaluations", "6000")
    [slope] = json.loads(out)["constants"]
    assert slope["value"] == pytest.approx(3.17, abs=0.003)
    assert slope["stderr"] == pytest.approx(0.01 / np.linalg.norm(table["x"][4:]), rel=0.15)
    assert "10.0% of the rows were taken as outliers" in err


def test_the_search_keeps_to_the_operators_and_the_size(solve):
    table = uniform(["x"]).assign(y=lambda table: np.exp(np.sin(3 * table["x"])))
    answer = json.loads(solve(table, "--operators", "+,*", "--max-size", "9", "--json", "--max-evaluations", "1500")[0])
    assert len(answer["front"]) > 1
    for row in answer["front"]:
        assert row["complexity"] <= 9 and sympy.parse_expr(row["formula"]).is_polynomial()


def test_a_start_leads_the_search_to_a_formula_that_it_would_not_reach(solve):
    table = uniform(["x"], rows=100).assign(
        y=lambda t: np.arctan(1.3 * np.sin(2.2 * t["x"] ** 1.7)) * np.log(t["x"] + 0.4)
    )
    out, _ = solve(table, "--start", "atan(a*sin(b*x**p))*log(x + c); b = 2, p = 1.7", "--json")
    assert json.loads(out)["r2"] > 1 - 1e-12


@pytest.mark.parametrize("flag", ["--save", "--report"])
def test_an_output_that_cannot_be_written_is_found_before_the_table_is_read(solve, tmp_path, flag):
    assert "cannot write" in solve("", flag, tmp_path / "gone" / "file", status=2)[1]
    assert "it is a folder" in solve("", flag, tmp_path, status=2)[1]
    assert "would overwrite the table" in solve("", flag, tmp_path / "table.csv", status=2)[1]
    assert "empty" in solve("", flag, tmp_path / "fine", status=2)[1]
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_help_groups_the_flags_with_one_line_for_each(srlab_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = srlab_cli("solve", "--help").out.splitlines()
    assert {"the table:", "what you know:", "the search:", "the output:"} < set(lines)
    assert not [line for line in lines if line.startswith("   ")]


def test_a_terminal_sees_progress_and_no_slow_library_is_loaded():
    pty = pytest.importorskip("pty")
    script = "import sys; from srlab.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", script, "solve", PLANETS, "--max-evaluations", "1500"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as run:
        os.close(terminal)
        shown = b""
        with open(screen, "rb", buffering=0) as file, suppress(OSError):  # Linux ends a terminal with an error.
            while piece := file.read(4096):
                shown += piece
        loaded = set(run.stdout.read().decode().split())
    assert b"best so far" in shown
    assert "numba" in loaded and not loaded & {
        "torch",
        "lightning",
        "pandas",
        "sklearn",
        "matplotlib",
        "sympy",
        "scipy.special",
    }


@pytest.mark.parametrize(
    ("table", "flags", "cause"),
    [
        ("", [], "empty"),
        ("x,y\n1,2\n3,4\n", ["--target", "z"], "Choices: x, y"),
        ("x,y\n1,2\n3,4\n", ["--ignore", "x"], "at least one other column"),
        ("x,y\n1,2\n3,4\n", ["--time-limit", "nan"], "time limit"),
        ("x,y\n1,2\n3,4\n", ["--seed", "-1"], "seed"),
        ("x,y\n1,2\n3,4\n", ["--plugin", "gone.py"], "gone.py"),
        ("x,y\n1,2\n3,4\n", ["--method", "dncl", "--checkpoint", "gone.ckpt"], "gone.ckpt"),
        ("x,y\n1,2\n3,4\n", ["--start", "sin(x)", "--operators", "+"], "not allowed"),
        ("x,y,s\n1,2,1e-170\n3,4,1\n", ["--sigma", "s"], "sigma reaches 1e-170"),
        ("x,y\n1,2\n3,4\n", ["--jobs", "0"], "jobs"),
        ("x,y\n1,2\n3,4\n", ["--max-size", "0"], "maximum size"),
        ("x,y\n1,2\n3,4\n", ["--operators", "+,sine"], "Did you mean 'sin'"),
        ("x,y\n1,2\n3,4\n", ["--formula", "a*x", "--start", "a*x"], "takes no start"),
        ("x,y\n1,2\n3,4\n", ["--start", "a*sinc(x)"], "unknown function 'sinc'"),
        ("x,y\n1,2\n3,4\n", ["--sigma", "y"], "at least one other column"),
        ("x,y\n1,2\n3,4\n", ["--sigma-of", "x"], "as in x=dx"),
        ("x,y\n1,2\n3,4\n", ["--sigma-of", "x=a", "--sigma-of", "x=b"], "gives 'x' both 'a' and 'b'"),
        ("x,y\n1,2\n3,4\n", ["--formula", "a*x", "--derive", "h = 1/k"], "'k'"),
        ("x,y\n1,2\n3,4\n", ["--checkpoint", ""], "no checkpoint file"),
        ("x,y\n1,2\n3,4\n", ["--method", "nrsr", "--checkpoint", "gone.ckpt"], "checkpoint"),
    ],
)
def test_bad_input_exits_2_with_its_cause(solve, table, flags, cause):
    out, err = solve(table, *flags, status=2)
    assert not out and cause in err.splitlines()[-1]


def test_trials_give_the_logistic_regression_of_statsmodels(srlab_cli):
    flags = ["--trials", "exposed", "--formula", "1/(1 + exp(-a - b*log(dose)))", "--derive", "LD50 = exp(-a/b)"]
    answer = json.loads(srlab_cli("solve", PLANETS.with_name("doses.csv"), *flags, "--json").out)
    found = [(constant["value"], constant["stderr"]) for constant in answer["constants"]]
    assert np.array(found) == pytest.approx(
        np.array([[-1.972667, 0.278695], [1.118879, 0.119702]]), rel=1e-4
    )  # GLM(family=Binomial())
    [dose] = answer["derived"]
    assert dose["low"] < dose["value"] == pytest.approx(np.exp(-found[0][0] / found[1][0])) and dose["high"] > 6


def test_rivals_come_in_the_order_given_and_the_report_repeats_every_flag(solve, tmp_path):
    table = uniform(["x", "dx", "s"]).assign(dx=0.01, s=0.1, y=lambda table: 2 * table["x"] ** 2)
    flags = ["--sigma", "s", "--sigma-of", "x=dx", "--formula", "a*x + b", "--formula", "a*x**2", "--no-known-laws"]
    answer = json.loads(solve(table, *flags, "--json", "--report", tmp_path / "page.html")[0])
    assert [rival["formula"] == answer["formula"] for rival in answer["rivals"]] == [False, True]
    assert (answer["variables"], answer["law"], answer["known_laws"]) == ({"x": "x"}, None, False)
    assert shlex.join(flags) in html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))


def test_a_search_names_its_law_and_every_export_works_with_the_laws_constants(srlab_cli, tmp_path):
    command, model = ["solve", PLANETS.with_name("enzyme.csv"), "--max-evaluations", "1000"], tmp_path / "model.json"
    out = srlab_cli(*command, "--save", model).out
    assert "\nMichaelis-Menten (Langmuir, Monod): Vmax = 180.9, Km = 0.125\n" in out and len(out.splitlines()) <= 30
    assert srlab_cli("export", model, "latex", "--named").out.startswith(r"\frac{V_{\mathrm{max}} \, ")
    exec(srlab_cli("export", model, "numpy").out, code := {})
    assert code["formula"]([[0.1255]]) == pytest.approx([180.9 / 2], rel=1e-3)
    without = json.loads(srlab_cli(*command, "--no-known-laws", "--json").out)
    assert {entry["law"] for entry in without["alternatives"]} == {None} and not without["known_laws"]


def test_a_users_own_law_stays_text_and_serves_without_the_catalogue(srlab_cli, tmp_path):
    laws, page = tmp_path / "laws.toml", tmp_path / "page.html"
    laws.write_text("['Ours <b>']\nfield = 'ours'\nformula = 'top*x/(half + x)'\n", encoding="utf-8")
    command = ["solve", PLANETS.with_name("enzyme.csv"), "--laws", laws, "--no-known-laws", "--max-evaluations", "500"]
    assert "\nOurs <b>: top = 180.9, half = 0.125\n" in srlab_cli(*command, "--report", page).out
    assert "<b>" not in page.read_text(encoding="utf-8") and "forms in laws.toml" in page.read_text(encoding="utf-8")
    assert "would overwrite a file of laws" in srlab_cli(*command, "--save", laws).err


def test_a_name_to_derive_that_no_formula_has_fails_once_all_is_printed_and_saved(srlab_cli, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{x},{2.537 * x + x % 3 / 50}\n" for x in range(1, 13)))
    flags = "--derive", "q = c9", "--max-evaluations", 100, "--json", "--save", tmp_path / "m.json"
    code, out, err = srlab_cli("solve", tmp_path / "t.csv", *flags)
    assert code == 2 and err.count("no constant 'c9'") == 1 and (tmp_path / "m.json").exists()
    assert json.loads(out)["derived"][0]["value"] is None
