"""A formula whose constants have names, as a user writes it: `a*(1 - exp(-b*x)); b = 0.01; 0 < a < 500`."""

import ast
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import FUNCTIONS, MAX_TEXT_LENGTH, parse

MAX_DEPTH = 100
MAX_CONSTANTS = 100

_SYNONYMS = {"ln": "log", "log10": "log10"} | {
    spelling: name
    for name, code in FUNCTIONS.items()
    for spelling in op.OPERATORS[code].names.values()
    if spelling.isidentifier()
}
# Any other function's name may also name a constant, as `max` often does, so that a new operator breaks no formula.
_ONLY_FUNCTIONS = re.compile(r"sqrt|exp|ln|log|log10|[aA]bs|tanh|a?cot|(a|arc)?(sin|cos|tan)")
_SIGNS = {"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3"}
_NAME = r"[^\W\d²³][^\W²³]*"
_TOKEN = re.compile(rf"`(?P<header>[^`]*)`|[\d.]+(?:[eE][+-]?\d+)?|(?P<name>{_NAME})(?P<call>\s*\()?|[−×·²³^]")
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_HINT = re.compile(rf"(?:({_NUMBER})<=?)?({_NAME})(?:=({_NUMBER}))?(?:<=?({_NUMBER})|>=?({_NUMBER}))?")


@dataclass(frozen=True)
class Form:
    """In `expression`, the variables past the table's `width` columns are the named constants. Numbers stay fixed."""

    expression: Expression
    width: int
    names: tuple[str, ...]

    @classmethod
    def naming(cls, expression: Expression, width: int, names: Sequence[str]) -> "Form":
        """Gives each free constant of `expression` its own name."""
        codes, free = expression.codes.copy(), expression.codes == op.CONSTANT
        codes[free] = op.VARIABLE + width + np.arange(len(names))
        codes[(codes == op.NUMBER) & (expression.values == math.pi)] = op.CONSTANT  # as when a user writes it
        return cls(Expression(codes, np.where(free, 0.0, expression.values)), width, tuple(names))

    @property
    def leaves(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes at which constants stand, and which constant each is."""
        owners = self.expression.codes - (op.VARIABLE + self.width)
        return np.flatnonzero(owners >= 0), owners[owners >= 0]

    def at(self, values: np.ndarray) -> Expression:
        nodes, owners = self.leaves
        codes, numbers = self.expression.codes.copy(), self.expression.values.copy()
        codes[nodes], numbers[nodes] = op.CONSTANT, values[owners]
        return Expression(codes, numbers)

    def with_slopes(self, X: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The formula at the rows of X, and its derivatives with respect to the constants: (rows, constants)."""
        nodes, owners = self.leaves
        prediction, slopes = self.at(values).with_slopes(X, nodes)
        if np.array_equal(owners, np.arange(len(self.names))):  # each stands once
            return prediction, slopes.T
        summed = np.zeros((len(self.names), len(prediction)))
        with np.errstate(all="ignore"):
            for owner, slope in zip(owners, slopes):
                summed[owner] += slope
        return prediction, summed.T


class Hints(NamedTuple):
    """One entry for each constant."""

    start: np.ndarray  # NaN where none is given
    low: np.ndarray
    high: np.ndarray


class Derivation(NamedTuple):
    """A quantity that follows from a formula's constants: `half_life = log(2)/k`."""

    name: str
    form: Form  # of no column; its names are the formula's constants, or earlier quantities
    text: str  # the right side, as it was written


def read_derivation(text: str) -> Derivation:
    if not (match := re.fullmatch(rf"\s*({_NAME})\s*=([^=;`]+)", text)):
        raise InputError(f"cannot read {text[:200]!r}; write what to derive as half_life = log(2)/k")
    return Derivation(match[1], read_form(match[2], {}, 0, {})[0], " ".join(match[2].split()))


def read_form(text: str, columns: Mapping[str, int], width: int, barred: Mapping[str, str]) -> tuple[Form, Hints]:
    """Reads arithmetic, and never runs it. A name that is not among `columns` is a constant, unless it is `pi`.

    The text may begin with `y =` or `y(x) =`, for any y that is no input. `barred` says why other names may not appear.
    """
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the formula has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    formula, *hints = re.findall(r"(?:`[^`]*`|[^;])+", " ".join(text.split())) or [""]
    if left := re.match(rf" ?(`[^`]*`|{_NAME})( ?\([^()]*\))? ?=", formula):
        if left[1].strip("`") in columns:
            raise InputError(f"the formula is one for {left[1]}, which is an input; make that column the target")
        of_target = left[1].lower() in FUNCTIONS and (left[2] or "").strip(" ()`") in barred
        if of_target or (left[2] and _ONLY_FUNCTIONS.fullmatch(left[1].lower())):
            raise InputError(f"the left side must be the target itself; give {left[1]}{left[2]} a column of its own")
        formula = formula[left.end() :]
    constants: list[str] = []
    originals: dict[str, str] = {}

    def stand_in(token: re.Match[str]) -> str:
        """Python's parser gets no name of the user's, so `lambda` and `E` are as good as any."""
        name = token["name"] if token["header"] is None else token["header"]
        if name is None:
            return _SIGNS.get(token[0], token[0])
        if token["call"]:
            return _function(name) + "("
        if name in barred and name not in columns:
            raise InputError(f"the formula may not use {name!r}, which {barred[name]}")
        if (column := columns.get(name, columns.get(unicodedata.normalize("NFKC", name)))) is None:
            if token["name"] is None:
                raise InputError(f"the formula names the column {name!r}, but there is no such input")
            if name in ("pi", "π"):
                return " pi "
            if _ONLY_FUNCTIONS.fullmatch(name) or (name in FUNCTIONS and re.match(r" [\w`]", formula[token.end() :])):
                raise InputError(f"the function {name} needs its argument in round brackets")
            if name == "e" and re.match(r" ?(\^|\*\*) ?[^\d ]", formula[token.end() :]):
                raise InputError("e would be a constant to fit; for Euler's number write exp(...)")
            if name not in constants:
                constants.append(name)
            column = width + constants.index(name)
        originals[f"v{column}"] = name
        return f" v{column} "

    arithmetic = _TOKEN.sub(stand_in, formula)
    if len(constants) > MAX_CONSTANTS:
        raise InputError(f"the formula has {len(constants)} constants; the limit is {MAX_CONSTANTS}")
    arithmetic = _checked(arithmetic, formula)
    try:
        expression = parse(arithmetic, [f"v{place}" for place in range(width + len(constants))])
    except InputError as error:
        raise InputError(re.sub(r"\bv\d+\b", lambda name: originals.get(name[0], name[0]), str(error))) from None
    if not np.isfinite(expression.values).all():
        raise InputError("the formula holds a number that is too large")
    check_depth(expression)
    return Form(expression, width, tuple(constants)), _read_hints(hints, constants)


def check_depth(expression: Expression) -> None:
    if expression.fold(lambda *_: 0, lambda _, *depths: 1 + max(depths)) > MAX_DEPTH:
        raise InputError(f"the formula is nested more than {MAX_DEPTH} operations deep, which is the limit")


def _function(name: str) -> str:
    if name not in FUNCTIONS and name not in _SYNONYMS:
        known = ", ".join(dict.fromkeys([*FUNCTIONS, "log10"]))
        raise InputError(f"unknown function {name!r} in the formula; there are {known}, and a product needs a *")
    return _SYNONYMS.get(name, name)


def _checked(arithmetic: str, formula: str) -> str:
    """The arithmetic without spare spaces. A message shows `formula`, which is what the user wrote."""
    if stray := re.search(r"[^\w\s.+\-*/(),]", arithmetic):
        raise InputError(f"cannot read the formula {formula[:200]!r}: {stray[0]!r} is not arithmetic")
    try:
        tree = ast.parse(arithmetic.strip(), mode="eval")
        if "," in arithmetic and any(isinstance(node, ast.Tuple) for node in ast.walk(tree)):
            raise InputError(f"cannot read the formula {formula[:200]!r}: ',' is not arithmetic")
        return ast.unparse(tree)
    except (SyntaxError, RecursionError, MemoryError) as error:
        if not isinstance(error, SyntaxError) or "too many nested" in error.msg:
            raise InputError(
                f"the formula is nested more than {MAX_DEPTH} operations deep, which is the limit"
            ) from None
        raise InputError(f"cannot read the formula {formula[:200]!r}: a bracket or an operator is amiss") from None


def _read_hints(clauses: Sequence[str], names: list[str]) -> Hints:
    start, low, high = (np.full(len(names), value) for value in (math.nan, -math.inf, math.inf))
    for clause in filter(str.strip, ",".join(clauses).split(",")):
        match = _HINT.fullmatch(clause.replace(" ", ""))
        if not match or match[0] == match[2]:
            raise InputError(f"cannot read {clause.strip()!r}; write a start as b = 0.5, and bounds as 0 < b < 1")
        if match[2] not in names:
            raise InputError(f"{match[2]!r} is not a constant of the formula; those are {', '.join(names) or 'none'}")
        for values, number in [(low, match[1] or match[5]), (start, match[3]), (high, match[4])]:
            if number:
                values[names.index(match[2])] = float(number)
    for name, first, least, most in zip(names, start, low, high):
        if not least < most:
            raise InputError(f"the bounds of {name} leave it no room; to fix it, write its value into the formula")
        if first < least or first > most or math.isinf(first):
            raise InputError(f"{name} starts at {first:g}, which is outside its bounds")
    return Hints(start, low, high)
