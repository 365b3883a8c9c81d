"""Where a training step's time goes, and what the cache gains in beam search, on one core.

python experiments/dncl/speed.py CHECKPOINT
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from torch.profiler import profile

from srlab.dncl.batches import Batch, Batches
from srlab.dncl.checkpoint import load_model
from srlab.dncl.config import ModelConfig
from srlab.dncl.decoding import beam_search
from srlab.dncl.network import Network
from srlab.dncl.objective import Objective
from srlab.dncl.run_config import LossConfig

PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm")


def seconds(tasks: list[Callable[[], object]]) -> float:
    tasks[0]()
    start = time.process_time()
    for task in tasks:
        task()
    return time.process_time() - start


def compare_beam_searches(network: Network, batch: Batch) -> None:
    with torch.no_grad():
        memory = network.encode(batch.noisy)

    def search(part: torch.Tensor, cache: bool) -> None:
        beam_search(network.reading(part, cache), 32)

    for size in (1, 4, 16, 64):  # solving a table decodes three or four frames at once
        cached, plain = (
            seconds([partial(search, part, cache) for part in memory.split(size)]) for cache in (True, False)
        )
        print(f"beam search, {size} at once: {1e3 * cached / len(memory):.1f} ms a problem, {plain / cached:.1f} times")


def profile_steps(network: Network, batches: list[Batch]) -> None:
    optimizer = torch.optim.AdamW(network.train().parameters(), lr=0.0, fused=True)
    objective = Objective(LossConfig(), ModelConfig())

    def step(batch: Batch) -> None:
        optimizer.zero_grad()
        objective(network, batch)["loss"].backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()

    steps: list[Callable[[], object]] = [partial(step, batch) for batch in batches]
    elapsed = seconds(steps)
    square = torch.randn(2048, 2048)
    peak = 10 * 2 * 2048**3 / seconds([partial(torch.mm, square, square)] * 10)
    with profile(with_flops=True) as profiler:
        for task in steps:
            task()
    events = sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)
    total = sum(event.self_cpu_time_total for event in events)
    rate = sum(event.flops for event in events if event.key in PRODUCTS) / elapsed
    print(f"training: {2 * sum(len(batch.tokens) for batch in batches) / elapsed:,.0f} views/s")
    print(f"{rate / 1e9:.1f} GFLOP/s outside attention, {rate / peak:.0%} of this core's {peak / 1e9:.0f}")
    for event in events[:10]:
        print(f"{event.self_cpu_time_total / total:6.1%}  {event.key}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = load_model(sys.argv[1])
    stream = Batches(model.data, model.network.vocabulary, 0, "validation")
    compare_beam_searches(model.network, stream[0])
    profile_steps(model.network, [stream[index] for index in range(60)])
