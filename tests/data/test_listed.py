from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from srlab.data.formulas import Formula
from srlab.data.skeletons import skeleton, skeleton_of_text
from srlab.dncl.batches import Batches
from srlab.dncl.checkpoint import load_model
from srlab.dncl.config import DataConfig
from srlab.dncl.frames import frames, reduced_frames
from srlab.dncl.vocabulary import Vocabulary
from srlab.expr import operators as op
from srlab.expr.text import parse
from srlab.registry import GENERATORS

EXAMPLE = Path(__file__).parents[2] / "examples" / "my_laws.csv"
HEADER = "expression,variables,low,high\n"


@pytest.fixture
def batches(tmp_path):
    def make(lines, frame=None, **options):
        (tmp_path / "laws.csv").write_text(HEADER + lines, encoding="utf-8-sig")
        generator = {"name": "file", "path": str(tmp_path / "laws.csv"), **options}
        data = DataConfig(n_variables=3, batch_size=300, generator=generator)
        return Batches(data, Vocabulary.default(3), 0, "training", frame)

    return make


def test_constants_ranges_and_order_vary_and_the_form_stays(batches):
    formulas = batches("4.1e7*a**7*exp(-6250/T),a;T,0.1;290,1;380").formulas(0)
    assert {skeleton(formula.expression) for formula in formulas} == {skeleton_of_text("a**7*exp(-1/T)")}
    place_of_t = np.array([formula.low.argmax() for formula in formulas])
    assert set(place_of_t) == {0, 1}
    assert 0.4 < place_of_t.mean() < 0.6
    lows = np.array([formula.low.max() for formula in formulas])
    assert 290 / 380 <= lows.min() < 0.77 < 0.83 < lows.max() < 317 / 353
    barriers = np.array([-formula.expression.constants[-1] for formula in formulas])
    assert 6250 / 380 / 1.5 <= barriers.min() < 12 < 24 < barriers.max() <= 6250 / 353 * 1.5


def test_with_no_variation_the_table_is_the_users_own_in_reduced_units(batches):
    [table, *_] = batches("-3*exp(t/20),t,-40,-10", constants=1, ranges=0)[0].clean.numpy()
    assert table[:, -1] / table[:, -1].max() == pytest.approx(np.exp(-2 * (table[:, 0] - table[:, 0].min())), rel=1e-4)
    assert not table[:, 1:-1].any()


@pytest.mark.parametrize("frame", ["reduced", "symformer"])
def test_tables_are_already_in_a_frame_in_which_the_solver_would_show_them(batches, frame):
    for table in batches("-2e5*m/(r + 90),m;r,1e-3;-30,5e-3;-10", frame)[0].clean.double().numpy()[:50]:
        points = np.delete(table, 2, axis=1)
        views = reduced_frames(points, False)[:1] if frame == "reduced" else frames(points)[-3:-1]
        assert min(np.abs(view.scale - 1).max() for view in views) < 0.4
        assert table[:, 2].any() == (frame == "symformer")


def test_varying_moves_no_pole_into_the_range(batches):
    drawn = batches("1/(x - 9.0)**2,x,1,7\nx/(8 - x),x,9,20", constants=2, ranges=0)
    assert {skeleton(formula.expression) for formula in drawn.formulas(0)} == set(
        map(skeleton_of_text, ["1/(x - 1)**2", "x/(1 - x)"])
    )
    tables = drawn[0].clean
    steps = tables[..., -1].gather(1, tables[..., 0].argsort()).diff()
    assert ((steps >= 0).all(1) | (steps <= 0).all(1)).float().mean() > 0.98  # the probes can miss one at the edge


def test_a_line_whose_variants_often_fail_is_as_common_as_another(batches):
    formulas = batches("sqrt(1.0 - x),x,0,1\nsin(x),x,0,5").formulas(0)
    assert 0.4 < np.mean([op.SQRT in formula.expression.codes for formula in formulas]) < 0.6


def test_lines_trade_the_terms_whose_variables_they_share_by_name(batches):
    lines = "2.5*x**2 - sin(1.5*t),x;t,1;0,2;9\n0.3*exp(1.2*t),t,0,3\nlog(1.5*u),u,1,4"
    forms = {skeleton(formula.expression) for formula in batches(lines, cross=0.7).formulas(0)}
    crosses = ["x**2 + exp(t)", "sin(t) + exp(t)", "x**2 + sin(t) + exp(t)"]
    assert forms == set(map(skeleton_of_text, ["x**2 + sin(t)", "exp(t)", "log(u)", *crosses]))


class Constantly:
    def formula(self, rng):
        return Formula(parse("cos(x)", ["x"]), np.zeros(3), np.ones(3))

    def points(self, formula, n_points, rng):
        return np.zeros((n_points, 3)), np.ones(n_points)


@pytest.mark.parametrize("other", [{"name": "science", "decades": 0}, "constantly"])
def test_it_mixes_with_another_generator(batches, other, monkeypatch):
    monkeypatch.setitem(GENERATORS._constructors, "constantly", Constantly)
    mixed = batches("acos(0.2*x),x,0,3", mix=other, share=0.25)
    own = np.array([op.ACOS in formula.expression.codes for formula in mixed.formulas(0)])
    assert [own[:150].mean(), own[150:].mean()] == pytest.approx([0.25, 0.25], abs=0.1)
    if other == "constantly":
        assert Counter(zip(own, mixed[0].clean[..., 0].any(1).tolist())).keys() == {(True, True), (False, False)}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2*x +,x,0,1", "cannot read the formula"),
        ("a*x,x,0,1", "unknown name 'a'"),
        ("x*y,x,y,0,1", "5 cells"),
        ("x*y,x y,0;0,1;1", "no name for a variable"),
        ("x*x,x;x,0;0,1;1", "named twice"),
        ("x*y,x;y,0,1;1", "each of the 2 variables"),
        ("x,x,0,inf", "finite numbers"),
        ("x,x,3,1", "not below"),
        ("x - x,x,0,1", "constant"),
        ("x*y,x;y,0;0,1;1", "data.n_variables is 1"),
        ("log(x),x,-5,1", "undefined"),
        ("tanh(x),x,50,60", "flat"),
        ("x + 1e-15,x,0,1", "outside 1e-10"),
        ('"max(x, 0.5)",x,0,1', "no token for max"),
        (" + ".join(f"sin({k}.5*x)" for k in range(12)) + ",x,0,1", "data.max_length"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_written(fit, tmp_path, line, cause):
    (tmp_path / "laws.csv").write_text(f"{HEADER}x**2,x,0,1\n\n{line}\n")
    refused = fit("run", "data.generator.name=file", f"data.generator.path={tmp_path / 'laws.csv'}")
    assert refused.code == 2
    assert "laws.csv, line 4: " in refused.err
    assert cause in refused.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("", "header"), (HEADER, "no formula")])
def test_a_file_without_formulas_is_refused(fit, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "laws.csv").write_text(content)
    refused = fit("run", "data.generator.name=file", f"data.generator.path={tmp_path / 'laws.csv'}")
    assert (refused.code, cause in refused.err) == (2, True)


def test_the_shipped_model_is_fine_tuned_on_a_file_and_keeps_its_frame(fit, tmp_path):
    generator = "data.generator.name=file", f"data.generator.path={EXAMPLE}"
    assert fit("run", "init_from=shipped", *generator, "trainer.max_steps=2", "trainer.limit_val_batches=0").code == 0
    assert load_model(tmp_path / "run" / "last.ckpt").frame == load_model().frame
