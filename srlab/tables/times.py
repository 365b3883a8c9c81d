"""Dates, clock times and durations as people write them.

A cell is matched by its shape, in which every digit is 0. A column has few shapes, so its digits are read as arrays.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from srlab.errors import InputError

Kind = Literal["date", "clock", "duration"]
DAY = 86_400

_MONTHS = [
    "january januar janvier enero gennaio januari janeiro jänner",
    "february februar février fevrier febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
]
_ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "ist": 5.5, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}

_AMOUNT, _SECONDS = r"0+(?:[.,]0+)?", r"(?P<seconds>00(?:[.,]0+)?)"
_NAME, _YEAR, _DAY = r"(?P<name>[^\W\d]{3,10})\.?", "(?P<year>0000|00)", r"(?P<day>00?)(?:st|nd|rd|th|er|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ZONE = rf" ?(?P<zone>{'|'.join(_ZONES)})? ?(?:(?P<west>[-+−])(?P<zone_hours>00?)(?::?(?P<zone_minutes>00))?)?"
_ZONE += r"(?:(?<=00) ?(?:[a-z]{3,4}|\[[\w/]+\]|\([\w ]+\))(?(west)|(?!)))?"  # A name may follow an offset.
_HALF = r"(?:\s?(?P<half>[ap])\.?m\.?| uhr)?"
_CLOCK = rf"(?P<hours>00?)(?::(?P<minutes>00)(?::{_SECONDS})?|(?=\s?[ap]\.?m)){_HALF}{_ZONE}"
_JOINT = r"(?:[t_]|:(?=00:00:00)|,? +(?:at |- )?(?=00?(?::|\s?[ap]\.?m)|000000|00\.00\.))"
_AFTER_DATE = rf"(?:{_JOINT}(?P<hours>00?)(?:[:.]?(?P<minutes>00)(?:[:.]?{_SECONDS})?)?{_HALF}{_ZONE})?"
_DAYS = [
    r"(?P<year>0000)(?P<mark>[-/.:]) ?(?P<month>00?)(?P=mark) ?(?P<day>00?)\.?",
    r"(?P<front>00?)(?P<mark>[-/.]) ?(?P<middle>00?)(?P=mark) ?(?P<back>0000|00)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)(?=[t_ ]00:?00)",
    r"(?P<year>0000)[年년] ?(?P<month>00?)[月월] ?(?P<day>00?)[日일]",
    rf"{_DAY}[- /]?(?:de |of )?{_NAME},?[- /]?(?:de )?{_YEAR}",
    rf"{_NAME}[- /]+{_DAY}(?:, ?|[- /]){_YEAR}",
    rf"(?P<year>0000)[- /]{_NAME}[- /](?P<day>00?)",
]
_FORMS: dict[Kind, list[str]] = {
    "date": [
        *(f"(?i){_WEEKDAY}{day}{_AFTER_DATE}" for day in _DAYS),
        *(f"(?i){_CLOCK},? {day}" for day in _DAYS),
        rf"(?i){_WEEKDAY}{_NAME} +(?P<day>00?) {_CLOCK} (?P<year>0000)",
        *(rf"{_NAME}[- /](?P<year>0000)", rf"(?P<year>0000)[- /]{_NAME}"),
        *(r"(?P<year>0000)[-/M](?P<month>00)", r"(?P<month>00?)/(?P<year>0000)"),
        *(r"(?P<year>0000)[- ]?Q(?P<quarter>0)", r"Q(?P<quarter>0)[- /](?P<year>0000)"),
    ],
    "clock": [f"(?i){_CLOCK}"],
    "duration": [
        rf"(?P<sign>-)?(?P<hours>0+):(?P<minutes>00)(?::{_SECONDS})?",
        r"(?P<sign>-)?(?P<minutes>0+):(?P<seconds>00[.,]0+)",
        rf"(?P<ago>-)?(?P<days>0+)(?: days?,? \+?|d ?|[-.:])(?P<hours>00?):(?P<minutes>00):{_SECONDS}",
        rf"(?P<sign>-)?P(?:(?P<days>0+)D)?(?:T(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?"
        rf"(?:(?P<seconds>{_AMOUNT})S)?)?",
        rf"(?:(?P<weeks>{_AMOUNT}) ?(?:w|wks?|weeks?),? ?)?(?:(?P<days>{_AMOUNT}) ?(?:d|days?),? ?)?"
        rf"(?:(?P<hours>{_AMOUNT}) ?(?:h|hrs?|hours?),? ?)?"
        rf"(?:(?P<minutes>{_AMOUNT}) ?(?:m|mins?|minutes?|(?<=h00)),? ?)?"
        rf"(?:(?P<seconds>{_AMOUNT}) ?(?:s|secs?|seconds?))?(?:(?P<milliseconds>{_AMOUNT}) ?ms)?",
    ],
}
_IN_SECONDS = {"weeks": 7 * DAY, "days": DAY, "hours": 3600, "minutes": 60, "seconds": 1, "milliseconds": 1e-3}
_TIME_HEADER = re.compile(
    r"time|zeit|clock|uhr|hour|heure|hora|when|elapsed|duration|dauer|(?<![a-z])(t|h|hh|mm|min|lap)(?![a-z])",
    re.IGNORECASE,
)
_TO_SHAPE = str.maketrans("123456789\u00a0\u202f", "000000000  ")

# Where the year, the month and the day stand in 01/02/03.
ORDERS = {"day/month/year": (2, 1, 0), "month/day/year": (2, 0, 1), "year/month/day": (0, 1, 2)}
MINUTES_FIRST = "minutes:seconds"


class Times(NamedTuple):
    """Days and seconds are apart, so that no digit is lost."""

    kind: Kind
    days: np.ndarray  # since 1970, and 0 with no date; NaN for a gap
    seconds: np.ndarray  # on the clock, or the whole of a duration
    offsets: np.ndarray | None = None  # of each time zone, in seconds
    order: str = ""  # how the cells were taken, where there is a choice


def is_time(cell: str) -> bool:
    return len(cell) < 60 and _match(cell.translate(_TO_SHAPE)) is not None


def check_no_ratios(cells: Sequence[str], header: str) -> None:
    """1:10 is a time only if its header says so, or its column: no ratio has a leading zero, as 9:05 does."""
    pairs = [cell for cell in cells if re.fullmatch(r"[1-9]\d*:[1-9]\d*", cell)]
    if pairs and not _TIME_HEADER.search(header) and not any(map(is_time, set(cells).difference(pairs))):
        raise InputError(
            f"may hold ratios, such as {pairs[0]}; write them as numbers, or put the word time in its name"
        )


def read_times(cells: Sequence[str], order: str = "") -> Times:
    """`order` decides what can be read in two ways. An error's message follows the column's name."""
    rows = defaultdict(list)
    for row, shape in enumerate("\0".join(cells).translate(_TO_SHAPE).split("\0")):
        rows[shape].append(row)
    matches = {shape: found for shape in rows if len(shape) < 60 and (found := _match(shape.strip()))}
    dated = sum(len(rows[shape]) * (1 if kind == "date" else -1) for shape, (kind, _) in matches.items()) > 0
    matches = {shape: found for shape, found in matches.items() if (found[0] == "date") == dated}

    seconds, offsets = np.full((2, len(cells)), np.nan)
    parts = np.full((3, len(cells)), np.nan)  # as they are written if `open_ended`, else year, month and day
    open_ended, marks = np.zeros(len(cells), bool), set()
    for shape, (kind, match) in matches.items():
        text = "".join(map(str.strip, map(cells.__getitem__, rows[shape]))).encode("ascii", "replace")
        fields, at = _fields(match, np.frombuffer(text, np.uint8).reshape(len(rows[shape]), -1)), np.array(rows[shape])
        seconds[at], offsets[at] = _seconds(kind, match.groupdict(), fields, order), _offset(match.groupdict(), fields)
        if "front" in fields:
            parts[:, at], open_ended[at] = [fields["front"], fields["middle"], fields["back"]], True
            marks.add(match["mark"])
        elif dated:
            month = _months()[match["name"].lower()] if "name" in match.re.groupindex else fields.get("month")
            month = 3 * fields["quarter"] - 2 if month is None else month
            parts[:, at] = np.broadcast_arrays(fields["year"], month, fields.get("day", 1))

    impossible = np.abs(offsets) >= DAY
    seconds[impossible] = offsets[impossible] = np.nan
    zoned = ~np.isnan(offsets)
    if zoned.any() and (bare := ~zoned & ~np.isnan(seconds)).any():
        raise InputError(f"has a time zone in {cells[zoned.argmax()]!r} and none in {cells[bare.argmax()]!r}")
    zones = offsets if zoned.any() else None
    if dated:
        days, order = _settle_order(parts, open_ended, cells, order or "day/month/year" * (marks == {"."}))
        return Times("date", days + 0 * seconds, seconds, zones, order)
    if order == MINUTES_FIRST or any(kind == "duration" for kind, _ in matches.values()) or (seconds > DAY).any():
        seconds[[row for row in rows["0"] if cells[row] == "0"]] = 0
        return Times("duration", 0 * seconds, seconds, order=order)
    return Times("clock", 0 * seconds, seconds, zones)


def days_since_1970(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """NaN where there is no such date, and for the placeholders of the years 1 and 9999."""
    year = np.where((year < 100) & ((year != 1) | (month != 1) | (day != 1)), 1969 + (year - 69) % 100, year)
    valid = (year >= 1000) & (year < 3000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in (months, months + 1))
    return np.where(valid & (day <= following - first), first + day - 1, np.nan)


@cache
def _months() -> dict[str, int]:
    names = [(name, number) for number, names in enumerate(_MONTHS, 1) for name in names.split()]
    return {name[:length]: number for name, number in names for length in range(3, len(name) + 1)}


@lru_cache(1024)
def _match(shape: str) -> tuple[Kind, re.Match[str]] | None:
    if "0" not in shape or re.fullmatch(r"[-+]?0*[.,]?0*([eE][-+]?0+)?", shape):
        return None  # Most files end here, and so compile none of the forms.
    for kind, forms in _FORMS.items():
        for form in forms:
            if (match := re.fullmatch(form, shape)) and match.groupdict().get("name", "may").lower() in _months():
                return kind, match
    return None


def _fields(match: re.Match[str], letters: np.ndarray) -> dict[str, np.ndarray]:
    """The number that each row of `letters` has in each of the match's groups of digits."""
    fields = {}
    for name, text in match.groupdict("").items():
        if text.startswith("0"):
            places = [match.start(name) + at for at, letter in enumerate(text) if letter == "0"]
            digits = (letters[:, places] - ord("0")) @ 10.0 ** np.arange(len(places))[::-1]
            fields[name] = digits / 10.0 ** len(text.lstrip("0")[1:])
    return fields


def _seconds(kind: Kind, words: dict[str, str], fields: dict[str, np.ndarray], order: str) -> np.ndarray:
    amounts = {name: fields.get(name, np.zeros(1)) for name in _IN_SECONDS}
    valid = (amounts["minutes"] < 60) & (amounts["seconds"] < 61) & ((kind == "clock") | (amounts["hours"] <= 24))
    if words.get("half"):
        valid &= amounts["hours"] <= 12
        amounts["hours"] = amounts["hours"] % 12 + 12 * (words["half"] in "pP")
    if words.get("ago"):  # Python writes an hour ago as "-1 day, 23:00:00".
        amounts["days"] = -amounts["days"]
    total = sum(amounts[name] * size for name, size in _IN_SECONDS.items()) * (-1 if words.get("sign") else 1)
    is_shorter = order == MINUTES_FIRST and "hours" in fields and "minutes" in fields and "seconds" not in fields
    return np.where(valid | (kind == "duration"), total / (60 if is_shorter else 1), np.nan)


def _offset(words: dict[str, str], fields: dict[str, np.ndarray]) -> np.ndarray | float:
    if words.get("west"):
        return (3600 * fields["zone_hours"] + 60 * fields.get("zone_minutes", 0)) * (1 if words["west"] == "+" else -1)
    return 3600 * _ZONES[words["zone"].lower()] if words.get("zone") else np.nan


def _settle_order(
    parts: np.ndarray, open_ended: np.ndarray, cells: Sequence[str], usual: str
) -> tuple[np.ndarray, str]:
    """01/02/2024 is read as the column's other dates demand, or as is usual, or so that the rows are in order."""
    if not open_ended.any():
        return days_since_1970(*parts), ""
    readings = {name: days_since_1970(*np.where(open_ended, parts[list(at)], parts)) for name, at in ORDERS.items()}
    year_first = readings.pop("year/month/day")
    dates = ~np.isnan(list(readings.values())).all(axis=0)
    if not np.isnan(year_first[dates]).any() and (
        usual == "year/month/day"
        or np.isnan(year_first).sum() < (~dates).sum()
        or (dates.any() and all(not np.ptp(year_first[dates]) >= np.ptp(days[dates]) for days in readings.values()))
    ):  # Two digits in front are a year only if they vary as little as one.
        readings["year/month/day"], dates = year_first, dates | ~np.isnan(year_first)
    fitting = {name: days for name, days in readings.items() if not np.isnan(days[dates]).any()}
    if usual in fitting:
        return fitting[usual], usual
    if dates.sum() > 4:
        fitting = {name: days for name, days in fitting.items() if _is_sorted(days[dates])} or fitting
    if not fitting:
        raise InputError("has some dates with the day first and some with the month first; write them as 2024-01-31")
    (name, days), *others = fitting.items()
    for other, rival in others:
        if (differ := dates & (days != rival)).any():
            raise InputError(f"holds {cells[differ.argmax()]}, which may be {name} or {other}; write it as 2024-01-31")
    return days, "" if others else name


def _is_sorted(values: np.ndarray) -> bool:
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
