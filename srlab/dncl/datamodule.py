"""The endless stream of batches, shared out over ranks and workers."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from srlab.dncl.batches import STREAM, Batch, Batches
from srlab.dncl.run_config import DnclConfig
from srlab.dncl.transfer import first_vocabulary
from srlab.dncl.vocabulary import Vocabulary
from srlab.errors import InputError
from srlab.registry import load_plugins
from srlab.training.survival import ignore_stop_signals


class FormulaDataModule(LightningDataModule):
    """Batch number i is the same whoever draws it. In each step the ranks take the next `world_size` numbers."""

    def __init__(self, config: DnclConfig, vocabulary: Vocabulary | None = None) -> None:
        super().__init__()
        self.config = config
        self.position = 0  # the number of batches that all ranks together have trained on
        self._draw_in(vocabulary or first_vocabulary(config))

    def setup(self, stage: str) -> None:
        network = getattr(self.trainer.lightning_module, "network", None) if self.trainer else None
        if network is not None and network.vocabulary.names != self.validation.vocabulary.names:
            self._draw_in(network.vocabulary)  # It came from the checkpoint of a release with other tokens.

    @property
    def rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0

    @property
    def world_size(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    @property
    def is_pinned(self) -> bool:
        return self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"

    @property
    def checksums(self) -> dict[str, int]:
        """Of the files that the generator has read."""
        return getattr(self.training.batches.generator, "checksums", {})

    def check_files(self, state_dict: dict[str, Any]) -> None:
        for path, checksum in state_dict.get("checksums", {}).items():
            if self.checksums.get(path, checksum) != checksum:
                raise InputError(
                    f"{path} has changed since the run began. Restore it, or start a new run with init_from=CHECKPOINT"
                )

    def _draw_in(self, vocabulary: Vocabulary) -> None:
        config, settings = self.config, self.config.validation
        self.training = _TrainingBatches(config, vocabulary)
        validation_data = replace(config.data, noise=settings.noise, batch_size=settings.batch_size)
        self.validation = Batches(validation_data, vocabulary, settings.seed, "validation", config.model.frame)
        self.training[0]  # A faulty generator fails before the run starts, and workers inherit the compiled kernels.

    def train_dataloader(self) -> DataLoader:
        workers = self.config.workers
        return DataLoader(
            self.training,
            batch_size=None,
            sampler=_Upcoming(self),
            num_workers=workers,
            collate_fn=_ByValue if workers else None,
            worker_init_fn=ignore_stop_signals,
            persistent_workers=workers > 0,  # Only then does Lightning shut them down when a run is cut short.
            pin_memory=self.is_pinned,
        )

    def val_dataloader(self) -> DataLoader:
        ranks = self.world_size
        batches = _Remembered(self.validation, -(-self.config.validation.batches // ranks) * ranks)
        sampler: Any = DistributedSampler(batches, ranks, self.rank, shuffle=False)
        return DataLoader(batches, batch_size=None, sampler=sampler, pin_memory=self.is_pinned)

    def on_before_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if self.trainer and self.trainer.training:  # Counted here, on use, because the loader runs ahead.
            self.position += self.world_size
        return batch

    def state_dict(self) -> dict[str, Any]:
        return {"position": self.position, "stream": STREAM, "checksums": self.checksums}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.check_files(state_dict)
        self.position = state_dict["position"]
        if state_dict.get("stream") != STREAM and self.rank == 0:
            print(
                "srlab: the checkpoint comes from a release whose stream of batches differs: training goes on with "
                "the same kind of data, but not with the batches that an unbroken run would have seen",
                file=sys.stderr,
            )


class _Upcoming(DistributedSampler):
    """This rank's batch numbers. Being of this class, it is left alone by a Trainer that would share them out again."""

    def __init__(self, data: FormulaDataModule) -> None:
        self.data = data

    def __iter__(self) -> Iterator[int]:
        return count(self.data.position + self.data.rank, self.data.world_size)

    def __len__(self) -> int:
        raise TypeError("endless")  # With a length, Lightning would end a resumed epoch early and replay its start.


class _Remembered(Dataset):
    def __init__(self, batches: Batches, length: int) -> None:
        self.draw, self.length = cache(batches.__getitem__), length

    def __getitem__(self, index: int) -> Batch:
        return self.draw(index)

    def __len__(self) -> int:
        return self.length


class _TrainingBatches(Dataset):
    """Travels as its config, since a worker that is spawned, not forked, has yet to load the plugins."""

    def __init__(self, config: DnclConfig, vocabulary: Vocabulary) -> None:
        load_plugins(config.plugins)
        self.config = config
        self.batches = Batches(config.data, vocabulary, config.seed, "training", config.model.frame)

    def __getitem__(self, index: int) -> Batch:
        return self.batches[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config, self.batches.vocabulary)


class _ByValue:
    """Arrives from a worker as a Batch. Tensors would go by shared memory, at a round trip to the busy worker each."""

    def __init__(self, batch: Any) -> None:
        self.batch = batch

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_arrays, tuple(tensor.numpy() for tensor in self.batch)


def _from_arrays(*arrays: np.ndarray) -> Batch:
    return Batch(*map(torch.from_numpy, arrays))
