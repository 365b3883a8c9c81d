"""Trial runs on the network's device, so that a faulty plugin is named now and not by an obscure error in a step."""

from typing import Any

import torch
from torch import Tensor, nn

from srlab.dncl.config import ModelConfig
from srlab.dncl.decoders import SteppingDecoder
from srlab.dncl.network import Network
from srlab.errors import InputError
from srlab.registry import blaming


@torch.no_grad()
def check_network(network: Network, model: ModelConfig) -> None:
    d_model, generator, device = model.d_model, torch.Generator().manual_seed(0), network.device
    encoder, decoder = f"the encoder {model.encoder['name']!r}", f"the decoder {model.decoder['name']!r}"
    memory = _run(encoder, network.encoder, torch.randn(3, *network.embedded_shape, generator=generator).to(device))
    if memory.ndim != 3 or (memory.shape[0], memory.shape[2]) != (3, d_model):
        raise InputError(
            f"{encoder} must return (batch, slots, d_model) = (3, any, {d_model}), not {shape_or_type(memory)}"
        )

    inputs = torch.randn(3, 4, d_model, generator=generator).to(device)
    states = _run(decoder, network.decoder, inputs, memory.float())
    if states.shape != inputs.shape:
        raise InputError(
            f"{decoder} must return (batch, length, d_model) = {shape_or_type(inputs)}, not {shape_or_type(states)}"
        )
    other_end = torch.cat([inputs[:, :2], -inputs[:, 2:]], dim=1)
    if not torch.allclose(_run(decoder, network.decoder, other_end, memory.float())[:, :2], states[:, :2], atol=1e-3):
        raise InputError(f"{decoder} looks ahead: its output at a position depends on later inputs")
    if isinstance(network.decoder, SteppingDecoder):
        # A GPU's kernels, and half precision, round differently from one shape to the next.
        tolerance = 1e-3 if device.type == "cpu" and not torch.is_autocast_enabled("cpu") else 0.1
        with blaming(f"{decoder} fails in `start` or `step`"):
            cache = network.decoder.start(memory.float())
            for position in range(inputs.shape[1]):
                state, cache = network.decoder.step(inputs[:, position, None], cache)
                if not torch.allclose(state.float(), states[:, position, None].float(), atol=tolerance):
                    raise InputError(f"it disagrees with its `forward` at position {position}")


def _run(name: str, component: nn.Module, *inputs: Tensor) -> Tensor:
    if not isinstance(component, nn.Module):
        raise InputError(f"{name} must be a torch.nn.Module")
    with blaming(f"{name} fails on input of the shape {' and '.join(map(shape_or_type, inputs))}"):
        output = component(*inputs)
    if not isinstance(output, Tensor):
        raise InputError(f"{name} must return a tensor, not {shape_or_type(output)}")
    return output


def shape_or_type(value: Any) -> str:
    return str(tuple(value.shape)) if isinstance(value, Tensor) else f"a {type(value).__name__}"
