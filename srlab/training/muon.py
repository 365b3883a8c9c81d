"""The Muon optimiser (Jordan et al., 2024), on top of AdamW."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

MOMENTUM = 0.95
ITERATIONS = 5
QUINTIC = (3.4445, -4.7750, 2.0315)  # lifts small singular values fastest, and leaves all within 30% of 1
ADAM_SIZE = 0.2  # the usual RMS of AdamW's update; matching it lets both share one rate and one decay


class Muon(torch.optim.AdamW):
    """The matrices of a group marked `orthogonal` move along their orthogonalised momentum. AdamW moves the rest."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("orthogonal"):
                self._step_orthogonally(group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_orthogonally(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                if not self.state[weight]:  # AdamW asks every state that it loads for a step
                    self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                by_shape[weight.shape].append((weight, weight.grad.lerp(momentum, MOMENTUM)))
                weight.grad = None  # so that AdamW passes it over
        for shape, pairs in by_shape.items():
            weights, directions = zip(*pairs, strict=True)
            for weight, update in zip(weights, orthogonalised(torch.stack(directions)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * ADAM_SIZE * math.sqrt(max(shape)))


def orthogonalised(matrices: torch.Tensor) -> torch.Tensor:
    """Each of a stack with its singular values moved near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    linear, cubic, quintic = QUINTIC
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x
