"""An LSTM on two-hot inputs, compiled, in single precision. At 32 units, torch spends most of its time on dispatch.

A state is (hidden, cell) side by side. Gates stand in torch's order: input, forget, candidate, output.
`w_input` is (inputs, 4 x units) with half of the bias in each row, so that a two-hot input costs two look-ups.
"""

import numpy as np

from srlab.expr.jit import compiled_reordering

# Single-precision literals, since a Python float would widen the arithmetic around it.
_ONE, _HALF, _SATURATED = np.float32(1), np.float32(0.5), np.float32(7.5)
# Lambert's continued fraction x / (1 + x^2 / (3 + x^2 / (5 + ...))), cut after 23, as two polynomials in x^2.
_NUMERATOR = tuple(map(np.float32, (78, 75075, 18378360, 1571349780, 45831035250, 316234143225)))
_DENOMINATOR = tuple(map(np.float32, (1, 3003, 1351350, 192972780, 9820936125, 151242416325, 316234143225)))


@compiled_reordering
def tanh(x: np.float32) -> np.float32:
    """Right to 2e-6, and unlike the C library's it vectorises."""
    x = _SATURATED if x > _SATURATED else x
    x = -_SATURATED if x < -_SATURATED else x
    s, p, q = x * x, _NUMERATOR, _DENOMINATOR
    above = ((((p[0] * s + p[1]) * s + p[2]) * s + p[3]) * s + p[4]) * s + p[5]
    below = (((((s + q[1]) * s + q[2]) * s + q[3]) * s + q[4]) * s + q[5]) * s + q[6]
    return x * above / below


@compiled_reordering
def step(
    inputs: np.ndarray, states: np.ndarray, origins: np.ndarray, w_input: np.ndarray, w_hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The state after inputs[i], coming from states[origins[i]], and the gates on the way."""
    n, units = len(inputs), len(w_hidden)
    hidden = np.empty((n, units), np.float32)
    for i in range(n):
        origin = np.uint64(origins[i])
        for j in range(units):
            hidden[i, j] = states[origin, j]
    gates = np.dot(hidden, w_hidden)

    scale = np.full(4 * units, _HALF)  # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one loop serves all four gates
    scale[2 * units : 3 * units] = _ONE
    after = np.empty((n, 2 * units), np.float32)
    gate, old, new = gates.reshape(n, 4, units), states.reshape(-1, 2, units), after.reshape(n, 2, units)
    for i in range(n):
        first, second, origin = np.uint64(inputs[i, 0]), np.uint64(inputs[i, 1]), np.uint64(origins[i])
        for j in range(4 * units):
            total = gates[i, j] + w_input[first, j] + w_input[second, j]
            gates[i, j] = scale[j] * tanh(scale[j] * total) + (_ONE - scale[j])
        for j in range(units):
            new[i, 1, j] = gate[i, 1, j] * old[origin, 1, j] + gate[i, 0, j] * gate[i, 2, j]
        for j in range(units):
            hidden[i, j] = gate[i, 3, j] * tanh(new[i, 1, j])
        for j in range(units):
            new[i, 0, j] = hidden[i, j]
    return after, gates


@compiled_reordering
def forward(
    inputs: np.ndarray, sizes: np.ndarray, w_input: np.ndarray, w_hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """States and gates for packed sequences: first the sizes[0] rows of step 0, and so on, longest sequence first."""
    units = len(w_hidden)
    states, gates = np.empty((len(inputs), 2 * units), np.float32), np.empty((len(inputs), 4 * units), np.float32)
    state, start = np.zeros((sizes[0], 2 * units), np.float32), 0
    for size in sizes:
        state, gate = step(inputs[start : start + size], state, np.arange(size), w_input, w_hidden)
        _copy(state, states[start : start + size])
        _copy(gate, gates[start : start + size])
        start += size
    return states, gates


@compiled_reordering
def backward(
    d_outputs: np.ndarray,
    inputs: np.ndarray,
    sizes: np.ndarray,
    states: np.ndarray,
    gates: np.ndarray,
    w_input: np.ndarray,
    w_hidden: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of both weights, from that of `forward`'s hidden states."""
    n, units = d_outputs.shape
    before = np.zeros_like(states)  # the state from which each row's step began
    end = sizes[0]
    for t in range(1, len(sizes)):
        _copy(states[end - sizes[t - 1] :][: sizes[t]], before[end : end + sizes[t]])
        end += sizes[t]

    d_gates, d_input = np.empty_like(gates), np.zeros_like(w_input)
    d_hidden, d_cell = np.zeros((sizes[0], units), np.float32), np.zeros((sizes[0], units), np.float32)
    gate, d_gate = gates.reshape(n, 4, units), d_gates.reshape(n, 4, units)
    old, new = before.reshape(n, 2, units), states.reshape(n, 2, units)
    for size in sizes[::-1]:
        start = end - size
        for k in range(size):
            i = np.uint64(start + k)
            for j in range(units):
                squashed, d_out = tanh(new[i, 1, j]), d_outputs[i, j] + d_hidden[k, j]
                d_gate[i, 3, j] = d_out * squashed * gate[i, 3, j] * (_ONE - gate[i, 3, j])
                d_cell[k, j] += d_out * gate[i, 3, j] * (_ONE - squashed * squashed)
            for j in range(units):
                d_gate[i, 0, j] = d_cell[k, j] * gate[i, 2, j] * gate[i, 0, j] * (_ONE - gate[i, 0, j])
            for j in range(units):
                d_gate[i, 2, j] = d_cell[k, j] * gate[i, 0, j] * (_ONE - gate[i, 2, j] * gate[i, 2, j])
            for j in range(units):
                d_gate[i, 1, j] = d_cell[k, j] * old[i, 1, j] * gate[i, 1, j] * (_ONE - gate[i, 1, j])
                d_cell[k, j] *= gate[i, 1, j]
            for hot in range(2):
                row = np.uint64(inputs[i, hot])
                for j in range(4 * units):
                    d_input[row, j] += d_gates[i, j]
        np.dot(d_gates[start:end], w_hidden.T, d_hidden[:size])
        end = start
    return d_input, np.dot(np.ascontiguousarray(before[:, :units]).T, d_gates)


@compiled_reordering
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Numba's slice assignment is several times slower than this loop."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]
