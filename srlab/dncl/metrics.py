"""How well a network reads one view, clean or noisy, of the validation formulas."""

from collections.abc import Sequence

import numpy as np
import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from srlab.dncl.vocabulary import PAD
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants

_ITERATIONS = 30  # of the constant fitter, for each beam
NAMES = ("token_accuracy", "sequence_accuracy", "retrieval_accuracy", "r2_median", "r2_mean")


class ViewMetrics(Metric):
    """Holds counts and single scores, never a batch's mean, so that any split over ranks gives the same result."""

    right: torch.Tensor  # tokens, sequences and retrievals
    seen: torch.Tensor
    r2: list[torch.Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("right", torch.zeros(3, dtype=torch.long), "sum")
        self.add_state("seen", torch.zeros(3, dtype=torch.long), "sum")
        self.add_state("r2", [], "cat")

    def update(self, logits: torch.Tensor, tokens: torch.Tensor, similarities: torch.Tensor) -> None:
        """`similarities` compares this view (rows) with the other (columns); the right match is on the diagonal."""
        right, real = logits.argmax(-1) == tokens, tokens != PAD
        retrieved = similarities.argmax(1) == torch.arange(len(tokens), device=tokens.device)
        self.right += torch.stack([(right & real).sum(), (right | ~real).all(1).sum(), retrieved.sum()])
        self.seen[0] += real.sum()
        self.seen[1:] += len(tokens)

    def add_fits(self, r2: Sequence[float]) -> None:
        self.r2.append(torch.tensor(r2, dtype=torch.float32, device=self.device))

    def compute(self) -> dict[str, torch.Tensor]:
        r2 = dim_zero_cat(self.r2)
        return dict(zip(NAMES, [*(self.right / self.seen), r2.quantile(0.5), r2.mean()]))


def best_fit(beams: Sequence[Expression], seen: np.ndarray, clean: np.ndarray) -> tuple[Expression, float]:
    """The beam that fits the `seen` points best, and its R2 on the `clean` ones: 0 if worse than their mean."""
    fits = [fit_constants(beam, seen[:, :-1], seen[:, -1], max_iterations=_ITERATIONS) for beam in beams]
    expression = min(fits, key=lambda fit: fit.rss).expression
    with np.errstate(all="ignore"):
        r2 = 1 - np.mean((expression(clean[:, :-1]) - clean[:, -1]) ** 2) / np.var(clean[:, -1])
    return expression, float(r2) if r2 > 0 else 0.0
