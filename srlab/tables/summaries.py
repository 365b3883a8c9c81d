"""Rows that sum others up: totals, subtotals, means and the like. They are known by their labels and their numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from srlab.tables.numerals import is_value
from srlab.tables.rows import Row

_TOTAL = (
    "total totals subtotal subtotals totale totaal totalt totaux subtotaal sum summe summa suma somme somma gesamt "
    "gesamtsumme zwischensumme insgesamt razem celkem toplam итого всего сумма 合計 合计 总计 總計 小計 小计 합계"
)
_MEAN = "mean means average averages avg mittelwert durchschnitt moyenne promedio gemiddelde среднее 平均 平均值 평균"
_WORDS = {
    "sum": f"{_TOTAL} tot sums soma som all overall combined cumulative ∑ σ",
    "mean": f"{_MEAN} av ave mittel mw media média moy ø μ",
    "median": "median mediana médiane",
    "spread": "sd std stdev stddev dev deviation se sem stderr err error var variance cv rsd range stabw écart",
    "min": "min minimum lowest",
    "max": "max maximum highest",
    "count": "count anzahl n",
}
_STATISTICS = {word: statistic for statistic, words in _WORDS.items() for word in words.split()}
_SURE = re.compile(rf"\W*(\w+[- ])?({'|'.join(f'{_TOTAL} {_MEAN}'.split())})( \w\w?)?\W*(\(.*\))?")
_MINOR = re.compile(r"n|q[13]|iqr|cv|range|mode|var")  # only next to others
_LIKELY = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median|variance)\b.{0,12}"
    # These must stand alone, since a sample may well be called Std 1.
    r"|(min(imum)?|max(imum)?|count|std|(std?|standard)[. ]*(dev|err)\w*|r?s\.?d|s\.?e\.?m?)[.:]?( \(.*\))?"
)
_LETTERS = re.compile(r"[^\W\d_]+|∑")
_TO_SPACES = str.maketrans(dict.fromkeys("0123456789!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", " "))
_REACH = 2_000  # rows that an unlabelled subtotal may sum up


def evident(rows: Sequence[Row]) -> list[Row]:
    """Those whose label is enough: the only `Total` or `Mean` with the statistics next to it, or any at the end."""
    labels = {i: label for i, row in enumerate(rows) if _is_likely(label := next(filter(None, row.cells)).casefold())}
    for i in [i for i, label in labels.items() if label == "min"]:  # as pandas describes a table
        if (quartiles := [row.cells[0] for row in rows[i + 1 : i + 4]]) == ["25%", "50%", "75%"]:
            labels = dict(sorted([*labels.items(), *enumerate(quartiles, i + 1)]))
    if not labels or 2 * len(labels) > len(rows) + 3 or len(labels) == len(rows):
        return []
    last = next((i for i in reversed(range(len(rows))) if any(map(is_value, rows[i].cells))), 0)
    counts, found = Counter(labels.values()), []
    once = [i for i, label in labels.items() if counts[label] == 1]
    for _, pairs in groupby(enumerate(once), key=lambda pair: pair[1] - pair[0]):
        run = [i for _, i in pairs]
        is_last = run[-1] >= last and not all(_MINOR.fullmatch(labels[i]) for i in run)
        if is_last or any(_SURE.fullmatch(labels[i]) for i in run):
            found += [rows[i] for i in run]
    return found


def labelled(cells: Sequence[str]) -> dict[int, str]:
    """The places of the cells that name a statistic, with their text."""
    words = set(" ".join(cells).casefold().translate(_TO_SPACES).split())
    if _STATISTICS.keys().isdisjoint(_LETTERS.findall(" ".join(words))):
        return {}
    labels = {cell for cell in set(cells) if _statistic(cell)}
    return {place: cell for place, cell in enumerate(cells) if cell in labels}


@np.errstate(all="ignore")
def confirmed(columns: list[np.ndarray], labels: dict[int, str], breaks: Sequence[int]) -> tuple[list[int], list[int]]:
    """The labelled rows that are summaries, and those whose plain label is so common that it must be a category.

    Rows are in the file's order, and a block of them ends at each label and before each of `breaks`.
    """
    if not labels:
        return [], []
    values, plain = np.column_stack(columns), np.ones(len(columns[0]), bool)
    counts = Counter(labels.values())
    plain[[row for row, label in labels.items() if counts[label] <= len(plain) / 2]] = False
    places, values_of_plain = np.flatnonzero(plain), values[plain]
    edges = np.unique(np.r_[0, np.searchsorted(places, [*np.flatnonzero(~plain), *breaks]), len(places)]).astype(int)
    by_label = defaultdict(list)
    for row in np.flatnonzero(~plain).tolist():
        by_label[labels[row]].append(row)

    def holds(row: int) -> bool:
        at = int(np.searchsorted(places, row))
        edge = int(np.searchsorted(edges, at))
        blocks = [values_of_plain[edges[max(edge - 1, 0)] : at], values_of_plain[at : edges[edge : edge + 2][-1]]]
        if len(labels) < 100 or at in (0, len(places)):
            blocks += [values_of_plain[:at], values_of_plain]
        return any(_sums_up(values[row], block, _statistic(labels[row])) for block in blocks if len(block))

    found, doubted = [], []
    sure = {label for label in by_label if _SURE.fullmatch(label.casefold())}
    are_few = sum(counts[label] for label in sure) <= len(plain) / 5
    for label, rows in by_label.items():
        tried = rows[:20]
        if (label in sure and are_few) or 2 * sum(map(holds, tried)) > len(tried):
            found += rows
        elif label in sure:
            doubted += rows
    return sorted(found), sorted(doubted)


@np.errstate(all="ignore")
def unlabelled(columns: list[np.ndarray], rows: np.ndarray) -> list[int]:
    """Those of `rows` that are, in every column, the sum or the mean of the block above them or of all others."""
    found: list[int] = []
    start = 0
    while start < len(rows) - 3:
        block = np.column_stack([column[rows[start : start + _REACH]] for column in columns[:20]])
        if (end := next(_ends(block), None)) is None:
            break
        found.append(start + end)
        start += end + 1
    totals, kept = rows[found].tolist(), np.delete(rows, found)
    while len(kept) > 4:  # The last row but one may be a summary too.
        choices = [(-1, slice(-1)), (0, slice(1, None)), (-1, slice(-2)), (-1, slice(1, -1))]
        if (at := next((at for at, rest in choices if _is_outer_summary(columns, kept[at], kept[rest])), None)) is None:
            break
        totals.append(int(kept[at]))
        kept = np.delete(kept, at)
    return sorted(totals)


def _is_outer_summary(columns: list[np.ndarray], row: int, others: np.ndarray) -> bool:
    for column in columns:  # The first one or two rule nearly all tables out.
        values = column[others]
        total, value = values.sum(), column[row]
        if abs(value - total) > 0.002 * abs(total) and abs(value - total / len(values)) > 0.003 * np.ptp(values):
            return False
    return _is_exact_summary(np.array([c[row] for c in columns]), np.column_stack([c[others] for c in columns]))


def _ends(block: np.ndarray) -> Iterator[int]:
    sums, following = np.cumsum(block, axis=0)[:-1], block[1:]
    means = sums / np.arange(1, len(block))[:, None]
    near = (np.abs(following - sums) <= 0.01 * np.abs(sums)).all(axis=1)
    near |= (np.abs(following - means) <= 0.01 * np.ptp(block, axis=0)).all(axis=1)
    for end in (np.flatnonzero(near)[:50] + 1).tolist():
        if end >= 3 and _is_exact_summary(block[end], block[:end], np.delete(block, end, axis=0)):
            yield end


def _is_exact_summary(row: np.ndarray, block: np.ndarray, table: np.ndarray | None = None) -> bool:
    """Strict, since no label speaks for it: 1, 2, 4, 8 doubles, and the centre of a design is its mean."""
    if np.count_nonzero(np.ptp(block, axis=0)) < 2:
        return False
    rounding = _rounding(row)
    if (np.abs(row) > 2.05 * np.abs(block).max(axis=0)).any():
        return bool((np.abs(row - block.sum(axis=0)) <= np.minimum(3 * rounding, 2e-3 * np.abs(row))).all())
    is_new = ((block if table is None else table) != row).all(axis=0)
    is_finer = (rounding < np.min([_rounding(other) for other in block[:20]], axis=0)).any()
    limit = np.minimum(rounding, (5e-3 if is_finer else 1e-4) * block.std(axis=0))
    return bool(
        (np.abs(row - block.mean(axis=0)) <= limit + 1e-12 * np.abs(row)).all() and is_new.sum() > (not is_finer)
    )


def _sums_up(row: np.ndarray, block: np.ndarray, statistic: str) -> bool:
    """Whether enough of the row's telling numbers are this statistic of the block."""
    hits = []
    for value, rounding, column in zip(row, _rounding(row), block.T):
        column = column[~np.isnan(column)]
        if np.isnan(value) or not len(column) or (len(column) > 1 and (column == value).all()):
            continue
        expected = np.array(_statistic_of(column, statistic))
        scale = np.abs(expected) if statistic in ("sum", "spread") else column.std()
        hits.append(np.abs(value - expected) <= np.clip(rounding, 0.002 * scale, 0.1 * scale))
    return bool(hits) and np.mean(hits, axis=0).max() >= (0.5 if statistic in ("sum", "mean") else 0.75)


def _statistic_of(values: np.ndarray, statistic: str) -> list[float]:
    if statistic == "count":
        return [len(values)]
    if statistic == "sum":  # "Total" and "All" also head a mean.
        return [values.sum(), values.mean() if len(values) > 2 else np.nan]
    if statistic != "spread":
        return [getattr(np, statistic)(values)]
    deviations = [values.std(), values.std(ddof=len(values) > 1)]
    share = deviations[1] / (abs(values.mean()) or 1)
    return [*deviations, *np.square(deviations), deviations[1] / len(values) ** 0.5, share, 100 * share, np.ptp(values)]


def _rounding(row: np.ndarray) -> np.ndarray:
    """Half of the last digit of each number, as far as its value shows it."""
    return np.array(
        [0.501 * 10.0 ** -len(np.format_float_positional(v, 12, fractional=False).partition(".")[2]) for v in row]
    )


def _statistic(cell: str) -> str:
    words = _LETTERS.findall(cell.casefold()) if len(cell) <= 40 else []
    return next((_STATISTICS[word] for word in words if word in _STATISTICS), "")


def _is_likely(label: str) -> bool:
    return not label[0].isdigit() and bool(
        _LIKELY.fullmatch(label) or _MINOR.fullmatch(label) or _SURE.fullmatch(label)
    )
