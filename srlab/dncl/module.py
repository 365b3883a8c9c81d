"""DN-CL's LightningModule: it wires the network to the losses, the optimiser and the metrics."""

from typing import Any

import torch
from lightning.pytorch import LightningModule

from srlab.dncl.batches import Batch
from srlab.dncl.decoding import beam_search
from srlab.dncl.losses import pair_similarities, training_losses
from srlab.dncl.metrics import ViewMetrics, best_fit
from srlab.dncl.network import Network
from srlab.dncl.run_config import DnclConfig
from srlab.dncl.vocabulary import Vocabulary
from srlab.expr.text import to_text
from srlab.training.loggers import log_metrics, log_table
from srlab.training.muon import Muon
from srlab.training.trainer import is_last_step

_LOSS_NAMES = ("loss", "loss_tokens", "loss_mantissas", "loss_contrastive")


class DnclModule(LightningModule):
    def __init__(self, config: DnclConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config = config
        self.network = Network(config.model, config.data, vocabulary)
        # DDP waits for the gradient of every parameter that asks for one.
        self.network.projection.requires_grad_(config.loss.contrastive_weight > 0)
        self.clean_metrics, self.noisy_metrics = ViewMetrics(), ViewMetrics()
        self.loss_sums: torch.Tensor | float = 0.0
        self.loss_count = 0
        self.examples: list[dict[str, Any]] = []

    def training_step(self, batch: Batch) -> torch.Tensor:
        losses = training_losses(self.network, batch, self.config.loss)
        self.loss_sums = self.loss_sums + torch.stack(losses).detach()
        self.loss_count += 1
        return losses.total

    def training_metrics(self, seconds: float) -> dict[str, float]:
        means = self.trainer.strategy.reduce(self.loss_sums / self.loss_count, reduce_op="mean")
        formulas = self.loss_count * self.config.data.batch_size * self.trainer.world_size
        self.loss_sums, self.loss_count = 0.0, 0
        return {
            **dict(zip(_LOSS_NAMES, means.tolist())),
            "learning_rate": self.trainer.optimizers[0].param_groups[0]["lr"],
            "views_per_second": formulas * (2 if self.config.loss.contrastive_weight else 1) / seconds,
        }

    def on_train_batch_end(self, *_: Any) -> None:
        if is_last_step(self.trainer):
            self.trainer.should_stop = True  # This makes Lightning validate, whether it is due or not.

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        network, settings = self.network, self.config.validation
        views = {"clean": (batch.clean, self.clean_metrics), "noisy": (batch.noisy, self.noisy_metrics)}
        memories = {name: network.encode(points) for name, (points, _) in views.items()}
        clean, noisy = (network.project(memory) for memory in memories.values())
        similarities = pair_similarities(clean, noisy, torch.arange(len(clean), device=self.device), batch.forms)
        truth = batch.clean[: settings.decoded].cpu().double().numpy()
        for name, (points, metrics) in views.items():
            logits, _ = network.decode(memories[name], batch.tokens, batch.mantissas)
            beams = beam_search(network, memories[name][: settings.decoded], settings.beam_width)
            fits = list(map(best_fit, beams, points[: settings.decoded].cpu().double().numpy(), truth))
            metrics.update(
                logits, batch.tokens, similarities if name == "clean" else similarities.T, [r2 for _, r2 in fits]
            )
            if batch_index == 0:
                names = [f"x{column}" for column in range(network.n_variables)]
                for (found, r2), tokens, mantissas in zip(fits, batch.tokens.tolist(), batch.mantissas.tolist()):
                    true = network.vocabulary.decode(tokens, mantissas)
                    texts = {"truth": to_text(true, names, digits=4), "decoded": to_text(found, names, digits=4)}
                    self.examples.append({"view": name, **texts, "r2": r2})

    def on_validation_epoch_end(self) -> None:
        results = {"clean": self.clean_metrics.pop(), "noisy": self.noisy_metrics.pop()}
        examples, self.examples = self.examples, []
        if not self.trainer.sanity_checking:
            row = {f"val_{view}_{name}": value for view in results for name, value in results[view].items()}
            log_metrics(self.trainer, row)
            log_table(self.trainer, "val_formulas", examples)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # The fused step undoes float16's loss scaling itself, which is too late for clipping.
        return self.optimizer(fused=self.trainer.precision != "16-mixed")

    def optimizer(self, fused: bool) -> torch.optim.Optimizer:
        settings = self.config.optimizer
        hidden = self.network.hidden_matrices() if settings.name == "muon" else []
        weights = [weight for weight in self.network.parameters() if not any(weight is other for other in hidden)]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in weights if weight.ndim >= 2]},
            {"params": [weight for weight in weights if weight.ndim < 2], "weight_decay": 0.0},
        ]
        return (Muon if hidden else torch.optim.AdamW)(
            [*groups, {"params": hidden, "orthogonal": True}] if hidden else groups,
            betas=settings.betas,
            weight_decay=settings.weight_decay,
            fused=fused,
        )

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # A function of the step, with no scheduler whose state would have to agree with a resumed run's config.
        for group in optimizer.param_groups:
            group["lr"] = self.config.optimizer.rate(self.global_step, self.trainer.max_steps)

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
            clip(
                [weight for group in optimizer.param_groups for weight in group["params"]],
                gradient_clip_val,
                foreach=True,
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["vocabulary"] = self.network.vocabulary.names
