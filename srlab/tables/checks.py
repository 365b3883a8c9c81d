"""What comes with a table's rows must suit them: weights, trials, groups and the inputs' standard deviations."""

import numpy as np

from srlab.errors import InputError
from srlab.tables.rows import name_lines
from srlab.tables.table import Table


def refuse(faulty: np.ndarray, lines: np.ndarray | None, fault: str) -> None:
    """Raises an error that names these rows, if there are any."""
    if faulty.any():
        raise InputError(f"{fault} on {name_rows(faulty, lines)}")


def name_rows(chosen: np.ndarray, lines: np.ndarray | None) -> str:
    """By their lines in the file or, if there is none, by their index."""
    if lines is None:
        return name_lines(np.flatnonzero(chosen).tolist()).replace("line", "row")
    return name_lines(np.sort(lines[chosen]).tolist())


def are_counts(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values == np.rint(values)) & (values < 2**53)


def checked(table: Table) -> Table:
    """Without the rows that say nothing: those of no weight, or of no trials."""
    lines, kept = table.lines, np.ones(len(table.y), bool)
    others = {"sigma": table.sigma, "weights": table.weights, "trials": table.trials}
    given = [name for name, values in others.items() if values is not None]
    if table.input_sigmas and table.sigma is None:
        given.append("the errors of an input")
    if len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} each say how sure a row is; give only one of them")
    for place, sigma in table.input_sigmas.items():
        refuse(~_are_sizes(sigma), lines, f"the sigma of {table.columns[place]!r} is negative or no number")
    if table.weights is not None:
        refuse(~_are_sizes(table.weights), lines, "the weight is negative or no number")
        kept = table.weights > 0
    if table.trials is not None:
        refuse(~are_counts(table.trials), lines, "the number of trials is negative or no whole number")
        refuse(~are_counts(table.y), lines, f"{table.target!r} counts successes, but is negative or no whole number")
        refuse(table.y > table.trials, lines, f"{table.target!r} has more successes than there are trials")
        kept = table.trials > 0
    if not kept.any():
        raise InputError(f"the {given[0]} are all zero")
    table = table if kept.all() else table.on_rows(kept)
    if table.groups and len(table.groups.labels) == len(table.y) > 1:
        raise InputError(
            f"each row has a label of its own in {table.groups.name!r}, so no group shows a curve; "
            "groups need a column whose labels repeat"
        )
    return table


def _are_sizes(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values >= 0)
