"""The module and its data without `srlab fit`."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner

import srlab
from srlab.dncl.checkpoint import load_model

TINY = Path(__file__).with_name("tiny.yaml")
QUIET = {"accelerator": "cpu", "logger": False, "enable_checkpointing": False, "limit_val_batches": 0}

pytestmark = pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning")


def train(config, folder, resume=None, **options):
    trainer = Trainer(accelerator="cpu", default_root_dir=folder, gradient_clip_val=1.0, **options)
    trainer.fit(srlab.DnclModule(config), srlab.FormulaDataModule(config), ckpt_path=resume)
    return trainer


def test_it_trains_and_resumes_as_the_command_does(fit, tmp_path, load):
    config = srlab.load_config(TINY)
    train(config, tmp_path, max_steps=2, callbacks=[ModelCheckpoint(tmp_path, "half")])
    trainer = train(config, tmp_path, tmp_path / "half.ckpt", max_steps=4)
    fit("command")
    weights = trainer.lightning_module.state_dict()
    torch.testing.assert_close(weights, load(tmp_path / "command")["state_dict"], rtol=0, atol=0)


def test_loggers_checkpoints_and_early_stopping_see_the_metrics(tmp_path):
    best = ModelCheckpoint(monitor="val_recovered", mode="max")
    callbacks = [best, EarlyStopping("loss", min_delta=99, patience=1)]
    config = srlab.load_config(TINY, "validation.suite=Koza")
    options = {"max_epochs": 9, "limit_train_batches": 3, "log_every_n_steps": 2, "logger": CSVLogger(tmp_path)}
    trainer = train(config, tmp_path, callbacks=callbacks, **options)
    assert trainer.global_step == 6
    rows = pd.read_csv(Path(trainer.logger.log_dir, "metrics.csv"))
    assert rows[["loss_contrastive", "val_noisy_r2_mean", "val_recovered"]].count().tolist() == [3, 2, 2]

    module = srlab.DnclModule.load_from_checkpoint(best.best_model_path, weights_only=True)
    torch.testing.assert_close(module.network.state_dict(), load_model(best.best_model_path).network.state_dict())
    (results,) = trainer.validate(module, srlab.FormulaDataModule(config), verbose=False)
    assert results["val_noisy_r2_mean"] == pytest.approx(rows.val_noisy_r2_mean.dropna().iloc[0])


def test_the_example_runs(tmp_path, monkeypatch, request, capsys):
    small = "optimizer.decay_steps=2", "workers=0", "data.batch_size=2", "validation={batches: 1, batch_size: 2}"
    monkeypatch.setattr(sys, "argv", ["own_trainer.py", *small])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(request.config.rootpath / "examples" / "own_trainer.py", run_name="__main__")
    assert load_model(capsys.readouterr().out.splitlines()[-1]).frame == "symformer"


@pytest.mark.parametrize("name", [TINY, "dncl_science"])
def test_a_step_reads_no_value_from_its_device(name):
    """A tensor on the meta device has none to read."""
    config = srlab.load_config(name, "data.batch_size=40", "loss.terms=[{name: barlow_twins}]")
    module, batch = srlab.DnclModule(config).to("meta"), srlab.FormulaDataModule(config).training[0]
    batch = batch._make(part.to("meta") for part in batch)
    module.objective(module.network, batch)["loss"].backward()
    module.validation.add(module.network, batch)
    assert all(weight.grad.is_meta for weight in module.parameters())


@pytest.mark.parametrize("embedding", ["robust", "columns"])
def test_a_compiled_run_is_one_graph_without_a_break(fit, tmp_path, monkeypatch, read_metrics, embedding):
    graphs, compile = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda function: compile(function, backend=backend, fullgraph=True))
    torch.compiler.reset()
    settings = [
        *(f"model.embedding={embedding}", "model.encoder.dropout=0", "model.decoder.dropout=0", "data.batch_size=33"),
        *("loss.terms=[{name: barlow_twins}]", "trainer.limit_val_batches=0"),
    ]
    assert fit("compiled", *settings, "compile=true").code == fit("eager", *settings).code == 0
    assert len(graphs) == 1
    compiled, eager = ([row["loss"] for row in read_metrics(tmp_path / run, "loss")] for run in ("compiled", "eager"))
    assert compiled == pytest.approx(eager, rel=1e-3)


class OwnOptimizer(srlab.DnclModule):
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.25)


class OwnScheduler(srlab.DnclModule):
    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        return [optimizer], [{"scheduler": torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5), "interval": "step"}]


@pytest.mark.parametrize(("kind", "used", "upcoming"), [(OwnOptimizer, 0.25, 0.25), (OwnScheduler, 0.005, 0.0025)])
def test_the_rate_of_another_optimiser_or_a_scheduler_is_left_alone(kind, used, upcoming):
    config, trainer = srlab.load_config(TINY), Trainer(max_steps=2, **QUIET)
    trainer.fit(kind(config), srlab.FormulaDataModule(config))
    assert trainer.callback_metrics["learning_rate"].item() == pytest.approx(used)
    assert trainer.optimizers[0].param_groups[0]["lr"] == pytest.approx(upcoming)


def test_the_rate_finder_steps_at_the_rates_that_it_reports(tmp_path):
    rates = []

    class Watched(srlab.DnclModule):
        def on_before_optimizer_step(self, optimizer):
            super().on_before_optimizer_step(optimizer)
            rates.append(optimizer.param_groups[0]["lr"])

    config, tuner = srlab.load_config(TINY), Tuner(Trainer(max_steps=9, default_root_dir=tmp_path, **QUIET))
    options = {"num_training": 3, "update_attr": False, "early_stop_threshold": None}
    found = tuner.lr_find(Watched(config), datamodule=srlab.FormulaDataModule(config), **options)
    assert len(rates) == 3 and rates == pytest.approx(found.results["lr"])


def test_the_loaders_work_without_a_trainer():
    data = srlab.FormulaDataModule(srlab.load_config(TINY))
    data.setup("fit")
    for index, batch in zip(range(2), data.train_dataloader()):
        torch.testing.assert_close(batch, data.training[index])
    assert len(list(data.val_dataloader())) == 2
