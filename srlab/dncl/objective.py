"""One pass of the network over a batch, and the weighted sum of the losses on it."""

from copy import deepcopy
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from srlab.dncl import barlow_twins  # noqa: F401 - importing registers the loss
from srlab.dncl.batches import Batch
from srlab.dncl.config import DataConfig, ModelConfig
from srlab.dncl.contracts import shape_or_type
from srlab.dncl.losses import Loss, Outputs, gather
from srlab.dncl.network import Network
from srlab.dncl.run_config import LossConfig
from srlab.dncl.vocabulary import PAD
from srlab.errors import InputError
from srlab.registry import LOSSES, blaming


class Objective(nn.Module):
    def __init__(self, config: LossConfig, model: ModelConfig) -> None:
        super().__init__()
        self.terms: dict[str, Loss] = {}
        self.weights: dict[str, float] = {}
        for term in config.all_terms():
            spec = {key: value for key, value in term.items() if key != "weight"}
            loss = LOSSES.build(spec, d_model=model.d_model, projection_size=model.projection_size)
            self.terms[term["name"]], self.weights[term["name"]] = loss, term["weight"]
            if isinstance(loss, nn.Module):
                self.add_module(f"loss_{term['name']}".replace(".", "_"), loss)
        # InfoNCE is the one loss that a weight of 0 leaves out. Any other is still logged.
        if not config.contrastive_weight:
            del self.terms["contrastive"]
        self.both_views = any(getattr(loss, "both_views", True) for loss in self.terms.values())

    def forward(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        """The total as `loss`, and each term, before its weight, as `loss_NAME`."""
        outputs = self.outputs(network, batch)
        values = {name: loss(outputs).float() for name, loss in self.terms.items()}
        total = torch.stack([self.weights[name] * value for name, value in values.items()]).sum()
        if self.both_views and "contrastive" not in self.terms:
            # A loss may read the projection in some steps only, and DDP waits for its gradient in all.
            total = total + 0 * outputs.clean_vectors.sum()
        nothing = torch.zeros_like(total)
        return {"loss": total, **{f"loss_{name}": values.get(name, nothing).detach() for name in self.weights}}

    def outputs(self, network: Network, batch: Batch) -> Outputs:
        """The decoder reads the clean view of the even rows and the noisy view of the odd ones."""
        size = len(batch.tokens)
        rows = torch.arange(size, device=batch.tokens.device)
        views, decoder_views = torch.cat([batch.clean, batch.noisy]), rows + size * (rows % 2)
        is_constant = network.is_constant[batch.tokens]

        # All that the ranks need of each other before the forward pass travels in one collective.
        counts = torch.stack([(batch.tokens != PAD).sum(), is_constant.sum()])
        shared = gather(torch.cat([counts, batch.forms])[None])
        n_tokens, n_constants = (shared[:, :2].sum(0).clamp(min=1) / len(shared)).unbind()

        paired: tuple[Any, ...]
        if self.both_views:
            memories = network.encode(views)
            paired = (*memories.split(size), *network.project(memories).split(size))
            memory = memories.index_select(0, decoder_views)
        else:
            memory = network.encode(views[decoder_views])
            paired = (None,) * 4
        logits, mantissas = network.decode(memory, batch.tokens, batch.mantissas)
        clean_memory, noisy_memory, clean_vectors, noisy_vectors = paired
        return Outputs(
            batch,
            logits,
            mantissas,
            is_constant,
            clean_memory,
            noisy_memory,
            clean_vectors,
            noisy_vectors,
            shared[:, 2:].flatten(),
            n_tokens,
            n_constants,
        )


class _OneView(Outputs):
    """Holds a loss to its `both_views = False`, whatever the other losses ask for."""

    def _refuse(self) -> NoReturn:
        raise InputError("it sets both_views = False, but reads a memory or a vector")

    clean_memory = noisy_memory = clean_vectors = noisy_vectors = property(_refuse)  # type: ignore[assignment]


def check_losses(objective: Objective, network: Network, data: DataConfig) -> None:
    """Tries a copy of each, since it may keep a queue or running means, on a network in eval mode."""
    outputs = objective.outputs(network, _trial_batch(network, data))
    inputs = [part for part in outputs if isinstance(part, Tensor) and part.requires_grad]
    for name, loss in objective.terms.items():
        value = _try(name, loss, outputs, copied=True)
        if not isinstance(value, Tensor) or value.ndim:
            raise InputError(
                f"the loss {name!r} must return a tensor with one number and no axis, not {shape_or_type(value)}"
            )
        if not value.isfinite():
            raise InputError(f"the loss {name!r} must be finite, but is {value.item()} on a trial batch")
        if value.requires_grad and inputs:
            with blaming(f"the gradient of the loss {name!r} fails"):
                torch.autograd.grad(value, inputs, allow_unused=True, retain_graph=True)
        if not value.requires_grad and objective.weights[name] and value != 0:
            raise InputError(
                f"the loss {name!r} has no gradient. To log it and no more, give it the weight 0. "
                "One that begins later should return 0 until then"
            )


@torch.no_grad()
def size_lazy_layers(objective: Objective, twin: Objective, network: Network, data: DataConfig) -> None:
    """Lazy weights are made by a first call. The twin takes that call, so that no other state comes of it."""
    outputs = twin.outputs(network, _trial_batch(network, data))
    for name, loss in objective.terms.items():
        other = twin.terms[name]
        if isinstance(loss, nn.Module) and isinstance(other, nn.Module) and (lazy := lazy_weights(loss)):
            _try(name, other.eval(), outputs, copied=False)
            if unused := lazy_weights(other):
                raise InputError(f"the loss {name!r} must use its lazy weight {unused[0]} in its first call")
            loss.load_state_dict({key: other.state_dict()[key] for key in lazy}, strict=False)


def lazy_weights(module: nn.Module) -> list[str]:
    return [name for name, weight in (*module.named_parameters(), *module.named_buffers()) if is_lazy(weight)]


def _try(name: str, loss: Loss, outputs: Outputs, copied: bool) -> Any:
    with blaming(f"the loss {name!r} fails"):
        return (deepcopy(loss) if copied else loss)(
            outputs if getattr(loss, "both_views", True) else _OneView(*outputs)
        )


def _trial_batch(network: Network, data: DataConfig) -> Batch:
    generator, device = torch.Generator().manual_seed(0), network.device
    size = data.batch_size
    clean, noise = torch.randn(2, size, data.min_points, data.n_variables + 1, generator=generator)
    tokens = torch.randint(2, len(network.vocabulary), (size, 3), generator=generator)
    parts = clean, clean + 0.1 * noise, tokens, torch.zeros(tokens.shape), torch.arange(size)
    return Batch(*(part.to(device) for part in parts))
