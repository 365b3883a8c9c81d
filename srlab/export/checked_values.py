"""The plain values of a saved model, checked as they are read. A fault raises ValueError."""

import math
from typing import Any, TypeVar

T = TypeVar("T")


def as_probability(value: object) -> float:
    require(value is None or 0 <= finite(value) <= 1, "a probability is not between 0 and 1")
    return or_else(value, math.nan)


def text_or_null(value: object) -> str | None:
    return None if value is None else typed(value, str)


def or_null(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def or_else(value: object, default: float) -> float:
    return default if value is None else finite(value)


def finite(value: Any) -> float:
    require(type(value) in (int, float) and math.isfinite(value), f"{str(value)[:40]!r} stands where a number belongs")
    return float(value)


def typed(value: Any, kind: type[T]) -> T:
    require(type(value) is kind, f"{str(value)[:40]!r} stands where a value of type {kind.__name__} belongs")
    return value


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
