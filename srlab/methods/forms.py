"""The formulas, templates and definitions that a user writes, read in the names of one table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from srlab.errors import InputError
from srlab.expr.definitions import read_definitions
from srlab.expr.form import Form, read_form
from srlab.fitting.laws import GivenLaw, read_law
from srlab.fitting.structures import Given
from srlab.laws import Catalogue
from srlab.methods.kelvin import in_kelvin
from srlab.problem.units import Units
from srlab.tables.names import plain_name
from srlab.tables.table import Table

if TYPE_CHECKING:
    from srlab.expr.template_text import Skeleton


class TableForms:
    """A column goes by its header, its symbol or, where that is its alone, its plain name, such as E for `E (eV)`."""

    def __init__(self, table: Table, definitions: Sequence[str]) -> None:
        self.symbols, plain = table.symbols, [plain_name(column) for column in table.columns]
        counts = Counter(plain)
        self.columns = {name: place for place, name in enumerate(plain) if counts[name] == 1}
        self.columns |= {name: place for names in (table.symbols, table.columns) for place, name in enumerate(names)}
        self.barred = {
            name: "is the target" if header == table.target else "is a column that is not among the inputs"
            for header in table.headers
            for name in (header, plain_name(header))
        }
        self.defined = read_definitions(definitions, {*self.columns, table.target})

    def formula(self, text: str, laws: Catalogue, units: Units | None) -> Given:
        is_own = re.split(r"\W", text.strip(), maxsplit=1)[0] in self.defined  # which goes before a law of that name
        if not is_own and (law := read_law(text, laws, self.columns, len(self.symbols), self.barred)):
            return in_kelvin(law, text, units)
        form, hints = read_form(text, self.columns, len(self.symbols), self.barred, self.defined)
        used = [place for place in form.expression.variables if place < form.width]
        if not used and len(form.names) > 1:
            raise InputError(f"the formula uses none of the columns, which are {', '.join(self.symbols)}")
        self._check_case(form, used)
        return Given(form, hints)

    def template(self, text: str) -> "Skeleton":
        from srlab.expr.template_text import read_template

        skeleton = read_template(text, self.columns, len(self.symbols), self.barred, self.defined)
        self._check_case(skeleton.form, skeleton.columns)
        return skeleton

    def _check_case(self, form: Form, used: Collection[int]) -> None:
        """One letter in another case is often another quantity, as t is beside T. A word is a slip."""
        unused = {name.casefold(): name for name, place in self.columns.items() if place not in used and len(name) > 2}
        for name in form.names:
            if column := unused.get(name.casefold()):
                raise InputError(f"{name!r} would be a constant to fit; write {column!r} for the column, or rename it")


def constants_note(given: Sequence[Given], searches: bool) -> tuple[str, ...]:
    """So that a mistyped column does not pass for a constant unseen."""
    own_forms = (structure.form for structure in given if not isinstance(structure, GivenLaw))
    if names := dict.fromkeys(name for form in own_forms for name in form.names):
        whose = "formulas'" if given[1:] else "formula's"
        return (f"took {', '.join(names)} as the {whose} constants",)
    if not (searches or any(structure.form.names for structure in given)):
        return ("nothing was fitted, since the formula has no constants; its numbers stay as they are written",)
    return ()
