import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from systems import driven, explosive

from srlab import DynamicsRegressor, SymbolicRegressor
from srlab.errors import InputError
from srlab.estimator.series import as_series
from srlab.export import saved_system

T = np.linspace(0, 4, 9)
STATES = pd.DataFrame({"N (g)": 3 * np.exp(-0.5 * T)}, index=range(10, 19))


@pytest.fixture(scope="module")
def decay():
    return DynamicsRegressor("dN/dt = -k*N", max_evaluations=200, random_state=0).fit(STATES, T)


@pytest.fixture
def loaded(tmp_path):
    def load(model):
        saved_system.save(model, tmp_path / "model.json")
        return DynamicsRegressor.load(tmp_path / "model.json")

    return load


def test_a_fit_and_what_follows_from_it(decay, tmp_path):
    assert float(decay.sympy()["N (g)"] / sympy.Symbol("N (g)")) == pytest.approx(-0.5, rel=1e-4)
    assert (decay.constants_.value["k"], decay.start_["N (g)"]) == pytest.approx((0.5, 3), rel=1e-4)
    pd.testing.assert_frame_equal(decay.predict(STATES, T), STATES, rtol=1e-4)
    assert decay.score(STATES.to_numpy(), T) == pytest.approx(1)
    assert r"\frac{d\,N}{dt}" in decay.latex()
    decay.report(tmp_path / "page.html")
    assert "DynamicsRegressor(equation=" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("start", [[6], 6, {"N (g)": 6}, {"N_": 6}, pd.Series({"N (g)": 6, "other": "text"})])
def test_a_start_may_be_given_in_several_ways(decay, start):
    found = decay.simulate(start, T + 100)
    np.testing.assert_allclose(found, 2 * STATES, rtol=1e-4)
    assert found.index.tolist() == (T + 100).tolist()


def test_it_clones_saves_and_pickles_as_plain_values(decay, tmp_path):
    with pytest.raises(NotFittedError):
        clone(decay).sympy()
    decay.save(tmp_path / "model.json")
    for again in pickle.loads(pickle.dumps(decay)), DynamicsRegressor.load(tmp_path / "model.json"):
        assert again.sympy() == decay.sympy()
        pd.testing.assert_frame_equal(again.constants_, decay.constants_)
    assert pickle.loads(pickle.dumps(decay)).get_params() == decay.get_params()
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(decay)) if isinstance(word, str)}
    assert {word for word in words if word.startswith(("srlab.", "numpy", "pandas"))} == {"srlab.estimator.dynamics"}
    with pytest.raises(InputError, match="holds differential equations"):
        SymbolicRegressor.load(tmp_path / "model.json")


def test_the_ways_to_give_times_runs_and_inputs():
    days = pd.date_range("2024-03-01", periods=4).tolist()
    frame = pd.DataFrame({"day": days * 2, "run": [1] * 4 + [2] * 4, "x": [1, None, *range(6)], "u": range(8)})
    for t, groups in [("day", "run"), (frame["day"], frame["run"])]:
        series = as_series(frame, t, groups, ["u", "day"])
        assert (series.states, series.inputs, series.labels) == (("x",), ("u", "day"), ("1", "2"))
        assert series.t.tolist() == [0, 1, 2, 3] * 2 and str(series.scales["day"]) == "days since 2024-03-01"
    series = as_series(np.eye(4)[:, :2], [3, 2, 1, 0], None, "t")
    assert (series.symbols, series.Y[:, 0].tolist()) == (("x0", "x1", "t"), [0, 0, 0, 1])
    assert as_series(pd.DataFrame({"t": [5, 3, 2, 1]}), range(4), None, None).states == ("t",)


@pytest.mark.parametrize(
    ("states", "t", "cause"),
    [
        (STATES, T[1:], "one value for each of the 9 rows"),
        (STATES, T.round(), "repeats within a run"),
        (STATES.assign(site="north"), T, "'site' must hold real numbers"),
        (STATES.assign(x=np.inf), T, "'x' is infinite"),
        (np.zeros((9, 2, 2)), T, "a row for each time"),
    ],
)
def test_bad_series_are_refused(states, t, cause):
    with pytest.raises(InputError, match=cause):
        DynamicsRegressor().fit(states, t)


def test_inputs_and_hidden_states_in_a_simulation(loaded):
    model = loaded(driven())
    for inputs in {"u": 3}, pd.DataFrame({"u": [3, 3, 3]}), pd.Series([3, 3, 3]), [3, 3, 3]:
        assert model.simulate([1, 1], [0, 1, 2], inputs)["y"].tolist() == pytest.approx([1, 5, 11])
    with pytest.warns(UserWarning, match="'S' starts at 5"):
        model.simulate({"y": 1}, [0, 1], {"u": 0})
    for arguments, cause in [
        (([1, 1], [0, 1]), "need the input 'u'"),
        (({"S": 1}, [0, 1]), "no value for 'y'"),
        (({"y": 1, "s": 1}, [0, 1]), "unknown state 's'"),
        (([1, 1], [1, 0]), "must be rising"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.simulate(*arguments)


def test_a_blow_up_warns_and_says_when(loaded):
    model = loaded(explosive())
    with pytest.warns(UserWarning, match=r"blows up.* at t = 2\.5"):
        assert model.simulate([1], [0, 2, 3])["x"].isna().tolist() == [False, False, True]
        assert model.score([1, 2, 3], [0, 2, 3]) == -np.inf
