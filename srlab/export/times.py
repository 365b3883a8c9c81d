"""A column of times in other languages, counted as the model counts it."""

from datetime import UTC

from srlab.problem.dataset import Column
from srlab.tables.rows import column_letters
from srlab.tables.scales import DIGITS, UNITS
from srlab.tables.times import DAY

NUMPY_HELPER = '''def elapsed(times, origin, unit):
    """Numbers are taken to be counted already."""
    if times.dtype.kind in "fiu" or all(isinstance(time, (int, float)) for time in times):
        return times.astype(float)
    return (times.astype(origin.dtype) - origin) / np.timedelta64(1, unit)'''


def numpy_column(column: Column, values: str) -> str:
    """Code that makes numbers of `values`. NumPy has no type for clock times, so they must be numbers already."""
    if not (scale := column.scale) or scale.kind not in ("date", "duration"):
        return f"{values}.astype(float)"
    start = scale.start.astimezone(UTC).replace(tzinfo=None) if scale.start.tzinfo else scale.start
    origin = f"np.datetime64('{start.isoformat()}', 'us')" if scale.kind == "date" else "np.timedelta64(0, 'us')"
    return f"elapsed({values}, {origin}, {scale.unit[0].replace('d', 'D')!r})"


def sheet_column(column: Column) -> str:
    """In row 2. A sheet counts times in days, and has no time zones."""
    cell, scale = f"{column_letters(column.place)}2", column.scale
    if not scale or scale.kind == "percent":
        return cell
    start = scale.start
    clock = f"time({start.hour},{start.minute},{start.second})"
    if scale.kind == "date":
        day = f"date(int({cell}/10000),mod(int({cell}/100),100),mod({cell},100))" if scale.order == DIGITS else cell
        days = f"{day}-date({start.year},{start.month},{start.day})"
        days += f"+{column_letters(scale.clock_place)}2" * bool(scale.clock)
        days += f"-{clock}" * (clock != "time(0,0,0)")
    elif scale.kind == "clock" and scale.lead is not None:
        days = f"mod({cell}-{clock}+{scale.lead:g}/{DAY},1)-{scale.lead:g}/{DAY}"
    else:
        days = f"{cell}-{clock}" if scale.kind == "clock" else cell
    return f"({days})" if scale.unit == "days" else f"(({days})*{DAY // UNITS[scale.unit]})"
