"""A formula in other languages. A column's name reaches them only as a checked symbol or as quoted text."""

import ast
import re
from collections.abc import Callable

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.expr.typeset import to_latex
from srlab.results.model import Equation, Model
from srlab.tables.names import symbols_for

_ARRAY_FUNCTIONS = {"Abs": "abs", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}


def sympy_text(model: Model, equation: Equation) -> str:
    return to_text(equation.expression, model.symbols)


def latex(model: Model, equation: Equation, digits: int | None = None) -> str:
    return to_latex(equation.text(model.symbols, digits), dict(zip(model.symbols, model.names)))


def numpy_source(model: Model, equation: Equation) -> str:
    columns, constants, formula = _python(model, equation, "np", "{}")
    body = [
        "X = np.asarray(X, dtype=float)",
        *columns,
        *(f"{name} = np.float64({value!r})" for name, value in constants.items()),
        f"return {formula}",
    ]
    return "\n".join(["import numpy as np", "", "", "def formula(X):", *_indented(body, 1), ""])


def torch_source(model: Model, equation: Equation) -> str:
    columns, constants, formula = _python(model, equation, "torch", "self.constants[{1}]")
    values = f"torch.tensor({list(constants.values())}, dtype=torch.float64)"
    lines = [
        "import torch",
        "\n",
        "class Formula(torch.nn.Module):",
        "    def __init__(self):",
        *_indented(["super().__init__()", f"self.constants = torch.nn.Parameter({values})"], 2),
        "",
        "    def forward(self, X):",
        *_indented(["X = X.to(self.constants.dtype)", *columns, f"return {formula}"], 2),
    ]
    return "\n".join([*lines, ""])


def spreadsheet(model: Model, equation: Equation) -> str:
    """For row 2 of a sheet whose columns stand as they did in the table."""
    cells = [f"{_column_letters(column.place)}2" for column in model.columns]
    text = to_text(without_cotangents(equation.expression), cells, digits=17)

    class ForSheets(ast.NodeTransformer):
        def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
            self.generic_visit(node)  # In a sheet, -A2^2 is positive, so powers are written as calls.
            is_power = isinstance(node.op, ast.Pow)
            return ast.Call(ast.Name("power"), [node.left, node.right], []) if is_power else node

    formula = ast.unparse(ForSheets().visit(ast.parse(text, mode="eval")))
    return "=" + formula.replace("log(", "ln(").replace("pi", "pi()").replace(" ", "").upper()


FORMATS: dict[str, Callable[[Model, Equation], str]] = {
    "sympy": sympy_text,
    "latex": latex,
    "numpy": numpy_source,
    "torch": torch_source,
    "spreadsheet": spreadsheet,
}


def exports(model: Model, equation: Equation) -> dict[str, str]:
    return {name: write(model, equation) for name, write in FORMATS.items()}


def without_cotangents(expression: Expression) -> Expression:
    """Other languages lack them, or take another branch of the inverse."""

    def apply(code: int, *operands: Expression) -> Expression:
        if code == op.COT:
            return Expression.apply(op.INV, Expression.apply(op.TAN, *operands))
        if code == op.ACOT:
            return Expression.apply(op.ATAN, Expression.apply(op.INV, *operands))
        return Expression.apply(code, *operands)

    return expression.fold(lambda code, value: Expression([code], [value]), apply)


def _python(model: Model, equation: Equation, module: str, reference: str) -> tuple[list[str], dict[str, float], str]:
    """The lines that name the columns, the constants, and the formula, in which `reference` spells a constant."""
    taken = ["np", "torch", "X", "self"]
    names = symbols_for([*taken, *model.symbols, *equation.form.names])[len(taken) :]
    symbols, constants = names[: len(model.columns)], names[len(model.columns) :]
    used = equation.expression.variables
    columns = [f"{symbols[place]} = X[:, {place}]  # {model.names[place]!r}" for place in used]
    references = [reference.format(name, index) for index, name in enumerate(constants)]
    text = to_text(_numbers_folded(without_cotangents(equation.form.expression)), [*symbols, *references])
    text = re.sub(r"(\w+)\(", lambda call: f"{module}.{_ARRAY_FUNCTIONS.get(call[1], call[1])}(", text)
    text = re.sub(r"\bpi\b", f"{module}.pi", text)
    formula = text if used else f"{module}.zeros_like(X[:, 0]) + ({text})"
    return columns, dict(zip(constants, equation.values.tolist())), formula


def _numbers_folded(expression: Expression) -> Expression:
    """sqrt(2) as a number, since torch's functions take only tensors."""

    def apply(code: int, *operands: Expression) -> Expression:
        joined = Expression.apply(code, *operands)
        if joined.variables or code in (op.ADD, op.SUB, op.MUL, op.DIV, op.NEG):
            return joined
        return Expression.constant(joined(np.zeros((1, 1)))[0])

    return expression.fold(lambda code, value: Expression([code], [value]), apply)


def _indented(lines: list[str], depth: int) -> list[str]:
    return ["    " * depth + line for line in lines]


def _column_letters(place: int) -> str:
    return (_column_letters(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)
