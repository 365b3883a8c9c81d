import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
import torch
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from srlab import SymbolicRegressor
from srlab.errors import InputError

pytestmark = pytest.mark.filterwarnings(
    "ignore:(no law was found|too few rows|poor fit|the residuals have|the target is constant)"
)


def regressor(max_evaluations=2_000, **options):
    return SymbolicRegressor(time_limit=None, max_evaluations=max_evaluations, random_state=0, **options)


@pytest.fixture(scope="module")
def wires():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (40, 2)), columns=["wire length", "E"])
    return table, regressor().fit(table, table["wire length"] / table["E"])


@parametrize_with_checks([regressor(max_evaluations=50)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_symbols_are_the_columns_own_names(wires):
    _, model = wires
    assert model.sympy() == sympy.Symbol("wire length") / sympy.Symbol("E")
    assert model.latex() == r"\frac{\text{wire length}}{E}"
    assert model.variables_ == {"wire_length": "wire length", "E_": "E"}


def test_predict_checks_columns_by_name(wires):
    table, model = wires
    assert model.predict(table) == pytest.approx((table["wire length"] / table["E"]).to_numpy())
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["E", "wire length"]])
    with pytest.raises(ValueError, match="missing:\n- wire length"):
        model.predict(table[["E"]])


def test_every_row_of_the_front_can_be_picked(wires):
    table, model = wires
    for index, row in model.equations_.iterrows():
        from_text = sympy.lambdify(list(model.variables_), sympy.parse_expr(row["formula"]))
        from_sympy = sympy.lambdify([sympy.Symbol(name) for name in table], model.sympy(index))
        for function in (from_text, from_sympy):
            np.testing.assert_allclose(function(*table.to_numpy().T), model.predict(table, index=index))
        assert row["chosen"] == (model.latex(index) == model.latex())
    with pytest.raises(InputError, match="rows of the front"):
        model.predict(table, index=len(model.equations_))


def test_a_column_shaped_target_gives_the_same_formula():
    X = np.arange(1, 31)[:, None]
    flat = regressor().fit(X, 3 * X[:, 0] + 2)
    with pytest.warns(DataConversionWarning):
        column = regressor().fit(X, 3 * X + 2)
    assert flat.sympy() == column.sympy()
    assert flat.predict([[100]]) == pytest.approx([302])


@pytest.mark.parametrize("value", [4.25, 0.0])
def test_a_constant_target_gives_that_constant(value):
    X = np.arange(1.0, 21.0)[:, None]
    with pytest.warns(UserWarning, match="the target is constant"):
        model = regressor().fit(X, np.full(20, value))
    assert float(model.sympy()) == value
    assert model.predict(X).tolist() == [value] * 20


def test_a_constant_column_is_ignored_and_one_row_is_refused():
    X = np.column_stack([np.full(20, 7.0), np.arange(1.0, 21.0)])
    assert regressor().fit(X, 2 * X[:, 1]).sympy().free_symbols == {sympy.Symbol("x1")}
    with pytest.raises(ValueError, match="1 sample"):
        regressor().fit(X[:1], X[:1, 1])


def test_a_pickled_model_predicts_the_same_in_a_new_process(wires):
    table, model = wires
    expected = model.predict(table)
    script = "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); print(model.predict(X).tolist())"
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps((model, table)))
    assert output.decode().strip() == str(expected.tolist())


def test_it_cross_validates_in_other_processes():
    X = np.random.default_rng(0).uniform(1, 3, (30, 1))
    scores = cross_val_score(regressor(), X, X[:, 0] + 1 / X[:, 0], cv=2, n_jobs=2, error_score="raise")
    assert scores == pytest.approx([1, 1])


def test_a_grid_search_tunes_it_inside_a_pipeline():
    X = np.random.default_rng(0).uniform(1, 3, (30, 2))
    pipeline, grid = make_pipeline(MaxAbsScaler(), regressor(100)), {"symbolicregressor__max_size": [1, 9]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, X[:, 0] / X[:, 1])
    assert search.best_params_ == {"symbolicregressor__max_size": 9}
    assert search.best_score_ == pytest.approx(1)


@pytest.mark.parametrize("as_array", [False, True])
def test_srbench_gets_a_formula_in_its_own_column_names(as_array):
    adapter = runpy.run_path(str(Path(__file__).parents[1] / "experiments" / "srbench_regressor.py"))
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (40, 3)), columns=["gamma", "pi", "E"])
    X, y = table.to_numpy() if as_array else table, (2 * np.pi * table["gamma"] * table["pi"] / table["E"]).to_numpy()
    model = clone(adapter["est"]).set_params(random_state=0).fit(X, y)
    symbols = {name: sympy.Symbol(name) for name in table}
    formula = sympy.parse_expr(adapter["model"](model, table), local_dict=symbols)
    assert model.predict(X) == pytest.approx(y)
    assert sympy.lambdify(list(symbols.values()), formula)(*table.to_numpy().T) == pytest.approx(y, rel=1e-12)


def test_srbench_may_overwrite_the_time_limit_and_predict_outside_the_domain(monkeypatch):
    adapter = runpy.run_path(str(Path(__file__).parents[1] / "experiments" / "srbench_regressor.py"))
    limits, fit = [], SymbolicRegressor.fit
    monkeypatch.setattr(
        SymbolicRegressor, "fit", lambda self, *data: limits.append(self.time_limit) or fit(self, *data)
    )
    X, model = np.linspace(1, 9, 21)[:, None], clone(adapter["est"]).set_params(formula="a*log(x0)")
    for limit in (36_000, 20):
        model.time_limit = limit
        assert model.fit(X, 2 * np.log(X[:, 0])).time_limit == limit
    assert limits == [60, 18]
    assert model.predict([[-1], [0], [2]]) == pytest.approx(2 * np.log([5, 5, 2]))


def test_an_unknown_method_lists_the_choices():
    with pytest.raises(InputError, match="auto, dncl, nrsr"):
        regressor(method="gp").fit([[1], [2]], [1, 2])


@pytest.fixture(scope="module")
def line():
    X = pd.DataFrame({"$t_{$": np.linspace(0, 5, 30)})
    y = pd.Series(3 * X["$t_{$"] + 1 + np.random.default_rng(0).normal(0, 0.2, 30), name="<i>h</i>")
    return X, y, regressor(formula="v*t + h").fit(X, y, sigma=0.2)


def test_a_given_formula_has_the_statistics_of_weighted_least_squares(line):
    X, y, model = line
    values, covariance = np.polyfit(X.iloc[:, 0], y, 1, w=np.full(30, 5.0), cov="unscaled")
    assert model.constants_["value"].to_dict() == pytest.approx(dict(zip("vh", values)))
    assert model.covariance_.to_numpy() == pytest.approx(covariance)
    assert (model.dof_, model.noise_.kind) == (28, "given")
    assert model.reduced_chi2_ == pytest.approx(np.sum((model.predict(X) - y) ** 2) / 0.04 / 28)
    with pytest.warns(UserWarning, match="extrapolating"):
        far = model.predict_intervals(pd.DataFrame({"$t_{$": [10.0]})).iloc[0]
    spread = np.sqrt(np.array([10, 1]) @ covariance @ [10, 1])
    assert far["confidence_high"] - far["prediction"] == pytest.approx(1.959964 * spread)


@pytest.mark.parametrize("sigma", [0, [1, 2], np.nan, -1])
def test_a_bad_sigma_is_refused(line, sigma):
    with pytest.raises(InputError, match="sigma must be"):
        regressor().fit(*line[:2], sigma=sigma)


def test_a_none_in_the_target_is_refused():
    with pytest.raises(ValueError, match="y contains NaN"):
        regressor().fit([[1.0], [2.0], [3.0]], np.array([1.0, None, 3.0], object))


def test_exports_and_the_saved_model_agree_with_predict(wires, tmp_path):
    table, model = wires
    model.save(tmp_path / "model.json")
    loaded = SymbolicRegressor.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.equations_, model.equations_)
    for index in model.equations_.index:
        expected, namespace = model.predict(table, index), {}
        exec(model.numpy(index), namespace)
        assert namespace["formula"](table) == pytest.approx(expected)
        assert model.torch(index)(torch.tensor(table.to_numpy())).detach().numpy() == pytest.approx(expected)
        assert loaded.predict(table, index).tolist() == expected.tolist()
    assert model.spreadsheet() == "=A2/B2"
    with pytest.raises(InputError, match="no data"):
        loaded.plot()


def test_a_notebook_gets_the_formula_typeset_and_a_plot(line, tmp_path):
    X, y, model = line
    shown = model._repr_mimebundle_()
    assert model.latex() in shown["text/latex"] and "<mtext>&lt;i&gt;h&lt;/i&gt;</mtext>" in shown["text/html"]
    assert "text/latex" not in regressor()._repr_mimebundle_()
    figure = model.plot()
    figure.savefig(tmp_path / "plot.png")
    curve = figure.axes[0].lines[-1]
    assert curve.get_ydata() == pytest.approx(model.predict(pd.DataFrame({"$t_{$": curve.get_xdata()})))
    assert sorted(figure.axes[1].lines[-1].get_ydata()) == pytest.approx(sorted((y - model.predict(X)) / 0.2))
    model.report(tmp_path / "report.html")
    assert "sigma=sigma" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_fit_that_fails_leaves_no_old_formula_for_the_new_columns(wires):
    table, _ = wires
    model = SymbolicRegressor(formula="a*E", n_jobs=None).fit(table[["E"]], 2 * table["E"])
    assert model.constants_.loc["a", "value"] == pytest.approx(2)
    with pytest.raises(InputError, match="none of the columns"):
        model.fit(table[["wire length"]], table["wire length"].rename("y"))
    with pytest.raises(NotFittedError):
        model.predict(table[["wire length"]])


def test_a_target_that_is_a_table_of_one_column_keeps_its_name(wires):
    table, _ = wires
    with pytest.warns(DataConversionWarning):
        model = SymbolicRegressor(formula="a*E").fit(table, pd.DataFrame({"pressure": 2 * table["E"]}))
    assert "pressure" in model._repr_mimebundle_()["text/html"]


def test_weights_are_relative_and_a_weight_of_zero_drops_the_row(line):
    X, y, _ = line
    weights = np.r_[0, 0, np.linspace(100, 900, 28)]
    model = regressor(formula="v*t + h").fit(X, y + 1e3 * (weights == 0), sample_weight=weights)
    values, covariance = np.polyfit(X.iloc[2:, 0], y[2:], 1, w=np.sqrt(weights[2:]), cov=True)
    assert model.constants_["value"].tolist() == pytest.approx(values)
    assert model.covariance_.to_numpy() == pytest.approx(covariance)
    assert model.dof_ == 26


@pytest.mark.parametrize(
    ("errors", "cause"),
    [
        ({"sample_weight": [1, 2]}, "sample_weight must be one number or one for each of the 30 rows"),
        ({"sample_weight": np.r_[1, 1, -1, np.ones(27)]}, "weight .* row 2"),
        ({"trials": "n"}, "trials must be one number"),
        ({"sigma_of": 0.1}, "must map each input"),
        ({"sigma_of": {"z": 0.1}}, "'z'"),
        ({"sigma_of": {1: 0.1}}, "no column 1"),
    ],
)
def test_bad_errors_of_the_rows_are_refused(line, errors, cause):
    with pytest.raises(InputError, match=cause):
        regressor().fit(*line[:2], **errors)


def test_rivals_and_derived_quantities_are_tables_that_survive_a_pickle_and_a_file(line, tmp_path):
    X, y, _ = line
    model = clone(regressor(formula=["h + v*sqrt(t)", "h + v*t"], derive="double = 2*v")).fit(X, y)
    model.save(tmp_path / "model.json")
    for same in (model, pickle.loads(pickle.dumps(model)), SymbolicRegressor.load(tmp_path / "model.json")):
        assert same.rivals_["probability"].tolist() == pytest.approx([0, 1], abs=1e-6)
        assert same.rivals_["formula"][1] == same.alternatives_["formula"][0]
        assert same.equations_.query("chosen")["probability"].item() == pytest.approx(1)
        assert same.derived_.loc["double"].tolist() == pytest.approx(2 * same.constants_.loc["v"], rel=1e-4)


def test_invert_finds_the_input_however_the_others_are_given(wires):
    table, model = wires
    y, expected = model.predict(table), table["E"].to_numpy()
    for others in (table[["wire length"]], table[["E", "wire length"]], table.to_numpy(), table.to_numpy()[:, :1]):
        assert model.invert(y[5:9], others[5:9], "E") == pytest.approx(expected[5:9])
    with pytest.raises(InputError, match="lacks 'wire length'"):
        model.invert(y, table[["E"]], "E")


def test_invert_gives_intervals_and_dates(line):
    X, y, model = line
    found = model.invert(y[10:12], level=0.95)
    assert found.index.tolist() == [10, 11]
    at_the_end = model.predict_intervals(found[["confidence_low"]].set_axis(X.columns, axis=1))
    assert at_the_end["confidence_high"].tolist() == pytest.approx(y[10:12])
    days = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=30)})
    dated = regressor(formula="a*day + b").fit(days, 2.0 * np.arange(30))
    assert dated.invert([21.0]) == np.datetime64("2024-03-11T12:00")
