"""Where the time of `srlab fit` goes on one GPU: the pace, the share spent in kernels, and the costliest of those.

python experiments/dncl/gpu.py CONFIG [key=value ...]
"""

import sys
import tempfile
import time
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from torch.profiler import DeviceType, ProfilerActivity, profile

from srlab import register_callback
from srlab.cli.main import main

WARM, TIMED, PROFILED = 50, 350, 360  # the steps at which each phase ends


def now() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


@register_callback("profile")
class Profile(Callback):
    def on_train_start(self, *_: Any) -> None:
        self.mark = now()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == WARM:
            print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
            print(f"the first {WARM} steps: {now() - self.mark:.1f} s")
            self.mark = now()
        elif trainer.global_step == TIMED:
            self.step = (now() - self.mark) / (TIMED - WARM)
            self.profiler = profile(activities=[ProfilerActivity.CUDA])
            self.profiler.start()
        elif trainer.global_step == PROFILED:
            self.profiler.stop()
            self.report()

    def report(self) -> None:
        kernels = [event for event in self.profiler.key_averages() if event.device_type == DeviceType.CUDA]
        total, steps = sum(event.self_device_time_total for event in kernels), PROFILED - TIMED
        print(f"a step: {1e3 * self.step:.1f} ms, of which {total / 1e3 / steps:.1f} ms in", end=" ")
        print(f"{sum(event.count for event in kernels) // steps} kernels", end="; ")
        print(f"peak memory {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
        for event in sorted(kernels, key=lambda event: -event.self_device_time_total)[:10]:
            print(f"{event.self_device_time_total / total:6.1%}  {event.key[:110]}")

    def on_validation_start(self, *_: Any) -> None:
        self.mark = now()

    def on_validation_end(self, *_: Any) -> None:
        print(f"validation: {now() - self.mark:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # Two validations, since the first also draws its batches and loads the fitter.
        trainer = f"trainer={{devices: 1, max_steps: {PROFILED + 2}, val_check_interval: {PROFILED + 1}}}"
        sys.exit(main(["fit", "--config", *sys.argv[1:], f"run_dir={folder}", "callbacks=[profile]", trainer]))
