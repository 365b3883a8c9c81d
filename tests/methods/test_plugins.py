from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats
from solving import solve

import srlab
from srlab.errors import InputError
from srlab.expr.text import to_text
from srlab.registry import load_plugins

EXAMPLES = Path(__file__).parents[2] / "examples"
X = np.linspace(1, 10, 200)


@pytest.fixture
def plugin(forget_plugins, tmp_path):
    def load(source):
        (tmp_path / "mine.py").write_text(f"import numpy as np\nimport srlab\n{source}")
        load_plugins([str(tmp_path / "mine.py")])

    return load


def test_the_example_likelihood_is_maximised_and_kept_in_the_saved_model(forget_plugins, tmp_path):
    load_plugins([str(EXAMPLES / "my_likelihood.py")])
    y = 5 * X / (3 + X) + np.random.default_rng(0).logistic(0, 0.02, len(X))

    def cost(p):
        return -stats.logistic.logpdf(y, p[0] * X / (p[1] + X), p[2]).sum()

    expected = optimize.minimize(cost, [5, 3, 0.02], method="Nelder-Mead", options={"xatol": 1e-8}).x[:2]
    squares, fitted = (solve("auto", X, y, formula="v*a/(k + a)", noise=kind).model.best for kind in (None, "logistic"))
    assert np.abs(fitted.values - expected).max() < 0.05 * np.abs(squares.values - expected).max()
    assert fitted.stderr == pytest.approx(squares.stderr, rel=0.15)

    found = srlab.SymbolicRegressor(noise="logistic", time_limit=None, max_evaluations=3000, random_state=0)
    assert found.fit(X[:, None], y).predict([[3.0]]) == pytest.approx(expected[0] * 3 / (expected[1] + 3), rel=1e-3)
    found.save(tmp_path / "model.json")
    forget_plugins()
    assert srlab.SymbolicRegressor.load(tmp_path / "model.json").noise_ == found.noise_
    assert found.noise_.kind == "logistic"


def test_a_likelihood_whose_weights_follow_the_prediction(plugin):
    plugin("""
@srlab.register_likelihood("counts")
class Counts(srlab.Likelihood):
    def cost(self, data, prediction): return np.sum(prediction - data.y * np.log(prediction))
    def weights(self, data, prediction): return 1 / prediction
""")
    y = np.random.default_rng(0).poisson(40 * np.exp(-0.4 * X)).astype(float)
    expected = optimize.minimize(lambda p: -stats.poisson.logpmf(y, p[0] * np.exp(-p[1] * X)).sum(), [40, 0.4]).x
    fitted = solve("auto", X, y, formula="n*exp(-k*a)", noise="counts").model.best
    assert fitted.values == pytest.approx(expected, rel=1e-4)
    with pytest.raises(InputError, match="no constants whose predictions the likelihood 'counts' allows"):
        solve("auto", X, y, formula="n*(a - 5)", noise="counts")
    floored = solve("auto", X, y * (X < 7), formula="n*exp(-k*a) + c; c > 0", noise="counts").model.best
    assert floored.expression(X[:, None]).min() > 0
    found = solve("auto", X, y, noise="counts", max_evaluations=3000, options={"model": False}).model.best
    assert found.expression([[2.0]]) == pytest.approx(fitted.expression([[2.0]]), rel=1e-3)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_example_proposer_finds_what_the_search_does_not_and_can_be_switched_off(forget_plugins, n_jobs):
    load_plugins([str(EXAMPLES / "my_proposer.py")])
    options = dict.fromkeys(["products", "pursuit", "curves", "terms", "local_search", "model", "known_laws"], False)
    options |= {"evolution": False, "division": False}
    found = solve("auto", X, 2.7 * np.sin(0.43 * X**2), max_evaluations=1000, options=options, n_jobs=n_jobs)
    assert to_text(found.model.best.expression, "a", 3) == "2.7*sin(0.43*a**2)"
    without = solve("auto", X, 2.7 * np.sin(0.43 * X**2), max_evaluations=100, options=options | {"chirps": False})
    assert not without.model.best.expression.variables


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("", {"noise": "laplace"}, "unknown likelihood 'laplace'.*needs its plugin"),
        ("", {"noise": "proportional", "sigma": np.ones(200)}, "takes no account of it"),
        ("@srlab.register_likelihood('x')\nclass L: ...", {"noise": "x"}, "subclass of srlab.Likelihood"),
        ("@srlab.register_likelihood('x')\nclass L(srlab.Likelihood): ...", {"noise": "x"}, "abstract.*cost"),
        ("@srlab.register_proposer('x')\nclass P: ...", {}, "subclass of srlab.Proposer"),
        ("@srlab.register_proposer('x')\nclass P(srlab.Proposer): ...", {}, "abstract.*propose"),
        ("", {"options": {"pursuits": False}}, "Did you mean 'pursuit'"),
    ],
)
def test_a_broken_plugin_or_a_wrong_name_is_refused(plugin, source, options, cause):
    plugin(source)
    with pytest.raises(InputError, match=cause):
        solve("auto", X, np.sin(X) ** 3 + X, max_evaluations=50, **options)
