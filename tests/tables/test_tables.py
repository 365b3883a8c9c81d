import bz2
import gzip
import io
import lzma
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow
import pytest

from srlab.errors import InputError
from srlab.tables import cells
from srlab.tables.new_rows import read_columns
from srlab.tables.table import read_table

CLEAN = "T (°C),load,y\n-1.5,1200,0.25\n2.25,35,4\n3,14000,0.001\n"
VALUES = [[-1.5, 1200, 0.25], [2.25, 35, 4], [3, 14000, 0.001]]


def values(table):
    return np.column_stack([table.X, table.y]).tolist()


def saved(method, **options):
    buffer = io.BytesIO()
    getattr(pd.read_csv(io.StringIO(CLEAN)), method)(buffer, **options)
    return buffer.getvalue()


FORMS = {
    "clean": lambda: CLEAN,
    "decimal commas": lambda: CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda: 'T (°C),load,y\n"-1,5",1200,"0,25"\n"2,25",35,4\n3,14000,"0,001"\n',
    "grouped thousands": lambda: CLEAN.replace("1200", '"1,200"').replace("14000", '"14,000"'),
    "German thousands": lambda: "T (°C);load;y\n-1,5;1.200;0,25\n2,25;35;4\n3;14.000;0,001\n",
    "tabs": lambda: CLEAN.replace(",", "\t"),
    "spaces": lambda: CLEAN.replace(",", " "),
    "spaces and decimal commas": lambda: CLEAN.replace(",", "   ").replace(".", ","),
    "Markdown": lambda: CLEAN.replace("y\n", "y\n---,---,---\n").replace(",", " | "),
    "byte-order mark": lambda: CLEAN.encode("utf-8-sig"),
    "UTF-16": lambda: CLEAN.encode("utf-16"),
    "Windows": lambda: CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda: CLEAN.replace("\n", "\r"),
    "titles": lambda: "Run 3, 2024\nRate,100\nCreep test,,\n\n" + CLEAN,
    "comments and empty rows": lambda: '# 5" rod\n' + CLEAN.replace("2.25", "\n,,\n# 9,9,9\n2.25"),
    "header as a comment": lambda: "# made today\n# " + CLEAN.replace(",", " "),
    "row of units": lambda: CLEAN.replace("T (°C),load,y", "T,load,y\n°C,-,-"),
    "units given twice": lambda: CLEAN.replace("y\n", "y\n°C,-,-\n"),
    "prose above": lambda: "Data: 1 response\n  b1 = 500 250\n\nData:  " + CLEAN.replace(",", "    "),
    "totals": lambda: CLEAN + "Total,15235,4.251\n",
    "statistics": lambda: "id," + CLEAN.replace("\n", "\nrun,").removesuffix("run,") + "Avg,1,2,3\nSD,1,2,3\nSEM,1,2,3",
    "R's row numbers": lambda: '"T (°C)" "load" "y"\n"1" -1.5 1200 0.25\n"2" 2.25 35 4\n"3" 3 14000 0.001\n',
    "printed DataFrame": lambda: pd.read_csv(io.StringIO(CLEAN)).to_string(),
    "typeset numbers": lambda: CLEAN.replace("-1.5", "−1.5").replace("0.001", "1×10^-3").replace("35", "3.5D+01"),
    "ledger": lambda: CLEAN.replace("-1.5", "(1.5)"),
    "units in cells": lambda: "T (°C),load,y\n-1.5,1200 kg,25%\n2.25,35 kg,400%\n3,14000 kg,0.1%\n",
    "pandas index": lambda: saved("to_csv"),
    "xlsx": lambda: saved("to_excel", startrow=2, startcol=1, index=False),
    "gzip": lambda: gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": lambda: bz2.compress(CLEAN.encode()),
    "xz": lambda: lzma.compress(saved("to_excel")),
    "lzma": lambda: lzma.compress(CLEAN.encode(), lzma.FORMAT_ALONE),
    "zip": lambda: saved("to_csv", compression="zip"),
    "tar.gz": lambda: gzip.compress(saved("to_csv", compression={"method": "tar", "archive_name": "a.csv"})),
    "Zstandard": lambda: pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True),
    "LZ4": lambda: pyarrow.compress(CLEAN.encode(), "lz4", asbytes=True),
    "Parquet": lambda: saved("to_parquet"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(read, form):
    table = read(FORMS[form]())
    assert values(table) == VALUES
    assert (table.columns, table.symbols, table.target) == (("T (°C)", "load"), ("T", "load"), "y")


def test_random_tables_come_back_to_the_last_digit(read):
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape = rng.integers(2, [9, 6])
        numbers = rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, size=shape[1])
        separator, mark = rng.choice([",.", ";.", ";,", "\t.", "\t,", " .", " ,"])
        rows = [[f"µ{i}" for i in range(shape[1])]] * rng.integers(2)
        rows += [[str(number).replace(".", mark) for number in row] for row in numbers]
        text = rng.choice(["", "# note\n", "Title\n\n"]) + rng.choice(["\n", "\r\n"]).join(map(separator.join, rows))
        assert values(read(text.encode(rng.choice(["utf-8", "utf-16", "cp1252"])))) == numbers.tolist(), text


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert values(read_table("-")) == VALUES


def test_no_header(read):
    table = read("1,\n2,4\n3,9\n4,16\n")
    assert values(table) == [[2, 4], [3, 9], [4, 16]]
    assert (table.columns, table.target) == (("column1",), "column2")
    assert "no header" in table.notes[0]


def test_names_may_be_numbers_or_repeat(read):
    assert read("t,2020,2021\n1,2,3\n4,5,6\n").columns == ("t", "2020")
    assert read("a,a,y\n1,2,3\n4,5,6\n").columns == ("a", "a 2")


def test_sodium_is_a_name_and_no_gap(read):
    table = read("Na,K\n1,2\n3,4\n")
    assert (table.columns, table.target) == (("Na",), "K")


@pytest.mark.parametrize("units", ["Mpc,km/s", "sec,degC", "mM,AU", "Volts,Amps"])
def test_a_row_of_units_does_not_replace_the_names(read, units):
    table = read(f"x,y\n{units}\n1,2\n3,4\n")
    assert [*table.columns, table.target] == [f"{name} ({unit})" for name, unit in zip("xy", units.split(","))]


def test_of_two_rows_that_could_be_the_header_the_one_taken_is_named(read):
    assert read("x,y\nfailed,broken\n1,2\n3,4\n").notes == (
        "took the columns' names from line 2, and line 1 as a title",
    )


def test_a_rule_between_bars_is_no_row(read):
    table = read("| x | y |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n")
    assert (values(table), table.notes) == ([[1, 2], [3, 4]], ())


@pytest.mark.parametrize("label", ["Std 3", "Standard C", "Min Li"])
def test_a_sample_is_no_summary_for_its_first_word(read, label):
    assert values(read(f"id,x,y\nblank,1,2\nStd 2,3,4\n{label},5,6\nStd. Dev.,2,2\n")) == [[1, 2], [3, 4], [5, 6]]


def test_zero_needs_no_unit(read):
    assert values(read("x,y\n0,1\n5%,2\n10%,3\n")) == [[0, 1], [0.05, 2], [0.1, 3]]


def test_text_and_blank_columns_are_left_out_by_name(read):
    table = read("id,day,x,blank,y,remark\n1_1,2024-01-05,1,,2,ok\n1_2,2024-01-05,3,,4,\n1_3,2024-01-05,5,,6,\n")
    assert values(table) == [[1, 2], [3, 4], [5, 6]]
    assert [note.split("'")[1] for note in table.notes] == ["id", "day", "blank", "remark"]


@pytest.mark.parametrize("line", [2, 4])
@pytest.mark.parametrize("cell", ["", "NA", "inf", "#DIV/0!", "#N/A", "about 7", "1e999"])
def test_a_gap_or_a_stray_word_costs_its_row_and_not_its_column(read, cell, line):
    rows = ["x,z,y", "1,2,3", "4,5,6", "7,8,9"]
    rows.insert(line - 1, f"{cell},0,0")
    table = read("\n".join(rows))
    assert values(table) == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert f"left out 1 of 4 rows: 'x' has no number on line {line}" in table.notes[0]


def test_a_first_row_with_labels_alone_is_no_header(read):
    table = read("who,day,x,y\nAda,Monday,NA,\nBo,Friday,1,2\nCy,Sunday,3,4\n")
    assert (table.columns, values(table)) == (("x",), [[1, 2], [3, 4]])


def test_a_short_row_between_spaces_is_not_shifted(read):
    assert values(read("x y note\n1 2 a\n  7 b\n3 4 c\n5 6 d\n")) == [[1, 2], [3, 4], [5, 6]]


def test_target_and_ignore_forgive_case_and_units(read):
    table = read(CLEAN.replace("35", ""), target="t", ignore=["LOAD"])
    assert (table.target, table.columns, table.y.tolist()) == ("T (°C)", ("y",), [-1.5, 2.25, 3])


def test_a_doubtful_point_between_semicolons_is_reported(read):
    table = read("x;y\n1.234;1\n2.500;2\n")
    assert table.X.ravel().tolist() == [1.234, 2.5]
    assert "read 1.234 in the column 'x' (line 2) as 1.234" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "choices", "cause"),
    [
        ("", {}, "empty"),
        ("x,y\n", {}, "no row with two numbers"),
        ("y\n1\n2\n", {}, "at least one other column"),
        ("x,y\n1,2\n", {}, "at least 2 complete rows"),
        ("x;y\n1,234;1\n2,500;2\n", {}, "1,234 in the column 'x' .line 2. may have a decimal comma"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "line 2 has 4 cells"),
        ("R,y\n1k,1\n470,2\n10k,3\n", {}, "470 in the column 'R' .line 3. has no unit"),
        ("t,y\nearly,1\nlate,2\n", {}, "line 2 holds 'early', '1'"),
        (CLEAN, {"sheet": "data"}, "no workbook"),
        ("wire length load\n1 2\n3 4\n", {}, "one name to each"),
        ('x,y\n1,2\n3,4\n5,"6\n7,8\n', {}, "line 4 .* never closed"),
        (CLEAN, {"target": "lod"}, "Did you mean 'load'"),
        (CLEAN, {"ignore": ["z"]}, "unknown column 'z'"),
        (CLEAN, {"target": "y", "ignore": ["Y"]}, "also ignored"),
        ("ab,AB,y\n1,2,3\n4,5,6\n", {"target": "Ab"}, "could be any"),
        ("n,x,y\na,2,3\nb,5,6\n", {"target": "n"}, "holds text"),
        (b"PK\x03\x04 cut off", {}, "not a readable xlsx"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "not a readable gzip"),
        (b"\xd0\xcf\x11\xe0", {}, "save it as xlsx"),
        (bytes(range(256)), {}, "text"),
        ("1," * 3000, {}, "2,000 columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_cause(read, content, choices, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **choices)


@pytest.mark.parametrize("limit", ["source.MAX_BYTES", "rows.MAX_CELLS"])
def test_limits_on_size(read, monkeypatch, limit):
    monkeypatch.setattr(f"srlab.tables.{limit}", 8)
    with pytest.raises(InputError, match="more than 8"):
        read(CLEAN)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: cannot open it"):
        read_table(tmp_path / "gone.csv")


def test_sigma_is_set_apart_and_must_be_above_zero(read):
    table = read("x,y,dy\n1,2,0.1\n3,4,\n5,6,0.3\n", sigma="DY")
    assert (values(table), table.sigma.tolist(), table.target) == ([[1, 2], [5, 6]], [0.1, 0.3], "y")
    with pytest.raises(InputError, match="'dy' is not above zero on line 3"):
        read("x,y,dy\n1,2,0.1\n3,4,0\n", sigma="dy")


def long_table(rng):
    """Lines of cells: a header, then numbers with a few faults among them."""
    separator, mark = rng.choice([",.", ";.", ";,", "\t.", " .", " ,"])
    rows = [[f"{number:.9g}".replace(".", mark) for number in row] for row in rng.normal(size=(400, 3))]
    label = rng.integers(-3, 4)
    for row in rows if label >= 0 else ():
        row.insert(label, "Gefäß")
    names = [f"c{place}" for place in range(len(rows[0]))]
    for row in rng.choice(len(rows), rng.integers(6), replace=False):
        place = rng.integers(len(names))
        rows[row][place] = rng.choice(["", "NA", "inf", "broken", "−2", "1_2", "True", "#N/A", "3kg"])
        rows[row] = [rows[row], rows[row], [], ["# note", *names[1:]], rows[row][:2]][rng.integers(5)]
    rows += [["Total", "1", "2"]] * rng.integers(2)
    rows[250:250] = [[], [["Mean", *["1"] * (len(names) - 1)]], [names], [[], ["p", "q"]]][rng.integers(4)]
    return rng.choice(["\n", "\r\n"]).join(map(separator.join, [["Title"], names, *rows])) + rng.choice(["", "\n"])


def test_reading_in_bulk_gives_what_reading_cell_by_cell_does(read, monkeypatch, tmp_path):
    monkeypatch.setattr("srlab.tables.text.SAMPLE", 50)
    monkeypatch.setattr("srlab.tables.text.CHUNK", 64)
    rng, in_bulk = np.random.default_rng(0), 0
    for _ in range(60):
        text = long_table(rng).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), "replace")
        monkeypatch.setattr("srlab.tables.text.HEAD", 1000)
        slow = read(text)
        monkeypatch.setattr("srlab.tables.text.HEAD", 100)
        quick = read(text)
        np.testing.assert_allclose(values(quick), values(slow), rtol=1e-14, err_msg=text)
        assert (quick.columns, quick.notes) == (slow.columns, slow.notes), text
        in_bulk += len(cells.read_cells(tmp_path / "table").bulk.lines) > 150
    assert in_bulk > 40


def test_a_long_parquet_file(read):
    frame = pd.DataFrame({"who": "Ada", "x": np.arange(5000), "y": np.arange(5000) / 7})
    frame.loc[4500, "y"] = np.nan
    table = read(frame.to_parquet())
    assert values(table) == frame.dropna()[["x", "y"]].to_numpy().tolist()
    assert "'who'" in table.notes[0] and "line 4501" in table.notes[1]


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        ("x\n1\n\nNA\n3\n", ["x"], [[1], [np.nan], [np.nan], [3]]),
        ('x\r\n\r\n1\r\n""\r\n3\r\n\r\n', ["x"], [[np.nan], [1], [np.nan], [3], [np.nan]]),
        ("x\n<0.01\n2\n-999\n999\n", ["x"], [[np.nan], [2], [np.nan], [999]]),
        ("id,x\na,1\nb,3\nMean,2\nc,5\nTotal,9\n", ["x"], [[1], [3], [np.nan], [5]]),
        ("0,1\n2,3\n", ["0"], [[2]]),
        ("0,1\n2,3\n", ["column1"], [[0], [2]]),
        ("x,1,2\n", ["x"], [[1], [2]]),
        ("a,b,c,d,e,f,id\n1,2,3,4,5,6,p\n7,8,9,1,2,3,q\n", ["b"], [[2], [8]]),
        ("% dry mass,y\n1,2\n", ["dry mass"], [[1]]),
        ("share\n5%\n10%\n", ["share"], [[5], [10]]),
        ("b,who,A\n1,Ada,2\n,,\n3,Bo,\n5,Cy,6\n", ["a", "b"], [[2, 1], [np.nan, np.nan], [np.nan, 3], [6, 5]]),
        ("x,y\n1,\n2,\n", ["x"], [[1], [2]]),
        ("x,y\n,1\n2,3\n4,5\n", ["x"], [[np.nan], [2], [4]]),
    ],
)
def test_named_columns_keep_every_row(tmp_path, text, wanted, expected):
    (tmp_path / "table").write_text(text)
    np.testing.assert_array_equal(read_columns(tmp_path / "table", wanted)[0], expected)


def test_an_ignored_column_still_shows_the_decimal_mark(read):
    assert read("x;note;y\n1,250;0,5;1\n2,500;0,7;2\n", ignore=["note"]).X.ravel().tolist() == [1.25, 2.5]


def test_a_small_text_file_needs_no_slow_library(tmp_path):
    (tmp_path / "table").write_text(CLEAN, "utf-8")
    code = "import sys; from srlab.tables.table import read_table; read_table(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "table"], text=True).split()
    assert not {"sympy", "pandas", "openpyxl", "pyarrow", "scipy", "numba"} & set(loaded)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("source", ["table", "-"])
def test_memory_follows_the_file(tmp_path, source):
    (tmp_path / "table").write_bytes(content := gzip.compress(CLEAN.encode()))
    code = """import resource, sys
from srlab.tables.table import read_table
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 30_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(read_table(sys.argv[1]).y.tolist())"""
    out = subprocess.check_output([sys.executable, "-c", code, source], input=content, cwd=tmp_path)
    assert out.strip() == b"[0.25, 4.0, 0.001]"
