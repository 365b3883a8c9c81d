"""A plugin that watches training from the inside, and can disturb it.

The environment steers it, so that the config stays that of an undisturbed run.
"""

import hashlib
import os
import signal

import torch

from srlab import register_encoder


@register_encoder("probe")
class Probe(torch.nn.Module):
    def __init__(self, in_features: int, d_model: int, dropout: float = 0.1):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(in_features, d_model), torch.nn.Dropout(dropout))
        self.calls = 0

    def forward(self, points):
        memory = self.layers(points).tanh().mean(1, keepdim=True)
        if not self.training:
            return memory
        self.calls += 1
        if "PROBE_LOG" in os.environ:
            with open(os.environ["PROBE_LOG"], "a") as log:
                print(*(hashlib.sha1(view.numpy().tobytes()).hexdigest() for view in points), file=log)
        fault, _, call = os.environ.get("PROBE_FAULT", "").partition("@")
        if call != str(self.calls):
            return memory
        if fault == "loss":
            return memory * torch.nan
        if fault == "gradient":
            memory.register_hook(lambda gradient: gradient * torch.nan)
        elif fault == "crash":
            raise RuntimeError("the probe crashed")
        else:
            signal.raise_signal(signal.Signals[fault])
        return memory
