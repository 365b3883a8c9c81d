import json
from dataclasses import asdict

import numpy as np
import pytest
import solving

import srlab
from srlab import SymbolicRegressor
from srlab.config import build_config
from srlab.dncl import SHIPPED_MODEL
from srlab.dncl.checkpoint import read_model
from srlab.dncl.run_config import DnclConfig
from srlab.expr.text import parse, to_text

NAMES = list("abcdefghijkl")


def test_it_is_the_finished_run_of_the_shipped_config():
    description, _ = read_model(SHIPPED_MODEL)
    trained, shipped = build_config(DnclConfig, description["config"]), srlab.load_config("dncl_laws")
    for part in ("model", "data", "loss", "optimizer"):
        assert asdict(getattr(trained, part)) == asdict(getattr(shipped.completed(), part))
    assert description["step"] == shipped.optimizer.decay_steps
    assert SHIPPED_MODEL.stat().st_size < 10**7


@pytest.mark.parametrize(
    ("law", "columns"), [("6.7e-11*a*b/c**2", 3), ("42*exp(-1.7*a)", 1), ("3.3*sin(2.3*b)*a", 2), ("0.7*c**2/k", 12)]
)
def test_it_finds_a_noisy_law(law, columns):
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 3, (400, columns))
    y = parse(law, NAMES)(X)
    result = solving.solve("dncl", X, y + 0.003 * y.std() * rng.standard_normal(400))
    assert to_text(result.model.best.expression, NAMES, 2) == law


def test_it_sees_a_chirp_beside_a_wave():
    X = np.random.default_rng(0).uniform(-4, 4, (300, 2))
    y = parse("1.7*cos(1.3*a**2) + sin(2.2*b)", NAMES)(X)
    assert solving.solve("dncl", X, y).model.best.r2 > 1 - 1e-9


def test_a_right_form_is_found_though_its_decoded_constant_leaves_the_domain():
    rng = np.random.default_rng(4)
    X = rng.uniform([1, 2, 1], [2, 5, 5], (1000, 3))
    y = parse("asin(a/(b*c))", NAMES)(X) + 0.002 * rng.standard_normal(len(X))
    assert to_text(solving.solve("dncl", X, y).model.best.expression, NAMES) == "asin(a/(b*c))"


def test_the_command_and_the_estimator_need_no_checkpoint(srlab_cli, request):
    outcome = srlab_cli("solve", request.config.rootpath / "examples" / "planets.csv", "--method", "dncl", "--json")
    assert json.loads(outcome.out)["formula"].endswith("distance**(3/2)")
    x = np.linspace(1, 9, 30)[:, None]
    np.testing.assert_allclose(SymbolicRegressor(method="dncl").fit(x, 5 / x[:, 0]).predict([[20.0]]), 0.25)


def test_ctrl_c_gives_the_best_formula_so_far(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("srlab.methods.dncl.settle", interrupt)
    x = np.linspace(1, 9, 30)
    result = solving.solve("dncl", x[:, None], 5 / x)
    assert result.model.best.r2 > 0.99
    assert "interrupted" in result.model.warnings[0]
