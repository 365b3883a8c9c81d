"""Exit status 2 with the cause, before any training, and nothing overwritten."""

import os
import pickle

import pytest
import torch

from srlab.training.folder import claim


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sed=1", "Did you mean 'seed'"),
        ("model.encodr.name=x", "Did you mean 'encoder'"),
        ("model.encoder.name=set_transfomer", "deep_sets, self_attention, set_transformer"),
        ("model.encoder.dept=3", "Did you mean 'depth'"),
        ("model.encoder.depth=deep", "depth must be a whole number"),
        ("model.encoder.heads=5", "heads"),
        ("model.decoder.expansion=-1", "decoder 'transformer'"),
        ("model.encoder.d_model=8", "follows from other settings"),
        ("model.encoder=deep_sets", "model.encoder must be a section"),
        ("data.generator.n_variables=2", "follows from other settings"),
        ("data.noise.level=-1", "level"),
        ("validation.noise.name=gausian", "Did you mean 'gaussian'"),
        ("method=dnc", "dncl, nrsr"),
        ("seed=-1", "seed must be at least 0"),
        ("seed", "key=value"),
        ("optimizer.learning_rate=.inf", "finite"),
        ("optimizer.betas=[0.9, 1]", "below 1"),
        ("optimizer.schedule=cos", "one of cosine"),
        ("wandb.mode=off", "one of disabled, offline, online"),
        ("plugins=[no_such_plugin.py]", "no_such_plugin.py"),
        ("plugins=mine.py", "a list"),
        ("trainer.max_step=3", "Did you mean 'max_steps'"),
        ("trainer.max_steps=many", "trainer.max_steps must be a whole number"),
        ("trainer.max_steps=0", "trainer.max_steps"),
        ("trainer.max_time=5", "trainer"),
        ("trainer.overfit_batches=1", "cannot be set"),
        ("suites=[Nguyen]", "srlab bench"),
        ("trainer.devices=0", "devices"),
        ("trainer.precision=half", "precision"),
        ("trainer.strategy=dpp", "dpp"),
        ("trainer.strategy=ddp_spawn", "spawn"),
        ("trainer.accelerator=tpu", "trainer"),
        ("trainer.logger=false", "cannot be set"),
        ("trainer.log_every_n_steps=0", "log_every_n_steps"),
        ("trainer.val_check_interval=0.5", "val_check_interval"),
        ("trainer.limit_train_batches=0.5", "limit_train_batches"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_no_folder(fit, tmp_path, override, message):
    refused = fit("run", override)
    assert refused.code == 2
    assert message in refused.err
    assert not (tmp_path / "run").exists()


def test_an_existing_run_is_never_overwritten(fit, tmp_path, contents):
    fit("run")
    before = contents(tmp_path / "run")
    for arguments, message in [
        ((), "--resume"),
        (("--resume", "seed=1"), "seed was 0 and is now 1"),
        (("--resume", "model.d_model=32"), "model.d_model was 16 and is now 32"),
        (("--resume", "data.noise.level=0"), "data.noise.level was 0.1 and is now 0"),
    ]:
        refused = fit("run", *arguments)
        assert refused.code == 2
        assert message in refused.err
        assert contents(tmp_path / "run") == before


@pytest.mark.parametrize("name", ["config.yaml", "metrics.csv"])
def test_resume_spares_files_that_are_not_a_runs(fit, tmp_path, contents, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text("precious")
    assert fit("mine", "--resume").code == 2
    assert contents(tmp_path / "mine") == {name: b"precious"}


def test_a_folder_in_use_or_a_file_is_no_run_folder(fit, tmp_path):
    with claim(tmp_path / "busy", resume=False):
        assert "another process" in fit("busy", "--resume").err
    (tmp_path / "file").write_text("precious")
    assert fit("file").code == 2
    assert (tmp_path / "file").read_text() == "precious"


def test_resume_asks_for_the_folder(fit):
    refused = fit("run", "--resume", "run_dir=null")
    assert refused.code == 2
    assert "run_dir=" in refused.err


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_damaged_checkpoint_is_refused_by_resume_and_solve(fit, srlab_cli, tmp_path, load, contents, request):
    fit("run")
    path, planets = tmp_path / "run" / "last.ckpt", request.config.rootpath / "examples" / "planets.csv"
    good, saved = path.read_bytes(), load(tmp_path / "run")
    weight = good.index(saved["state_dict"]["network.token_head.weight"].numpy().tobytes())
    damages = [
        (lambda: path.write_bytes(b""), "cut off"),
        (lambda: path.write_bytes(good[: len(good) // 2]), "cut off"),
        (lambda: path.write_bytes(good[:weight] + bytes(8) + good[weight + 8 :]), "damaged"),
        (lambda: path.write_bytes(pickle.dumps(MakesFolder(tmp_path / "made"))), "not a checkpoint"),
        (lambda: torch.save({**saved, "extra": MakesFolder(tmp_path / "made")}, path), "mkdir, and only tensors"),
        (lambda: torch.save(saved["state_dict"], path), "not a checkpoint"),
        (lambda: torch.save({**saved, "srlab": {"format": 2}}, path), "format 2"),
        (lambda: torch.save({**saved, "state_dict": {}}, path), "do not fit"),
    ]
    for damage, message in damages:
        damage()
        before = contents(tmp_path / "run")
        for refused in fit("run", "--resume"), srlab_cli("solve", planets, "--method", "dncl", "--checkpoint", path):
            assert refused.code == 2
            assert message in refused.err
        assert contents(tmp_path / "run") == before
    assert not (tmp_path / "made").exists()

    missing = srlab_cli("solve", planets, "--method", "dncl", "--checkpoint", tmp_path / "none.ckpt")
    assert missing.code == 2
    assert "none.ckpt" in missing.err
