"""NRSR's gate as a second screen of the combined solver, for columns that act only together."""

import time

import numpy as np

from srlab.errors import ctrl_c_put_off
from srlab.nrsr.config import GateConfig
from srlab.search.columns import FEW_ROWS, MAX_SEARCHED
from srlab.search.state import Search

MOST_COLUMNS = 200  # its cost grows with them
COST = 5000  # fits that take as long as its training
SECONDS = 6.0  # that must be left of a time limit, since the import of torch cannot be cut short


def gated_columns(search: Search) -> list[int]:
    """Those that the gate keeps for the best formula's residuals. Empty if there is no room to train it."""
    budget = search.budget
    suits = search.X.shape[1] <= MOST_COLUMNS and len(search.y) >= FEW_ROWS
    has_room = budget.evaluations + COST < budget.max_evaluations and time.monotonic() + SECONDS < budget.deadline
    if not (suits and has_room):
        return []
    with ctrl_c_put_off():  # half an import of torch cannot be undone or finished
        from srlab.nrsr.screening import screen
        from srlab.training.runtime import one_thread

    [rng] = search.rng.spawn(1)  # so that the proposers' draws stay as they were
    residuals = (search.y - search.best.expression(search.X)) * np.sqrt(search.weights)
    with one_thread():
        found = screen(search.X, residuals, GateConfig(second_look=False), int(rng.integers(2**32)), budget.deadline)
    budget.screened += COST
    if found.gates is None or found.cut is None:
        return []
    widest = np.argsort(found.gates)[::-1][:MAX_SEARCHED].tolist()
    return [column for column in widest if found.gates[column] > found.cut]  # `kept` would be all, if none passed
