"""A formula in other languages. A column's name reaches them only as a checked symbol or as quoted text."""

import ast
import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from srlab.export.times import NUMPY_HELPER, numpy_column, sheet_column
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import to_text, write_call, written_out
from srlab.expr.typeset import to_latex
from srlab.results.legible import legible
from srlab.results.model import Equation, Model
from srlab.tables.names import symbols_for


def sympy_text(model: Model, equation: Equation) -> str:
    return to_text(equation.expression, model.symbols)


def latex(model: Model, equation: Equation, digits: int | None = None, named: bool = False) -> str:
    """`named` shows the constants by their names, and not by their values."""
    columns = {f"v{place}": name for place, name in enumerate(model.names)}
    constants = {f"c{place}": name for place, name in enumerate(equation.form.names)}
    shown = equation if named else legible(equation, digits)
    return to_latex(shown.text(list(columns), digits, list(constants) if named else None), columns, constants)


def numpy_source(model: Model, equation: Equation) -> str:
    columns, constants, formula = _python(model, equation, "numpy", "{}", _numpy_call)
    body = [
        "X = np.asarray(X)" if _has_times(model) else "X = np.asarray(X, dtype=float)",
        *columns,
        *(f"{name} = np.float64({value!r})" for name, value in constants.items()),
        f"return {formula}",
    ]
    imports = ["import math", ""] * ("(math." in formula) + ["import numpy as np"]
    helper = [NUMPY_HELPER, "", ""] * any(" = elapsed(" in line for line in columns)
    return "\n".join([*imports, "", "", *helper, "def formula(X):", *_indented(body, 1), ""])


def torch_source(model: Model, equation: Equation) -> str:
    columns, constants, formula = _python(model, equation, "torch", "self.constants[{1}]", _torch_call)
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
    cells = list(map(sheet_column, model.columns))
    text = to_text(equation.expression, cells, digits=17, language="sheet")

    class ForSheets(ast.NodeTransformer):
        def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
            self.generic_visit(node)  # In a sheet, -A2^2 is positive, so powers are written as calls.
            is_power = isinstance(node.op, ast.Pow)
            return ast.Call(ast.Name("power"), [node.left, node.right], []) if is_power else node

    formula = ast.unparse(ForSheets().visit(ast.parse(text, mode="eval")))
    return "=" + re.sub(r"\bpi\b", "pi()", formula).replace(" ", "").upper()


FORMATS: dict[str, Callable[[Model, Equation], str]] = {
    "sympy": sympy_text,
    "latex": latex,
    "numpy": numpy_source,
    "torch": torch_source,
    "spreadsheet": spreadsheet,
}


def exports(model: Model, equation: Equation) -> dict[str, str]:
    return {name: write(model, equation) for name, write in FORMATS.items()}


def _numpy_call(name: str, operands: Sequence[str]) -> str:
    if hasattr(math, name) and not hasattr(np, name):
        return write_call(f"np.vectorize(math.{name}, otypes=[float])", operands)
    return write_call(f"np.{name}", operands)


def _torch_call(name: str, operands: Sequence[str]) -> str:
    """Its functions take only tensors."""

    def is_number(text: str) -> bool:
        return all(node.id == "pi" for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name))

    return write_call(f"torch.{name}", [f"X.new_tensor({text})" if is_number(text) else text for text in operands])


def _python(
    model: Model, equation: Equation, language: op.Language, reference: str, call: Callable[[str, Sequence[str]], str]
) -> tuple[list[str], dict[str, float], str]:
    """The lines that name the columns, the constants, and the formula, in which `reference` spells a constant."""
    module, taken = (
        "np" if language == "numpy" else language,
        ["np", "torch", "math", "X", "self"] + ["elapsed"] * _has_times(model),
    )
    names = symbols_for([*taken, *model.symbols, *equation.form.names])[len(taken) :]
    symbols, constants = names[: len(model.columns)], names[len(model.columns) :]
    used = equation.expression.variables
    taken_out = [f"X[:, {place}]" for place in range(len(model.columns))]
    if language == "numpy" and _has_times(model):
        taken_out = list(map(numpy_column, model.columns, taken_out))
    columns = [f"{symbols[place]} = {taken_out[place]}  # {model.columns[place].label!r}" for place in used]
    references = [reference.format(name, index) for index, name in enumerate(constants)]
    expression = _numbers_folded(written_out(equation.form.expression, language))
    text = to_text(expression, [*symbols, *references], language=language, call=call)
    text = re.sub(r"\bpi\b", f"{module}.pi", text)
    zeros = "np.zeros(len(X))" if language == "numpy" else f"{module}.zeros_like(X[:, 0])"
    formula = text if used else f"{zeros} + ({text})"
    return columns, dict(zip(constants, equation.values.tolist())), formula


def _numbers_folded(expression: Expression) -> Expression:
    """sqrt(2) as a number, since Python's own arithmetic raises errors and has complex powers."""

    def apply(code: int, *operands: Expression) -> Expression:
        joined = Expression.apply(code, *operands)
        if joined.variables or code in (op.ADD, op.SUB, op.MUL, op.DIV, op.NEG):
            return joined
        return Expression.constant(joined(np.zeros((1, 1)))[0])

    return expression.fold(lambda code, value: Expression([code], [value]), apply)


def _indented(lines: list[str], depth: int) -> list[str]:
    return ["    " * depth + line for line in lines]


def _has_times(model: Model) -> bool:
    return any(column.scale and column.scale.unit for column in model.columns)
