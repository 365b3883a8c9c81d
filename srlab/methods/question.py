"""What the user asks of a table and knows about it, checked and posed as a `Problem`."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from srlab.errors import InputError
from srlab.expr.definitions import defined_name, read_definitions
from srlab.expr.form import Definitions, Form, read_form
from srlab.expr.operators import OPCODES
from srlab.expr.skeleton import Skeleton, read_template
from srlab.fitting.grouped import with_groups
from srlab.fitting.kelvin import in_kelvin
from srlab.fitting.laws import GivenLaw, read_law
from srlab.fitting.structures import Given, Plain
from srlab.laws import Catalogue
from srlab.methods.layouts import with_layout
from srlab.options import unknown
from srlab.problem.column_units import read_units
from srlab.problem.dataset import Dataset
from srlab.problem.problem import Constraint, Problem
from srlab.results.derived import read_derivations
from srlab.scoring.constraints import MaxSize, Operators
from srlab.scoring.converted import with_conversions
from srlab.scoring.known import with_laws
from srlab.scoring.likelihoods import likelihoods_for
from srlab.scoring.prior import Estimated, Flat
from srlab.scoring.requirement_text import read_requirements
from srlab.scoring.units import with_units
from srlab.tables.names import plain_name
from srlab.tables.table import Table

File = str | os.PathLike[str]

_OPERATOR_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "^": "pow", "ln": "log"}


@dataclass(frozen=True)
class Question:
    """Each field is a flag of `srlab solve`, and a parameter of the estimator."""

    formula: str | Sequence[str] | None = None  # the form to fit or a known law's name; several are rivals
    start: str | None = None  # a form for the search to begin from
    operators: str | Sequence[str] | None = None
    max_size: int | None = None
    noise: str | None = None  # the name of a likelihood
    robust: bool = False
    derive: str | Sequence[str] | None = None  # functions of the constants
    known_laws: bool = True
    laws: File | Sequence[File] | None = None  # the user's own catalogues
    units: Mapping[str, str] | None = None  # by column, beside those of the headers
    target_unit: str | None = None
    strict_units: bool = False
    template: str | None = None  # a form with unknown functions, which the search fills in
    require: str | Sequence[str] | None = None  # shapes
    use: str | Sequence[str] | None = None  # columns that must appear
    define: str | Sequence[str] | None = None  # the user's own functions

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in self.formulas) or not isinstance(self.start, str | None):
            raise InputError("a formula must be given as text, such as 'a*exp(-b*x)'")
        if not all(isinstance(text, str) for text in _several(self.define)) or not isinstance(
            self.template, str | None
        ):
            raise InputError("a template or a definition must be given as text, such as 'f(x)*exp(-k*t)'")
        if self.formula is not None and not self.formulas:
            raise InputError("the list of formulas is empty; for a search, give None")
        if not all(isinstance(text, str) for text in self.derivations):
            raise InputError("a quantity to derive must be given as text, such as 'half_life = log(2)/k'")
        if not all(isinstance(file, str | os.PathLike) for file in self.law_files):
            raise InputError("laws must be given as the paths of files; known_laws=False leaves the catalogue out")
        if self.known_laws not in (True, False):
            raise InputError(f"known_laws must be True or False, not {self.known_laws!r}")
        self.constraints()
        for name, value in {
            "start": self.start,
            "template": self.template,
            "list of operators": self.operators,
            "maximum size": self.max_size,
        }.items():
            if self.formula is not None and value is not None:
                raise InputError(f"a given formula is fitted with no search, so it takes no {name}")

    @property
    def formulas(self) -> tuple[str, ...]:
        return _several(self.formula)

    @property
    def derivations(self) -> tuple[str, ...]:
        return _several(self.derive)

    @property
    def law_files(self) -> tuple[File, ...]:
        return _several(self.laws)

    def constraints(self) -> tuple[Constraint, ...]:
        found: list[Constraint] = []
        if self.max_size is not None:
            if not (isinstance(self.max_size, Integral) and self.max_size > 0):
                raise InputError(f"the maximum size must be a whole number above zero, not {self.max_size}")
            found.append(MaxSize(self.max_size))
        if self.operators is not None:
            words = (
                re.findall(r"\*\*|\w+|[^\s,]", self.operators) if isinstance(self.operators, str) else self.operators
            )
            names = [_OPERATOR_SIGNS.get(word, word) for word in words]
            own = [name for text in _several(self.define) if (name := defined_name(text))]  # these are always allowed
            for name in names or [""]:
                if name not in (*OPCODES, *own):
                    raise unknown("operator", name, [*OPCODES, *own, *"+-*/^"])
            found.append(Operators(frozenset(OPCODES[name] for name in names if name in OPCODES)))
        return tuple(found)


def _several(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Collection) and not isinstance(value, str) else (value,)


def pose(table: Table, question: Question = Question()) -> Problem:
    units, unread = read_units(table, question.units, question.target_unit, question.strict_units)
    data, searches = replace(Dataset.of(table), units=units), question.formula is None
    likelihoods = likelihoods_for(data, question.noise or ("auto" if searches else "constant"), question.robust)
    # A law that is asked for by name is found also where the catalogue is otherwise left out.
    texts = (*question.formulas, *_several(question.start))
    defined = read_definitions(_several(question.define), {*_names_in(table)[0], table.target})
    given = tuple(_read_users_form(text, table, Catalogue.load(question.law_files), defined) for text in texts)
    given = tuple(in_kelvin(structure, text, units) for structure, text in zip(given, texts))
    notes = table.notes + unread
    own_forms = (structure.form for structure in given if not isinstance(structure, GivenLaw))
    if names := dict.fromkeys(name for form in own_forms for name in form.names):
        whose = "formulas'" if given[1:] else "formula's"
        notes += (f"took {', '.join(names)} as the {whose} constants",)
    elif not (searches or any(structure.form.names for structure in given)):
        notes += ("nothing was fitted, since the formula has no constants; its numbers stay as they are written",)
    has_laws = question.known_laws or question.law_files
    laws = Catalogue.load(question.law_files, shipped=question.known_laws) if has_laws else None
    derivations = read_derivations(question.derivations, defined)
    problem = Problem(data, Plain(), likelihoods, Flat(), notes=notes, laws=laws, derivations=derivations)
    required = read_requirements(_several(question.require), _several(question.use), data, _names_in(table)[0])
    problem = replace(problem, requirements=required)
    if not searches:
        return with_groups(with_units(replace(problem, structure=given[0], rivals=given)), (one.form for one in given))
    prior = Estimated() if laws is None else with_laws(Estimated(), laws, data.frame)
    prior = with_conversions(prior, data)  # outermost, so that the others see kelvin and radians
    problem = replace(problem, prior=prior, constraints=question.constraints(), starts=given)
    skeleton = None if question.template is None else _read_template(question.template, table, defined)
    return with_groups(with_units(with_layout(problem, skeleton, defined)), [skeleton.form] if skeleton else [])


def _names_in(table: Table) -> tuple[dict[str, int], dict[str, str]]:
    """A column goes by its header, its symbol or, where that is its alone, its plain name, such as E for `E (eV)`.

    With the inputs' names come those that a formula may not use.
    """
    plain = [plain_name(column) for column in table.columns]
    counts = Counter(plain)
    columns = {name: place for place, name in enumerate(plain) if counts[name] == 1}
    columns |= {name: place for names in (table.symbols, table.columns) for place, name in enumerate(names)}
    barred = {
        name: "is the target" if header == table.target else "is a column that is not among the inputs"
        for header in table.headers
        for name in (header, plain_name(header))
    }
    return columns, barred


def _read_users_form(text: str, table: Table, laws: Catalogue, defined: Definitions) -> Given:
    columns, barred = _names_in(table)
    is_own = re.split(r"\W", text.strip(), maxsplit=1)[0] in defined  # which goes before a law of that name
    if not is_own and (law := read_law(text, laws, columns, len(table.columns), barred)):
        return law
    form, hints = read_form(text, columns, len(table.columns), barred, defined)
    used = [place for place in form.expression.variables if place < form.width]
    if not used and len(form.names) > 1:
        raise InputError(f"the formula uses none of the columns, which are {', '.join(table.symbols)}")
    _check_case(form, columns, used)
    return Given(form, hints)


def _read_template(text: str, table: Table, defined: Definitions) -> Skeleton:
    columns, barred = _names_in(table)
    skeleton = read_template(text, columns, len(table.columns), barred, defined)
    _check_case(skeleton.form, columns, skeleton.columns)
    return skeleton


def _check_case(form: Form, columns: Mapping[str, int], used: Collection[int]) -> None:
    """One letter in another case is often another quantity, as t is beside T. A word is a slip."""
    unused = {name.casefold(): name for name, place in columns.items() if place not in used and len(name) > 2}
    for name in form.names:
        if column := unused.get(name.casefold()):
            raise InputError(f"{name!r} would be a constant to fit; write {column!r} for the column, or rename it")
