"""Losses, embeddings and callbacks in a run. Their contracts alone are in tests/dncl/test_components.py."""

import pytest
import torch

from srlab.dncl.checkpoint import load_model

FAULTY = """
import lightning, numpy, srlab, torch
from srlab.dncl.encoders import DeepSets

srlab.register_loss("rows")(lambda: lambda outputs: outputs.logits.sum((1, 2)))
srlab.register_loss("plain")(lambda: lambda outputs: 1.0)
srlab.register_loss("nan")(lambda: lambda outputs: outputs.logits.sum() * torch.nan)
srlab.register_loss("cut")(lambda: lambda outputs: outputs.logits.sum().detach())
srlab.register_loss("typo")(lambda: lambda outputs: outputs.logit)
srlab.register_loss("unborn")(lambda: {}["missing"])
srlab.register_embedding("flat")(lambda: lambda points: points.flatten(1))
srlab.register_embedding("logs")(lambda: torch.log)
srlab.register_callback("stranger")(lambda: 7)

@srlab.register_callback("terse")
class Terse(lightning.Callback):
    def on_train_batch_end(self, trainer): pass

@srlab.register_callback("hoarder")
class Hoarder(lightning.Callback):
    def state_dict(self): return {"seen": numpy.zeros(3)}

@srlab.register_encoder("deep")
class Deep(DeepSets):
    def forward(self, points): return self.helper(points)
    def helper(self, points): return points[9]

@srlab.register_encoder("heir")
class Heir(DeepSets):
    def __init__(self, *args, **kwargs): super().__init__(*args, **kwargs)

@srlab.register_loss("learnt")
class Learnt(torch.nn.Linear):
    def __init__(self, d_model): super().__init__(d_model, d_model)
    def forward(self, outputs): return (super().forward(outputs.noisy_memory) - outputs.clean_memory).square().mean()
"""


@pytest.fixture
def plugins(tmp_path, request, forget_plugins):
    (tmp_path / "faulty.py").write_text(FAULTY)
    files = [tmp_path / "faulty.py", *(request.config.rootpath / "examples").glob("my_*.py")]
    return f"plugins=[{', '.join(map(str, files))}]"


@pytest.mark.parametrize(
    ("choice", "causes"),
    [
        ("loss.terms=[{name: rows}]", ["'rows' must return a tensor with one number", "(6,)"]),
        ("loss.terms=[{name: plain}]", ["not a float"]),
        ("loss.terms=[{name: nan}]", ["must be finite"]),
        ("loss.terms=[{name: cut}]", ["has no gradient"]),
        ("loss.terms=[{name: typo}]", ["AttributeError", 'faulty.py", line 9']),
        ("loss.terms=[{name: unborn}]", ["KeyError: 'missing'", "line 10"]),
        ("loss.terms=[{name: barlow}]", ["barlow_twins"]),
        ("loss.terms=[{weight: 1}]", ["name"]),
        ("loss.terms=[{name: barlow_twins, weight: -1}]", ["at least 0"]),
        ("loss.terms=[{name: contrastive}]", ["repeats 'contrastive'"]),
        ("model.embedding=flat", ["'flat' must return (batch, elements, features)"]),
        ("model.embedding=logs", ["not finite"]),
        ("model.encoder.name=deep", ["IndexError", "in forward", "in helper", "return points[9]"]),
        ("model.encoder={name: heir, dept: 1}", ["Did you mean 'depth'"]),
        ("callbacks=[stranger]", ["must be a lightning.Callback"]),
        ("callbacks=[terse]", ["on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx)"]),
        ("callbacks=[hoarder]", ["plain values", "numpy"]),
        ("callbacks=[EarlyStopping]", ["monitor is required"]),
        ("callbacks=[{name: EarlyStopping, monitor: val_los}]", ["'val_los'", "val_noisy_r2_mean"]),
        ("validation.suite=Ngyuen", ["Nguyen"]),
        ("validation.suite=Jin", ["more columns"]),
        ("keep_checkpoints=-1", ["at least 0"]),
        ("trainer.accelerator=mps", ["Apple's GPU is not supported"]),
    ],
)
def test_a_fault_is_named_before_anything_is_written(fit, tmp_path, plugins, choice, causes):
    refused = fit("run", plugins, choice)
    assert refused.code == 2
    assert all(cause in refused.err for cause in causes), refused.err
    assert not (tmp_path / "run").exists()


def test_a_subclass_may_pass_its_arguments_on(fit, tmp_path, plugins):
    assert fit("run", plugins, "model.encoder={name: heir, depth: 3}", "trainer.max_steps=1").code == 0
    assert len(load_model(tmp_path / "run" / "last.ckpt").network.encoder.layers) == 3


def test_the_examples_train_and_resume_to_the_same_weights(
    fit, tmp_path, plugins, assert_same_state, read_metrics, load
):
    settings = [
        *(plugins, "model.embedding={name: waves, count: 4}", "loss.contrastive_weight=0", "--resume"),
        "loss.terms=[{name: align_uniform, weight: 0.5}, {name: learnt}, {name: barlow_twins, weight: 0}]",
        "callbacks=[{name: fade_in, loss: align_uniform, steps: 8}]",
    ]
    for name, steps in [("whole", 6), ("parts", 3), ("parts", 6)]:
        assert fit(name, *settings, f"trainer.max_steps={steps}").code == 0
        if steps == 3:
            halfway = load(tmp_path / "parts")["state_dict"]
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    for name in "objective.loss_learnt.weight", "network.features.phases.weight", "network.projection.0.weight":
        assert not torch.equal(halfway[name], load(tmp_path / "parts")["state_dict"][name])

    rows = read_metrics(tmp_path / "parts", "loss")
    assert [row["weight_align_uniform"] for row in rows] == [0.5 * step / 8 for step in range(1, 7)]
    for row in rows:
        added = row["weight_align_uniform"] * row["loss_align_uniform"] + row["loss_learnt"]
        assert row["loss"] == pytest.approx(row["loss_tokens"] + row["loss_mantissas"] + added)
        assert row["loss_contrastive"] == 0 < row["loss_barlow_twins"]
    assert load_model(tmp_path / "parts" / "last.ckpt").network.features.phases.out_features == 4


def test_the_tutorials_loss_is_short(request):
    assert len((request.config.rootpath / "examples" / "my_loss.py").read_text().splitlines()) < 40


def test_lightnings_callbacks_by_name_count_across_a_resume(fit, tmp_path, load, read_metrics):
    never_better = "{name: EarlyStopping, monitor: val_noisy_token_accuracy, min_delta: 9, patience: 2}"
    callbacks = f"callbacks=[{never_better}, LearningRateMonitor, {{name: ModelCheckpoint, filename: mine}}]"
    for max_steps, reached in [(4, 4), (20, 6)]:
        done = fit("run", callbacks, "trainer.val_check_interval=2", f"trainer.max_steps={max_steps}", "--resume")
        assert done.code == 0 and load(tmp_path / "run")["global_step"] == reached
    assert read_metrics(tmp_path / "run", "lr-AdamW/pg1")
    assert load_model(next((tmp_path / "run" / "checkpoints").glob("mine*.ckpt")))
