"""DN-CL's LightningModule: it wires the network to the losses, the optimiser and the metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch.nn import functional

from srlab.config import build_config, to_plain
from srlab.dncl.batches import Batch
from srlab.dncl.contracts import check_network
from srlab.dncl.network import Network
from srlab.dncl.objective import Objective, check_losses, lazy_weights, size_lazy_layers
from srlab.dncl.run_config import DnclConfig
from srlab.dncl.transfer import first_vocabulary, take_weights
from srlab.dncl.validation import Validation
from srlab.dncl.vocabulary import PAD, Vocabulary
from srlab.errors import InputError
from srlab.registry import INTERNAL
from srlab.training.callbacks import SeedEachBatch, build_callbacks
from srlab.training.checkpoints import FORMAT
from srlab.training.early_stopping import StopOnPlateau
from srlab.training.loggers import log_table
from srlab.training.muon import Muon
from srlab.training.runtime import evaluating, seeded
from srlab.training.trainer import is_last_step, is_row_due


class DnclModule(LightningModule):
    """A `vocabulary` is given by whoever is about to load weights. Without one, they are new or from `init_from`."""

    def __init__(self, config: DnclConfig | Mapping[str, Any], vocabulary: Vocabulary | Sequence[str] | None = None):
        super().__init__()
        config = build_config(DnclConfig, config) if isinstance(config, Mapping) else config  # as a checkpoint has it
        if not isinstance(config, DnclConfig):
            raise InputError("DnclModule needs a config whose method is dncl")
        self.config = config = config.completed()
        tokens = first_vocabulary(config) if vocabulary is None else vocabulary
        tokens = tokens if isinstance(tokens, Vocabulary) else Vocabulary(tokens)
        with seeded(config.seed):
            self.network = Network(config.model, config.data, tokens)
            self.objective = Objective(config.loss, config.model)
            if lazy_weights(self):  # They need their shapes before weights are loaded, counted or optimised.
                with evaluating(self):
                    check_network(self.network, config.model)
                    size_lazy_layers(self.objective, Objective(config.loss, config.model), self.network, config.data)
        if config.init_from is not None and vocabulary is None:
            take_weights(self.network, config.init_from)
        self.save_hyperparameters({"config": to_plain(config), "vocabulary": tokens.names})
        self.validation = Validation(config.validation)
        self.losses = torch.compile(self.objective.forward) if config.compile else self.objective.forward
        self.loss_sums: torch.Tensor | float = 0.0
        self.loss_count = 0
        self.is_checked = False
        self.own_optimizer: torch.optim.Optimizer | None = None

    def check(self, trainer: Trainer) -> None:
        """Tries the components as `trainer` will run them, and raises InputError for one that breaks its contract."""
        if self.is_checked:
            return
        device = trainer.strategy.root_device
        half = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}.get(trainer.precision)
        with evaluating(self.to(device)), torch.autocast(device.type, half, enabled=half is not None):
            check_network(self.network, self.config.model)
            check_losses(self.objective, self.network, self.config.data)
        if not self.objective.both_views:  # DDP waits for the gradient of every parameter that asks for one.
            self.network.projection.requires_grad_(False)
        self.is_checked = True

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.check(self.trainer)

    def configure_callbacks(self) -> list[Callback]:
        config, stopping = self.config, self.config.early_stopping
        suite = [INTERNAL["recovery"](config.validation.suite)] if config.validation.suite else []
        plateau = [StopOnPlateau(stopping.window, stopping.patience, stopping.min_delta)] if stopping.patience else []
        return [SeedEachBatch(config.seed), *plateau, *suite, *build_callbacks(config.callbacks)]

    def training_step(self, batch: Batch) -> torch.Tensor:
        losses = self.losses(self.network, self._for_compiler(batch) if self.config.compile else batch)
        self.loss_sums = self.loss_sums + torch.stack(list(losses.values())).detach()
        self.loss_count += 1
        # Means since the last row. They stay on the device until a logger wants them.
        means = self.trainer.strategy.reduce(self.loss_sums / self.loss_count, reduce_op="mean")
        self.log_dict({**dict(zip(losses, means)), "learning_rate": torch.tensor(self._rate(), dtype=torch.float64)})
        return losses["loss"]

    def on_train_batch_end(self, *_: Any) -> None:
        if is_row_due(self.trainer):
            self.loss_sums, self.loss_count = 0.0, 0
        if is_last_step(self.trainer):
            self.trainer.should_stop = True  # This makes Lightning log and validate, whether that is due or not.

    def validation_step(self, batch: Batch) -> None:
        self.validation.add(self.network, batch)

    def on_validation_epoch_end(self) -> None:
        with self.trainer.precision_plugin.val_step_context():
            results, examples = self.validation.finish(self.network)
        self.log_dict(results, sync_dist=True)
        if not self.trainer.sanity_checking:
            log_table(self.trainer, "val_formulas", examples)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # The fused step undoes float16's loss scaling itself, which is too late for clipping.
        return self.optimizer(fused=self.trainer.precision != "16-mixed")

    def optimizer(self, fused: bool) -> torch.optim.Optimizer:
        settings = self.config.optimizer
        hidden = self.network.hidden_matrices() if settings.name == "muon" else []
        weights = [weight for weight in self.parameters() if not any(weight is other for other in hidden)]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in weights if weight.ndim >= 2]},
            {"params": [weight for weight in weights if weight.ndim < 2], "weight_decay": 0.0},
        ]
        self.own_optimizer = (Muon if hidden else torch.optim.AdamW)(
            [*groups, {"params": hidden, "orthogonal": True}] if hidden else groups,
            lr=settings.learning_rate,  # which a scheduler takes as its base
            betas=settings.betas,
            weight_decay=settings.weight_decay,
            fused=fused,
        )
        return self.own_optimizer

    def on_train_start(self) -> None:
        for optimizer in self.trainer.optimizers:
            self._set_rate(optimizer)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self._set_rate(optimizer)

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Lightning's own refuses a fused optimiser under mixed precision, even bfloat16, which has no scaling."""
        if gradient_clip_val:
            by_value = gradient_clip_algorithm == "value"
            clip = torch.nn.utils.clip_grad_value_ if by_value else torch.nn.utils.clip_grad_norm_
            clip([weight for group in optimizer.param_groups for weight in group["params"]], gradient_clip_val)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["vocabulary"] = self.network.vocabulary.names
        # So that the checkpoint of any Trainer serves `srlab solve` and `init_from`.
        checkpoint.setdefault("srlab", {"format": FORMAT, "config": to_plain(self.config), "step": self.global_step})

    def _follows_config(self, optimizer: torch.optim.Optimizer) -> bool:
        is_scheduled = any(each.scheduler.optimizer is optimizer for each in self.trainer.lr_scheduler_configs)
        return optimizer is self.own_optimizer and not is_scheduled

    def _set_rate(self, optimizer: torch.optim.Optimizer) -> None:
        """A function of the step, with no scheduler whose state would have to agree with a resumed run's config."""
        if self._follows_config(optimizer):
            for group in optimizer.param_groups:
                group["lr"] = self.config.optimizer.rate(self.global_step, self.trainer.max_steps)

    def _rate(self) -> float:
        """Of the step that is under way."""
        optimizer = self.trainer.optimizers[0]
        self._set_rate(optimizer)
        return float(optimizer.param_groups[0]["lr"])

    def _for_compiler(self, batch: Batch) -> Batch:
        """So that one graph serves all batches, each size that varies is either a symbol or padded to its most."""
        data = self.config.data
        if data.min_points < data.max_points:
            for view in batch.clean, batch.noisy:
                torch._dynamo.maybe_mark_dynamic(view, 1)
        if self.device.type == "cpu":  # where padding costs its full price
            for sequences in batch.tokens, batch.mantissas:
                torch._dynamo.maybe_mark_dynamic(sequences, 1)
            return batch
        padding = (0, data.max_length - batch.tokens.shape[1])
        tokens, mantissas = functional.pad(batch.tokens, padding, value=PAD), functional.pad(batch.mantissas, padding)
        return batch._replace(tokens=tokens, mantissas=mantissas)
