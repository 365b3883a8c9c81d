"""A table with nothing amiss loses no row and no cell, however much it looks like one that has."""

import numpy as np
import pytest

LADDERS = [
    [0, 5, 10, 15, 20, 50, 100],
    [10, 20, 30, 40, 100, 150, 200],
    [0, 1, 2, 3, 4, 10, 20],
    [5, 5, 10, 10, 20, 50, 100],
    [0.1, 0.2, 0.5, 1, 2, 5, 10, 1000],
    [9, 99, 999, 9999],
    [1, 2, 4, 8, 16, 32, 64, 32768],
    [1e15, 2e15, 5e15, 1e16, 1e20],
    [-1, 0, 0.25, 0.5, 1],
    [-99, -66, -33, 0, 33],
    [50, 80, 90, 95, 99, 99.9],
]
NAMES = "BP Shell Eni Ada Bo Cy low high NY CA north south blank control".split()  # noqa: SIM905
STATISTICS = ["Total", "average", "Max", "Min", "SD", "N", "all", "Total Energies", "Range", "Mean Creek"]


def draw_column(rng, size):
    ladder = np.array(LADDERS[rng.integers(len(LADDERS))], float)
    return [
        rng.integers(-1, rng.integers(2, 12), size),
        rng.integers(-100, 1100, size),
        np.arange(size) * rng.choice([0.5, 1, 5, 111]) + rng.choice([-99, -1, 0, 1, 990]),
        np.resize(ladder, size),
        np.repeat(ladder, rng.integers(1, 5))[:size],
        np.r_[[rng.choice(ladder)] * 4, ladder][:size],
        rng.choice(ladder, size),
        rng.integers(1, 11, size) * 10.0 ** rng.integers(-1, 4),
        rng.normal(1005, 10, size).round(rng.integers(2)),
        rng.integers(1950, 2025, size) * 10_000 + rng.integers(1, 13, size) * 100 + rng.integers(1, 29, size),
    ][rng.integers(10)]


def draw_table(rng):
    """Small integers, designed levels, replicates and round numbers, with a rounded target that may follow them."""
    size = rng.choice([5, 6, 7, 8, 12, 20, 60])
    x = draw_column(rng, size).astype(float)
    inputs = [x, *(np.resize(draw_column(rng, size), len(x)) for _ in range(rng.choice([0, 0, 1, 2])))]
    law = [3 * x, x / 5, 2 * x + 1, x**2, np.abs(x) ** 0.5, sum(inputs), rng.permutation(x)][rng.integers(7)]
    y = law * (1 + rng.choice([0, 0.02, 0.1]) * rng.normal(size=len(x))) + rng.choice([0, 1]) * rng.normal(size=len(x))
    return np.column_stack([*inputs, y.round(rng.integers(3))])


def as_csv(numbers, labels=None):
    rows = [[f"c{place}" for place in range(numbers.shape[1])], *([f"{v:.17g}" for v in row] for row in numbers)]
    rows = rows if labels is None else [[label, *row] for label, row in zip(["name", *labels], rows)]
    return "".join(",".join(row) + "\n" for row in rows)


def draw_labels(rng, size):
    """One is also the name of a statistic. Not the last, where a large `Total` is one whatever its numbers."""
    labels = rng.choice(NAMES, size).astype(object)
    labels[rng.integers(size - 1)] = rng.choice(STATISTICS)
    return labels


def cells(table):
    return np.column_stack([table.X, table.y]).tolist()


def test_random_clean_tables_come_back_whole(read):
    rng = np.random.default_rng(0)
    for draw in range(400):
        numbers = draw_table(rng)
        text = as_csv(numbers, draw_labels(rng, len(numbers)) if draw % 4 == 0 else None)
        assert cells(read(text)) == numbers.tolist(), text


def line(x, slope):
    return np.c_[x, np.round(np.multiply(x, slope), 6)]


LOOKALIKES = {
    "coded levels": line([-1, -1, 1, 1, -1, -1, -1, 0, 0.5, 0.25, 0.75], 2),
    "replicates at -1": line([-1, -1, 0, 1, 2, 3, 4, 5, 6], 2),
    "replicates far off": line([1000] * 4 + [0.1, 0.2, 0.5, 1, 2, 3, 4, 5, 8], 0.5),
    "999 hPa": line([1013.2, 1008.4, 999.0, 1002.7, 995.3, 1021.6, 990.1, 1005.5, 1017.9, 985.2], 0.0012),
    "999 hPa, the lowest": line([1013.2, 1013.4, 999.0, 1013.7, 1013.3], 0.0012),
    "999 hPa, the highest": line([983.2, 983.4, 999.0, 983.7, 983.3], 0.0012),
    "a standard that is a sum": line([0, 5, 10, 15, 20, 50, 100], 3),
    "a weight that is a sum": line([10, 20, 30, 40, 100, 150, 200], 0.2),
    "the last is a sum": line([1, 2, 5, 10, 12, 20, 50], 3.7),
    "the centre of a design": line([1, 2, 3, 4, 2.5], 3),
    "populations": line([20100315, 19950612, 20011120, 20200704, 19881001], 2),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_numbers_that_look_like_codes_totals_or_dates(read, name):
    table = read(as_csv(LOOKALIKES[name]))
    assert (cells(table), table.scales) == (LOOKALIKES[name].tolist(), {})


@pytest.mark.parametrize("label", STATISTICS)
@pytest.mark.parametrize("place", [0, 2, 6])
def test_a_name_is_no_summary_unless_its_numbers_are(read, label, place):
    numbers, labels = np.c_[1:8, 2.5 * np.arange(1, 8) ** 2], NAMES[:6]
    labels.insert(place, label)
    table = read(as_csv(numbers, labels))
    assert cells(table) == numbers.tolist()
    assert label != "Total" or f"kept line {place + 2} in spite of the label 'Total'" in table.notes[-1]


@pytest.mark.parametrize(
    "labels",
    [
        "1:10 1:20 1:30 1:25",
        "1:20 1:40 1:80 1:160",
        "50:50 60:40 70:30 80:20",
        "2024-11 2024-12 2024-13 2024-14",
        "2024-03-01  2024-03-02 2024-03-03",
    ],
)
def test_ratios_lot_numbers_and_patchy_dates_cost_no_row(read, labels):
    table = read(as_csv(numbers := line([1, 2, 3, 4], 3), labels.split(" ")))
    assert cells(table) == numbers.tolist() and "left out the column 'name'" in table.notes[0]


def test_whole_numbers_may_start_as_pandas_numbers_its_columns(read):
    table = read("0,1\n1,2\n2,4\n3,8\n")
    assert table.y.tolist() == [1, 2, 4, 8] and "if line 1 only numbers the columns" in table.notes[0]
    assert len(read("1,2\n" + "1.5,3.1\n" * 6).y) == 7


def test_a_few_wide_rows_are_not_turned(read):
    numbers = np.arange(50.0).reshape(5, 10) ** 2
    assert cells(read(as_csv(numbers, NAMES[:5]))) == numbers.tolist()
