import json

import numpy as np
import pytest
import solving

from srlab import registry
from srlab.cli.main import main
from srlab.dncl.frames import frames
from srlab.expr.text import parse, to_text

PLUGIN = """
import numpy as np
from srlab import register_generator
from srlab.data.formulas import Formula, SymFormerGenerator
from srlab.expr.text import parse

@register_generator("three_laws")
class ThreeLaws(SymFormerGenerator):
    def formula(self, rng):
        text = ["2*(1 - exp(-x))", "x**2.1", "sin(2*x) + 1"][rng.integers(3)]
        return Formula(parse(text, ["x"]), np.array([0.0, -5.0]), np.array([5.0, 5.0]))
"""
GREEDY = {"decoding": {"width": 1}}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A model for two variables that has learnt to tell three laws of the first apart."""
    folder = tmp_path_factory.mktemp("model")
    (folder / "laws.py").write_text(PLUGIN)
    settings = (
        "model.d_model=32 data.n_variables=2 data.batch_size=12 data.max_points=20 data.generator.name=three_laws "
        "workers=0 optimizer.warmup_steps=10 optimizer.decay_steps=150 optimizer.learning_rate=5e-3 "
        "trainer.limit_val_batches=0"
    )
    places = f"plugins=[{folder / 'laws.py'}]", f"run_dir={folder / 'run'}"
    assert main(["fit", "--config", "dncl_univariate", *settings.split(), *places]) == 0
    del registry.GENERATORS._constructors["three_laws"]
    return str(folder / "run" / "last.ckpt")


def solved(checkpoint, x, y, **options):
    result = solving.solve("dncl", x.reshape(len(y), -1), y, checkpoint=checkpoint, **options)
    return to_text(result.model.best.expression, ["x", "z"], digits=3)


@pytest.mark.parametrize("rows", [6, 60_000])
def test_the_law_comes_back_in_the_users_units(checkpoint, rows):
    x = np.linspace(77, 760, rows)
    assert solved(checkpoint, x, 239 * (1 - np.exp(-0.0055 * x)), options=GREEDY) == "239*(1 - exp(-0.0055*x))"
    assert solved(checkpoint, 1e24 * x, 6.6e-34 * (1e24 * x) ** 1.5, options=GREEDY) == "6.6e-34*x**(3/2)"


def test_sampling_is_an_option(checkpoint):
    x = np.linspace(1, 9, 30)
    assert solved(checkpoint, x, 7.3 * x**1.5, options={"decoding": {"strategy": "sample"}}) == "7.3*x**(3/2)"


def test_a_dead_column_is_passed_over(checkpoint):
    x = np.linspace(1, 9, 30)
    assert solved(checkpoint, np.column_stack([np.full(30, 7.0), x]), 2.7 * x**2) == "2.7*z**2"
    assert solved(checkpoint, x, np.full(30, 4.25)) == "4.25"


def test_auto_takes_proposals_from_a_model(checkpoint):
    x = np.linspace(1, 9, 30)[:, None]
    only_the_model = dict.fromkeys(["products", "pursuit", "curves", "terms", "local_search"], False)
    result = solving.solve("auto", x, 7.3 * x[:, 0] ** 1.5, checkpoint=checkpoint, options=only_the_model)
    assert to_text(result.model.best.expression, ["x"], digits=3) == "7.3*x**(3/2)"


def test_the_command_finds_keplers_law(checkpoint, srlab_cli, request):
    planets = request.config.rootpath / "examples" / "planets.csv"
    outcome = srlab_cli("solve", planets, "--method", "dncl", "--checkpoint", checkpoint, "--json")
    assert json.loads(outcome.out)["formula"].endswith("distance**(3/2)")


def test_a_wide_table_is_screened_and_the_output_names_what_the_model_saw(checkpoint, srlab_cli, tmp_path):
    X = np.random.default_rng(0).uniform(1, 9, (100, 5))
    rows = np.column_stack([X, 2.7 * X[:, 3] ** 2])
    np.savetxt(tmp_path / "wide.csv", rows, delimiter=",", header="a,b,c,d,e,y", comments="")
    outcome = srlab_cli("solve", tmp_path / "wide.csv", "--method", "dncl", "--checkpoint", checkpoint)
    assert outcome.out.startswith("y = 2.7*d**2\n")
    assert "the model saw d\n" in outcome.err


@pytest.mark.parametrize("low", [0.5, 77.0, -3e30])
def test_each_frame_is_undone_exactly(low):
    X = np.linspace(low, low + 3 * abs(low), 20)[:, None]
    points, shape = np.column_stack([X, X**2]), parse("sin(x) + x", ["x"])
    for frame in frames(points):
        seen = frame.to_model(points)
        assert np.abs(seen[:, 0]).max() <= 5.001
        back = frame.to_model(np.column_stack([X, frame.to_user(shape, [0])(X)]))
        np.testing.assert_allclose(back[:, 1], shape(seen[:, :1]), atol=1e-9)
