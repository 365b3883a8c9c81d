"""A formula as a spreadsheet's cell. A group's label reaches it only as quoted text."""

import ast
import re
from itertools import groupby

import numpy as np

from srlab.errors import InputError
from srlab.export.times import sheet_column
from srlab.expr.text import to_text
from srlab.results.model import Equation, Model
from srlab.tables.rows import column_letters

MAX_LENGTH, MAX_TEXT = 8192, 255  # Excel's, for a cell's formula and for quoted text in it


def spreadsheet(model: Model, equation: Equation) -> str:
    """For row 2 of a sheet whose columns stand as they did in the table. A group that is not known gives #N/A."""
    cells, held = list(map(sheet_column, model.columns)), equation.by_group_as_columns()
    stand_ins = [f"own_{place}" for place in np.flatnonzero(equation.varies)]
    text = to_text(held.expression, [*cells, *stand_ins], digits=17, language="sheet")
    formula = ast.unparse(_PowersAsCalls().visit(ast.parse(text, mode="eval")))
    formula = re.sub(r"\bpi\b", "pi()", formula).replace(" ", "").upper()
    if not (model.groups and (own := equation.by_group)):
        return f"={formula}"

    cell = f"{column_letters(model.groups.place)}2"
    tests = [f"EXACT({cell},{_quoted(label)})" for label in model.groups.texts]  # MATCH would see wildcards

    def looked_up(stand_in: re.Match[str]) -> str:
        values = own.values[:, int(stand_in[1])].tolist()
        return "(" + "+".join(f"{test}*{repr(value).upper()}" for test, value in zip(tests, values)) + ")"

    formula = f"=IF({'+'.join(tests)},{re.sub(r'OWN_([0-9]+)', looked_up, formula)},NA())"
    if len(formula) > MAX_LENGTH:
        raise InputError(
            f"a cell's formula may have {MAX_LENGTH:,} characters, which is too few for {len(tests):,} groups; "
            "export one at a time with --group"
        )
    return formula


class _PowersAsCalls(ast.NodeTransformer):
    """In a sheet, -A2^2 is positive."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        is_power = isinstance(node.op, ast.Pow)
        return ast.Call(ast.Name("power"), [node.left, node.right], []) if is_power else node


def _quoted(text: str) -> str:
    """A tab or a line break would begin another cell when the formula is pasted, so they go by their numbers."""
    parts = []
    for is_printable, letters in groupby(text, str.isprintable):
        run = "".join(letters)
        if is_printable:
            parts += ['"' + run[at : at + MAX_TEXT].replace('"', '""') + '"' for at in range(0, len(run), MAX_TEXT)]
        else:
            parts += [f"{'CHAR' if letter.isascii() else 'UNICHAR'}({ord(letter)})" for letter in run]
    return "&".join(parts) or '""'
