"""A template as the user writes it: a formula with unknown functions, such as `f(T)*exp(-k*g(c))`."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from srlab.errors import InputError
from srlab.expr.arithmetic import Token
from srlab.expr.expression import Expression
from srlab.expr.form import NONE, Definitions, Form, FormReader, Hints, is_built_in
from srlab.expr.operators import VARIABLE
from srlab.expr.patterns import spliced
from srlab.expr.text import FUNCTIONS, MAX_TEXT_LENGTH

MAX_FUNCTIONS, MAX_ARGUMENTS, MAX_PLACES = 8, 10, 40


class Call(NamedTuple):
    function: int
    arguments: tuple[Expression, ...]  # in the columns and the named constants


class Skeleton(NamedTuple):
    text: str
    form: Form  # its variables are the columns, the named constants, and then the calls
    hints: Hints
    functions: tuple[str, ...]
    calls: tuple[Call, ...]  # the distinct ones

    @property
    def first_call(self) -> int:
        return self.form.width + len(self.form.names)

    @property
    def columns(self) -> list[int]:
        pieces = self.form.expression, *(argument for call in self.calls for argument in call.arguments)
        return sorted({column for piece in pieces for column in piece.variables if column < self.form.width})

    def calls_of(self, function: int) -> list[int]:
        return [place for place, call in enumerate(self.calls) if call.function == function]

    def arguments_of(self, function: int) -> tuple[Expression, ...]:
        """At its first call."""
        return self.calls[self.calls_of(function)[0]].arguments


def read_template(
    text: str, columns: Mapping[str, int], width: int, barred: Mapping[str, str], defined: Definitions = NONE
) -> Skeleton:
    """As `read_form`; but a function that is neither built in nor defined is one to find."""
    reader = _TemplateReader(text, columns, width, barred, defined)
    frame = reader.read()
    if not reader.calls:
        raise InputError("the template has no unknown function, such as f(x); give a complete form as the formula")
    if (places := int((frame.codes >= VARIABLE + reader.first_call).sum())) > MAX_PLACES:
        raise InputError(f"the template's functions stand in {places} places; the limit is {MAX_PLACES}")
    first = width + len(reader.constants)
    frame = spliced(frame, {reader.first_call + i: Expression.variable(first + i) for i in range(len(reader.calls))})
    form = Form(frame, width, tuple(reader.constants), reader.bracketed)
    return Skeleton(" ".join(text.split()), form, reader.hints(), tuple(reader.arities), tuple(reader.calls))


def template_notes(skeleton: Skeleton, defined: Definitions = NONE) -> Iterator[str]:
    """What was taken for what, so that a slip shows."""
    names, known = skeleton.functions, [*defined, *FUNCTIONS, "ln", "log10"]
    yield f"took {', '.join(names)} as the template's unknown function{'s' * (len(names) > 1)}"
    for name in names:
        if len(name) > 1 and (near := get_close_matches(name.lower(), known, 1, 0.66)):
            yield f"{name} is no known function, so the search fills it in; did you mean {near[0]}?"
    if skeleton.form.names:
        yield f"took {', '.join(skeleton.form.names)} as the template's constant{'s' * (len(skeleton.form.names) > 1)}"


class _TemplateReader(FormReader):
    what = "template"

    def __init__(
        self, text: str, columns: Mapping[str, int], width: int, barred: Mapping[str, str], defined: Definitions
    ) -> None:
        super().__init__(text, columns, width, barred, defined)
        self.arities: dict[str, int] = {}
        self.calls: dict[Call, int] = {}
        self.first_call = width + MAX_TEXT_LENGTH  # past all constants, whose number is not yet known

    def name(self, token: Token) -> Expression:
        if token.text in self.arities:
            self.refuse(token, f"the function {token.text} needs its argument in round brackets")
        return super().name(token)

    def check_function(self, token: Token) -> None:
        name = token.text
        is_taken = self.column(name) is not None or name in self.constants or name in ("pi", "π")
        if is_taken and not (is_built_in(name) or name in self.defined):
            self.refuse(token, f"{name} is a column or a constant, so it is no function; a product needs a *")

    def call(self, token: Token, arguments: list[Expression]) -> Expression:
        name = token.text
        if is_built_in(name) or name in self.defined:
            return super().call(token, arguments)
        self.check_function(token)  # its own arguments may have taken the name
        if (arity := self.arities.setdefault(name, len(arguments))) != len(arguments):
            self.refuse(
                token, f"{name} has {len(arguments)} argument{'s' * (len(arguments) > 1)} here, and {arity} before"
            )
        if len(self.arities) > MAX_FUNCTIONS or arity > MAX_ARGUMENTS:
            self.refuse(token, f"the limits are {MAX_FUNCTIONS} unknown functions, of {MAX_ARGUMENTS} arguments each")
        for variables in (argument.variables for argument in arguments):
            if variables and variables[-1] >= self.first_call:
                cause = "no data say where one ends and the other begins; write one function of all their arguments"
                self.refuse(token, f"an unknown function may not stand inside another, since {cause}")
            if not variables or variables[0] >= self.width:
                inputs = ", ".join(list({place: name for name, place in self.columns.items()}.values())[:20])
                self.refuse(token, f"each argument of {name} must hold a column; the inputs are {inputs}")
        call = Call(list(self.arities).index(name), tuple(arguments))
        return Expression.variable(self.first_call + self.calls.setdefault(call, len(self.calls)))
