"""What the kernels that build formulas share: a buffer of nodes, in a record that holds all their memory.

A record travels as one pointer and Numba counts no references to it, so calls are cheap and raising leaks nothing.
"""

from typing import Any

import numpy as np

from srlab.expr.jit import compiled_apart

MAX_NODES = 2**15  # of all the parts that are built on the way to one formula
MAX_LENGTH = 1024  # of a formula; a longer one is not drawn
NODES = [("codes", np.int32, MAX_NODES), ("values", float, MAX_NODES), ("n_nodes", np.int64)]

Record = Any


class Unusable(Exception):
    """The formula is undefined, degenerate or too large, and another must be drawn."""


@compiled_apart
def put(s: Record, code: int, value: float) -> None:
    if s.n_nodes == MAX_NODES:
        raise Unusable
    s.codes[s.n_nodes], s.values[s.n_nodes] = code, value
    s.n_nodes += 1


@compiled_apart
def repeat(s: Record, start: int, end: int) -> None:
    for node in range(start, end):
        put(s, s.codes[node], s.values[node])
