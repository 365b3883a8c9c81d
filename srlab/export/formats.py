"""A formula in other languages. A name or a label reaches them only as a checked symbol or as quoted text."""

import ast
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress

import numpy as np

from srlab.errors import InputError
from srlab.export.sheets import spreadsheet
from srlab.export.times import NUMPY_HELPER, numpy_column
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.latex_text import latex_text
from srlab.expr.text import to_text, write_call, written_out
from srlab.expr.typeset import to_latex
from srlab.results.legible import in_numbers
from srlab.results.model import Equation, Model
from srlab.tables.names import symbols_for


def sympy_text(model: Model, equation: Equation) -> str:
    """With groups, a line for each, whose comment names it."""
    if model.groups is None:
        return to_text(equation.expression, model.symbols)
    own = ((equation.in_group(number), label) for number, label in enumerate(model.groups.texts))
    return "\n".join(f"{to_text(formula.expression, model.symbols)}  # {label!r}" for formula, label in own)


def latex(model: Model, equation: Equation, digits: int | None = None, named: bool = False) -> str:
    """`named` shows the constants by their names. Otherwise a table follows of those that differ by group."""
    columns = {f"v{place}": name for place, name in enumerate(model.names)}
    constants = {f"c{place}": name for place, name in enumerate(model.constant_names(equation))}
    if named:
        return to_latex(equation.text([*columns], digits, [*constants]), columns, constants)
    formula = to_latex(in_numbers(equation, [*columns], [*constants], digits), columns, constants)
    if not (model.groups and (own := equation.by_group)):
        return formula
    names = [to_latex("c", {}, {"c": name}) for name in compress(equation.form.names, own.varies)]
    numbers = ([to_latex(f"{v:.{digits or equation.digits}g}", {}) for v in row] for row in own.values[:, own.varies])
    labelled = zip([model.groups.name, *model.groups.texts], [names, *numbers])
    rows = " \\\\\n".join(" & ".join([rf"\text{{{latex_text(label)}}}", *cells]) for label, cells in labelled)
    return f"{formula} \\qquad \\begin{{array}}{{{'l' * (1 + len(names))}}}\n{rows}\n\\end{{array}}"


def numpy_source(model: Model, equation: Equation) -> str:
    columns, names, formula = _python(model, equation, "numpy", None, numpy_call)
    values = [f"np.float64({value!r})" for value in equation.values.tolist()]
    if own := equation.by_group:
        values = [
            f"np.array({v.tolist()})[groups]" if varies else one
            for one, v, varies in zip(values, own.values.T, own.varies)
        ]
    body = [
        "X = np.asarray(X)" if _has_times(model) else "X = np.asarray(X, dtype=float)",
        *columns,
        *_numbering(model),
        *(f"{name} = {value}" for name, value in zip(names, values)),
        f"return {formula}",
    ]
    imports = ["import math", ""] * ("(math." in formula) + ["import numpy as np"]
    helper = [NUMPY_HELPER, "", ""] * any(" = elapsed(" in line for line in columns)
    return "\n".join([*imports, "", "", *helper, f"def formula({_arguments(model)}):", *_indented(body, 1), ""])


def torch_source(model: Model, equation: Equation) -> str:
    varies, parameters = equation.varies, {"constants": equation.values[~equation.varies]}
    if equation.by_group:
        parameters["by_group"] = equation.by_group.values[:, varies]
    references = [
        f"self.by_group[groups, {varies[:place].sum()}]"
        if is_own
        else f"self.constants[{place - varies[:place].sum()}]"
        for place, is_own in enumerate(varies)
    ]
    columns, _, formula = _python(model, equation, "torch", references, _torch_call)
    tensors = {name: f"torch.tensor({values.tolist()}, dtype=torch.float64)" for name, values in parameters.items()}
    lines = [
        "import torch",
        "\n",
        "class Formula(torch.nn.Module):",
        "    def __init__(self):",
        *_indented(["super().__init__()", *(f"self.{n} = torch.nn.Parameter({t})" for n, t in tensors.items())], 2),
        "",
        f"    def forward(self, {_arguments(model)}):",
        *_indented(["X = X.to(self.constants.dtype)", *columns, *_numbering(model), f"return {formula}"], 2),
    ]
    return "\n".join([*lines, ""])


FORMATS: dict[str, Callable[[Model, Equation], str]] = {
    "sympy": sympy_text,
    "latex": latex,
    "numpy": numpy_source,
    "torch": torch_source,
    "spreadsheet": spreadsheet,
}


def exports(model: Model, equation: Equation) -> dict[str, str]:
    """In each format that can hold it."""
    texts = {}
    for name, write in FORMATS.items():
        with suppress(InputError):
            texts[name] = write(model, equation)
    return texts


def joined(language: str, texts: Sequence[str], targets: Sequence[str]) -> str:
    """The exports of several targets as one text, in which each bears its target's name."""
    symbols = symbols_for(targets)
    if language in ("numpy", "torch"):
        lines = (line for text in texts for line in text.splitlines())
        imports = sorted({line for line in lines if line.startswith("import ")})
        bodies = (re.sub(r"(?m)^import .*\n", "", text).strip() for text in texts)
        named = (re.sub(r"(?m)^(def formula|class Formula)\(", rf"\1_{s}(", body) for body, s in zip(bodies, symbols))
        return "\n\n\n".join(["\n".join(imports), *named])
    if language == "latex":
        return " \\\\\n".join(f"{to_latex('y', {'y': target})} = {text}" for target, text in zip(targets, texts))
    mark = " = " if language == "sympy" else "\t"  # pasted into a sheet, a tab begins the next cell
    return "\n".join(symbol + mark + line for symbol, text in zip(symbols, texts) for line in text.splitlines())


def _arguments(model: Model) -> str:
    return "X, groups" if model.groups else "X"


def _numbering(model: Model) -> list[str]:
    """Code that turns `groups`, a label for each row, into numbers."""
    if model.groups is None:
        return []
    numbers = {label: number for number, label in enumerate(model.groups.texts)}
    return [f"labels = {numbers!r}  # {model.groups.name!r}", 'groups = [labels[f"{label}"] for label in groups]']


def numpy_call(name: str, operands: Sequence[str]) -> str:
    if hasattr(math, name) and not hasattr(np, name):
        return write_call(f"np.vectorize(math.{name}, otypes=[float])", operands)
    return write_call(f"np.{name}", operands)


def _torch_call(name: str, operands: Sequence[str]) -> str:
    """Its functions take only tensors."""

    def is_number(text: str) -> bool:
        return all(node.id == "pi" for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name))

    return write_call(f"torch.{name}", [f"X.new_tensor({text})" if is_number(text) else text for text in operands])


def _python(
    model: Model,
    equation: Equation,
    language: op.Language,
    references: Sequence[str] | None,
    call: Callable[[str, Sequence[str]], str],
) -> tuple[list[str], list[str], str]:
    """The lines that name the columns, the constants' names, and the formula with those or with `references`."""
    module, taken = "np" if language == "numpy" else language, ["np", "torch", "math", "X", "self"]
    taken += ["elapsed"] * _has_times(model) + ["groups", "labels"] * bool(model.groups)
    names = symbols_for([*taken, *model.symbols, *equation.form.names])[len(taken) :]
    symbols, constants = names[: len(model.columns)], names[len(model.columns) :]
    used = equation.expression.variables
    taken_out = [f"X[:, {place}]" for place in range(len(model.columns))]
    if language == "numpy" and _has_times(model):
        taken_out = list(map(numpy_column, model.columns, taken_out))
    columns = [f"{symbols[place]} = {taken_out[place]}  # {model.columns[place].label!r}" for place in used]
    expression = numbers_folded(written_out(equation.form.expression, language))
    text = to_text(expression, [*symbols, *(references or constants)], language=language, call=call)
    text = re.sub(r"\bpi\b", f"{module}.pi", text)
    zeros = "np.zeros(len(X))" if language == "numpy" else f"{module}.zeros_like(X[:, 0])"
    formula = text if used else f"{zeros} + ({text})"
    return columns, constants, formula


def numbers_folded(expression: Expression) -> Expression:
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
