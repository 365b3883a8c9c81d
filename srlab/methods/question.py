"""What the user asks of a table and knows about it, checked and posed as a `Problem`."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from srlab.errors import InputError
from srlab.expr.definitions import defined_name
from srlab.expr.operators import OPCODES
from srlab.fitting.structures import Plain
from srlab.laws import Catalogue
from srlab.methods.forms import TableForms, constants_note
from srlab.methods.grouping import with_groups
from srlab.options import unknown
from srlab.problem.column_units import read_units
from srlab.problem.dataset import Dataset
from srlab.problem.problem import Constraint, Problem
from srlab.results.derived import read_derivations
from srlab.scoring.constraints import MaxSize, Operators
from srlab.scoring.likelihoods import likelihoods_for
from srlab.scoring.prior import Flat
from srlab.scoring.search_prior import search_prior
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
        if not (all(isinstance(text, str) for text in self.definitions) and isinstance(self.template, str | None)):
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
    def definitions(self) -> tuple[str, ...]:
        return _several(self.define)

    @property
    def shapes(self) -> tuple[str, ...]:
        return _several(self.require)

    @property
    def used(self) -> tuple[str, ...]:
        return _several(self.use)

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
            own = [name for text in self.definitions if (name := defined_name(text))]  # these are always allowed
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
    """A part of the package is imported only if the question or the table calls for it, since most need few."""
    units, unread = read_units(table, question.units, question.target_unit, question.strict_units)
    data, searches = replace(Dataset.of(table), units=units), question.formula is None
    likelihoods = likelihoods_for(data, question.noise or ("auto" if searches else "constant"), question.robust)
    reader = TableForms(table, question.definitions)
    # A law that is asked for by name is found also where the catalogue is otherwise left out.
    given = tuple(
        reader.formula(text, Catalogue.load(question.law_files), units)
        for text in (*question.formulas, *_several(question.start))
    )
    has_laws = question.known_laws or question.law_files
    problem = Problem(
        data,
        Plain(),
        likelihoods,
        Flat(),
        notes=table.notes + unread + constants_note(given, searches),
        laws=Catalogue.load(question.law_files, shipped=question.known_laws) if has_laws else None,
        derivations=read_derivations(question.derivations, reader.defined),
    )
    if question.shapes or question.used:
        from srlab.scoring.requirement_text import read_requirements

        problem = replace(problem, requirements=read_requirements(question.shapes, question.used, data, reader.columns))
    if searches:
        prior = search_prior(data, problem.laws)
        problem, forms = replace(problem, prior=prior, constraints=question.constraints(), starts=given), []
    else:
        problem, forms = replace(problem, structure=given[0], rivals=given), [one.form for one in given]
    # Each wraps what is there: a layout applies the prior to each of its parts, units then weigh the whole formula,
    # and groups wrap both that prior and the structure.
    if searches and (question.template is not None or reader.defined):
        from srlab.methods.layouts import with_layout

        skeleton = None if question.template is None else reader.template(question.template)
        problem, forms = with_layout(problem, skeleton, reader.defined), [skeleton.form] if skeleton else []
    if units:
        from srlab.scoring.units import with_units

        problem = with_units(problem)
    return with_groups(problem, forms)
