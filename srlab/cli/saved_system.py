"""What `srlab predict` and `srlab export` do with differential equations. It is imported only for those."""

import argparse
from typing import Any

import numpy as np

from srlab.errors import InputError
from srlab.export import system_formats
from srlab.export.saved_system import model_in
from srlab.options import unknown
from srlab.results.system_forecast import driving, forecast
from srlab.results.system_text import pick, state_names
from srlab.tables.cells import naming
from srlab.tables.groups import Groups
from srlab.tables.new_rows import read_columns


def integrated(
    content: dict[str, Any], args: argparse.Namespace, notes: list[str]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """A column for each state, and the warnings."""
    _refuse(args, "target", "intervals", "invert")
    model = model_in(content, args.model)
    system, time, names = pick(model, args.pick), str(model.time.name), state_names(model)
    measured = [state.name for state in model.states if state.name]
    wanted, hidden = [time, *measured, *driving(model, system)], [name for name in names if name not in measured]
    scales = {v.name: v.scale for v in (model.time, *model.states, *model.inputs) if v.name and v.scale}
    sparse = [*measured, *filter(None, [model.group])]
    given = read_columns(args.table, wanted, scales, args.sheet, hidden, model.group, sparse)
    columns, groups = dict(zip([*wanted, *hidden], given.X.T)), None
    if (given.labels != "").any():
        groups, columns[time] = (
            Groups.of(str(model.group), given.labels),
            np.where(given.labels == "", np.nan, columns[time]),
        )
    with naming(args.table):
        found = forecast(model, system, columns[time], columns, groups, given.lines)
    notes += given.notes + found.notes
    return dict(zip(names, found.states.T)), found.warnings


def exported(content: dict[str, Any], args: argparse.Namespace) -> str:
    _refuse(args, "target")
    model = model_in(content, args.model)
    system = pick(model, args.pick)
    if args.format in ("numpy", "scipy"):
        if args.group is not None and args.group not in model.labels:
            raise unknown("run", args.group, model.labels)
        return system_formats.scipy_source(model, system, 0 if args.group is None else model.labels.index(args.group))
    if args.format not in ("sympy", "latex"):
        raise InputError(f"differential equations cannot be written as {args.format}; there are sympy, latex and scipy")
    if args.group is not None:
        raise InputError("all runs have the same equations, so --group only picks the start in the code for scipy")
    if args.format == "latex":
        return system_formats.latex(model, system, named=args.named)
    return system_formats.sympy_text(model, system)


def _refuse(args: argparse.Namespace, *flags: str) -> None:
    for flag in flags:
        if getattr(args, flag) is not None:
            raise InputError(f"--{flag} is for a formula, but {args.model} holds differential equations")
