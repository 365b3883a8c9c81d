import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from srlab import SymbolicRegressor
from srlab.errors import InputError
from srlab.nrsr import screening

pytestmark = pytest.mark.filterwarnings("ignore:no column was gated out", "ignore:no law was found")


def regressor(max_evaluations=20_000, **options):
    return SymbolicRegressor(time_limit=None, max_evaluations=max_evaluations, random_state=0, **options)


@pytest.fixture(scope="module")
def wires():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (40, 2)), columns=["wire length", "E"])
    return table, regressor().fit(table, table["wire length"] / table["E"])


@parametrize_with_checks([regressor(max_evaluations=200)])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(screening, "MIN_ROWS", 1000)  # The gate would cost each of 45 fits a second or two.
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
    with pytest.raises(InputError, match="row of equations_"):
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
    with pytest.warns(UserWarning, match="constant"):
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


def test_a_checkpoint_selects_dncl_and_cross_validates_in_other_processes(fit, tmp_path):
    assert fit("run", "trainer.max_steps=1").code == 0
    model = regressor(checkpoint=tmp_path / "run" / "last.ckpt")
    X = np.random.default_rng(0).uniform(1, 3, (30, 1))
    scores = [
        cross_val_score(model, X, X[:, 0] + 1 / X[:, 0], cv=2, n_jobs=jobs, error_score="raise") for jobs in (1, 2)
    ]
    assert scores[0].tolist() == scores[1].tolist()


def test_an_unknown_method_lists_the_choices():
    with pytest.raises(InputError, match="dncl, nrsr"):
        regressor(method="gp").fit([[1], [2]], [1, 2])
