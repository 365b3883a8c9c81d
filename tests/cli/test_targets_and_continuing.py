import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from srlab import SymbolicRegressor
from srlab.errors import InputError
from srlab.export import saved
from srlab.methods import Effort
from srlab.methods.question import Question
from srlab.methods.targets import tasks_for
from srlab.tables.table import Target, read_table, read_tables

pytestmark = pytest.mark.filterwarnings("ignore:(no law was found|poor fit|the residuals)")
RNG = np.random.default_rng(0)
RUNS = pd.DataFrame({"x": np.linspace(1, 4, 30), "z": RNG.uniform(1, 2, 30)})
RUNS["u"] = 2.3 * RUNS.x**2 + RNG.normal(0, 0.05, 30)
RUNS["v"] = 3.1 * RUNS.z * np.exp(-0.7 * RUNS.x) + RNG.normal(0, 0.005, 30)
BOTH, LAWS = ["--target", "u", "--target", "v"], ["u = a*x**2", "v = b*z*exp(-k*x)"]


@pytest.fixture
def solve(srlab_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*args, table=RUNS):
        table.to_csv("runs.csv", index=False)
        code, out, err = srlab_cli("solve", "runs.csv", "--json", *args)
        return (json.loads(out) if code == 0 else None), err

    return run


@pytest.fixture
def laws(solve):
    """A saved model of both targets."""
    solve(*BOTH, "--formula", LAWS[0], "--formula", LAWS[1], "--save", "laws.json")
    return "laws.json"


def test_each_target_has_the_answer_that_it_has_alone(solve):
    table = RUNS.assign(v=RUNS.v.mask(RUNS.index == 3))
    found, err = solve(*BOTH, "--max-evaluations", 100, table=table)
    u, v = found["targets"]
    assert list(found) == ["targets"] and (u["rows"], v["rows"], list(v["variables"])) == (30, 29, ["x", "z"])
    assert "note: v: left out 1 of 30 rows" in err
    assert u == solve("--target", "u", "--ignore", "v", "--max-evaluations", 100, table=table)[0]


def test_targets_share_the_time_and_keep_what_names_them(solve):
    RUNS.to_csv("runs.csv", index=False)
    question = Question(formula=["v(x) = a*x", "u = a*x**2", "a + x"], units={"x": "s", "v": "m"})
    u, v = tasks_for(read_tables("runs.csv", [Target("u"), Target("v")]), question, Effort(time_limit=3))
    assert (u.question.formulas, v.question.formulas) == (("u = a*x**2", "a + x"), ("v(x) = a*x", "a + x"))
    assert (u.question.units, u.effort.time_limit, v.effort.time_limit) == ({"x": "s"}, 1.5, 1.5)


def test_a_quantity_is_derived_for_the_target_that_has_its_constants(solve):
    derived = [word for text in ("tau = 1/k", "half = log(2)*tau", "twice = 2*a") for word in ("--derive", text)]
    found, _ = solve(*BOTH, "--formula", LAWS[0], "--formula", LAWS[1], *derived)
    assert [[one["name"] for one in target["derived"]] for target in found["targets"]] == [["twice"], ["tau", "half"]]


def test_groups_are_named_by_a_bracket_and_go_on_from_a_file(solve):
    table = pd.DataFrame({"who": ["007", "7"] * 15, "x": RUNS.x, "y": RUNS.u * ([1, 2] * 15)})
    given, _ = solve("--formula", "a[who]*x**2", "--save", "who.json", table=table)
    found, _ = solve("--group", "who", "--continue", "who.json", "--max-evaluations", 1, table=table)
    assert list(given["formulas"]) == list(found["formulas"]) == ["007", "7"] and found["r2"] > 0.999
    model = SymbolicRegressor(formula="a[who]*x**2").fit(table[["who", "x"]], table.y)
    assert model.groups_ == ["007", "7"] and model.score(table[["who", "x"]], table.y) == pytest.approx(given["r2"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([*BOTH, "--formula", "v = a*u"], "for the target 'u': "),
        (["--sigma", "x", "--sigma", "z"], "once for each --target"),
        (["--target", "z", "--continue", "laws.json"], "are for the target 'u', 'v', not for 'z'"),
        (["--continue", "laws.json", "--ignore", "z"], "needs 'z', but the inputs are 'x', 'u'"),
        (["--continue", "laws.json", "--formula", "a*x"], "no search"),
        (["--continue", "laws.json", "--method", "nrsr"], "nrsr"),
        (["--continue", "laws.json", "--report", "laws.json"], "would overwrite the model of --continue"),
        (["--continue", "runs.csv"], "is no model"),
        (["--group", "z", "--formula", "a[u]*x"], "the groups are those of 'z'"),
    ],
)
def test_mistakes_are_named(solve, laws, args, message):
    found, err = solve(*args)
    assert found is None and message in err


def test_saved_formulas_go_on_by_name_with_no_budget_to_find_them(solve, laws):
    table = RUNS.iloc[5:, ::-1].rename(columns={"x": "x (s)"}).assign(w=RNG.normal(size=25))
    for times in (1, 2):
        found, _ = solve(*BOTH, "--continue", laws, "--save", laws, "--max-evaluations", 1, table=table)
        assert [(one["used"], one["r2"] > 0.999) for one in found["targets"]] == [(["x"], True), (["z", "x"], True)]
        assert [model.continued for model in saved.load_all(laws)] == [times, times]


def test_a_saved_formula_that_is_no_longer_allowed_drops_out(solve, laws):
    found, err = solve("--ignore", "u", "--continue", laws, "--max-size", 5, "--max-evaluations", 1)
    assert found["complexity"] <= 5 and "the options rule out 1, the saved answer among them" in err


def test_a_search_that_goes_on_draws_other_numbers(solve, laws, monkeypatch):
    draws = []
    monkeypatch.setattr("srlab.methods.auto._search", lambda *args: draws.append(args[-1].rng.random()))
    solve("--ignore", "u")
    for _ in range(2):
        solve("--ignore", "u", "--continue", laws, "--save", laws)
    assert len(set(draws)) == 3


def test_a_saved_formula_follows_a_new_origin_and_unit_of_time(solve):
    table = pd.DataFrame({"when": pd.date_range("2024-03-01", periods=40, freq="6h"), "y": np.arange(40.0) ** 2})
    solve("--formula", "a*(when + b)**2", "--save", "late.json", table=table[30:])
    table.to_csv("runs.csv", index=False)
    whole = read_table("runs.csv")
    (task,) = tasks_for([whole], Question(), Effort(), saved.load_all("late.json"))
    np.testing.assert_allclose(task.effort.front[0](whole.X), whole.y, atol=1e-4)


@pytest.mark.parametrize("path", ["v1/searched.json", "v2/rivals.json"])
def test_files_of_earlier_versions_can_be_continued(path):
    path = Path(__file__).parents[1] / "fixtures" / path
    old = SymbolicRegressor.load(path)
    X = pd.DataFrame({column.name: RNG.uniform(column.low, column.high, 30) for column in saved.load(path).columns})
    y = saved.load(path).best.expression(X.to_numpy())
    assert old.set_params(warm_start=True, max_evaluations=1).fit(X, y).score(X, y) > 1 - 1e-9


def test_several_columns_of_y(tmp_path):
    X, Y = RUNS[["x", "z"]], RUNS[["u", "v"]].copy()
    Y.loc[3, "v"] = np.nan
    with pytest.warns(UserWarning, match="'v' has no number on row 3"):
        model = SymbolicRegressor(formula=LAWS).fit(X, Y, sigma=0 * Y + [0.05, 0.005])
    assert [part.dof_ for part in model.estimators_] == [29, 27]
    assert all(0.5 < part.reduced_chi2_ < 2 for part in model.estimators_)
    model.save(tmp_path / "both.json")
    for same in (model, pickle.loads(pickle.dumps(model)), SymbolicRegressor.load(tmp_path / "both.json")):
        np.testing.assert_allclose(same.predict(X), RUNS[["u", "v"]], atol=0.2)
    assert model.set_params(formula="a*x**2").fit(X, Y["u"]).predict(X).shape == (30,)
    with pytest.raises(InputError, match="'u' stands twice"):
        model.fit(RUNS, Y)
    with pytest.raises(InputError, match="for the target 'u'"):
        model.set_params(formula="v = a*u*x").fit(X, RUNS[["u", "v"]])


def test_a_warm_start_outlives_a_slip():
    X = RUNS[["x", "z"]]
    model = SymbolicRegressor(formula=LAWS[1], random_state=0).fit(X, RUNS.v)
    model.set_params(formula=None, warm_start=True, max_evaluations=1)
    with pytest.raises(InputError, match="needs 'z'"):
        model.fit(X[["x"]], RUNS.v)
    assert model.score(X, RUNS.v) > 0.999
    assert model.fit(X[["z", "x"]], RUNS.v.to_numpy()).score(X[["z", "x"]], RUNS.v) > 0.999
    assert model.set_params(warm_start=False).fit(X, RUNS.v).score(X, RUNS.v) < 0.99


def test_a_quantity_is_derived_only_for_the_target_of_its_template(solve):
    RUNS.to_csv("runs.csv", index=False)
    question = Question(template="v = amp*f(x)", derive="h = 2*amp")
    u, v = tasks_for(read_tables("runs.csv", [Target("u"), Target("v")]), question, Effort())
    assert (u.question.derivations, v.question.derivations) == ((), ("h = 2*amp",))


def test_each_group_goes_on_from_its_own_constants(solve):
    rates, x = {"slow": 1.1, "middling": 3.7, "fast": 6.3}, np.tile(np.linspace(0, 10, 60), 3)
    table = pd.DataFrame({"who": np.repeat(list(rates), 60), "x": x})
    table["y"] = 2.5 * np.sin(table.who.map(rates) * x) + np.random.default_rng(0).normal(0, 0.05, 180)
    solve("--formula", "a*sin(w[who]*x)", "--save", "waves.json", table=table)
    found, _ = solve("--group", "who", "--continue", "waves.json", "--max-evaluations", 1, table=table[::-1])
    assert {one["group"]: one["value"] for one in found["constants"]} == pytest.approx(rates | {None: 2.5}, rel=0.01)


def test_a_header_with_a_slash_keeps_its_whole_name_as_its_symbol(solve):
    table = pd.DataFrame({"t / s": RUNS.x, "z": RUNS.z, "y": 3 * RUNS.x + 5 * RUNS.z})
    found, _ = solve("--formula", "a*t_s + b*z", table=table)
    assert list(found["variables"]) == ["t_s", "z"]
    assert {one["name"]: one["value"] for one in found["constants"]} == pytest.approx({"a": 3, "b": 5})
