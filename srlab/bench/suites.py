"""The published benchmark formulas, read from suites.csv."""

import csv
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from srlab.errors import InputError

Ranges = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Benchmark:
    """A formula over x1, x2, ... with its standard way of drawing points."""

    suite: str
    name: str
    formula: str
    ranges: Ranges
    rows: int
    grid: bool = False  # evenly spaced points, both ends included
    y_limit: float = math.inf  # points at which |y| reaches this are drawn again
    groups: tuple[str, ...] = ()

    @property
    def n_variables(self) -> int:
        return len(self.ranges)


@cache
def benchmarks() -> tuple[Benchmark, ...]:
    lines = files(__package__).joinpath("suites.csv").read_text(encoding="utf-8").splitlines()
    return tuple(
        Benchmark(
            suite=row["suite"],
            name=row["name"],
            formula=row["formula"],
            ranges=tuple(_range(text) for text in row["ranges"].split()),
            rows=int(row["rows"]),
            grid=row["sampling"] == "grid",
            y_limit=float(row["y_limit"] or math.inf),
            groups=tuple(row["groups"].split()),
        )
        for row in csv.DictReader(lines)
    )


def suites() -> dict[str, list[Benchmark]]:
    """The published suites, then two groups that cut across them: "classic" (91 formulas) and "dncl" (61)."""
    members: dict[str, list[Benchmark]] = {}
    for benchmark in benchmarks():
        members.setdefault(benchmark.suite, []).append(benchmark)
    for benchmark in benchmarks():
        for group in benchmark.groups:
            members.setdefault(group, []).append(benchmark)
    return members


def select(names: Iterable[str]) -> list[Benchmark]:
    """The benchmarks of the named suites, groups and single problems, each once. Letter case does not matter."""
    known = {name.lower(): members for name, members in suites().items()}
    known |= {benchmark.name.lower(): [benchmark] for benchmark in benchmarks()}
    chosen = []
    for name in names:
        if name.lower() not in known:
            raise InputError(
                f"unknown benchmark {name!r}; the suites are {', '.join(suites())}, "
                "and single problems are named like Nguyen-4 or Feynman-I.12.1"
            )
        chosen += known[name.lower()]
    return list(dict.fromkeys(chosen))


def find(name: str) -> Benchmark:
    first, *others = select([name])
    if others:
        raise InputError(f"{name!r} is a whole suite; name one problem, such as {first.name}")
    return first


def _range(text: str) -> tuple[float, float]:
    low, high = text.split("..")
    return float(low), float(high)
