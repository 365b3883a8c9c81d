"""How well a network reads one view, clean or noisy, of the validation formulas."""

from collections.abc import Sequence

import numpy as np
import torch
from torchmetrics import CatMetric, MeanMetric

from srlab.dncl.vocabulary import PAD
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants

_ITERATIONS = 30  # of the constant fitter, for each beam


class ViewMetrics(torch.nn.Module):
    """Holds counts and single scores, never a batch's mean, so that any split over ranks gives the same result."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.sequences, self.retrieval = MeanMetric(), MeanMetric(), MeanMetric()
        self.r2 = CatMetric()

    def update(
        self, logits: torch.Tensor, tokens: torch.Tensor, similarities: torch.Tensor, r2: Sequence[float]
    ) -> None:
        """`similarities` compares this view (rows) with the other (columns); the right match is on the diagonal."""
        right, real = logits.argmax(-1) == tokens, tokens != PAD
        self.tokens.update(right[real].float())
        self.sequences.update((right | ~real).all(1).float())
        self.retrieval.update((similarities.argmax(1) == torch.arange(len(tokens), device=tokens.device)).float())
        self.r2.update(torch.tensor(r2, device=tokens.device))

    def pop(self) -> dict[str, float]:
        """The results over all ranks, each of which must call this. Starts afresh."""
        r2 = self.r2.compute()
        results = {
            "token_accuracy": self.tokens.compute(),
            "sequence_accuracy": self.sequences.compute(),
            "retrieval_accuracy": self.retrieval.compute(),
            "r2_median": r2.quantile(0.5),
            "r2_mean": r2.mean(),
        }
        for metric in (self.tokens, self.sequences, self.retrieval, self.r2):
            metric.reset()
        return {name: value.item() for name, value in results.items()}


def best_fit(beams: Sequence[Expression], seen: np.ndarray, clean: np.ndarray) -> tuple[Expression, float]:
    """The beam that fits the `seen` points best, and its R2 on the `clean` ones: 0 if worse than their mean."""
    fits = [fit_constants(beam, seen[:, :-1], seen[:, -1], max_iterations=_ITERATIONS) for beam in beams]
    expression = min(fits, key=lambda fit: fit.rss).expression
    with np.errstate(all="ignore"):
        r2 = 1 - np.mean((expression(clean[:, :-1]) - clean[:, -1]) ** 2) / np.var(clean[:, -1])
    return expression, float(r2) if r2 > 0 else 0.0
