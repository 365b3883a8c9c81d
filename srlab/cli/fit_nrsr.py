"""The part of `srlab fit` that lies above NRSR's training: its table, which may be a benchmark's, and its answer."""

from srlab.cli import dataset
from srlab.export import saved
from srlab.expr.text import to_text
from srlab.methods import Effort
from srlab.methods.nrsr import conclude
from srlab.methods.question import pose
from srlab.methods.searching import choose
from srlab.nrsr import train
from srlab.nrsr.module import SearchModule
from srlab.nrsr.screening import Screening
from srlab.training.run import Run


def fit(config: train.Config, resume: bool) -> None:
    table = dataset.load(config.data, config.seed)
    problem = pose(table)
    choose([], problem, Effort("nrsr"))  # If the last step will refuse this table, let it do so now.

    def finish(run: Run, search: SearchModule, screening: Screening) -> None:
        model = conclude(problem, search, screening).model
        saved.save(model, run.folder / "model.json")
        for warning in model.warnings:
            run.say(f"warning: {warning}")
        found = "an exact fit" if search.exact and model.best.r2 > 1 - 1e-9 else f"R2 = {model.best.r2:.9g}"
        run.say(f"{found} after {search.sampled:,} formulas, {search.scorer.distinct:,} of them distinct")
        print(to_text(model.best.expression, table.symbols))

    train.fit(config, table.X, table.y, table.symbols, finish, resume)
