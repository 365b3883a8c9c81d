"""Functions of the user's own: `hill(u, n) = u**n/(1 + u**n)`. They are written out wherever they are called."""

import re
from collections.abc import Collection, Iterable

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.arithmetic import NAME, Token, mistake, tokens
from srlab.expr.expression import Expression
from srlab.expr.form import Definition, Definitions, FormReader, is_built_in

MAX_DEFINITIONS = 50

_HEAD = re.compile(rf" ?({NAME}) ?\(( ?{NAME} ?(?:, ?{NAME} ?)*)\) ?=")


def defined_name(text: str) -> str | None:
    return head[1] if (head := _HEAD.match(" ".join(text.split()))) else None


def read_definitions(texts: Iterable[str], columns: Collection[str] = ()) -> Definitions:
    """Each may call those before it."""
    defined: dict[str, Definition] = {}
    for text in texts:
        if len(defined) == MAX_DEFINITIONS:
            raise InputError(f"there are more than {MAX_DEFINITIONS} definitions, which is the limit")
        reader = _DefinitionReader(text, columns, defined)
        defined[reader.own] = Definition(reader.own, len(reader.columns), reader.read())
    return defined


class _DefinitionReader(FormReader):
    what = "definition"

    def __init__(self, text: str, taken: Collection[str], defined: Definitions) -> None:
        self.taken = taken
        super().__init__(text, {}, 0, {}, defined)

    def right_side(self, formula: str) -> int:
        self.text = formula
        if not (head := _HEAD.match(formula)):
            start = re.match(rf" ?(?:{NAME} ?(?:\((?: ?{NAME} ?,)* ?(?:{NAME} ?\)? ?)?)?)?", formula)
            place = start.end() if start else 0
            raise mistake(self.what, formula, place, place + 1, "write it as hill(u, n) = u**n/(1 + u**n)")
        name, *self.parameters = (token for token in tokens(head[0]) if token.kind == "name")
        self.own = name.text
        if is_built_in(self.own) or self.own in (*op.OPCODES, "pi", "π"):
            self.refuse(name, f"{self.own} is built in; choose another name")
        if self.own in self.defined or self.own in self.taken:
            self.refuse(name, f"{self.own} is {'defined twice' if self.own in self.defined else 'a column'}")
        self.columns = {token.text: place for place, token in enumerate(self.parameters)}
        for place, token in enumerate(self.parameters):
            if self.columns[token.text] != place or token.text == self.own:
                self.refuse(token, f"the name {token.text} is taken twice")
        return head.end()

    def read(self) -> Expression:
        if any(map(str.strip, self.clauses)):
            raise InputError(f"the definition of {self.own} goes on after a ';'; give each definition by itself")
        body = super().read()
        for place, token in enumerate(self.parameters):
            if place not in body.variables:
                self.refuse(token, f"the right side does not use {token.text}")
        return body

    def name(self, token: Token) -> Expression:
        is_free = self.column(token.text) is None and token.text not in ("pi", "π")
        if is_free and not (is_built_in(token.text) or token.text in self.defined):
            self.refuse(token, f"{token.text} is not an argument of {self.own}; make it one, or write its value")
        found = super().name(token)
        if self.constants:
            self.refuse(token, f"the function {token.text} needs its argument in round brackets")
        return found

    def check_function(self, token: Token) -> None:
        if token.text == self.own:
            self.refuse(token, f"{self.own} may not call itself")
        super().check_function(token)
