"""A known law as the form to fit, and how the user asks for one by its name."""

import re
from collections.abc import Mapping

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints, read_form
from srlab.expr.text import FUNCTIONS
from srlab.fitting.structures import Given
from srlab.laws import Catalogue, Law
from srlab.tables.rows import name_some

_CALL = re.compile(r"(?P<name>[^\W_][\w '’–—-]*?) ?(?:\((?P<arguments>.*)\))?")
_ARGUMENT = re.compile(r"(?:`[^`]*`|\([^()]*\)|[^,])+")


class GivenLaw(Given):
    """A known law in a table's columns, with its own names for the constants."""

    def __init__(self, law: Law, form: Form, hints: Hints) -> None:
        super().__init__(form, hints)
        self.law = law


def read_law(
    text: str, catalogue: Catalogue, columns: Mapping[str, int], width: int, barred: Mapping[str, str]
) -> GivenLaw | None:
    """Reads `hill`, `Hill(dose); n > 1` or `arrhenius(T + 273.15)`, and gives None for what is rather a formula.

    The last three parameters are those of `read_form`.
    """
    head, _, hints = " ".join(text.split()).partition(";")
    if not (call := _CALL.fullmatch(head.strip())):
        return None
    name, words = call["name"], re.split(r"[ -]+", call["name"])
    if all(word in columns for word in words) or (call["arguments"] is not None and name in FUNCTIONS):
        return None
    if (law := catalogue.find(name)) is None:
        if columns.keys() & words or (call["arguments"] is not None and words[-1] in FUNCTIONS):
            return None
        if len(name) > 3 and (nearest := catalogue.nearest(name)):
            raise InputError(f"no known law is called {name!r}. Did you mean {' or '.join(map(repr, nearest))}?")
        if len(words) > 1 and min(map(len, words)) > 2:
            raise InputError(f"no known law is called {name!r}; `srlab list laws` shows them all")
        return None
    if call["arguments"]:
        arguments = [_argument(part, columns, width, barred) for part in _ARGUMENT.findall(call["arguments"])]
    else:
        by_name = all(one in columns for one in law.inputs)
        arguments = list(map(Expression.variable, [columns[one] for one in law.inputs] if by_name else range(width)))
    if len(arguments) != len(law.inputs):
        headers = [
            header for _, header in sorted({place: header for header, place in reversed([*columns.items()])}.items())
        ]
        example = f"{name}({', '.join(headers[: len(law.inputs)] if len(law.inputs) <= width else law.inputs)})"
        raise InputError(
            f"{law.name} is {law.text(law.inputs)}; put a column for each input, as in {example}. "
            f"The table's inputs are {name_some(headers)}"
        )
    form = law.form_in(arguments, width, {*columns, *barred})
    return GivenLaw(law, form, _with_users(law.hints, form, hints))


def _argument(text: str, columns: Mapping[str, int], width: int, barred: Mapping[str, str]) -> Expression:
    if text.strip() in columns:  # a header needs no backticks here
        return Expression.variable(columns[text.strip()])
    form = read_form(text, columns, width, barred)[0]
    if form.names or not form.expression.variables:
        name = (*form.names, text.strip())[0]
        raise InputError(f"a law's input must be made of the table's columns, and {name!r} is none of them")
    return form.expression


def _with_users(own: Hints, form: Form, clauses: str) -> Hints:
    """The user's starts and bounds replace the law's, and so does a start outside the law's bounds."""
    start, low, high = read_form(f"{' + '.join(form.names) or 0}; {clauses}", {}, 0, {})[1]
    unbounded = np.isinf(low) & np.isinf(high)
    keeps_low, keeps_high = ~(start < own.low) & (own.low < high), ~(start > own.high) & (own.high > low)
    return Hints(
        np.where(np.isnan(start) & unbounded, own.start, start),
        np.where(np.isinf(low) & keeps_low, own.low, low),
        np.where(np.isinf(high) & keeps_high, own.high, high),
    )
