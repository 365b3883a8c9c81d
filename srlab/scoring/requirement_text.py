"""Reads what `--require` and `--use` say. The text is never run."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from srlab.errors import InputError
from srlab.expr.arithmetic import Token, mistake, tokens
from srlab.expr.boxes import Boxes, Limits
from srlab.problem.dataset import Dataset
from srlab.problem.requirement import Requirement
from srlab.scoring.conflicts import check_together
from srlab.scoring.requirements import Bounded, Uses
from srlab.tables.names import find_column, plain_name, symbols_for

MAX_LENGTH, MAX_SHAPES = 1000, 50
FARTHEST = 1e150  # of a number in a shape
SHORT_OF = 1e-9  # share of a range by which it stops short of the end in `for x > 0`
USE_ROWS = 64
_RISING, _FALLING = Limits(0.0, math.inf), Limits(-math.inf, 0.0)
_TRENDS = {"increasing": (1, _RISING), "decreasing": (1, _FALLING), "convex": (2, _RISING), "concave": (2, _FALLING)}
_SYNONYMS = {
    "rising": "increasing",
    "nondecreasing": "increasing",
    "falling": "decreasing",
    "nonincreasing": "decreasing",
}
_SIGNS = {"≤": "<=", "≥": ">=", "==": "="}
_FORMS = "write increasing in x, decreasing in x, convex in x, concave in x, 0 < {0} < 1, {0} > 0 or {0} = 0 at x = 0"


class _Range(NamedTuple):
    name: Token
    low: float
    high: float
    is_strict: bool  # in the last of its signs


def read_requirements(
    shapes: Sequence[str], used: Sequence[str], data: Dataset, columns: Mapping[str, int]
) -> tuple[Requirement, ...]:
    """`columns` has each name by which a formula may call an input."""
    if not all(isinstance(text, str) for text in shapes):
        raise InputError("a required shape must be given as text, such as 'increasing in x'")
    if len(shapes) > MAX_SHAPES:
        raise InputError(f"{len(shapes)} shapes are required; the limit is {MAX_SHAPES}")
    read = {shape.text: shape for shape in (_Reader(text, data, columns).shape() for text in shapes)}
    uses = {use.text: use for use in (_uses(name, data, columns) for name in used)}
    check_together(list(read.values()))
    return *uses.values(), *read.values()


def _uses(name: str, data: Dataset, columns: Mapping[str, int]) -> Uses:
    if not isinstance(name, str):
        raise InputError(f"a column to use must be given by its name, such as {data.symbols[0]!r}, not as {name!r}")
    if name not in columns and name in _names_of_target(data):
        raise InputError(f"cannot use {name!r}, which is the target")
    try:
        column = columns[name if name in columns else find_column(name, [one.name for one in data.columns])]
    except InputError as error:
        raise InputError(f"cannot use {name!r}, which is not among the inputs: {error}") from None
    if not data.frame.widths[column]:
        raise InputError(f"cannot use {name!r}: it has one value in all rows, so nothing can be learned of its effect")
    rows = np.r_[data.X[:, column].argmin(), data.random_rows(USE_ROWS), data.X[:, column].argmax()]
    return Uses(f"use {data.symbols[column]}", (column,), data.X[rows], float(np.ptp(data.y) or abs(data.y[0]) or 1.0))


def _names_of_target(data: Dataset) -> list[str]:
    return [symbols_for([data.target])[0], plain_name(data.target), data.target]


class _Reader:
    def __init__(self, text: str, data: Dataset, columns: Mapping[str, int]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"the shape has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
        self.text, self.data, self.columns = " ".join(text.split()), data, columns
        self.ahead, self.target = list(tokens(self.text))[::-1], _names_of_target(data)[0]
        self.low, self.high, self.ranges = data.frame.low.copy(), data.frame.high.copy(), dict[int, str]()

    def shape(self) -> Bounded:
        if self.ahead[-1].text in _names_of_target(self.data) and self._trend(self.ahead[-2:][0].text, "is"):
            self.ahead.pop()
            self._takes("is")
        self._takes("monotonically", "monotone")
        if trend := self._trend(self.ahead[-1].text):
            self.ahead.pop()
            if not self._takes("in", "with"):
                self._refuse(self.ahead[-1], f"the column is missing, as in {trend} in {self.data.symbols[0]}")
            column, (order, limits) = self._column(name := self._name()), _TRENDS[trend]
            text, along = f"{trend} in {self.data.symbols[column]}", (column,)
        else:
            said, order = self._range(), 0
            self._check_target(name := said.name)
            text, limits = _written(self.target, said.low, said.high), Limits(said.low, said.high)
        while self._takes("at", "for", "when", "where", "on") or (self.ranges and self._takes("and", ",")):
            self._takes("and", "for", "at")
            self._restrict(self._range())
        if (last := self.ahead[-1]).kind != "end":
            self._refuse(last, "only a range may follow, such as for 0 < x < 100; give each shape on its own")
        points = tuple(c for c in self.ranges if self.low[c] == self.high[c])
        if order and self.low[column] == self.high[column]:
            self._refuse(name, f"{name.text} has only one value, so nothing can be {trend} in it")
        if not order and limits.low == limits.high and not self.ranges:
            self._refuse(last, f"say where, as in {text} at {self.data.symbols[0]} = 0")
        for word, is_point in ("at", True), ("for", False):
            if parts := [own for c, own in self.ranges.items() if (c in points) == is_point]:
                text += f" {word} {' and '.join(parts)}"
        sizes = np.abs(self.data.y[self.data.y != 0] if self.data.y.any() else np.ones(1))
        box, extremes = Boxes(self.low, self.high), (float(sizes.min()), float(sizes.max()))
        return Bounded(text, box, limits, tuple(self.data.symbols), extremes, order, along if order else points)

    def _restrict(self, said: _Range) -> None:
        """An end that is not given is the table's."""
        if (column := self._column(said.name)) in self.ranges:
            self._refuse(
                said.name, f"{said.name.text} has a range already; write both ends as 0 < {said.name.text} < 100"
            )
        low, high = (own if math.isfinite(own) else end[column] for own, end in zip(said[1:3], (self.low, self.high)))
        if low >= high and said.low != said.high:
            ends = f"{self.low[column]:.6g} to {self.high[column]:.6g}"
            self._refuse(said.name, f"the table has {said.name.text} only from {ends}, so give both ends of the range")
        self.ranges[column] = _written(self.data.symbols[column], low, high)
        if said.is_strict and math.isinf(said.high - said.low):  # so that 1/x may be decreasing for x > 0
            inset = SHORT_OF * (high - low)
            low, high = (
                low + inset * (-math.inf < said.low < self.low[column]),
                high - inset * (math.inf > said.high > self.high[column]),
            )
        self.low[column], self.high[column] = low, high

    def _range(self) -> _Range:
        """`0 < x < 1`, `x >= 0` or `x = 0`, in either direction."""
        first, bounds = self.ahead[-1], list[tuple[str, float]]()
        if first.kind not in ("name", "header"):
            number = self._number()
            bounds.append((self._sign().translate(str.maketrans("<>", "><")), number))
        name = self._name()
        if not bounds or self.ahead[-1].kind == "stray":
            if self.ahead[-1].kind != "stray" and first.start == 0 and name.text not in _names_of_target(self.data):
                self._refuse(name, _FORMS.format(self.target))
            bounds.append((self._sign(), self._number()))
        signs = [sign[0] for sign, _ in bounds]
        if len(bounds) > 1 and sorted(signs) != ["<", ">"]:
            self._refuse(name, f"both signs must point the same way, as in 0 < {name.text} < 1")
        low = next((number for sign, number in bounds if sign[0] != "<"), -math.inf)
        high = next((number for sign, number in bounds if sign[0] != ">"), math.inf)
        if (len(bounds) > 1 and low >= high) or (math.isinf(low) and math.isinf(high)):
            self._refuse(name, "this leaves it no room" if low >= high else "this sets it no limit")
        return _Range(name, low, high, "=" not in bounds[-1][0])

    def _sign(self) -> str:
        token = self.ahead[-1]
        if token.kind != "stray" or not (sign := re.match(r"[<>=]=?|[≤≥]", self.text[token.start :])):
            self._refuse(token, "<, > or = is missing")
        del self.ahead[-len(sign[0]) :]
        return _SIGNS.get(sign[0], sign[0])

    def _number(self) -> float:
        sign = -1.0 if self._takes("-") else 1.0
        self._takes("+")
        if (token := self.ahead[-1]).text in ("inf", "∞", "pi", "π"):
            value = math.inf if token.text in ("inf", "∞") else math.pi
        elif token.kind != "number":
            self._refuse(token, "a number is missing" if token.start else _FORMS.format(self.target))
        elif (value := float(token.text)) > FARTHEST:
            self._refuse(token, f"the limit for a number is {FARTHEST:g}")
        self.ahead.pop()
        return sign * value + 0.0

    def _name(self) -> Token:
        if self.ahead[-1].kind not in ("name", "header") or self.ahead[-1].group:
            self._refuse(self.ahead[-1], "a column's name is missing")
        return self.ahead.pop()

    def _column(self, name: Token) -> int:
        column = self.columns.get(name.text, self.columns.get(unicodedata.normalize("NFKC", name.text)))
        if column is None:
            what = "the target" if name.text in _names_of_target(self.data) else "no input"
            self._refuse(name, f"that is {what}; the inputs are {', '.join(self.data.symbols[:20])}")
        return column

    def _check_target(self, name: Token) -> None:
        """A plain y is the target too, unless it is an input."""
        if name.text not in _names_of_target(self.data) and (name.text != "y" or "y" in self.columns):
            self._refuse(
                name, f"only the target, {self.target}, can be given limits; a range for an input follows `for`"
            )

    def _trend(self, word: str, *more: str) -> str | None:
        word = _SYNONYMS.get(word.lower(), word.lower())
        return word if word in (*_TRENDS, *more) else None

    def _takes(self, *words: str) -> Token | None:
        return self.ahead.pop() if self.ahead[-1].kind != "header" and self.ahead[-1].text.lower() in words else None

    def _refuse(self, token: Token, cause: str) -> NoReturn:
        raise mistake("shape", self.text, token.start, token.end, cause)


def _written(name: str, low: float, high: float) -> str:
    if low == high:
        return f"{name} = {low:.12g}"
    if math.isinf(high):
        return f"{name} > {low:.12g}"
    return f"{low:.12g} < " * math.isfinite(low) + f"{name} < {high:.12g}"
