"""Torch's global settings, borrowed for a while and left as they were."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import scipy.linalg  # noqa: F401 - loads the BLAS that kernels call, so that `one_thread` finds it
import torch
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """NRSR's matrices are too small to share out, and one thread makes a seed's result the same for any core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    """Autocast switched off. The meta device has none to switch."""
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw their first weights from torch's global generator, so borrow it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
