"""A file's column as the labels of groups. They stay text, as they are written: 007 is not 7, and NA is no gap."""

import shlex
from collections import Counter
from collections.abc import Sequence

import numpy as np

from srlab.tables.groups import Groups
from srlab.tables.layout import Layout
from srlab.tables.numerals import is_gap
from srlab.tables.rows import name_some

_MIDNIGHT = " 00:00:00"  # A workbook has no dates without a time.


def read_labels(layout: Layout, place: int, name: str, notes: list[str]) -> np.ndarray:
    """One for each of the layout's lines, and "" where there is none."""
    labels = np.array([*layout.columns[place], *layout.bulk.cells(place)], object)
    distinct = set(labels) - {""}
    if not layout.separator and all(label.endswith(_MIDNIGHT) for label in distinct):
        labels[:] = [label.removesuffix(_MIDNIGHT) for label in labels]
    order = np.argsort(layout.lines, kind="stable")
    if _head_blocks(labels[order]):
        is_head = labels[order] != ""
        labels[order] = labels[order][is_head][np.cumsum(is_head) - 1]
        notes.append(f"each label of {name!r} stands once, so it was carried down over the empty cells below it")
    return labels


def to_groups(name: str, place: int, labels: np.ndarray, rows: np.ndarray, notes: list[str]) -> Groups:
    """Of the rows that are kept."""
    groups = Groups.of(name, labels[rows], place)
    if len(groups.labels) == 1:
        notes.append(groups.lone_note())
    if gaps := [repr(label) for label in groups.labels if is_gap(str(label))]:
        notes.append(f"took {name_some(gaps)} in the column {name!r} as a label; if it means none, empty those cells")
    return groups


def offer(name: str, cells: Sequence[str]) -> str:
    """The end of a note on a column of text that was left out, if its few values may well be groups."""
    sizes = [size for label, size in Counter(cells).items() if label and size > 2]
    repeats = len(sizes) > 1 and 2 * sum(sizes) > len(cells)
    return f"; --group {shlex.quote(name)} fits one form to all its groups" * repeats


def _head_blocks(labels: np.ndarray) -> bool:
    """Whether each is written on the first of its rows only, as is usual in a spreadsheet."""
    heads = labels[labels != ""]
    return bool(len(heads) > 1 and labels[0] and len(set(heads)) == len(heads) <= len(labels) / 2)
