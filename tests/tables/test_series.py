import numpy as np
import pytest

from srlab.errors import InputError
from srlab.tables.series import MAX_ROWS, Series
from srlab.tables.series_file import read_series

NAN = np.nan


@pytest.fixture
def read(write):
    """A space ends a line."""
    return lambda text, **options: read_series(write(text.replace(" ", "\n")), **options)


def test_gaps_stay_and_rows_are_sorted(read):
    series = read("t,x,I 2,3, 0,1,7 1,,8 3,-999,9 4,5, 5,6,lost ,1,1 6,7, 7,8,")
    assert (series.time, series.states, series.symbols) == ("t", ("x", "I"), ("x", "I_"))
    assert series.t.tolist() == list(range(8))
    np.testing.assert_array_equal(series.Y.T, [[1, NAN, 3, NAN, 5, 6, 7, 8], [7, 8, NAN, 9, NAN, NAN, NAN, NAN]])
    for note in ("sorted the rows by 't'", "left out line 8, where the time", "as a code", "(found 'lost')"):
        assert note in " ".join(series.notes)


def test_what_a_plain_table_would_lose_is_kept(read):
    """A time that counts the rows, a constant, a start of 999, and a state that doubles."""
    series = read(",same,S,twice 0,5,999,1 1,5,90,1 2,5,80,2 3,5,75,4 4,5,72,8 5,5,70,16")
    assert series.time == "column1"
    assert series.Y[[0, -1]].tolist() == [[5, 999, 1], [5, 70, 16]]


@pytest.mark.parametrize("first", [["", "0", "1", "2", "3"], ["sample", "a", "b", "c", "d"]])
def test_row_numbers_and_labels_are_passed_over_for_a_plain_time(read, first):
    series = read(" ".join(map(",".join, zip(first, ["time,x", "0,4", "0.5,3", "2,2.5", "7,1"]))))
    assert (series.time, series.states) == ("time", ("x",))


def test_runs_inputs_and_totals(read):
    text = "run,day,dose,y b,0,2,1 a,0,5,3 b,1,,2 a,1,,4 lone,0,1,1 b,2,,4 ,3,1,1 Total,,9,16"
    series = read(text, group="run", inputs=["dose", "DAY"])
    assert (series.labels, series.inputs, series.states) == (("b", "a"), ("dose", "day"), ("y",))
    assert series.runs.tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_array_equal(series.U.T, [[2, NAN, NAN, 5, NAN], series.t])
    assert "left out the run 'lone'" in " ".join(series.notes)
    assert "sorted" not in " ".join(series.notes)


def test_dates_with_their_clock_times(read):
    text = "date;clock;x 01.03.2024;12:00;1,5 01.03.2024;18:00;2 02.03.2024;00:00;3 02.03.2024;12:00;4"
    for time in (None, "clock"):
        series = read(text, time=time)
        assert series.t.tolist() == [0, 6, 12, 24]
        assert "as hours since 2024-03-01 12:00" in series.notes[0]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("t,x 0,1 1,2 2,3 1,4 3,5", {}, "'t' repeats within a run: it is the same on lines 3, 5"),
        ("t,x,g 0,1,a 1,2,a 2,3,a 0,4,b 1,5,b 2,6,b", {}, "--group g takes its labels as runs"),
        ("t,x 0,1 1,2 2,3", {}, "at least 4 rows are needed, and there are 3"),
        ("t,x 0,1 1,2 2,3 3,4", {"inputs": ["x"]}, "there is no state"),
        ("t,x,y 0,1,1 1,2,2 2,3, 3,4,", {}, "the state 'y' needs at least 3 values, and has 2"),
        ("t,x,u,g 0,1,1,a 1,2,,a 0,3,,b 1,4,,b", {"inputs": ["u"], "group": "g"}, "no value in the run 'b'"),
        ("when,x,y spring,1,2 summer,5,3 autumn,2,5 winter,4,1", {}, "the first column, 'when', holds text"),
        ("d,x,y 01/02/2024,1,2 01/03/2024,2,3 01/04/2024,3,4 01/05/2024,4,5", {}, "may be day/month/year"),
        ("t,x 0,1 1,2 2,3 3,4", {"time": "t", "ignore": ["t"]}, "the time 't' is also ignored"),
        ("x,year 3,2001 1,2002 4,2003 2,2004", {}, "'x', is out of order, unlike 'year'"),
        ("t,x 0,1 1,2 2,3 3,4", {"time": "tt"}, "unknown column 'tt'"),
    ],
)
def test_refusals_name_their_cause(read, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **options)


def test_limits():
    with pytest.raises(InputError, match="13 states, and the limit is 12"):
        Series.of({f"x{place}": np.arange(5.0) for place in range(14)}, "x0")
    with pytest.raises(InputError, match="200,001 rows"):
        Series.of(dict.fromkeys("tx", np.arange(MAX_ROWS + 1.0)), "t")
