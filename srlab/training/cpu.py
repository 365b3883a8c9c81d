"""Two settings of the whole process that decide how fast a CPU trains."""

import ctypes
import os
import platform

import joblib
import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def share_cores(ranks: int, workers: int) -> None:
    """Leave a core to each worker: OpenMP's threads spin while they wait for one that has lost its core."""
    if "OMP_NUM_THREADS" not in os.environ:
        threads = max(1, joblib.cpu_count(only_physical_cores=True) // ranks - workers)
        torch.set_num_threads(threads)
        os.environ["OMP_NUM_THREADS"] = str(threads)  # For the other ranks, and so that Lightning leaves it alone.


def keep_freed_memory() -> None:
    """By default glibc hands a step's activations back to the kernel, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that every version accepts
        mallopt(_M_TRIM_THRESHOLD, 2**30)
