import io
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from srlab.errors import InputError
from srlab.estimator.labels import split_groups
from srlab.tables import cells
from srlab.tables.checks import checked
from srlab.tables.table import Target, read_tables


def by_row(groups):
    return [groups.labels[number] for number in groups.index]


def blocks(labels, between=""):
    rows = ["".join(f"{label},{x},{x * x + at}.5\n" for x in (1, 2, 3, 4)) for at, label in enumerate(labels)]
    return "who,x,y\n" + between.join(rows)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "7.0"],
        ["NA", "None", "-"],
        ["1", "2", "-999"],
        ["01/02/2024", "2024-02-01"],
        ["a", "A", "5%", "3"],
        ["#1", "#2"],
    ],
)
def test_labels_stay_as_they_are_written(read, labels):
    table = read(blocks(labels), group="who")
    assert by_row(table.groups) == np.repeat(labels, 4).tolist()
    assert (table.columns, table.target, table.groups.place) == (("x",), "y", 0)


def test_a_group_can_be_commented_out(read):
    table = read(blocks(["1", "#2", "3"]), group="who")
    assert table.groups.labels == ("1", "3") and "comments" in table.notes[0]


def test_a_last_column_of_numbered_groups_is_not_the_target(read):
    table = read("x,y,Batch\n1,2,1\n2,3,1\n1,4,2\n2,5,2\n", group="batch")
    assert (table.target, table.groups.name, table.groups.labels, table.groups.place) == ("y", "Batch", ("1", "2"), 2)


@pytest.mark.parametrize("between", ["\n", "who,x,y\n", "\nwho,x,y\n", "\nNext subject\n"])
def test_blocks_of_groups_are_one_table(read, between):
    table = read(blocks("abc", between), group="who")
    assert len(table.y) == 12 and not any("anew" in note or "second" in note for note in table.notes)


def test_a_group_may_be_called_like_a_statistic_and_a_summary_is_none(read):
    labels = ["Max", "weighted mean", "Total"]
    assert read(blocks(labels), group="who").groups.labels == tuple(labels)
    table = read(blocks("ab") + "Mean,2.5,8.5\n", group="who")
    assert table.groups.labels == ("a", "b") and "line 10" in table.notes[0]


def test_rows_with_no_label_and_groups_with_no_rows_are_named(read):
    table = read(blocks("ab") + ",5,6\nc,1,\n", group="who")
    assert table.groups.labels == ("a", "b")
    assert table.notes == (
        "left out 2 of 10 rows: 'y' has no number on line 11; 'who' has no label on line 10; no row is left of 'c'",
    )


def test_a_label_at_the_head_of_its_block_is_carried_down(read):
    table = read("who,x,y\na,1,2\n,2,3\n,3,5\nb,1,4\n,2,7\n", group="who")
    assert by_row(table.groups) == list("aaabb") and "carried down" in table.notes[0]


def test_one_group_is_a_note_and_one_for_each_row_an_error(read):
    assert "no constant can differ" in read(blocks("a"), group="who").notes[0]
    with pytest.raises(InputError, match="each row has a label of its own in 'who'"):
        checked(read("who,x,y\na,1,2\nb,2,3\nc,3,5\n", group="who"))


def test_a_group_of_no_weight_goes_with_its_rows(read):
    table = checked(read("who,x,w,y\na,1,0,2\nb,2,1,3\nb,3,1,5\nc,1,1,1\n", group="who", weights="w"))
    assert table.groups.labels == ("b", "c") and table.groups.index.tolist() == [0, 0, 1]


def test_text_with_few_values_is_offered_as_groups(read):
    assert "--group who " in read(blocks("ab")).notes[0]
    assert "--group" not in read("who,x,y\na,1,2\nb,2,3\nc,3,5\n").notes[0]


@pytest.mark.parametrize(("other", "role"), [("target", "target"), ("sigma", "sigma column")])
def test_the_groups_column_has_no_other_role(read, other, role):
    with pytest.raises(InputError, match=f"both the {role} and the column of groups"):
        read(blocks("12"), group="who", **{other: "who"})


def test_dates_in_a_workbook_are_labels_with_no_clock(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("day", "x", "y"), *((datetime(2024, 3, day), x, x * day) for day in (1, 2) for x in (1, 2, 3))]:
        book.active.append(row)
    book.save(file)
    assert read(file.getvalue(), group="day").groups.labels == ("2024-03-01", "2024-03-02")


@pytest.mark.parametrize("labels", [["007", "7", "7.0", "", "NA"], ["a", "b c", "NA", "", "d,e"]])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_labels_of_a_long_file(write, labels, form):
    frame = pd.DataFrame({"x": np.arange(4500), "y": np.arange(4500) % 7, "who": labels * 900})
    path = write(frame.to_csv(index=False) if form == "csv" else frame.to_parquet())
    assert len(cells.read_cells(path).bulk.lines) > 1000
    (table,), kept = read_tables(path, [Target()], group="who"), frame[frame.who != ""]
    assert by_row(table.groups) == kept.who.tolist() and table.X[:, 0].tolist() == kept.x.tolist()


def test_each_target_keeps_its_own_rows_and_errors(write):
    path = write("x,a,b,±,c,dc\n1,2,3,0.1,4,0.5\n2,,5,0.2,6,0.6\n3,4,,,8,0.7\n")
    a, b, c = read_tables(path, [Target("a"), Target("b"), Target("c", sigma="dc")])
    assert [table.X.T.tolist() for table in (a, b, c)] == [[[1, 3]], [[1, 2]], [[1, 2, 3]]]
    assert (a.sigma, b.sigma.tolist(), c.sigma.tolist()) == (None, [0.1, 0.2], [0.5, 0.6, 0.7])
    with pytest.raises(InputError, match="given twice"):
        read_tables(path, [Target("a"), Target("A")])


DAYS = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-01"])


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        (np.array([7, 3, 7]), (7, 3)),
        (np.array([["b"], ["a"], ["b"]]), ("b", "a")),
        ([("a", 1), ("a", 2), ("a", 1)], (("a", 1), ("a", 2))),
        (pd.Series([("a", 1), ("a", 2), ("a", 1)]), (("a", 1), ("a", 2))),
        (pd.Categorical(["b", "a", "b"], ["a", "b", "unused"]), ("b", "a")),
        (pd.Series([2, 1, 2], dtype="Int64"), (2, 1)),
        (DAYS.to_numpy(), tuple(DAYS[:2])),
        ([1, "a", 1], (1, "a")),
    ],
)
def test_labels_in_python_are_kept_as_given(given, labels):
    _, groups = split_groups(np.eye(3), given, None)
    assert groups.labels == labels and groups.index.tolist() == [0, 1, 0]
    assert list(map(type, groups.labels)) == list(map(type, labels))


def test_a_column_of_labels_is_taken_out_of_x():
    X = pd.DataFrame({"state": list("aba"), "x": [1.0, 2, 3]})
    for given, bracketed in [("state", None), (None, "state"), (X["state"], None), (list("aba"), "state")]:
        rest, groups = split_groups(X, given, bracketed)
        assert (list(rest), groups.name, groups.place) == (["x"], "state", 0)
    assert list(split_groups(X[["x"]], X["x"] > 1, None)[0]) == ["x"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["a", None, "a"], "no label on row 1"),
        (np.array([1, 2, np.nan]), "no label on row 2"),
        ([1, "1", 1], "read alike"),
        ([[1], [2], [1]], "hashable"),
        (np.eye(3), "one label for each row"),
        ("state", "X has no column 'state'"),
    ],
)
def test_faulty_labels_in_python(given, message):
    with pytest.raises(InputError, match=message):
        split_groups(np.eye(3), given, None)
