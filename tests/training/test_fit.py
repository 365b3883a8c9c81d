import json
import math
import pickle
import re
import signal
import sys

import pytest
import torch
import yaml
from lightning.pytorch import LightningModule

from srlab.config import load_config, shipped_configs
from srlab.dncl.checkpoint import load_model
from srlab.dncl.datamodule import FormulaDataModule
from srlab.dncl.run_config import DnclConfig, OptimizerConfig
from srlab.dncl.vocabulary import Vocabulary
from srlab.training.trainer import fit_quietly

DNCL_CONFIGS = [name for name in shipped_configs() if re.fullmatch(r"(paper/)?dncl.*", name)]


def test_a_run_learns_and_leaves_its_three_files(fit, tmp_path, contents, read_metrics, load):
    done = fit("run", "trainer.max_steps=60", "trainer.log_every_n_steps=10", "trainer.val_check_interval=25")
    folder = tmp_path / "run"
    assert (done.code, done.out) == (0, "")
    assert re.search(r"^step 60: loss=\d", done.err, re.MULTILINE)
    assert "\x1b" not in done.err and "\r" not in done.err
    assert set(contents(folder)) == {"config.yaml", "metrics.csv", "last.ckpt"}

    training, validation = read_metrics(folder, "loss"), read_metrics(folder, "val_noisy_token_accuracy")
    assert [row["step"] for row in training] == [10, 20, 30, 40, 50, 60]
    assert [row["step"] for row in validation] == [25, 50, 60]
    assert training[-1]["loss_tokens"] < 0.8 * training[0]["loss_tokens"]
    for row in training:
        assert row["loss"] == pytest.approx(row["loss_tokens"] + row["loss_mantissas"] + 0.1 * row["loss_contrastive"])

    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert config == load(folder)["srlab"]["config"]
    assert config["data"]["noise"] == {"name": "gaussian", "level": 0.1}
    model = load_model(folder / "last.ckpt")
    assert not model.network.training
    assert model.data.max_points == 16
    assert torch.equal(model.network.token_head.weight, load(folder)["state_dict"]["network.token_head.weight"])


def test_a_terminal_gets_a_progress_bar(fit, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "4/4" in fit("run").err
    assert "4/4" not in fit("plain", "trainer.enable_progress_bar=false").err


@pytest.mark.parametrize("name", DNCL_CONFIGS)
def test_every_shipped_config_takes_a_few_steps(srlab_cli, tmp_path, read_metrics, name):
    small = "data.batch_size=2", "workers=0", "validation={batches: 1, batch_size: 2, decoded: 1, beam_width: 1}"
    done = srlab_cli("fit", "--config", name, f"run_dir={tmp_path}", "trainer.devices=1", "trainer.max_steps=2", *small)
    assert done.code == 0, done.err
    (row,) = read_metrics(tmp_path, "loss")
    assert row["step"] == 2 and math.isfinite(row["loss"])
    (tmp_path / "last.ckpt").unlink()  # The paper's is some hundred megabytes.


@pytest.mark.parametrize(
    "settings",
    [
        ("trainer.precision=bf16-mixed",),
        ("trainer.precision=bf16-true", "model.embedding=columns"),
        ("trainer.precision=64", "model.embedding=columns"),
        ("trainer.precision=bf16-mixed", "optimizer.name=muon", "model.embedding=columns"),
        ("loss.contrastive_weight=0", "data.noise.level=0"),
        ("model.encoder.name=deep_sets", "model.decoder.name=gru", "data.n_variables=3"),
        ("data.batch_size=1", "trainer.num_sanity_val_steps=1", "trainer.gradient_clip_algorithm=value"),
    ],
)
def test_variants_train_and_validate(fit, tmp_path, read_metrics, settings):
    assert fit("run", *settings).code == 0
    assert [row["step"] for row in read_metrics(tmp_path / "run", "val_noisy_r2_mean")] == [4]


def test_a_suite_can_be_held_out(fit, tmp_path):
    assert fit("run", "data.generator.name=science", "--hold-out", "Koza", "trainer.max_steps=1").code == 0
    assert "x1**5 - 2*x1**3 + x1" in (tmp_path / "run" / "config.yaml").read_text()
    assert "hold_out" in fit("other", "--hold-out", "Koza").err  # SymFormer's generator has no such option


def test_validation_does_not_follow_the_training_settings(request):
    first, second = (
        FormulaDataModule(load_config(DnclConfig, request.path.with_name("tiny.yaml"), changes), Vocabulary.default(1))
        for changes in ([], ["seed=5", "data.noise.level=0", "data.batch_size=3"])
    )
    torch.testing.assert_close(first.validation[0], second.validation[0], rtol=0, atol=0)
    assert not torch.equal(second.validation[0].clean, second.validation[0].noisy)
    assert not torch.equal(first.validation[0].tokens, first.training[0].tokens)


def test_schedules():
    def rates(schedule, steps, max_steps=110):
        config = OptimizerConfig(learning_rate=2.0, warmup_steps=10, decay_steps=110, schedule=schedule)
        return pytest.approx([config.rate(step, max_steps) for step in steps])

    assert rates("cosine", [0, 9, 10, 60, 110, 500]) == [0.2, 2, 2, 1, 0, 0]
    assert rates("linear", [35]) == [1.5]
    assert rates("linear", [35], max_steps=40) == [1.5]
    assert rates("linear", [110], max_steps=210) == [1]
    assert rates("inverse_root", [9, 39]) == [2, 1]
    assert rates("constant", [500]) == [2]


def test_the_example_plugin_trains_resumes_and_solves(
    fit, srlab_cli, tmp_path, request, forget_plugins, assert_same_state
):
    examples = request.config.rootpath / "examples"
    mine = f"plugins=[{examples / 'my_encoder.py'}]", "model.encoder.name=mine", "model.encoder.depth=1", "--resume"
    for name, steps in [("whole", 30), ("parts", 15), ("parts", 30)]:
        assert fit(name, *mine, f"trainer.max_steps={steps}", "optimizer.decay_steps=30").code == 0
        forget_plugins()
    assert_same_state(tmp_path / "whole", tmp_path / "parts")

    solve = "solve", examples / "planets.csv", "--method", "dncl", "--checkpoint", tmp_path / "parts" / "last.ckpt"
    refused = srlab_cli(*solve)  # The checkpoint names the plugin, and must not import it.
    assert refused.code == 2
    assert "--plugin" in refused.err and "my_encoder.py" in refused.err
    solved = srlab_cli(*solve, "--plugin", examples / "my_encoder.py", "--json")
    assert solved.code == 0, solved.err
    assert json.loads(solved.out)["formula"]


def test_an_encoder_of_the_wrong_shape_is_named(fit, tmp_path, forget_plugins):
    (tmp_path / "flat.py").write_text(
        "import srlab, torch\n"
        "@srlab.register_encoder('flat')\n"
        "class Flat(torch.nn.Linear):\n"
        "    def __init__(self, in_features, d_model): super().__init__(in_features, d_model)\n"
        "    def forward(self, points): return super().forward(points).mean(1)\n"
    )
    refused = fit("run", f"plugins=[{tmp_path / 'flat.py'}]", "model.encoder.name=flat")
    assert refused.code == 2
    assert "'flat' must return (batch, slots, d_model)" in refused.err
    assert not (tmp_path / "run").exists()


FAULTY = """
import srlab
from srlab.data.formulas import SymFormerGenerator
from srlab.dncl.decoders import GruDecoder

@srlab.register_decoder("forgetful")
class Forgetful(GruDecoder):
    def forward(self, inputs, memory): return super().step(inputs, self.start(memory))[0]
    def step(self, inputs, cache): return super().step(inputs, cache)[0], cache

@srlab.register_generator("bare")
class Bare(SymFormerGenerator):
    def formula(self, rng): return super().formula(rng).expression

@srlab.register_generator("upright")
class Upright(SymFormerGenerator):
    def points(self, *args): return [array.reshape(-1, 1) for array in super().points(*args)]
"""


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ("model.decoder.name=forgetful", "disagrees with its `forward`"),
        ("data.generator.name=bare", "must return a Formula"),
        ("data.generator.name=upright", "must return X and y of the shapes"),
    ],
)
def test_a_plugin_that_breaks_its_contract_is_named(fit, tmp_path, forget_plugins, choice, cause):
    (tmp_path / "faulty.py").write_text(FAULTY)
    refused = fit("run", f"plugins=[{tmp_path / 'faulty.py'}]", choice)
    assert refused.code == 2
    assert cause in refused.err


@pytest.mark.parametrize(("name", "expected"), [("SIGINT", KeyboardInterrupt), ("SIGTERM", SystemExit)])
def test_a_quiet_fit_passes_signals_on(capfd, request, name, expected):
    class Signalled(LightningModule):
        def training_step(self, batch):
            signal.raise_signal(signal.Signals[name])
            return torch.zeros((), requires_grad=True)

        def configure_optimizers(self):
            return torch.optim.SGD([torch.zeros(1, requires_grad=True)])

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    with pytest.raises(expected) as raised:
        fit_quietly(Signalled(), range(3))
    assert getattr(raised.value, "code", 143) == 143
    assert signal.getsignal(signal.SIGINT) == signal.default_int_handler
    assert capfd.readouterr() == ("", "")


def test_a_spawned_worker_can_rebuild_a_stream_that_needs_a_plugin(tmp_path, request, forget_plugins):
    (tmp_path / "flip.py").write_text("import srlab\nsrlab.register_noise('flip')(lambda: lambda y, rng: -y)\n")
    overrides = f"plugins=[{tmp_path / 'flip.py'}]", "data.noise.name=flip"
    config = load_config(DnclConfig, request.path.with_name("tiny.yaml"), overrides)
    sent = pickle.dumps(FormulaDataModule(config, Vocabulary.default(1)).training)
    forget_plugins()
    batch = pickle.loads(sent)[3]
    assert torch.equal(batch.noisy[..., -1], -batch.clean[..., -1])
