"""All that the kernels work on, in two kinds of record. A kernel is handed a pointer or two, and allocates nothing."""

from typing import Any

import numpy as np

from srlab.expr.operators import VARIABLE, arity

Record = Any  # one element of an array of FORMULA or WORK

MAX_NODES, ROOM = 150, 256  # in a member; in a formula that is being edited
MAX_CONSTANTS, MAX_COLUMNS = 48, 96
MAX_ROWS, PROBES = 2048, 256  # the probes follow the table's rows, and have no target
MAX_COST, RIVALS = 220, 4  # a population has so many members of each cost, and the best that it has ever had
MAX_EDITS, EDIT_NODES, TICKETS = 256, 16, 2048
SEEN = 2**18
CODES = VARIABLE + MAX_COLUMNS
ARITY = np.array([arity(code) for code in range(CODES)])

# The rows of the tape. Each row of weights is followed by the factor by which it is less than the table's own.
TARGET, TABLE_WEIGHTS, PARENT_WEIGHTS, OWN_WEIGHTS, RESIDUAL = 0, 1, 2, 4, 6
DESIGN = RESIDUAL + 1  # the weighted derivative along each constant
COLUMNS = DESIGN + MAX_CONSTANTS + 4
VALUES = COLUMNS + MAX_COLUMNS  # of each node
SLOPES = VALUES + ROOM  # of a term along each node
STRIDE = MAX_ROWS + PROBES + 16  # an odd number of cache lines, so that the rows do not evict each other

# A member is c*term + (c*term + (... + c)) in prefix order.
FORMULA = np.dtype(
    [
        ("size", "i8"),
        ("cost", "i8"),  # stands in for the prior and the Occam factor
        ("loss", "f8"),  # the logarithm of its typical error
        ("visits", "i8"),
        ("is_new", "i8"),
        ("key", "i8"),  # equal for formulas that algebra makes equal, if their constants are alike
        ("kin", "i8"),  # equal for formulas of the same parts
        ("codes", "i2", ROOM),
        ("ends", "i2", ROOM),
        ("values", "f4", ROOM),
    ]
)

WORK = np.dtype(
    [
        ("tape", "f4", (SLOPES + ROOM, STRIDE)),  # first, so that a pointer to the record points to it
        # The question.
        ("rows", "i8"),  # filled up to whole vectors with rows of no weight
        ("few_rows", "i8"),
        ("columns", "i8"),
        ("max_size", "i8"),
        ("max_constants", "i8"),
        ("steps", "i8"),
        ("is_robust", "i8"),
        ("floor", "f8"),  # the error that rounding leaves
        ("rate", "f8"),  # the fall in loss that a unit of cost must bring
        ("low", "f8"),  # Unless they are infinite, a formula has no pole and stays within these at the probes.
        ("high", "f8"),
        ("costs", "i8", CODES),
        ("term_cost", "i8"),  # with its coefficient
        ("edit_codes", "i2", (MAX_EDITS, EDIT_NODES)),
        ("edit_values", "f4", (MAX_EDITS, EDIT_NODES)),
        ("edit_sizes", "i8", MAX_EDITS),
        ("edit_tickets", "i2", (2, TICKETS)),  # a lottery for the edits of a member, and one for those of a new part
        ("column_tickets", "i2", TICKETS),
        ("tune", "f8", 24),
        # The progress.
        ("random", "u8"),
        ("effort", "f8"),  # counted, in about nanoseconds
        ("bred", "i8"),
        ("screened", "i8"),
        ("fitted", "i8"),
        ("edit", "i8"),
        ("highest", "i8"),  # cost of any member
        ("tries", "i8", MAX_EDITS),
        ("wins", "i8", MAX_EDITS),
        ("front", "f8", MAX_COST),  # the loss to match at each cost
        ("seen", "i8", SEEN),
        # Scratch.
        ("places", "i8", ROOM),
        ("slopes", "i8", ROOM),
        ("stack", "i8", ROOM),
        ("scales", "f8", ROOM),
        ("terms", "i8"),
        ("weakest", "i8"),
        ("nodes", "i8", MAX_CONSTANTS),
        ("owners", "i8", MAX_CONSTANTS),
        ("gram", "f8", (MAX_CONSTANTS, MAX_CONSTANTS + 4)),
        ("pivots", "f8", MAX_CONSTANTS),
        ("means", "f8", MAX_CONSTANTS),
        ("solution", "f8", MAX_CONSTANTS),
        ("kept", "f4", ROOM),
    ]
)


def new_work() -> np.ndarray:
    """An array of one record, which starts on a cache line."""
    raw = np.zeros(WORK.itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: WORK.itemsize].view(WORK)
