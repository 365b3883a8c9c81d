"""The differential equations and starts that a user writes, read in the names of one series."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srlab.dynamics.system import Known
from srlab.errors import InputError
from srlab.expr.arithmetic import NAME
from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints, read_form
from srlab.results.system import Variable
from srlab.tables.names import plain_name, symbols_for
from srlab.tables.series import Series

MAX_WITH_HIDDEN = 24  # states
_STATE = rf"(?P<state>`[^`]*`|{NAME})"
_RATE = re.compile(rf"d(?P<twice>\^?2|²|\*\*2)? ?{_STATE} ?/ ?d ?(?P<time>`[^`]*`|{NAME}?)(?(twice)(\^?2|²|\*\*2))")
_PRIMED = re.compile(rf"{_STATE}'(?P<twice>')?")
_START = re.compile(rf"{_STATE} ?\( ?0 ?\)")
_HOW = 'write an equation as "dI/dt = b*S*I - g*I", and a start as "S(0) = 762"'


class Equations(NamedTuple):
    states: tuple[Variable, ...]
    known: Known
    starts: np.ndarray  # NaN where none is given
    notes: list[str]


def read_equations(texts: Sequence[str], series: Series, order: int) -> Equations:
    names = _Names(series, order)
    rates, starts = dict[int, str](), list[tuple[str, str]]()
    for text in texts:
        left, right = _split(text)
        if match := _START.fullmatch(left):
            starts.append((match["state"].strip("`"), right))
        elif match := _RATE.fullmatch(left) or _PRIMED.fullmatch(left):
            if (time := match.groupdict().get("time", "t").strip("`")) not in names.clocks:
                raise InputError(f"a rate is along the time, which is {series.time!r} or t, and not along {time!r}")
            place = names.defined_by(match["state"].strip("`"), bool(match["twice"]))
            if place in rates:
                raise InputError(f"the state {names.states[place].symbol} has two equations")
            rates[place] = right
        else:
            raise InputError(f"cannot read {text[:200]!r}; {_HOW}")
    if len(names.states) > MAX_WITH_HIDDEN:
        raise InputError(f"there are {len(names.states)} states; the limit is {MAX_WITH_HIDDEN}")
    known, given = _known(rates, names), np.full(len(names.states), np.nan)
    for name, text in starts:
        if name not in names.places:
            raise InputError(f"{name}(0) is given, but {name} is neither a state's column nor has it an equation")
        if not math.isnan(given[place := names.places[name]]):
            raise InputError(f"{name}(0) is given twice")
        given[place] = _number(text, name)
    constants = next((form.names for form in known.forms if form), ())
    notes = [f"took {', '.join(constants)} as the equations' constants"] * bool(constants)
    if hidden := [one.symbol for one in names.states if one.name is None and one.rate_of is None]:
        notes.append(f"took {', '.join(hidden)} as hidden, since no column of states has that name")
    return Equations(tuple(names.states), known, given, notes)


class _Names:
    """A column goes by its header, its symbol or, where that is its alone, its plain name."""

    def __init__(self, series: Series, order: int) -> None:
        self.series, count = series, len(series.states)
        self.states = [Variable(*pair, series.scales.get(pair[1])) for pair in zip(series.symbols, series.states)]
        plain = [plain_name(header) for header in (*series.states, *series.inputs)]
        every = {name: place for place, name in enumerate(plain) if Counter(plain)[name] == 1}
        every |= {n: place for own in (series.symbols, series.states + series.inputs) for place, n in enumerate(own)}
        self.places = {name: place for name, place in every.items() if place < count}
        self.inputs = {name: place - count for name, place in every.items() if place >= count}
        self.clocks = series.time, plain_name(series.time), "t", "time"
        self.rates: dict[int, int] = {}  # of the positions
        for place in range(count if order == 2 else 0):
            if (
                self.states[place].symbol.removesuffix("_dot")
                not in series.symbols[:place] + series.symbols[place + 1 :]
            ):
                self.rate(place)

    def place(self, name: str) -> int:
        if name in self.inputs or name == self.series.time:
            raise InputError(
                f"{name} is {'an input' if name in self.inputs else 'the time'}, so it can have no equation"
            )
        if name not in self.places:
            if not name.isidentifier():
                raise InputError(f"there is no column of states named {name!r}")
            if len(name) > 2 and (alike := [own for own in self.places if own.casefold() == name.casefold()]):
                raise InputError(f"{name!r} would be a hidden state; write {alike[0]!r} for the column, or rename it")
            self.places[name] = len(self.states)
            symbol = symbols_for([*self.series.symbols, *(one.symbol for one in self.states if not one.name), name])[-1]
            self.places[symbol] = len(self.states)
            self.states.append(Variable(symbol, None))
        return self.places[name]

    def rate(self, position: int) -> int:
        place = self.rates[position] = self.place(f"{self.states[position].symbol.rstrip('_')}_dot")
        self.states[place] = self.states[place]._replace(rate_of=position)
        return place

    def as_rate(self, primed: re.Match[str]) -> str:
        """`angle'` on a right side, where that rate is a state."""
        rate = self.rates.get(self.places.get(primed[1], -1))
        return primed[0] if rate is None else self.states[rate].symbol

    def defined_by(self, name: str, is_second: bool) -> int:
        return self.rate(self.place(name)) if is_second else self.place(name)


def _split(text: str) -> tuple[str, str]:
    if not isinstance(text, str) or not (match := re.fullmatch(r"((?:`[^`]*`|[^=`])+)=(.*\S.*)", text, re.DOTALL)):
        raise InputError(f"cannot read {str(text)[:200]!r}; {_HOW}")
    return " ".join(match[1].split()), match[2].strip()


def _known(rates: dict[int, str], names: _Names) -> Known:
    series, states = names.series, names.states
    columns = names.places | {name: len(states) + place for name, place in names.inputs.items()}
    width, constants = len(states) + len(series.inputs), dict[str, np.ndarray]()
    barred = dict.fromkeys(
        (series.time, plain_name(series.time), "t"), f"is the time; name {series.time!r} as an input"
    )
    if series.time in series.inputs:
        columns.setdefault("t", columns[series.time])
    bodies = {position: Expression.variable(rate) for position, rate in names.rates.items()}
    for place, text in rates.items():
        symbol = states[place].symbol
        try:
            form, hints = read_form(re.sub(rf"({NAME})'", names.as_rate, text), columns, width, barred)
        except InputError as error:
            raise InputError(f"in the equation of {symbol}: {error}") from None
        if bodies.get(place, form.expression) != form.expression:
            raise InputError(
                f"the rate of {symbol} is the state {states[names.rates[place]].symbol}, so give the equation of that"
            )
        if form.bracketed:
            raise InputError(f"all runs have the same constants, so write {form.bracketed[0]} without its group")
        for name, (start, low, high) in zip(form.names, np.transpose(hints)):
            if len(name) > 2 and (alike := [own for own in columns if own.casefold() == name.casefold()]):
                raise InputError(
                    f"{name!r} would be a constant to fit; write {alike[0]!r} for the column, or rename it"
                )
            old = constants.get(name, (start, low, high))
            if abs(old[0] - start) > 0:
                raise InputError(f"{name} has two starting values, {old[0]:g} and {start:g}")
            constants[name] = np.array([np.fmin(old[0], start), max(old[1], low), min(old[2], high)])
            if not constants[name][1] < constants[name][2]:
                raise InputError(f"the bounds of {name} in its equations leave it no room")
        variables = [*range(width), *(width + list(constants).index(name) for name in form.names)]
        bodies[place] = form.expression.substitute(list(map(Expression.variable, variables)))
    forms = (Form(bodies[p], width, tuple(constants)) if p in bodies else None for p in range(len(states)))
    return Known(tuple(forms), Hints(*np.reshape([*constants.values()], (-1, 3)).T), width)


def _number(text: str, name: str) -> float:
    form = read_form(text, {}, 0, {})[0]
    if form.names or not math.isfinite(value := float(form.expression(np.zeros((1, 0)))[0])):
        raise InputError(f"{name}(0) must be a number, not {text[:200]!r}; leave it out to have it fitted")
    return value
