"""`init_from`, the stored frame, `validation.suite` and `keep_checkpoints`."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import srlab
from srlab.dncl.checkpoint import load_model

FORMAT_1 = Path(__file__).with_name("format1.ckpt")
STILL = "optimizer.learning_rate=1e-30", "optimizer.weight_decay=0", "trainer.max_steps=1"


def test_the_shipped_model_keeps_its_weights_settings_and_frame(fit, srlab_cli, tmp_path, request, read_metrics):
    assert fit("run", "init_from=shipped", "validation.suite=Nguyen", "validation.beam_width=4", *STILL).code == 0
    checkpoint, exported = tmp_path / "run" / "last.ckpt", tmp_path / "tuned.safetensors"
    assert srlab_cli("export-weights", checkpoint, exported).code == 0
    tuned, shipped = load_model(exported), load_model()
    torch.testing.assert_close(tuned.network.state_dict(), shipped.network.state_dict())
    assert (tuned.frame, tuned.data.generator["name"]) == ("reduced_and_symformer", "symformer")
    assert read_metrics(tmp_path / "run", "val_recovered")[0]["val_recovered"] >= 1 / 12  # sqrt(x), at least

    planets = request.config.rootpath / "examples" / "planets.csv"
    solved = srlab_cli("solve", planets, "--method", "dncl", "--checkpoint", exported, "--json")
    assert json.loads(solved.out)["r2"] > 0.9999


def test_a_run_starts_at_step_zero_and_outlives_its_source(fit, srlab_cli, tmp_path, load):
    source = shutil.copy(FORMAT_1, tmp_path / "source.ckpt")
    assert fit("run", f"init_from={source}", "model.decoder.dropout=0.3", *STILL).code == 0
    source.unlink()
    assert srlab_cli("fit", "--config", tmp_path / "run" / "config.yaml", "--resume", "trainer.max_steps=2").code == 0
    saved, tuned = load(tmp_path / "run"), load_model(tmp_path / "run" / "last.ckpt")
    assert (saved["global_step"], saved["srlab"]["config"]["model"]["decoder"]["dropout"]) == (2, 0.3)
    torch.testing.assert_close(tuned.network.state_dict(), load_model(FORMAT_1).network.state_dict())


def test_further_tokens_and_curves_leave_the_sources_predictions_as_they_were(fit, tmp_path):
    assert fit("source", "model.embedding=columns", "trainer.limit_val_batches=0", *STILL).code == 0
    path = tmp_path / "source" / "last.ckpt"
    more = f"init_from={path}", "model.embedding=columns_and_curves", "data.more_operators=[erf, sin]"
    source, grown = load_model(path).network, srlab.DnclModule(srlab.load_config("dncl_univariate", *more)).network
    assert grown.vocabulary.names == [*source.vocabulary.names, "erf"]
    points, tokens = torch.rand(2, 20, 2), torch.tensor([[2, 30, 40], [3, 31, 41]])
    before, after = (one.eval().decode(one.encode(points), tokens, torch.zeros(2, 3))[0] for one in (source, grown))
    torch.testing.assert_close(after[..., :-1], before)
    assert after.softmax(-1)[..., -1].max() < 0.01


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("model.projection_size=7", "plugins: projection (projection.2.weight is (64, 224) in the file and (7, 224)"),
        ("model.decoder.depth=4", "plugins: decoder (decoder.layers.3."),
        ("model.encoder.name=deep_sets", "plugins: encoder ("),
        ("data.max_length=20", "position_embedding"),
        ("data.n_variables=7", "vocabulary"),
        ("data.more_operators=[gamma]", "unknown operator"),
        ("init_from=nowhere.ckpt", "init_from: there is no checkpoint"),
    ],
)
def test_a_mismatch_names_the_part(fit, tmp_path, setting, cause):
    refused = fit("run", "init_from=shipped", setting)
    assert refused.code == 2 and cause in refused.err, refused.err
    assert not (tmp_path / "run").exists()


def test_a_generator_declares_its_frame_whatever_its_name(tmp_path, forget_plugins):
    (tmp_path / "heir.py").write_text(
        "import srlab\nfrom srlab.data.science import ScienceGenerator\n"
        "@srlab.register_generator('heir')\nclass Heir(ScienceGenerator): pass\n"
    )
    heir = f"plugins=[{tmp_path / 'heir.py'}]", "data.generator.name=heir"
    for settings, frame in [((), "symformer"), (heir, "reduced"), ((*heir, "model.frame=symformer"), "symformer")]:
        assert srlab.load_config("dncl_univariate", *settings).completed().model.frame == frame
    assert load_model(FORMAT_1).frame == "symformer"


def test_the_last_few_and_the_best_are_kept_across_a_resume(fit, tmp_path, read_metrics):
    settings = "keep_checkpoints=2", "checkpoint_every=3", "trainer.val_check_interval=2", "--resume"
    for steps in 6, 12:  # The second part ruins the weights.
        rate = f"optimizer.learning_rate={0.01 if steps == 6 else 3}"
        assert fit("run", *settings, rate, f"trainer.max_steps={steps}").code == 0
    kept = {path.stem: torch.load(path)["global_step"] for path in (tmp_path / "run" / "checkpoints").iterdir()}
    best = max(read_metrics(tmp_path / "run", "val_noisy_r2_mean"), key=lambda row: row["val_noisy_token_accuracy"])
    assert kept == {"step-9": 9, "step-12": 12, "best": best["step"]} and best["step"] < 12


@pytest.mark.parametrize(
    ("settings", "cures"),
    [
        (["init_from=shipped"], ["data.generator.name=science", "model.frame=symformer"]),
        ([f"init_from={FORMAT_1}", "data.generator.name=science"], ["name=symformer", "model.frame=reduced"]),
        (["init_from=shipped", "data.generator={name: file, path: mine.csv, mix: symformer}"], ["mix=science"]),
        (["init_from=shipped", "data.generator={name: file, path: mine.csv}"], []),
        (["init_from=shipped", "data.generator.name=science"], []),
        (["init_from=shipped", "model.frame=symformer"], []),
        ([f"init_from={FORMAT_1}"], []),
    ],
)
def test_a_generator_in_another_frame_is_warned_of(capsys, tmp_path, monkeypatch, settings, cures):
    monkeypatch.chdir(tmp_path)
    Path("mine.csv").write_text("expression,variables,low,high\n2.5*x**2,x,1,2\n")
    srlab.load_config("dncl_univariate", *settings)
    said = capsys.readouterr().err
    assert ("warning" in said) == bool(cures) and all(cure in said for cure in cures)


def test_a_resume_refuses_a_formula_file_that_has_changed(fit, tmp_path, contents):
    path, text = tmp_path / "mine.csv", "expression,variables,low,high\n2.5*x**2,x,1,2\n"
    settings = f"data.generator={{name: file, path: {path}, mix: symformer}}", "trainer.limit_val_batches=0", "--resume"
    path.write_text(text)
    assert fit("run", *settings, "trainer.max_steps=1").code == 0
    before = contents(tmp_path / "run")
    path.write_text(text.replace("2.5", "3.5"))
    refused = fit("run", *settings)
    assert refused.code == 2 and "mine.csv has changed" in refused.err and contents(tmp_path / "run") == before
    path.write_text(text)
    assert fit("run", *settings).code == 0
