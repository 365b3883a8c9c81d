"""Rows that sum others up: totals, means and the like. A label suggests one, and the numbers decide."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from srlab.tables.numerals import is_number, is_value, split_unit
from srlab.tables.rows import Row

_ANYWHERE = {
    "sum": "total totals subtotal subtotals totale totaal totalt totaux sum summe summa suma somme somma gesamt "
    "gesamtsumme zwischensumme insgesamt razem celkem toplam итого всего сумма 合計 合计 总计 總計 小計 小计 합계",
    "mean": "mean means average averages avg mittelwert durchschnitt moyenne promedio gemiddelde "
    "среднее 平均 平均值 평균",
    "median": "median mediana médiane",
}
_ALONE = {  # A sample may well be called Std 1 or Min Li.
    "either": r"all|overall|combined|tot|ave?|mittel|mw|m[eé]dia|[ø∑σ]",
    "spread": r"std|(std?|standard)[. ]*(dev|err)\w*|r?s\.?d|s\.?e\.?m?|var(iance)?|cv|range",
    "min": "min(imum)?",
    "max": "max(imum)?",
    "count": "count|n",
}
_STATISTICS = {word: statistic for statistic, words in _ANYWHERE.items() for word in words.split()}
_MINOR = re.compile(
    rf"(?:{'|'.join(f'(?P<{name}>{form})' for name, form in _ALONE.items())})[.:]?(?: \(.*\))?", re.IGNORECASE
)
_SURE = re.compile(r"(sub[- ]?|grand )totals?\b.*|(weighted|geometric|harmonic) (mean|average)\b.*", re.IGNORECASE)
_PLAIN = re.compile(r"(mean|avg|mittelwert|median|sum|summe|gesamt)\W*(\(.*\)|±.*)?", re.IGNORECASE)  # never names
_QUARTILES = ("25%", "50%", "75%")  # as pandas describes a table
_LETTERS = re.compile(r"[^\W\d_]+|∑")
_TO_SPACES = str.maketrans(dict.fromkeys("0123456789!\"#$%&'()*+,-/:;<=>?@[\\]^_`{|}~", " ") | {".": None})
_REACH = 2_000  # rows that an unlabelled subtotal may sum up


def at_foot(rows: Sequence[Row]) -> list[Row]:
    """The statistics that close a table, if they are of several kinds, plainly named, or written unlike the data."""
    labels = [next(filter(None, row.cells)) for row in rows]
    end = start = next((i + 1 for i in reversed(range(len(rows))) if any(map(is_value, rows[i].cells))), 0)
    while start and (_statistic(label := labels[start - 1]) or label in _QUARTILES) and labels.count(label) == 1:
        start -= 1
    while start < end and is_number(labels[start]):
        start += 1
    if not 0 < start < end:
        return []
    above, first = (
        {place: split_unit(cell)[1] for place, cell in enumerate(row.cells) if is_number(cell)}
        for row in rows[start - 1 : start + 1]
    )
    is_evident = len(set(map(_statistic, labels[start:end]))) > 1 or _PLAIN.fullmatch(labels[start])
    return list(rows[start:end]) if is_evident or not first.items() >= above.items() else []


def labelled(cells: Sequence[str]) -> dict[int, str]:
    """The places of the cells that name a statistic, with their text."""
    words = _LETTERS.findall(" ".join(set(" ".join(cells).casefold().translate(_TO_SPACES).split())))
    if not any(word in ("st", "standard") or _statistic(word) for word in {*words}):  # spares a look at each cell
        return {}
    labels = {cell for cell in set(cells) if _statistic(cell)}
    return {place: cell for place, cell in enumerate(cells) if cell in labels}


@np.errstate(all="ignore")
def confirmed(columns: list[np.ndarray], labels: dict[int, str]) -> tuple[list[int], list[int]]:
    """The labelled rows that are summaries, and those that are only called a total or a mean. Rows are in order."""
    values, plain = np.column_stack(columns), np.ones(len(columns[0]), bool)
    counts, by_label = Counter(labels.values()), defaultdict(list)
    for row, label in sorted(labels.items()):
        if counts[label] <= len(plain) / 2:
            plain[row] = False
            by_label[label].append(row)
    places, data = np.flatnonzero(plain), values[plain]
    edges = np.unique(np.r_[0, np.searchsorted(places, np.flatnonzero(~plain)), len(places)])

    def holds(row: int) -> bool:
        statistic, at = _statistic(labels[row]), int(np.searchsorted(places, row))
        edge, is_last = int(np.searchsorted(edges, at)), at == len(places) > 2
        if is_last and statistic == "sum" and (np.abs(values[row]) > 2 * np.fmax.reduce(np.abs(data))).all():
            return True  # It may count rows that the file lacks.
        blocks = [data[edges[max(edge - 1, 0)] : at], data[at : edges[edge : edge + 2][-1]]]
        blocks += [data[:at], data] if len(labels) < 100 or at in (0, len(places)) else []
        is_likely = is_last or statistic in ("sum", "mean") or row - 1 in labels or row + 1 in labels
        least = 2 if len(labels) > 1 or is_last else 3
        return any(_sums_up(values[row], block, statistic, is_likely) for block in blocks if len(block) >= least)

    found, doubted = [], []
    for label, rows in by_label.items():
        if _SURE.fullmatch(label) or 2 * sum(map(holds, rows[:20])) > len(rows[:20]):
            found += rows
        elif _statistic(label) in ("sum", "mean"):
            doubted += rows
    return sorted(found), sorted(doubted)


@np.errstate(all="ignore")
def unlabelled(columns: list[np.ndarray], rows: np.ndarray) -> list[int]:
    """Those of `rows` that are, in every column, the sum of the block above them. The last may be that of all."""

    def table(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([column[rows] for column in columns[:20]])

    found: list[int] = []
    while len(block := table(rows[(start := found[-1] + 1 if found else 0) :][:_REACH])):
        ends = np.flatnonzero(np.isclose(2 * block, np.cumsum(block, axis=0), 0.002, 0).all(axis=1))[:50].tolist()
        if (end := next((end for end in ends if _ends_in_total(block[: end + 1])), None)) is None:
            break
        found.append(start + end)
    kept = np.delete(rows, found)
    is_near = np.isclose(2 * columns[0][kept[-1]], columns[0][kept].sum(), 0.002, 0)  # spares most tables a copy
    return [*rows[found], *(kept[-1:] if is_near and _ends_in_total(table(kept)) else [])]


def _ends_in_total(table: np.ndarray) -> bool:
    """Strict, since no label speaks for it. Where the columns are about proportional, a sum proves nothing."""
    block, row = table[:-1], table[-1]
    if len(block) < 5 or (np.abs(row - block.sum(axis=0)) > np.minimum(3 * _rounding(row), 2e-3 * np.abs(row))).any():
        return False
    stands_out = np.abs(row) > 2 * np.abs(block).max(axis=0)
    if stands_out.sum() < 2:
        return False
    shares = (block / row)[:, stands_out]
    misfit = np.abs(shares - shares.mean(axis=1, keepdims=True)).sum(axis=0)
    return bool((misfit > np.maximum(0.05, 50 * (_rounding(row) / np.abs(row))[stands_out])).any())


def _sums_up(row: np.ndarray, block: np.ndarray, statistic: str, is_likely: bool) -> bool:
    """Whether half of the row's numbers are this statistic, and one past chance. If it `is_likely`, all will do too."""
    hits, is_telling = [], False
    for value, rounding, column in zip(row, _rounding(row), block.T):
        column = column[~np.isnan(column)]
        if np.isnan(value) or not len(column) or (column == value).all():
            continue
        expected = np.array(_statistic_of(column, statistic))
        scale = np.abs(expected) if statistic in ("sum", "spread") else column.std()
        tolerance = np.clip(rounding, 0.002 * np.minimum(scale, abs(value)), 0.1 * scale)
        hits.append((np.abs(value - expected) <= tolerance).any())
        if hits[-1] and len(column) > 3 and float(f"{value:.2g}") != value:
            # Only a computed number has more digits than the data.
            is_telling |= value not in column if statistic == "sum" else rounding < _rounding(column[:20]).min()
    return bool(hits) and np.mean(hits) >= (0.5 if is_telling else 1 if is_likely else np.inf)


def _statistic_of(values: np.ndarray, statistic: str) -> list[float]:
    if statistic == "spread":
        deviations = [values.std(), sample := values.std(ddof=len(values) > 1)]
        share = sample / (abs(values.mean()) or 1)
        return [*deviations, *np.square(deviations), sample / len(values) ** 0.5, share, 100 * share, np.ptp(values)]
    names = {"either": ["sum", "mean"], "count": ["size"]}.get(statistic, [statistic])
    return [getattr(np, name)(values) for name in names]


def _rounding(row: np.ndarray) -> np.ndarray:
    """Half of the last digit of each number, as far as its value shows it."""
    return np.array(
        [0.501 * 10.0 ** -len(np.format_float_positional(v, 12, fractional=False).partition(".")[2]) for v in row]
    )


def _statistic(cell: str) -> str:
    if len(cell) > 40:
        return ""
    if match := _MINOR.fullmatch(cell):
        return str(match.lastgroup)
    return next((_STATISTICS[word] for word in _LETTERS.findall(cell.casefold()) if word in _STATISTICS), "")
