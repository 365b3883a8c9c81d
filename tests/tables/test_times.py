import io
from datetime import datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from srlab.errors import InputError
from srlab.tables.new_rows import read_columns
from srlab.tables.scales import PERCENT

DAYS = [0, 5, 17, 31, 45, 320]
DATES = pd.Timestamp("2024-03-01") + pd.to_timedelta(DAYS, "D")


def table(cells, header="when"):
    return f"{header},y\n" + "".join(f'"{cell}",{row**2}\n' for row, cell in enumerate(cells))


def counted(found):
    return found.X.ravel().tolist(), str(found.scales[found.columns[0]])


@pytest.mark.parametrize(
    "form",
    [
        *[
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d.%m.%Y",
            "%d.%m.%y",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%m/%d/%y",
            "%d-%b-%y",
            "%d%b%Y",
            "%Y年%m月%d日",
        ],
        *["%d %B %Y", "%B %d, %Y", "%a, %d %b %Y", "%A %d/%m/%Y", "%Y-%b-%d", "%y-%m-%d"],
    ],
)
def test_dates_count_days_from_the_first(read, form):
    assert counted(read(table(DATES.strftime(form)))) == (DAYS, "days since 2024-03-01")


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M:%S,%f", "%Y%m%dT%H%M%S", "%c"],
)
def test_dates_with_clock_times(read, form):
    moments = pd.Timestamp("2024-03-13 11:30") + pd.to_timedelta(DAYS, "h")
    assert counted(read(table(moments.strftime(form)))) == (np.divide(DAYS, 24).tolist(), "days since 2024-03-13 11:30")


@pytest.mark.parametrize(
    ("cells", "values", "scale"),
    [
        ("1. März 2024|2. Mai 2024|3 déc. 2024", [0, 62, 277], "days since 2024-03-01"),
        ("March 1st, 2024|Sept 2nd, 2024", [0, 185], "days since 2024-03-01"),
        ("2024-01|2024-02|2024-03", [0, 31, 60], "days since 2024-01-01"),
        ("Jan 2024|Feb 2024", [0, 31], "days since 2024-01-01"),
        ("2024-Q1|2024-Q2", [0, 91], "days since 2024-01-01"),
        ("2024-03-09|2024-03-01", [8, 0], "days since 2024-03-01"),
        ("01/03/2024|06/03/2024|11/03/2024|04/04/2024|09/04/2024", [0, 5, 10, 34, 39], "days since 2024-03-01"),
        ("2024-03-31T01:30+01:00|2024-03-31T03:30+02:00", [0, 60], "minutes since 2024-03-31 01:30+01:00"),
        ("2024-03-10 01:30 EST|2024-03-10 03:30 EDT", [0, 60], "minutes since 2024-03-10 01:30-05:00"),
        ("2024-03-01T00:00:00Z|2024-03-01T00:00:00.001Z", [0, 0.001], "seconds since 2024-03-01 00:00+00:00"),
        ("2024-03-01 10:00 +0100 CET|2024-03-01T09:30+00:00[UTC]", [0, 30], "minutes since 2024-03-01 10:00+01:00"),
        ("01/Mar/2024:10:00:00|2024:03:01 10:30:00|11:00 1.3.2024", [0, 30, 60], "minutes since 2024-03-01 10:00"),
        ("09:00|9:10|11:50", [0, 10, 170], "minutes since 09:00"),
        ("11:30 AM|12:00 PM|1 pm", [0, 30, 90], "minutes since 11:30"),
        ("23:30|23:50|00:10|01:00", [0, 20, 40, 90], "minutes since 23:30"),
        ("01:00|00:10|23:50|23:30", [90, 40, 20, 0], "minutes since 23:30"),
        ("00:10|23:30|01:00|23:50", [40, 0, 90, 20], "minutes since 23:30"),
        ("12:00|20:00|04:00|12:00|20:00", [0, 8, 16, 24, 32], "hours since 12:00"),
        ("09:00|10:00|09:00|10:00", [0, 60, 0, 60], "minutes since 09:00"),
        ("0:00:30|0:01:00|0:02:00", [30, 60, 120], "seconds"),
        ("12:00|24:00|36:30|100:00", [12, 24, 36.5, 100], "hours"),
        ("1:30.5|2:00.25", [90.5, 120.25], "seconds"),
        ("0 days 12:00:00|1 day, 0:00:00|-1 days +23:00:00", [12, 24, -1], "hours"),
        ("PT30M|PT1H30M|PT2H", [30, 90, 120], "minutes"),
        ("0|30 s|2 min|1h 30m|2h15", [0, 0.5, 2, 90, 135], "minutes"),
    ],
)
def test_other_ways_to_write_a_time(read, cells, values, scale):
    assert counted(read(table(cells.split("|")))) == (values, scale)


@pytest.mark.parametrize(
    ("header", "cells", "values", "scale"),
    [
        ("time", ["1:10", "1:20"], [0, 10], "minutes since 01:10"),
        ("start_date", [20240229, 20240301], [0, 1], "days since 2024-02-29"),
        ("elapsed", ["2:00", "2:30"], [120, 150], "minutes"),
        ("t (mm:ss)", ["2:00", "2:30"], [120, 150], "seconds"),
    ],
)
def test_a_header_says_what_its_cells_are(read, header, cells, values, scale):
    assert counted(read(table(cells, header))) == (values, scale)


@pytest.mark.parametrize("cells", [[45352, 45353], ["30 s", "60 s"], ["5 pm", "7 pm"], [20240229, 20240301]])
def test_numbers_stay_numbers(read, cells):
    assert read(table(cells)).scales == {}


def test_ratios_are_no_times_and_digits_no_dates_unless_the_header_says_so(read):
    with pytest.raises(InputError, match="'dilution', which may hold ratios, such as 1:10; write them as numbers"):
        read(table(["1:10", "1:20", "1:30"], "dilution"))
    assert "if they are dates, put the word date in its name" in read(table([20240229, 20240301], "t")).notes[0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("01/02/2024|01/03/2024", "01/02/2024, which may be day/month/year or month/day/year"),
        ("13/02/2024|02/14/2024", "some dates with the day first and some with the month first"),
        ("2024-03-01 09:00Z|2024-03-01 10:00", "has a time zone in"),
        ("2024-03-01 09:00+99:00|2024-03-01 10:00+99:00", "holds text"),
        ("2024-02-30|2024-13-01", "holds text"),
    ],
)
def test_doubtful_dates_are_not_guessed(read, cells, cause):
    with pytest.raises(InputError, match=cause):
        read(table(cells.split("|")))


def test_a_date_is_never_the_default_target_and_a_wrong_one_costs_its_row(read):
    found = read("y,when\n1,2024-03-01\n2,2024-02-30\n3,\n4,2024-03-04\n5,9999-12-31\n6,2024-03-06\n7,2024-03-07\n")
    assert (found.target, found.X.ravel().tolist()) == ("y", [0, 3, 5, 6])
    assert "'when' has no number on lines 3, 4, 6" in found.notes[0] and "as days since 2024-03-01" in found.notes[1]


@pytest.mark.parametrize("separator", ", ")
def test_a_date_and_its_clock_time_are_one_input(read, write, separator):
    text = "day,time,y\n2024-03-01,23:00,1\n2024-03-02,01:00,2\n2024-03-03,01:00,4\n".replace(",", separator)
    found = read(text)
    assert counted(found) == ([0, 2, 26], "hours since 2024-03-01 23:00")
    assert read_columns(write(text), ["day"], found.scales)[0].tolist() == found.X.tolist()
    with pytest.raises(InputError, match="needs its clock times"):
        read_columns(write("day\n2024-03-02\n"), ["day"], found.scales)


def test_a_space_may_stand_inside_a_time_and_between_the_columns(read):
    assert counted(read("time y\n2024-03-01 09:00 1\n2024-03-01 09:30 4\n")) == (
        [0, 30],
        "minutes since 2024-03-01 09:00",
    )


@pytest.mark.parametrize("rows", [6, 4100])
@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_what_pandas_writes(read, rows, form, zone):
    steps = pd.to_timedelta(np.arange(rows) * 36, "h")
    frame = pd.DataFrame({"lag": steps, "y": np.arange(rows) / 7}, pd.Timestamp("2024-03-28", tz=zone) + steps)
    found = read(getattr(frame, f"to_{form}")())
    assert found.X.tolist() == [[1.5 * row] * 2 for row in range(rows)]
    assert str(found.scales[found.columns[form == "parquet"]]).startswith("days since 2024-03-28")


@pytest.mark.parametrize(
    ("cells", "shown", "values", "scale"),
    [
        ([datetime(2024, 3, 1), datetime(2024, 3, 9)], "mm/dd/yy", [0, 8], "days since 2024-03-01"),
        ([time(23, 30), time(0, 30)], "h:mm", [0, 60], "minutes since 23:30"),
        ([0.75, 1.0, 1.25], "h:mm", [18, 24, 30], "hours"),
        ([timedelta(hours=20), timedelta(hours=30)], "[h]:mm", [20, 30], "hours"),
        ([0.05, 0.1], "0%", [0.05, 0.1], str(PERCENT)),
    ],
)
def test_a_workbooks_cells(read, cells, shown, values, scale):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["when", "y"])
    for row, cell in enumerate(cells, 2):
        book.active.append([cell, row])
        book.active.cell(row, 1).number_format = shown
    book.save(content)
    assert counted(read(content.getvalue())) == (values, scale)


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        ("2024-03-01|2024-03-20", "5 April 2024|2024-02-29 12:00", [35, -0.5]),
        ("2024-03-01|2024-03-20", "20240302", [1]),
        ("01/03/2024|20/03/2024", "05/04/2024", [35]),
        ("03/01/2024|03/20/2024", "04/05/2024", [35]),
        ("2024-03-01T12:00+01:00|2024-03-01T13:00+01:00", "2024-03-01T12:00Z", [60]),
        ("2024-03-01T12:00+01:00|2024-03-01T13:00+01:00", "2024-03-01 12:30", [30]),
        ("09:00|11:50", "08:50|23:00|10:00", [-10, 840, 60]),
        ("22:00|01:00", "00:30|21:00|02:00", [150, -60, 240]),
        ("0:10|1:00", "0:05|25:00", [5, 1500]),
        ("5%|10%", "20%", [0.2]),
        ("5%|10%", "0.2", [0.2]),
    ],
)
def test_new_rows_are_read_on_the_models_scale(read, write, fitted, new, expected):
    scales = read(table(fitted.split("|"))).scales
    assert read_columns(write("when\n" + new.replace("|", "\n")), ["when"], scales)[0].ravel().tolist() == expected


@pytest.mark.parametrize(
    ("fitted", "new", "cause"),
    [
        ("2024-03-01|2024-03-20", "05/04/2024", "may be day/month/year"),
        ("2024-03-01|2024-03-20", "12", "plain numbers, .* days since 2024-03-01"),
        ("2024-03-01|2024-03-20", "09:00", "holds clock times, but the model was fitted to dates"),
        ("1|2", "2024-03-01", "fitted to numbers"),
    ],
)
def test_new_rows_of_another_kind_are_refused(read, write, fitted, new, cause):
    scales = read(table(fitted.split("|"))).scales
    with pytest.raises(InputError, match=cause):
        read_columns(write(f"when\n{new}\n"), ["when"], scales)
