"""What the user asks of a table and knows about it, checked and put into the solvers' terms."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from srlab import methods
from srlab.errors import InputError
from srlab.expr.form import Form, Hints, read_form
from srlab.expr.operators import OPCODES
from srlab.options import unknown
from srlab.tables.names import plain_name
from srlab.tables.table import Table

_OPERATOR_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "^": "pow", "ln": "log"}


@dataclass(frozen=True)
class Question:
    method: str = "auto"
    checkpoint: str | None = None
    formula: str | None = None  # the one form to fit
    start: str | None = None  # a form for the search to begin from
    operators: str | Sequence[str] | None = None
    max_size: int | None = None
    robust: bool = False
    seed: int = 0
    time_limit: float | None = 10.0
    max_evaluations: int | None = None
    n_jobs: int = 1

    def __post_init__(self) -> None:
        if self.method not in methods.METHODS:
            raise unknown("method", self.method, methods.METHODS)
        methods.check_budget(self.time_limit, self.max_evaluations)
        methods.check_seed(self.seed)
        if not isinstance(self.n_jobs, Integral) or not (self.n_jobs > 0 or self.n_jobs == -1):
            raise InputError(f"the number of jobs must be above zero, or -1 for every core, not {self.n_jobs}")
        if self.max_size is not None and not (isinstance(self.max_size, Integral) and self.max_size > 0):
            raise InputError(f"the maximum size must be a whole number above zero, not {self.max_size}")
        if not all(isinstance(text, str | None) for text in (self.formula, self.start)):
            raise InputError("a formula must be given as text, such as 'a*exp(-b*x)'")
        self.opcodes()
        for_search = {
            "method": None if self.method == "auto" else self.method,
            "checkpoint": self.checkpoint,
            "start": self.start,
            "list of operators": self.operators,
            "maximum size": self.max_size,
        }
        for name, value in for_search.items():
            if self.formula is not None and value is not None:
                raise InputError(f"a given formula is fitted with no search, so it takes no {name}")

    def opcodes(self) -> frozenset[int] | None:
        if self.operators is None:
            return None
        words = re.findall(r"\*\*|\w+|[^\s,]", self.operators) if isinstance(self.operators, str) else self.operators
        names = [_OPERATOR_SIGNS.get(word, word) for word in words]
        for name in names or [""]:
            if name not in OPCODES:
                raise unknown("operator", name, [*OPCODES, *"+-*/^"])
        return frozenset(OPCODES[name] for name in names)


def read_users_form(text: str, table: Table) -> tuple[Form, Hints]:
    """A column goes by its header, its symbol or, where that is its alone, its plain name, such as E for `E (eV)`."""
    plain = [plain_name(column) for column in table.columns]
    counts = Counter(plain)
    columns = {name: place for place, name in enumerate(plain) if counts[name] == 1}
    columns |= {name: place for names in (table.symbols, table.columns) for place, name in enumerate(names)}
    barred = {
        name: "is the target" if header == table.target else "is a column that is not among the inputs"
        for header in table.headers
        for name in (header, plain_name(header))
    }
    form, hints = read_form(text, columns, len(table.columns), barred)
    used = [place for place in form.expression.variables if place < form.width]
    if not used and len(form.names) > 1:
        raise InputError(f"the formula uses none of the columns, which are {', '.join(table.symbols)}")
    # One letter in another case is often another quantity, as t is beside T. A word is a slip.
    unused = {name.casefold(): name for name, place in columns.items() if place not in used and len(name) > 2}
    for name in form.names:
        if column := unused.get(name.casefold()):
            raise InputError(f"{name!r} would be a constant to fit; write {column!r} for the column, or rename it")
    return form, hints
