"""A network as two ONNX graphs, run without torch: one reads a table, and one writes a token.

`tracing.py` makes them. They hold no weights of their own, and take them by name from the file that they are in.
"""

import base64
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NotRequired, TypedDict

import numpy as np

from srlab.dncl.decoding import Reading
from srlab.dncl.summaries import column_features
from srlab.dncl.vocabulary import Vocabulary

FORMAT = 1


class Graph(TypedDict):
    onnx: str  # compressed, in base 64
    weights: list[str]  # those that it takes


class Graphs(TypedDict):
    format: int
    summarised: bool  # whether `read` takes the columns' summaries, and not the points
    curves: NotRequired[bool]  # whether those end with the curves
    read: Graph
    step: Graph


def as_graph(onnx: bytes, weights: list[str]) -> Graph:
    return {"onnx": base64.b64encode(zlib.compress(onnx, 9)).decode(), "weights": weights}


class GraphNetwork:
    def __init__(
        self, graphs: Graphs, weights: Mapping[str, np.ndarray], vocabulary: Vocabulary, max_length: int
    ) -> None:
        self.vocabulary, self.max_length, self.summarised = vocabulary, max_length, graphs["summarised"]
        self.curves = graphs.get("curves", False)
        self._read, self._step = _Session(graphs["read"], weights), _Session(graphs["step"], weights)

    @contextmanager
    def read(self, points: np.ndarray) -> Iterator[Reading]:
        """One table at a time, so that an encoder may use `len` of its batch, which a trace takes for a constant."""
        with np.errstate(all="ignore"):
            shown = points.astype(np.float32)
            shown = column_features(shown, self.curves) if self.summarised else shown
        states = [self._read(table[None]) for table in shown]
        yield Reading(self.vocabulary, self.max_length, [np.concatenate(parts) for parts in zip(*states)], self.step)

    def step(
        self, tokens: np.ndarray, mantissas: np.ndarray, position: int, state: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        logits, predicted, *state = self._step(tokens, mantissas, np.array([position], np.int64), *state)
        return logits, predicted, state


class _Session:
    """It starts no thread, so its sums repeat on any number of cores, and a fork of the process can go on using it."""

    def __init__(self, graph: Graph, weights: Mapping[str, np.ndarray]) -> None:
        runtime = _runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors are raised, and need no printing
        self.weights = [runtime.OrtValue.ortvalue_from_numpy(weights[name]) for name in graph["weights"]]  # kept alive
        options.add_external_initializers(graph["weights"], self.weights)
        onnx = zlib.decompress(base64.b64decode(graph["onnx"]))
        self.session = runtime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        self.places = {one.name: int(one.name.removeprefix("input")) for one in self.session.get_inputs()}

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, {name: inputs[place] for name, place in self.places.items()})


def _runtime() -> Any:
    """Its official builds report to their maker. Only the variable stops all of that, and only before the import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for builds that ignore the variable, or were imported before
    return onnxruntime
