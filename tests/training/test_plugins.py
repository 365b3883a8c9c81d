"""Losses, embeddings and callbacks in a run. Their contracts alone are in tests/dncl/test_components.py."""

import pytest
import torch

import srlab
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

@srlab.register_loss("function")
def function(outputs): return outputs.logits.mean()

@srlab.register_loss("orphan")
class Orphan(torch.nn.Module):
    def __init__(self): pass

@srlab.register_loss("liar")
class Liar:
    both_views = False
    def __call__(self, outputs): return outputs.clean_vectors.sum()

@srlab.register_loss("lazy")
class Lazy(torch.nn.Sequential):
    def __init__(self): super().__init__(torch.nn.LazyLinear(3), torch.nn.LazyBatchNorm1d())
    def forward(self, outputs): return super().forward(outputs.clean_vectors).exp().mean()

@srlab.register_loss("queue")
class Queue:
    keys = None
    def __call__(self, outputs):
        keys, self.keys = self.keys, outputs.noisy_vectors.detach()
        return torch.zeros(()) if keys is None else (outputs.clean_vectors @ keys.T).mean()

@srlab.register_callback("stageless")
class Stageless(lightning.Callback):
    def setup(self, trainer, module): pass

@srlab.register_callback("misnamed")
class Misnamed(lightning.Callback):
    def teardown(self, trainer, module, phase): pass

@srlab.register_callback("forgetful")
class Forgetful(lightning.Callback):
    def load_state_dict(self): pass

@srlab.register_callback("drifting")
class Drifting(lightning.Callback):
    seen = 0.0
    def on_train_batch_end(self, trainer, *_):
        self.seen = numpy.mean([0.5]) if trainer.global_step < 3 else numpy.zeros(2)
    def state_dict(self): return {"seen": [self.seen]}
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
        ("callbacks=[stageless]", ["setup(self, trainer, pl_module, stage)"]),
        ("callbacks=[misnamed]", ["teardown(self, trainer, pl_module, stage)"]),
        ("callbacks=[forgetful]", ["load_state_dict(self, state_dict)"]),
        ("callbacks=[drifting, drifting]", ["one state_key, Drifting"]),
        ("callbacks=[{name: recovery, suite: Koza}]", ["unknown callback 'recovery'"]),
        ("loss.terms=[function]", ["must be a class with __call__(self, outputs)"]),
        ("loss.terms=[orphan]", ["super().__init__()"]),
        ("loss.terms=[liar]", ["both_views = False", "outputs.clean_vectors.sum()"]),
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


def test_a_run_that_early_stopping_ended_goes_on_only_with_more_patience(fit, tmp_path, load):
    for patience, reached, has_ended in [(1, 2, False), (1, 2, True), (2, 3, False)]:
        stopping = f"callbacks=[{{name: EarlyStopping, monitor: loss, min_delta: 99, patience: {patience}}}]"
        done = fit("run", stopping, "trainer.val_check_interval=1", "trainer.max_steps=9", "--resume")
        assert done.code == 0 and load(tmp_path / "run")["global_step"] == reached
        assert ("EarlyStopping has ended" in done.err) == has_ended


def test_a_state_that_would_not_load_never_replaces_a_checkpoint(fit, tmp_path, plugins, load):
    stopped = fit("run", plugins, "callbacks=[drifting]", "checkpoint_every=2")
    assert stopped.code == 1
    assert all(part in stopped.err for part in ("callback Drifting", "numpy.ndarray", "keeps step 2")), stopped.err
    assert load(tmp_path / "run")["callbacks"]["Drifting"] == {"seen": [0.5]}


def test_a_loss_that_begins_late_trains_the_projection(fit, tmp_path, plugins, load):
    settings = "loss.terms=[queue]", "loss.contrastive_weight=0", "optimizer.weight_decay=0"
    assert fit("run", plugins, *settings, "trainer.limit_val_batches=0").code == 0
    first = srlab.DnclModule(srlab.load_config(tmp_path / "run" / "config.yaml"))
    name = "network.projection.0.weight"
    assert not torch.equal(first.state_dict()[name], load(tmp_path / "run")["state_dict"][name])

    batch = srlab.FormulaDataModule(first.config).training[0]
    first.objective(first.network, batch)["loss"].backward()
    assert all(weight.grad is not None for weight in first.parameters())  # as DDP needs, from the first step


def test_a_loss_with_lazy_layers_trains_and_resumes(fit, tmp_path, plugins, assert_same_state, load):
    for name, steps in [("whole", 2), ("parts", 1), ("parts", 2)]:
        settings = "loss.terms=[lazy]", "trainer.limit_val_batches=0", f"trainer.max_steps={steps}"
        assert fit(name, plugins, *settings, "--resume").code == 0
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    state = load(tmp_path / "whole")["state_dict"]
    assert state["objective.loss_lazy.0.weight"].shape == (3, 8) and state["objective.loss_lazy.1.bias"].any()
    assert state["objective.loss_lazy.1.num_batches_tracked"] == 2
