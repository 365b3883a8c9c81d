"""srlab's module and data under a Trainer of your own.

python examples/own_trainer.py [key=value ...]
"""

import sys

from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger

import srlab

if __name__ == "__main__":
    config = srlab.load_config("dncl_univariate", *sys.argv[1:])
    best = ModelCheckpoint(monitor="val_noisy_token_accuracy", mode="max")
    trainer = Trainer(
        max_steps=config.optimizer.decay_steps,  # The stream of formulas has no end, and no epochs.
        val_check_interval=500,
        check_val_every_n_epoch=None,
        gradient_clip_val=1.0,
        logger=CSVLogger("runs", name="own"),
        callbacks=[best, EarlyStopping("val_noisy_token_accuracy", mode="max")],
    )
    trainer.fit(srlab.DnclModule(config), srlab.FormulaDataModule(config))
    print(best.best_model_path)  # for `srlab solve --checkpoint`, `srlab export-weights` or `init_from`
