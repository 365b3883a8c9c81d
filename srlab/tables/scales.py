"""How a column of times or percentages becomes numbers. A model keeps its scales, so that new rows are read alike."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta, timezone
from typing import Literal

import numpy as np

from srlab.errors import InputError
from srlab.tables.times import DAY, Kind, Times, days_since_1970

UNITS = {"days": DAY, "hours": 3600, "minutes": 60, "seconds": 1}
DIGITS = "yyyymmdd"

_EPOCH = datetime(1970, 1, 1)
_KINDS = {"date": "dates", "clock": "clock times", "duration": "durations"}


@dataclass(frozen=True)
class Scale:
    kind: Kind | Literal["percent"]
    unit: str = ""  # one of UNITS
    origin: str = ""  # a date or a clock time, in ISO 8601; a duration counts from zero
    order: str = ""  # how cells such as 01/02/2024 were taken
    lead: float | None = None  # A clock's day starts this many seconds before the origin; None if it ran for days.
    clock: str = ""  # the column beside a date that holds its time of day
    clock_place: int = 0

    def __str__(self) -> str:
        if self.kind == "percent":
            return "fractions (5% is 0.05)"
        return f"{self.unit} since {self.origin}" if self.origin else self.unit

    @property
    def start(self) -> datetime:
        """The origin. That of a clock or a duration is on the first day of 1970."""
        if self.kind == "date":
            return datetime.fromisoformat(self.origin)
        return datetime.combine(_EPOCH, time.fromisoformat(self.origin or "00:00"))

    def measure(self, times: Times) -> np.ndarray:
        """The numbers that the formula takes. An error's message follows the column's name."""
        if (times.kind == "date") != (self.kind == "date"):
            raise InputError(f"holds {_KINDS[times.kind]}, but the model was fitted to {_KINDS[self.kind]}")
        start, seconds = self.start.replace(tzinfo=None) - _EPOCH, times.seconds
        if times.offsets is not None and (offset := self.start.utcoffset()) is not None:
            seconds = seconds - times.offsets + offset.total_seconds()
        if self.kind == times.kind == "clock" and self.lead is None:
            seconds = _past_midnight(seconds)
        elapsed = (times.days - start.days) * DAY + (seconds - start.seconds)
        if times.kind == "clock" and self.lead is not None:
            elapsed -= DAY * np.floor((elapsed + self.lead) / DAY)
        return np.round(elapsed, 9) / UNITS[self.unit]

    def doubts(self, times: Times) -> list[str]:
        """What had to be assumed to measure new times. Each follows the column's name."""
        if self.kind == "clock" and self.lead is None:
            return ["was fitted over several days, so its rows are taken to run on from the first of them"]
        if (times.offsets is None) == (self.start.tzinfo is None) or self.kind == "duration":
            return []
        if times.offsets is None:
            return [f"has no time zone, so it is taken to be in {self.start.tzinfo}, as when it was fitted"]
        return ["was fitted with no time zone, so its times are taken as they are written"]


PERCENT = Scale("percent")


def scale_for(times: Times) -> Scale:
    """From the earliest time, in the largest unit of which the times span a handful."""
    known = ~np.isnan(times.days)
    days, seconds = times.days[known], times.seconds[known]
    if times.kind == "duration":
        return Scale("duration", _unit(np.abs(seconds).max()), order=times.order)
    zone = None
    if times.offsets is not None:
        offsets = times.offsets[known]
        offset = offsets[np.argmin(days * DAY + seconds - offsets) if times.kind == "date" else 0]
        seconds, zone = seconds - offsets + offset, timezone(timedelta(seconds=offset))
    moments = days * DAY + seconds if times.kind == "date" else _past_midnight(seconds)
    first, span = int(np.floor(moments.min())), float(np.ptp(moments))
    origin = (_EPOCH + timedelta(seconds=first)).replace(tzinfo=zone)
    precision = "seconds" if origin.second else "minutes"
    if times.kind == "date":
        text = origin.isoformat(" ", precision).removesuffix(" 00:00" * (zone is None))
        return Scale("date", _unit(span) if times.seconds[known].any() else "days", text, times.order)
    if first <= span and moments.max() <= DAY and zone is None:  # as from a stopwatch
        return Scale("duration", _unit(moments.max()))
    lead = float((DAY - span) // 4) if span < DAY - 4 else None  # New times are more often later than earlier.
    return Scale("clock", _unit(span), origin.timetz().isoformat(precision), lead=lead)


def numbers_as_dates(values: np.ndarray) -> Times | None:
    """If all are like 20240131."""
    if not 19_000_000 < np.fmin.reduce(values, initial=np.inf) <= np.fmax.reduce(values, initial=0) < 21_000_000:
        return None
    days = days_since_1970(values // 10_000, values // 100 % 100, np.where(values % 1, 0, values % 100))
    return Times("date", days, 0 * days, order=DIGITS) if (np.isnan(days) == np.isnan(values)).all() else None


def _unit(span: float) -> str:
    return next((unit for unit, size in UNITS.items() if span >= 5 * size), "seconds")


def _past_midnight(clock: np.ndarray) -> np.ndarray:
    """Seconds since the first midnight. Times in order run on for days; others fill the shortest stretch of one."""
    known, seconds = ~np.isnan(clock), clock.copy()
    steps = np.diff(clock[known])
    for direction in (1, -1):
        onward = direction * steps % DAY
        if (direction * steps >= 0).all():
            return clock
        if (onward <= DAY / 2).all():
            seconds[known] = clock[known][0] + np.r_[0, np.cumsum(direction * onward)]
            days = np.round((seconds - clock) / DAY)
            return clock + DAY * (days - np.nanmin(days))
    ordered = np.sort(clock[known])
    if np.diff(ordered).max() > DAY / 2:
        return np.where(clock <= ordered[np.diff(ordered).argmax()], clock + DAY, clock)
    return clock
