"""The ONNX graphs of a network, traced from its own modules and then checked against them."""

import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from srlab.dncl.config import DataConfig
from srlab.dncl.decoding import Reading
from srlab.dncl.embedding import Columns, ColumnsAndCurves
from srlab.dncl.graphs import FORMAT, Graph, GraphNetwork, Graphs, as_graph
from srlab.dncl.network import Network
from srlab.dncl.vocabulary import START

OPSET = 17
UNLISTED = ("sinh", "cosh", "asinh", "acosh", "atanh")  # ONNX has them, and torch's tracer does not know it
TOLERANCE = 0.02  # in logits. Summaries of nearly singular fits round differently in NumPy.


@torch.no_grad()
def traced(network: Network, data: DataConfig) -> Graphs:
    """Raises whatever the tracer or the runtime does, or ValueError if the graphs do not do what the network does."""
    decoder, summarised = network.stepping(), type(network.features) in (Columns, ColumnsAndCurves)

    def read(shown: Tensor) -> list[Tensor]:
        return decoder.start(network.remember(shown) if summarised else network.encode(shown))

    def step(tokens: Tensor, mantissas: Tensor, position: Tensor, *state: Tensor) -> Sequence[Tensor]:
        return network.step(decoder, tokens, mantissas, position, list(state))

    def step_inputs(table: Tensor, rows: int, steps: int) -> list[Tensor]:
        last = [torch.full((rows,), START), torch.zeros(rows), torch.tensor([0])]
        state: Sequence[Tensor] = [part.repeat_interleave(rows, 0) for part in read(table)]
        for _ in range(steps):
            state = step(*last, *state)[2:]
        return [*last, *state]

    tables = [torch.from_numpy(_points(data, rows)[:1]) for rows in (data.max_points, data.min_points)]
    long, short = map(network.features, tables) if summarised else tables
    graphs: Graphs = {
        "format": FORMAT,
        "summarised": summarised,
        "curves": type(network.features) is ColumnsAndCurves,
        "read": _graph(network, read, [long], [short]),
        "step": _graph(network, step, step_inputs(long, 3, 2), step_inputs(short, 2, 1)),
    }
    _check(network, graphs, data)
    return graphs


class _Call(nn.Module):
    """The tracer names the weights by their place in a module."""

    def __init__(self, network: Network, function: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.network, self.function = network, function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(*inputs))


def _graph(
    network: Network, function: Callable[..., Sequence[Tensor]], inputs: list[Tensor], others: list[Tensor]
) -> Graph:
    """The axes in which `others` differ from `inputs` may have any size."""
    axes = {
        f"input{place}": [axis for axis in range(one.ndim) if one.shape[axis] != other.shape[axis]]
        for place, (one, other) in enumerate(zip(inputs, others, strict=True))
    }
    file = io.BytesIO()
    # The newer exporter takes six times as long, and two more packages. Folding constants would copy the weights.
    with _quiet(), _with_unlisted():
        torch.onnx.export(
            _Call(network, function).eval(),
            tuple(inputs),
            file,  # type: ignore[arg-type]
            input_names=list(axes),
            dynamic_axes=axes,
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    return as_graph(*_without_weights(model, {f"network.{name}": name for name in network.state_dict()}))


def _without_weights(model: onnx.ModelProto, names: dict[str, str]) -> tuple[bytes, list[str]]:
    """Also renames them as the file does, and drops what tells of this machine's source files."""
    taken = [tensor for tensor in model.graph.initializer if tensor.name in names]
    names = {tensor.name: names[tensor.name] for tensor in taken}  # of equal weights, the tracer keeps only one
    for tensor in taken:
        onnx.external_data_helper.set_external_data(tensor, "weights")
        tensor.ClearField("raw_data")
        tensor.name = names[tensor.name]
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.ClearField("doc_string")
    return model.SerializeToString(), [tensor.name for tensor in taken]


@contextmanager
def _quiet() -> Iterator[None]:
    """The tracer warns of what `_check` finds out for sure, and where it fails its C++ prints the whole graph."""
    output = os.dup(1)
    try:
        with open(os.devnull, "w") as nowhere, warnings.catch_warnings(action="ignore"):
            os.dup2(nowhere.fileno(), 1)
            yield
    finally:
        os.dup2(output, 1)
        os.close(output)


@contextmanager
def _with_unlisted() -> Iterator[None]:
    for name in UNLISTED:
        torch.onnx.register_custom_op_symbolic(f"aten::{name}", lambda g, x, name=name: g.op(name.title(), x), OPSET)
    try:
        yield
    finally:
        for name in UNLISTED:
            torch.onnx.unregister_custom_op_symbolic(f"aten::{name}", OPSET)


def _check(network: Network, graphs: Graphs, data: DataConfig) -> None:
    """A trace keeps one branch of each `if`, and some sizes, without a word. So it is tried on other tables."""
    weights = {name: weight.numpy() for name, weight in network.state_dict().items()}
    exported = GraphNetwork(graphs, weights, network.vocabulary, network.max_length)
    for rows in (data.min_points, (data.min_points + data.max_points + 1) // 2):
        points = _points(data, rows)
        with network.read(points) as wanted, exported.read(points) as found:
            if not np.allclose(_predictions(found), _predictions(wanted), atol=TOLERANCE, rtol=0):
                raise ValueError("its trace gives other results than it does")


def _predictions(reading: Reading) -> list[np.ndarray]:
    rng, state, found = np.random.default_rng(0), reading.state, []
    for position in range(reading.max_length - 1):
        tokens, mantissas = rng.integers(len(reading.vocabulary), size=len(state[0])), rng.random(len(state[0]), "f")
        logits, predicted, state = reading.step(tokens, mantissas, position, state)
        found += [logits, predicted]
    return found


def _points(data: DataConfig, rows: int) -> np.ndarray:
    """Four tables, of either sign and of several sizes."""
    points = np.random.default_rng(rows).uniform(0.1, 1, (4, rows, data.n_variables + 1))
    return (points * [[[1]], [[-1]], [[5]], [[10]]] - [[[0]], [[0]], [[0]], [[5]]]).astype(np.float32)
