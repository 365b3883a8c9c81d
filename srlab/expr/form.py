"""A formula whose constants have names, as a user writes it: `a*(1 - exp(-b*x)); b = 0.01; 0 < a < 500`."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.arithmetic import GROUP, MAX_DEPTH, NAME, TOO_DEEP, Arithmetic, Token, tokens
from srlab.expr.expression import Expression
from srlab.expr.text import FUNCTIONS, MAX_TEXT_LENGTH, called

MAX_EXPANDED = 5_000  # nodes, with the user's own functions written out
MAX_CONSTANTS = 100

_SYNONYMS = {"ln": "log", "log10": "log10"} | {
    spelling: name
    for name, code in FUNCTIONS.items()
    for spelling in op.OPERATORS[code].names.values()
    if spelling.isidentifier()
}
# Any other function's name may also name a constant, as `max` often does, so that a new operator breaks no formula.
_ONLY_FUNCTIONS = re.compile(r"sqrt|exp|ln|log|log10|[aA]bs|tanh|a?cot|(a|arc)?(sin|cos|tan)")
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_HINT = re.compile(rf"(?:({_NUMBER})<=?)?({NAME})(?:=({_NUMBER}))?(?:<=?({_NUMBER})|>=?({_NUMBER}))?")


@dataclass(frozen=True)
class Form:
    """In `expression`, the variables past the table's `width` columns are the named constants. Numbers stay fixed."""

    expression: Expression
    width: int
    names: tuple[str, ...]
    bracketed: tuple[str, ...] = field(default=(), compare=False)  # those that the user wrote as Vm[state]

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


class Definition(NamedTuple):
    """A function of the user's own: `hill(u, n) = u**n/(1 + u**n)`."""

    name: str
    arity: int
    body: Expression  # its variables are the arguments


Definitions = Mapping[str, Definition]
NONE: Definitions = {}


def read_derivation(text: str, defined: Definitions = NONE) -> Derivation:
    if not (match := re.fullmatch(rf"\s*({NAME})\s*=([^=;`]+)", text)):
        raise InputError(f"cannot read {text[:200]!r}; write what to derive as half_life = log(2)/k")
    if (form := read_form(match[2], {}, 0, {}, defined)[0]).bracketed:
        raise InputError(f"cannot read {text[:200]!r}; write {form.bracketed[0]} here without its group")
    return Derivation(match[1], form, " ".join(match[2].split()))


def grouping_column(texts: Iterable[str]) -> str | None:
    """The `state` of `Vm[state]`, in any of these formulas or templates."""
    words = (token for text in texts for token in tokens(" ".join(text[:MAX_TEXT_LENGTH].split())))
    found = list(dict.fromkeys(w.group for w in words if w.group and not _ONLY_FUNCTIONS.fullmatch(w.text.lower())))
    if len(found) > 1:
        raise InputError(f"constants can differ by one column only, but both {found[0]!r} and {found[1]!r} are named")
    return found[0] if found else None


def read_form(
    text: str, columns: Mapping[str, int], width: int, barred: Mapping[str, str], defined: Definitions = NONE
) -> tuple[Form, Hints]:
    """Reads arithmetic, and never runs it. A name that is not among `columns` is a constant, unless it is `pi`.

    The text may begin with `y =` or `y(x) =`, for any y that is no input. `barred` says why other names may not appear.
    """
    reader = FormReader(text, columns, width, barred, defined)
    return Form(reader.read(), width, tuple(reader.constants), reader.bracketed), reader.hints()


def is_built_in(name: str) -> bool:
    return name in FUNCTIONS or name in _SYNONYMS


class FormReader(Arithmetic):
    """Its parameters are those of `read_form`."""

    def __init__(
        self, text: str, columns: Mapping[str, int], width: int, barred: Mapping[str, str], defined: Definitions
    ) -> None:
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"the {self.what} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        self.columns, self.width, self.barred, self.defined = columns, width, barred, defined
        self.constants: dict[str, str | None] = {}  # each with the column by which it differs
        formula, *self.clauses = re.findall(r"(?:`[^`]*`|[^;])+", " ".join(text.split())) or [""]
        super().__init__(formula, self.right_side(formula))

    @property
    def bracketed(self) -> tuple[str, ...]:
        return tuple(name for name, group in self.constants.items() if group)

    def right_side(self, formula: str) -> int:
        """Where it starts."""
        if not (left := re.match(rf" ?(`[^`]*`|{NAME})( ?\([^()]*\))? ?=", formula)):
            return 0
        if left[1].strip("`") in self.columns:
            raise InputError(f"the {self.what} is one for {left[1]}, which is an input; make that column the target")
        of_target = left[1].lower() in FUNCTIONS and (left[2] or "").strip(" ()`") in self.barred
        if of_target or (left[2] and _ONLY_FUNCTIONS.fullmatch(left[1].lower())):
            raise InputError(f"the left side must be the target itself; give {left[1]}{left[2]} a column of its own")
        return left.end()

    def read(self) -> Expression:
        expression = super().read()
        if len(self.constants) > MAX_CONSTANTS:
            raise InputError(f"the {self.what} has {len(self.constants)} constants; the limit is {MAX_CONSTANTS}")
        if not np.isfinite(expression.values).all():
            raise InputError(f"the {self.what} holds a number that is too large")
        if self.defined and len(expression) > MAX_EXPANDED:
            raise InputError(
                f"written out, the {self.what} has {len(expression):,} parts; the limit is {MAX_EXPANDED:,}"
            )
        check_depth(expression)
        grouping_column([self.text])
        return expression

    def hints(self) -> Hints:
        clauses = [re.sub(GROUP, "", clause) for clause in self.clauses] if self.bracketed else self.clauses
        return _read_hints(clauses, list(self.constants))

    def column(self, name: str) -> int | None:
        return self.columns.get(name, self.columns.get(unicodedata.normalize("NFKC", name)))

    def name(self, token: Token) -> Expression:
        name, rest = token.text, self.text[token.end :]
        if name in self.barred and name not in self.columns:
            raise InputError(f"the {self.what} may not use {name!r}, which {self.barred[name]}")
        if (column := self.column(name)) is not None or (name in ("pi", "π") and token.kind == "name"):
            if token.group:
                self.refuse(token, f"only a constant can differ by group, and {name} is none")
            return Expression.constant(math.pi) if column is None else Expression.variable(column)
        if token.kind == "header":
            raise InputError(f"the {self.what} names the column {name!r}, but there is no such input")
        is_function = name in self.defined or _ONLY_FUNCTIONS.fullmatch(name.lower() if token.group else name)
        if is_function or (name in FUNCTIONS and re.match(r" [\w`]", rest)):
            self.refuse(token, f"the function {name} needs its argument in round brackets")
        if name == "e" and re.match(r" ?(\^|\*\*) ?[^\d ]", rest):
            self.refuse(token, "e would be a constant to fit; for Euler's number write exp(...)")
        if self.constants.setdefault(name, token.group) != token.group:
            self.refuse(token, f"{name} must be written the same way, with its group or without, wherever it stands")
        return Expression.variable(self.width + list(self.constants).index(name))

    def check_function(self, token: Token) -> None:
        if not (token.text in self.defined or is_built_in(token.text)):
            known = ", ".join(dict.fromkeys([*self.defined, *FUNCTIONS, "log10"]))
            self.refuse(token, f"unknown function {token.text!r}; there are {known}, and a product needs a *")

    def call(self, token: Token, arguments: list[Expression]) -> Expression:
        name = token.text
        if own := self.defined.get(name):
            if len(arguments) != own.arity:
                self.refuse(token, f"{name} takes {own.arity} argument{'s' * (own.arity > 1)}, not {len(arguments)}")
            places = own.body.codes[op.is_column(own.body.codes)] - op.VARIABLE
            if len(own.body) + sum(len(arguments[place]) - 1 for place in places) > MAX_EXPANDED:
                self.refuse(token, f"written out, it has more than {MAX_EXPANDED:,} parts, which is the limit")
            return own.body.substitute(arguments)
        return called(_SYNONYMS.get(name, name), arguments, self.text[token.start : token.end])


def check_depth(expression: Expression) -> None:
    if expression.fold(lambda *_: 0, lambda _, *depths: 1 + max(depths)) > MAX_DEPTH:
        raise InputError(TOO_DEEP)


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
