"""The grammar of what users write. It is read and never run, and a mistake in it is pointed at."""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression

MAX_DEPTH = 100
TOO_DEEP = f"the formula is nested more than {MAX_DEPTH} operations deep, which is the limit"
NAME = r"[^\W\d²³][^\W²³]*"
GROUP = rf"\[ ?(?P<group>`[^`]*`|{NAME}(?: \w+)*) ?\]"  # the [state] of Vm[state]
AROUND = 60  # characters that a message shows on each side of a mistake

_TOKEN = re.compile(
    rf"`(?P<header>[^`]*)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)|(?P<name>{NAME})(?:{GROUP})?"
    r"|(?P<sign>\*\*|[-+*/(),^−×·²³])|(?P<stray>\S)"
)
_SIGNS = {"^": "**", "−": "-", "×": "*", "·": "*"}
_POWERS = {"²": "2", "³": "3"}
_UNARY = 3
# The operator, how tightly it binds, and how tightly its right side does.
_BINARY = {"+": (op.ADD, 1, 2), "-": (op.SUB, 1, 2), "*": (op.MUL, 2, 3), "/": (op.DIV, 2, 3), "**": (op.POW, 4, 3)}


def mistake(what: str, text: str, start: int, end: int, cause: str) -> InputError:
    """Points at text[start:end], on one line. `what` is the kind of text, such as "formula"."""
    first, last = max(start - AROUND, 0), start + AROUND
    shown = "..." * (first > 0) + text[first:last] + "..." * (last < len(text))
    place = f"{text[start : min(end, last)]!r} (character {start + 1})" if start < len(text) else "its end"
    return InputError(f"cannot read the {what} {shown!r} at {place}: {cause}")


class Token(NamedTuple):
    kind: str  # header, number, name, sign, stray or end
    text: str
    start: int
    end: int
    group: str | None = None


def tokens(text: str, start: int = 0) -> Iterator[Token]:
    for match in _TOKEN.finditer(text, start):
        kind = "name" if match["name"] else str(match.lastgroup)
        word, span = match[kind], match.span()
        if kind == "sign" and word in _POWERS:
            yield from (Token("sign", "**", *span), Token("number", _POWERS[word], *span))
        else:
            group = match["group"] and match["group"].strip("`")
            yield Token(kind, _SIGNS.get(word, word) if kind == "sign" else word, *span, group)
    yield Token("end", "", len(text), len(text))


class Arithmetic:
    """Reads one text from `start`, with Python's precedence. A subclass says what the names mean."""

    what = "formula"

    def __init__(self, text: str, start: int = 0) -> None:
        self.text, self._ahead = text, list(tokens(text, start))[::-1]

    def name(self, token: Token) -> Expression:
        raise NotImplementedError

    def check_function(self, token: Token) -> None:
        raise NotImplementedError

    def call(self, token: Token, arguments: list[Expression]) -> Expression:
        """The token reaches to the closing bracket."""
        raise NotImplementedError

    def read(self) -> Expression:
        expression = self._operation(0, 0)
        if self._ahead[-1].kind != "end":
            self._unexpected(self._ahead[-1])
        return expression

    def refuse(self, token: Token, cause: str) -> NoReturn:
        raise mistake(self.what, self.text, token.start, token.end, cause)

    def _operation(self, binding: int, depth: int) -> Expression:
        if depth > 2 * MAX_DEPTH:  # an operation and its brackets count one each
            raise InputError(TOO_DEEP)
        left = self._operand(depth + 1)
        while (sign := self._ahead[-1]).kind == "sign" and sign.text in _BINARY and _BINARY[sign.text][1] >= binding:
            code, _, right = _BINARY[self._ahead.pop().text]
            left = Expression.apply(code, left, self._operation(right, depth + 1))
        return left

    def _operand(self, depth: int) -> Expression:
        if self._takes("+"):
            return self._operation(_UNARY, depth)
        if self._takes("-"):
            is_literal, operand = self._ahead[-1].kind == "number", self._operation(_UNARY, depth)
            if is_literal and len(operand) == 1:
                return Expression(operand.codes, -operand.values)
            return Expression.apply(op.NEG, operand)
        if opening := self._takes("("):
            inside = self._operation(0, depth)
            self._close(opening)
            return inside
        token = self._ahead.pop()
        if token.kind == "number":
            return (Expression.number if token.text.isdecimal() else Expression.constant)(float(token.text))
        if token.kind == "name" and token.group is None and (opening := self._takes("(")):
            self.check_function(token)
            if closing := self._takes(")"):
                self.refuse(token._replace(end=closing.end), f"{token.text} needs an argument")
            arguments = [self._operation(0, depth)]
            while self._takes(","):
                arguments.append(self._operation(0, depth))
            return self.call(token._replace(end=self._close(opening).end), arguments)
        if token.kind in ("name", "header"):
            return self.name(token)
        self._unexpected(token, "a number or a name is missing")

    def _takes(self, sign: str) -> Token | None:
        return self._ahead.pop() if self._ahead[-1][:2] == ("sign", sign) else None

    def _close(self, opening: Token) -> Token:
        if self._ahead[-1].kind == "end":
            self.refuse(opening, "a bracket or an operator is amiss: this bracket is never closed")
        return self._takes(")") or self._unexpected(self._ahead[-1])

    def _unexpected(self, token: Token, lack: str | None = None) -> NoReturn:
        if token.kind == "stray" or token[:2] == ("sign", ","):
            dotted = (match[0] for match in re.finditer(r"[\w.]+", self.text) if match.end() > token.start)
            self.refuse(token, f"{next(dotted) if token.text == '.' else token.text!r} is not arithmetic")
        lack = lack or ("this bracket was never opened" if token.text == ")" else "a product needs a *")
        self.refuse(token, f"a bracket or an operator is amiss: {lack}")
