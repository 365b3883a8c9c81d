"""All that the kernels work on, in two kinds of record. A kernel is handed a pointer or two, and allocates nothing."""

from typing import Any

import numpy as np

from srlab.expr.operators import VARIABLE, arity

Record = Any  # one element of an array of FORMULA or WORK

MAX_NODES, ROOM = 170, 256  # in a member, with all its coefficients; in a formula that is being edited
MAX_CONSTANTS, MAX_COLUMNS = 48, 96
MAX_ROWS = 2048
NEAR_PROBES, PROBES = 128, 384  # rows with no target, after the table's own: the first like those, the rest anywhere
MAX_COST, RIVALS = 220, 4  # a population has so many members of each cost
MAX_EDITS, EDIT_NODES, TICKETS = 512, 16, 2048
LIBRARY, MAX_PARTS, PART_NODES = 2**18, 1023, 16  # values in all; parts; nodes in one
BROOD, ADVISED = 24, 12  # children of one parent; those of them whose new part is chosen, and not drawn
SEEN = 2**18
TERM = 3  # nodes from a member's `+` to its term: + * c term
# The lotteries of edits: at any node, for a new part, three for a part that was chosen for its node, and for a sum.
ANYWHERE, NEW_PART, ADDED, MULTIPLIED, REPLACED, SUMS, LOTTERIES = range(7)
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
        ("ends", "i8", ROOM),
        ("values", "f4", ROOM),
    ]
)

WORK = np.dtype(
    [
        ("tape", "f4", (SLOPES + ROOM, STRIDE)),  # first, so that a pointer to the record points to it
        # The library of parts.
        ("library", "f4", LIBRARY),  # the values of each
        ("part_codes", "i2", (MAX_PARTS, PART_NODES)),
        ("part_values", "f4", (MAX_PARTS, PART_NODES)),
        ("part_sizes", "i8", MAX_PARTS),
        ("library_rows", "i8"),
        ("library_size", "i8"),
        # The question.
        ("rows", "i8"),  # filled up to whole vectors with rows of no weight
        ("few_rows", "i8"),
        ("max_size", "i8"),
        ("max_cost", "i8"),
        ("max_constants", "i8"),
        ("for_law", "i8"),  # which may have poles, and whose misfit may have heavy tails
        ("floor", "f8"),  # the error that rounding leaves
        ("rate", "f8"),  # the fall in loss that a unit of cost must bring
        ("low", "f8"),  # that a model may predict near the table's rows
        ("high", "f8"),
        ("costs", "i8", CODES),
        ("is_flag", "i8", CODES),
        ("edit_codes", "i2", (MAX_EDITS, EDIT_NODES)),
        ("edit_values", "f4", (MAX_EDITS, EDIT_NODES)),
        ("edit_sizes", "i8", MAX_EDITS),
        ("edit_tickets", "i8", (LOTTERIES, TICKETS)),
        ("column_tickets", "i2", TICKETS),
        # The progress.
        ("random", "u8"),
        ("effort", "f8"),  # counted, in about nanoseconds
        ("broods", "i8"),
        ("screened", "i8"),  # children
        ("highest", "i8"),  # cost of any member
        ("front", "f8", MAX_COST),  # the loss to match at each cost
        ("seen", "i8", SEEN),
        # Scratch, for each node.
        ("places", "i8", ROOM),  # the row of its values
        ("slopes", "i8", ROOM),  # that of the derivatives along it
        ("stack", "i8", ROOM),
        ("scales", "f8", ROOM),
        ("kept", "f4", ROOM),
        # For each constant of a fit.
        ("nodes", "i8", MAX_CONSTANTS),
        ("owners", "i8", MAX_CONSTANTS),  # the term that it is in
        ("gram", "f8", (MAX_CONSTANTS, MAX_CONSTANTS + 4)),
        ("pivots", "f8", MAX_CONSTANTS),
        ("means", "f8", MAX_CONSTANTS),
        ("solution", "f8", MAX_CONSTANTS),
        ("terms", "i8"),  # with the constant one
        ("weakest", "i8"),
        # For each child that is advised.
        ("advice", "i8", (ADVISED, 3)),  # its node, its lottery and its part
        ("guesses", "f8", ADVISED),  # the part's coefficient
        ("guess", "f8"),
    ]
)


def new_work() -> np.ndarray:
    """An array of one record, which starts on a cache line."""
    raw = np.zeros(WORK.itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: WORK.itemsize].view(WORK)
