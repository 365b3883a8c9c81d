"""The estimator's `groups`: a label for each row, or the name of the column of X that holds them."""

import sys
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from srlab.errors import InputError
from srlab.tables.checks import refuse
from srlab.tables.groups import Groups
from srlab.tables.names import find_column
from srlab.tables.table import Table


def split_groups(X: Any, given: Any, bracketed: str | None) -> tuple[Any, Groups | None]:
    """X without the column of the labels, and the groups. `bracketed` is the `state` of a formula's `Vm[state]`."""
    if given is None and bracketed is None:
        return X, None
    names = list(map(str, X.columns)) if isinstance(X, pd.DataFrame) else []
    if given is None or isinstance(given, str):
        wanted = str(bracketed) if given is None else given
        try:
            name = find_column(wanted, names)
        except InputError as error:
            cause = error if names else f"X has no column {wanted!r}"
            raise InputError(f"{cause}; or give a label for each row as groups=") from error
        labels = as_labels(X.iloc[:, names.index(name)])
    else:
        name, labels = bracketed or str(getattr(given, "name", None) or "group"), as_labels(given)
        if name in names and labels != X.iloc[:, names.index(name)].tolist():  # such as pd.cut(X["age"], 3)
            if bracketed:
                raise InputError(f"groups are not the labels in the column {name!r} of X; give only one of the two")
            name = f"{name} group"
    if name not in names:
        return X, _grouped(name, labels, sys.maxsize)
    return X.iloc[:, np.arange(len(names)) != names.index(name)], _grouped(name, labels, names.index(name))


def labelled(table: Table, groups: Groups | None) -> Table:
    """Labels that came apart from X count as a column after its last."""
    if groups is None:
        return table
    if len(groups.index) != len(table.y):
        raise InputError(f"groups must have one label for each of the {len(table.y)} rows, not {len(groups.index)}")
    if len(groups.labels) == 1:
        warnings.warn(groups.lone_note(), stacklevel=3)
    place = min(groups.place, len(table.columns))
    others = table.headers or table.columns
    headers = (*others[:place], groups.name, *others[place:])
    return replace(table, groups=replace(groups, place=place), headers=headers)


def as_labels(given: Any) -> list[Hashable]:
    """Python's own values in place of NumPy's, which compare equal to them."""
    if not isinstance(given, Sequence) or isinstance(given, str):
        values = np.asarray(given, object if hasattr(given, "isna") else None)
        if values.ndim == 0 or values.size != len(values):
            raise InputError(f"groups must be one label for each row, or a column's name, not {str(given)[:60]!r}")
        given = pd.Series(values.ravel(), dtype=values.dtype if values.dtype.kind in "OMm" else object).tolist()
    return [label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label for label in given]


def _grouped(name: str, labels: list[Hashable], place: int) -> Groups:
    refuse(pd.Series(labels, dtype=object).isna().to_numpy(), None, f"{name!r} has no label")
    try:
        groups = Groups.of(name, labels, place)
    except TypeError as error:
        raise InputError(f"a label of a group must be text, a number or otherwise hashable: {error}") from error
    by_text: dict[str, Hashable] = {}
    for label in groups.labels:
        if by_text.setdefault(str(label), label) is not label:
            raise InputError(f"the labels {by_text[str(label)]!r} and {label!r} read alike; give them one type")
    return groups
