"""Validation. A batch only queues work on the device. Decoding, which must wait for it, is done once, at the end."""

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from srlab.dncl.batches import Batch
from srlab.dncl.decoding import beam_search
from srlab.dncl.losses import pair_similarities
from srlab.dncl.metrics import NAMES, ViewMetrics, best_fit
from srlab.dncl.network import Network
from srlab.dncl.run_config import ValidationConfig
from srlab.expr.expression import Expression
from srlab.expr.text import to_text

VIEWS = ("clean", "noisy")
METRICS = [f"val_{view}_{name}" for view in VIEWS for name in NAMES]
MAX_BEAMS = 4096  # decoded at once


class _Waiting(NamedTuple):
    view: str
    batch: Batch  # the rows that are to be decoded
    memory: Tensor


class Validation(nn.Module):
    def __init__(self, config: ValidationConfig) -> None:
        super().__init__()
        self.config = config
        self.clean, self.noisy = ViewMetrics(), ViewMetrics()
        self.waiting: list[_Waiting] = []

    def add(self, network: Network, batch: Batch) -> None:
        memories = [network.encode(getattr(batch, view)) for view in VIEWS]
        clean, noisy = map(network.project, memories)
        similarities = pair_similarities(clean, noisy, torch.arange(len(clean), device=clean.device), batch.forms)
        first = Batch(*(part[: self.config.decoded].clone() for part in batch))
        for view, memory, compared in zip(VIEWS, memories, (similarities, similarities.T)):
            logits, _ = network.decode(memory, batch.tokens, batch.mantissas)
            getattr(self, view).update(logits, batch.tokens, compared)
            self.waiting.append(_Waiting(view, first, memory[: self.config.decoded].clone()))

    def finish(self, network: Network) -> tuple[dict[str, Tensor], list[dict[str, Any]]]:
        """The metrics over all ranks, each of which must call this, and the first batch's formulas. Starts afresh."""
        examples, names = [], [f"x{column}" for column in range(network.n_variables)]
        for index, ((view, batch, _), beams) in enumerate(zip(self.waiting, self._decode(network))):
            seen, truth = (points.cpu().double().numpy() for points in (getattr(batch, view), batch.clean))
            fits = list(map(best_fit, beams, seen, truth))
            getattr(self, view).add_fits([r2 for _, r2 in fits])
            if index < len(VIEWS):
                for (found, r2), tokens, mantissas in zip(fits, batch.tokens.tolist(), batch.mantissas.tolist()):
                    true = network.vocabulary.decode(tokens, mantissas)
                    texts = {"truth": to_text(true, names, digits=4), "decoded": to_text(found, names, digits=4)}
                    examples.append({"view": view, **texts, "r2": r2})
        results = {
            f"val_{view}_{name}": value for view in VIEWS for name, value in getattr(self, view).compute().items()
        }
        self.clean.reset()
        self.noisy.reset()
        self.waiting = []
        return results, examples

    def _decode(self, network: Network) -> list[list[list[Expression]]]:
        """The beams of each waiting row. A search costs a GPU the same for few rows as for many."""
        by_shape, width = defaultdict(list), self.config.beam_width
        for entry in self.waiting:  # An encoder may give as many slots as there are points.
            by_shape[entry.memory.shape[1:]].append(entry.memory)
        found = {}
        for shape, memories in by_shape.items():
            parts = torch.cat(memories).split(max(1, MAX_BEAMS // width))
            found[shape] = iter([beams for part in parts for beams in beam_search(network.reading(part), width)])
        return [[next(found[entry.memory.shape[1:]]) for _ in entry.memory] for entry in self.waiting]
