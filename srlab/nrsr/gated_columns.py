"""NRSR's gate as a second screen of the combined solver, for columns that act only together."""

import time

import numpy as np

from srlab.errors import ctrl_c_put_off
from srlab.nrsr.config import GateConfig
from srlab.search.columns import FEW_COLUMNS, FEW_ROWS, MAX_SEARCHED, POOR_R2
from srlab.search.state import Search

ROUND = 2  # by then the direct fits have explained what single columns and pairs do
MOST_COLUMNS = 200
COST = 5000  # fits that take as long as its training
SECONDS = 6.0  # that must be left of a time limit, since the import of torch cannot be cut short


def gated_columns(search: Search) -> list[int]:
    """Those that the gate keeps for the best formula's residuals. It is trained once, and only if the fit is poor."""
    budget, prediction = search.budget, search.best.expression(search.X)
    is_due = search.round == ROUND and search.data.r_squared(prediction) < POOR_R2
    suits = FEW_COLUMNS < search.X.shape[1] <= MOST_COLUMNS and len(search.y) >= FEW_ROWS
    has_room = budget.evaluations + COST < budget.max_evaluations and time.monotonic() + SECONDS < budget.deadline
    if not (is_due and suits and has_room):
        return []
    with ctrl_c_put_off():  # half an import of torch cannot be undone or finished
        from srlab.nrsr.screening import screen
        from srlab.training.runtime import one_thread

    [rng] = search.rng.spawn(1)  # so that the proposers' draws stay as they were
    residuals = (search.y - prediction) * np.sqrt(search.weights)
    with one_thread():
        found = screen(search.X, residuals, GateConfig(second_look=False), int(rng.integers(2**32)), budget.deadline)
    budget.screened += COST
    if found.gates is None or found.cut is None:
        return []
    return [column for column in np.argsort(found.gates)[::-1][:MAX_SEARCHED].tolist() if found.gates[column] > found.cut]
