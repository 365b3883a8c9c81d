"""Tables of y = 2.5*x**2 with something else in them."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from srlab.errors import InputError
from srlab.tables.table import read_table

X = np.arange(1.0, 13)
Y = 2.5 * X**2


def rows(form="{x:g},{y:g}", at=slice(None)):
    return "".join(form.format(x=x, y=y) + "\n" for x, y in zip(X[at], Y[at]))


def summary(label, statistic=np.sum, at=slice(None), form="{0},{1:g},{2:g}"):
    return form.format(label, statistic(X[at]), statistic(Y[at])) + "\n"


def halves(*summaries, form="s{x:g},{x:g},{y:g}"):
    parts = (slice(6), slice(6, 12))
    return "".join(rows(form, at) + "".join(summary(*given, at) for given in summaries) for at in parts)


def assert_is_the_law(table, note=""):
    assert (table.X.tolist(), table.y.tolist()) == (X[:, None].tolist(), Y.tolist())
    assert note in "\n".join(table.notes)


LAWS = {
    "dates.csv": lambda days: 800 * np.exp(-days / 20),
    "clock.csv": lambda minutes: 21 + 60 * np.exp(-minutes / 45),
    "percent_cells.csv": lambda share: 300 * share,
}


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("faults").iterdir()), ids=lambda path: path.name)
def test_files_that_were_once_misread(path):
    table = read_table(path)
    assert table.X.shape[1] == 1 and len(table.y) >= 8
    np.testing.assert_allclose(table.y, LAWS.get(path.name, lambda x: 2.5 * x**2)(table.X[:, 0]), 1e-5)


NAMED = "s{x:g},{x:g},{y:g}"
TOTALS = {
    "mean amid": rows(NAMED, slice(6)) + summary("Mean", np.mean, slice(6)) + rows(NAMED, slice(6, 12)),
    "footer": rows(NAMED) + summary("Total") + "Measured in room 4,,\n",
    "on top": summary("TOTAL:") + rows(NAMED),
    "subtotals": halves(("Subtotal", np.sum)) + summary("Grand total"),
    "means and deviations": halves(("mean", np.mean), ("S.D.", lambda v: v.std(ddof=1)), ("Max", np.max)),
    "in a phrase": rows(NAMED, slice(6)) + summary("Batch A total", at=slice(6)) + rows(NAMED, slice(6, 12)),
    "rounded": rows(NAMED, slice(6)) + "Avg of day 1,3.5,37.9\n" + rows(NAMED, slice(6, 12)),
    "of another kind": rows(NAMED, slice(6)) + "Weighted mean,4.33,52.5\n" + rows(NAMED, slice(6, 12)),
    "miscounted": halves(("Subtotal", lambda v: 0.9 * v.sum())),
    "count": rows(NAMED) + "N,12,12\n",
    "described": rows(NAMED)
    + "count,12,12\nmean,6,135\nstd,4,120\nmin,1,2\n25%,4,36\n50%,6,106\n75%,9,214\nmax,12,360",
    "French": halves(("Moyenne", np.mean)),
    "Japanese": rows(NAMED) + summary("合計"),
    "unknown word": halves(("Összesen", np.sum)) + summary("Mindösszesen"),
    "no label": rows(NAMED) + summary(""),
    "no labels": halves(("", np.sum)) + summary(""),
    "a stale mean": rows(NAMED) + "Mean,7,157.5\n",
    "with no unit": halves(("Mean", np.mean), form="s{x:g},{x:g},{y:g} kg"),
    "stale": rows(NAMED) + "Total,91,2047.5\n",
    "beside a count": rows(NAMED, slice(6)) + "Total,6,227.5\n" + rows(NAMED, slice(6, 12)),
    "among standards": halves(("Mean", np.mean), form="Std {x:g},{x:g},{y:g}"),
    "a median alone": halves(("Median", np.median)),
}


@pytest.mark.parametrize("name", TOTALS)
def test_totals_are_left_out_wherever_they_stand(read, name):
    assert_is_the_law(read("sample,x,y\n" + TOTALS[name]), "total")


def test_rows_that_start_anew_after_a_gap_are_pointed_out(read):
    table = read("x,y\n" + rows() + "\n" + rows())
    assert len(table.y) == 24 and "start anew after a gap, on line 15" in table.notes[0]


def test_labels_beside_gaps_start_no_table(read):
    assert read("who,day,x,y\n" + "a,b,3,1\nc,d,1,2\ne,f,2,5\nAda,Monday,NA,\n" * 2).y.tolist() == [1, 2, 5] * 2


def test_a_label_may_stand_last(read):
    assert_is_the_law(read("x,y,remark\n" + rows() + "6.5,135.4,average of all\n"), "line 14")


@pytest.mark.parametrize(
    "labels", ["low average high", "min max", "Total Dissolved", "mean", "SD SE NY", "Total_Energies b c d e f g"]
)
def test_a_category_is_no_summary(read, labels):
    labels = np.resize(labels.split(), 12)
    assert_is_the_law(read("kind,x,y\n" + "".join(f"{label},{x},{y}\n" for label, x, y in zip(labels, X, Y))))


def test_measurements_are_seldom_taken_for_totals_or_codes(read):
    rng = np.random.default_rng(0)
    for _ in range(40):
        size = rng.choice([6, 20, 200])
        for x in [rng.integers(1, 6, size), rng.integers(-5, 1000, size), 2.0 ** np.arange(size % 30), np.arange(size)]:
            y = [3 * x, x**2, np.round(x + rng.normal(size=len(x)), 1), rng.permutation(x)][rng.integers(4)]
            assert read("x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y))).notes == ()


SECOND = "5,0.1\n6,0.4\n7,0.9\n8,0.5\n"
AROUND = {
    "stacked": ("x,y\n" + rows() + "\npH,rate\n" + SECOND, "a second starts on line 15"),
    "no blank line": ("x,y\n" + rows() + "pH,rate\n" + SECOND, "a second"),
    "titled": ("x,y\n" + rows() + ",\nTable 2,\npH,rate\n" + SECOND, "a second"),
    "longer and wider": ("x,y\n" + rows() + "\na,b,c\n" + "1,2,3\n4,5,7\n" * 20, "a second"),
    "the same names": ("x,y\n" + rows() + "\nx,y\n" + SECOND, "a second"),
    "the same names at once": ("x,y\n" + rows() + "x,y\n1,7\n2,9\n3,1\n", "a second"),
    "a title alone": ("x,y\n" + rows() + "\nRun 2\n" + SECOND, "under 'Run 2'"),
    "one row": ("x,y\n" + rows() + "slope,offset\n32.5,-75\n", "a second"),
    "numbered twice": ("0,1\n" + rows() + "\n0,1\n" + SECOND, "a second"),
    "no first header": (rows() + "\na,b,c\n" + "1,2,3\n4,5,7\n" * 20, "a second"),
    "in comments": ("# x y\n" + rows("{x} {y}") + "\n# pH rate\n" + SECOND.replace(",", " "), "a second"),
    "a header on each page": ("x,y\n" + rows(at=slice(6)) + "\nx,y\n" + rows(at=slice(6, 12)), "repeats on line 9"),
    "stray words": ("x,y\n" + rows(at=slice(6)) + "sensor,failed\n" + rows(at=slice(6, 12)), "line 8"),
    "settings above": ("gain,offset\n3,4\n\nx,y\n" + rows(), "above the header"),
    "date above": ("Exported,2024-03-01,12:00\nx,y\n" + rows(), ""),
    "numbered header": ("0,1\n" + rows("{x},{y}"), "numbers the columns"),
    "numbered header and index": (",0,1\n" + "".join(f"{i},{i + 1},{y}\n" for i, y in enumerate(Y)), "line 1"),
    "a gap after a zero": ("0,\n" + rows(), "no header"),
    "beside": ("x,y\n1,2.5,,slope,32.5\n" + rows(at=slice(1, 12)), "D2 ('slope'), E2"),
    "beside the header": ("x,y,,slope,32.5\n1,2.5,,offset,-75\n" + rows(at=slice(1, 12)), "D1 ('slope')"),
    "side by side": ("x,y,,pH,rate\n" + rows("{x},{y},,1{x},7", slice(9)) + rows(at=slice(9, 12)), "D1 ('pH')"),
    "across": ("x," + ",".join(map(str, X)) + "\ny," + ",".join(map(str, Y)), "runs across"),
    "across with no names": (" ".join(map(str, X)) + "\n" + " ".join(map(str, Y)), "runs across"),
    "across under labels": (f"id,{','.join('abcdefghijkl')}\nx,{str(X.tolist())[1:-1]}\ny,{str(Y.tolist())[1:-1]}", ""),
    "beyond the limit": ("x,y\n<0.01,<0.02\n" + rows(), "'x' has no number on line 2"),
    "not detected": ("x,y\nn.d.,<LOD\n" + rows(), "'x' has no number on line 2"),
    "beyond the limit, no header": ("0.05,<0.01\n" + rows(), "no header"),
}


@pytest.mark.parametrize("name", AROUND)
def test_the_table_is_found_among_its_neighbours(read, name):
    assert_is_the_law(read(AROUND[name][0]), AROUND[name][1])


@pytest.mark.parametrize(
    ("top", "form", "name"),
    [
        ("% RH,y", "{x},{y}", "% RH"),
        ("Site,Berlin\n\n% RH,y", "{x},{y}", "% RH"),
        ("% RH,y\n-,-", "{x},{y}", "% RH"),
        ("% RH,y\n% raw data", "{x},{y}", "RH"),
        ("%\ty", "{x}\t{y}", "%"),
        ("RH\ty\n%\tK", "{x}\t{y}", "RH (%)"),
        ("% made today\n% RH y", "{x} {y}", "RH"),
        ("# of cells,y", "{x},{y}", "# of cells"),
        ("#\tx\ty", "{x:g}\t{x}\t{y}", "x"),
        ("<2 mm,y", "{x},{y}", "<2 mm"),
        ("x,Load\n,peak", "{x},{y}", "x"),
    ],
)
def test_a_header_may_start_with_a_sign(read, top, form, name):
    table = read(f"{top}\n{rows(form)}")
    assert_is_the_law(table)
    assert table.columns == (name,)


@pytest.mark.parametrize("code", [-999, -9999, -99, -999.25, -999.9, 9999, 999, 1e30, 9.96921e36, -32768])
@pytest.mark.parametrize("form", ["{0},{1}", "{1},{0}"])
def test_codes_for_missing_values(read, code, form):
    coded = "".join(form.format(code, other) + "\n" for other in (4.5, 7.25, 8.5))
    assert_is_the_law(read("x,y\n" + rows(at=slice(5)) + coded + rows(at=slice(5, 12))), f"took {float(code):.10g} in")


@pytest.mark.parametrize("codes", [[-999], [9999], [-999, -888], [-9999, 9999], [-99]])
def test_codes_among_values_of_their_own_size(read, codes):
    y = [*2.5 * np.arange(1, 41) ** 2, *codes]
    assert read("x,y\n" + "".join(f"{x},{value}\n" for x, value in enumerate(y, 1))).y.tolist() == y[:40]


@pytest.mark.parametrize("code", [-1, 99, 999])
def test_a_frequent_code_that_does_not_lie_apart_is_kept_with_a_note(read, code):
    y = [*2.5 * np.arange(1, 41) ** 2, *[code] * 3]
    table = read("x,y\n" + "".join(f"{x},{value}\n" for x, value in enumerate(y, 1)))
    assert table.y.tolist() == y and f"kept {code} in the column 'y' (lines 42, 43, 44); if it is" in table.notes[0]


@pytest.mark.parametrize(
    "x",
    [
        [-1, 0, 1, 2, 3, 4],
        [-1, 0, 1, 2, 3, 4] * 2,
        [1, 3, 10, 30, 100, 300, 999],
        range(990, 1010),
        np.arange(984, 1010, 1.5),
        [998.2, 999, 999.4, 1003.1, 1010.7],
        1 - np.arange(11) ** 3,
        10.0 ** np.arange(24, 31),
        [99, 499, 999] * 3,
        [50, 80, 95, 98, 99, 99.5, 99.9, 99.9],
    ],
)
def test_a_measurement_is_no_code_for_its_digits(read, x):
    assert read("x,y\n" + "".join(f"{value},{row}\n" for row, value in enumerate(x))).notes == ()


@pytest.mark.parametrize(
    ("header", "form", "error"),
    [
        ("x,y", "{x},{y} ± 0.3", 0.3),
        ("x,y", "{x}±0.1,{y}+/-0.3", 0.3),
        ("x,y", "{x},{y} +- 0.3 kg", 0.3),
        ("x,y", "{x},({y} ± 0.3) kg", 0.3),
        ("x,y", "{x},{y:.2f}(30)", 0.3),
        ("x,y", "{x},{y} (0.3)", 0.3),
        ("x,y", "{x},{y} ± 2%", 0.02 * Y),
        ("x y", "{x} {y} ± 0.3", 0.3),
        ("x,y,±", "{x},{y},0.3", 0.3),
        ("x,y,error", "{x},{y},±0.3", 0.3),
        ("x,y,,error", "{x},{y},+/-,0.3", 0.3),
    ],
)
def test_the_figure_after_plus_or_minus_is_the_error(read, header, form, error):
    table = read(f"{header}\n{rows(form)}")
    assert_is_the_law(table, "as its standard deviations")
    np.testing.assert_allclose(table.sigma, error)


def test_errors_with_decimal_commas_exponents_and_gaps(read):
    table = read("x;y\n1;(2,5 ± 0,3)e-3\n2;1,25(12)\n")
    assert (table.y.tolist(), table.sigma.tolist()) == ([0.0025, 1.25], [0.0003, 0.12])
    table = read("x,y\n1,2.5 ± 0.3\n2,10\n")
    assert table.sigma is None and "none above zero on line 3" in table.notes[0]
    assert read("x,y,dy\n1,2.5 ± 0.3,2%\n2,10 ± 0.3,5%\n", sigma="dy").sigma.tolist() == [0.05, 0.5]


@pytest.mark.parametrize("name", ["y ± 0.3", "mean ± SD"])
def test_a_name_with_an_error_in_it_is_no_column_of_errors(read, name):
    assert_is_the_law(read(f"x,{name}\n{rows()}"))


def workbook(merged=(), **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, values in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "old" else "visible"
        for row in values:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(content)
    return content.getvalue()


LAW = list(zip(X, Y))


def test_the_first_visible_sheet_with_a_table_is_read_unless_one_is_named(read):
    content = workbook(old=[("a", "b"), (1, 5), (2, 1)], about=[("Run", 3)], data=[("x", "y"), *LAW])
    assert_is_the_law(read(content), "read the sheet 'data'; --sheet picks another: 'old' (hidden), 'about'")
    assert read(content, sheet="OLD").y.tolist() == [5, 1]
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read(content, sheet="date")


@pytest.mark.parametrize("beside", [(None, "slope", 32.5), ("mean", 6.5), (32.5,)])
def test_cells_beside_a_table_are_named(read, beside):
    content = workbook(data=[("x", "y"), (*LAW[0], *beside), *LAW[1:], (None, None, None, "checked", 1)])
    assert_is_the_law(read(content), "left out the cells beside the table")


@pytest.mark.parametrize(
    ("top", "merged", "names"),
    [
        ([("x", "Load"), (None, "low", "high")], ["A1:A2", "B1:C1"], ("x", "Load low", "Load high")),
        ([(None, "Load"), ("x", "low", "high")], ["B1:C1"], ("x", "Load low", "Load high")),
        ([("x", "T", "y"), (None, "K")], ["A1:A2", "C1:C2"], ("x", "T (K)", "y")),
        ([("x", "T", "y"), ()], ["A1:A2", "B1:B2", "C1:C2"], ("x", "T", "y")),
        ([("x", "Load")], ["B1:C1"], ("x", "Load", "Load 3")),
        ([("Creep test",), ("x", "T", "y")], ["A1:C1"], ("x", "T", "y")),
    ],
)
def test_merged_cells_keep_their_names(read, top, merged, names):
    assert read(workbook(merged, data=[*top, (1, 2, 3), (4, 5, 7), (6, 8, 9)])).headers == names


def test_a_merged_number_holds_for_all_its_rows(read):
    assert read(workbook(["A2:A3"], data=[("x", "y"), (1, 2), (None, 3), (4, 5)])).X.ravel().tolist() == [1, 1, 4]
