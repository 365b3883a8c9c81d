"""Formulas as arithmetic text, in the syntax that Python and SymPy share."""

import ast
import math
import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from fractions import Fraction
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.canonical import exact
from srlab.expr.expression import Expression

MAX_TEXT_LENGTH = 10_000
_CALLED = [code for code in op.OPCODES.values() if op.is_function(code) or code == op.SQRT]
FUNCTIONS = {op.OPERATORS[code].name: code for code in _CALLED}
_SPELLINGS = {op.OPERATORS[code].name_in("sympy"): code for code in _CALLED} | FUNCTIONS
_BINARY = {ast.Add: op.ADD, ast.Sub: op.SUB, ast.Mult: op.MUL, ast.Div: op.DIV, ast.Pow: op.POW}
_NAMED_NUMBERS = {"pi": math.pi, "E": math.e}
_TIMES_KELVIN = re.compile(r"([\d.]+)\*(\(\w+ \+ 273\.15\))")  # SymPy would multiply it out, and hide the 273.15
_SAFE_SHIFT = 200.0  # in all of a formula's exponentials; exp overflows at 710, which leaves room for the rest


class _Binding(IntEnum):
    SUM = 0
    PRODUCT = 1  # also a leading minus sign
    POWER = 2
    ATOM = 3


class _Text(NamedTuple):
    text: str
    binding: _Binding

    def inside(self, binding: _Binding) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def write_call(name: str, operands: Sequence[str]) -> str:
    """`name` may show where the operands go, as `log({}, 2)` does."""
    return name.format(*operands) if "{" in name else f"{name}({', '.join(operands)})"


def to_text(
    expression: Expression,
    names: Sequence[str],
    digits: int | None = None,
    language: op.Language = "sympy",
    call: Callable[[str, Sequence[str]], str] = write_call,
) -> str:
    """At full precision, which SymPy's `parse_expr` reads back to the same values, or rounded to `digits`.

    No name may be "pi", which is the number; `symbols_for` sees to that.
    """
    expression = written_out(expression, language)
    nodes, fragile = iter(range(len(expression))), _fragile(expression) if language == "sympy" and not digits else ()

    def write(as_fractions: bool) -> _Text:
        node = next(nodes)
        code, value = int(expression.codes[node]), float(expression.values[node])
        if op.is_column(code):
            return _Text(names[code - op.VARIABLE], _Binding.ATOM)
        if value == math.pi:
            return _Text("pi", _Binding.ATOM)
        if code == op.NUMBER:
            return _number(_exact_text(value))
        if code == op.CONSTANT:
            return _number(f"{value:.{digits}g}" if digits else str(Fraction(repr(value)) if as_fractions else value))
        operands = [write(as_fractions or node in fragile) for _ in range(op.arity(code))]
        if code in _CALLED:
            name = op.OPERATORS[code].name_in(language)
            return _Text(call(name, [operand.text for operand in operands]), _Binding.ATOM)
        if code == op.DIV and not digits and (kelvin := _TIMES_KELVIN.fullmatch(operands[1].text)):
            return _Text(f"{operands[0].inside(_Binding.PRODUCT)}/{kelvin[1]}/{kelvin[2]}", _Binding.PRODUCT)
        return _operation(code, *operands)

    return write(False).text


def written_out(expression: Expression, language: op.Language) -> Expression:
    """With their definitions in place of the operators that the language lacks."""
    definitions = _definitions(language)

    def apply(code: int, *operands: Expression) -> Expression:
        return definitions[code].substitute(operands) if code in definitions else Expression.apply(code, *operands)

    if definitions.keys().isdisjoint(expression.codes.tolist()):
        return expression
    return written_out(expression.fold(lambda code, value: Expression([code], [value]), apply), language)


@cache
def _definitions(language: op.Language) -> dict[int, Expression]:
    return {
        code: parse(operator.definition, "xy")
        for code, operator in enumerate(op.OPERATORS)
        if operator.definition and language not in operator.names
    }


def _fragile(expression: Expression) -> list[int]:
    """The exponentials whose numbers must be fractions, which SymPy leaves alone.

    It turns exp(4040.0 - 2.0*t) into exp(4040.0)*exp(-2.0*t), which overflows, and multiplies such factors together.
    """
    if not expression.nodes(op.EXP):
        return []
    powers = np.ones(len(expression))  # to which each node is raised
    for node, code in enumerate(expression.codes.tolist()):
        if not op.arity(code) or code in (op.ADD, op.SUB):
            continue
        power = _plain_term(expression.operands(node)[1]) if code == op.POW else op.OPERATORS[code].exponent
        for operand in [node + 1, expression.second(node)] if op.arity(code) == 2 else [node + 1]:
            powers[operand] = powers[node] * max(abs(power or 1), 1)
    shifts = {node: abs(_plain_term(expression.subtree(node + 1))) * powers[node] for node in expression.nodes(op.EXP)}
    shifts = {node: shift for node, shift in shifts.items() if 0 < shift < math.inf}
    return [node for node in shifts if sum(shifts.values()) > _SAFE_SHIFT and shifts[node] > _SAFE_SHIFT / len(shifts)]


def _plain_term(formula: Expression) -> float:
    """The number among its terms, once numeric factors are multiplied in."""
    code = int(formula.codes[0])
    if len(formula) == 1:
        return 0.0 if formula.variables else float(formula.values[0])
    if not formula.variables:
        return float(formula(np.zeros((1, 1)))[0])
    operands = formula.operands(0)
    is_scaled = not operands[-1].variables if code == op.DIV else not all(operand.variables for operand in operands)
    if code in (op.ADD, op.SUB, op.NEG) or (code in (op.MUL, op.DIV) and is_scaled):
        return _plain_term(Expression.apply(code, *(Expression.constant(_plain_term(part)) for part in operands)))
    return 0.0


def _exact_text(value: float) -> str:
    """273.15 is no fraction to a reader."""
    number = exact(value)
    return str(value if value % 1 and abs(number.numerator) > 999 and 100 % number.denominator == 0 else number)


def _number(text: str) -> _Text:
    return _Text(text, _Binding.PRODUCT if text.startswith("-") or "/" in text else _Binding.ATOM)


def _operation(code: int, left: _Text, right: _Text | None = None) -> _Text:
    if right is None:
        if code == op.NEG:
            return _Text("-" + _factor(left, _Binding.PRODUCT), _Binding.PRODUCT)
        if code == op.INV:
            return _operation(op.DIV, _number("1"), left)
        return _operation(op.POW, left, _number(str(op.OPERATORS[code].exponent)))
    if code == op.ADD:
        tail = f"- {right.text[1:]}" if right.text.startswith("-") else f"+ {right.text}"
        return _Text(f"{left.text} {tail}", _Binding.SUM)
    if code == op.SUB:
        return _Text(f"{left.text} - {_factor(right, _Binding.PRODUCT)}", _Binding.SUM)
    if code == op.MUL and re.fullmatch(r"1/\d+", left.text) and re.fullmatch(r"pi\*\w+", right.text):
        return _Text(right.text + left.text[1:], _Binding.PRODUCT)  # pi*theta/180
    if code == op.MUL:
        return _Text(f"{left.inside(_Binding.PRODUCT)}*{_factor(right, _Binding.PRODUCT)}", _Binding.PRODUCT)
    if code == op.DIV:
        return _Text(f"{left.inside(_Binding.PRODUCT)}/{right.inside(_Binding.POWER)}", _Binding.PRODUCT)
    return _Text(f"{left.inside(_Binding.ATOM)}**{right.inside(_Binding.ATOM)}", _Binding.POWER)


def _factor(operand: _Text, binding: _Binding) -> str:
    """An operand that follows a sign, and so may not begin with one."""
    return f"({operand.text})" if operand.text.startswith("-") else operand.inside(binding)


def parse(text: str, names: Sequence[str]) -> Expression:
    """Reads arithmetic over `names`, and never runs it. Integers stay fixed; decimals become free constants."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the formula has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    try:
        return _read(ast.parse(text.strip(), mode="eval").body, list(names))
    except SyntaxError as error:
        raise InputError(f"cannot read the formula {text!r}: {error.msg}") from None
    except (RecursionError, MemoryError, OverflowError):
        raise InputError("the formula is nested too deeply, or holds a number that is too large") from None


def _read(node: ast.expr, names: list[str]) -> Expression:
    read = partial(_read, names=names)
    match node:
        case ast.Name(id=name) if name in names:
            return Expression.variable(names.index(name))
        case ast.Name(id=name) if name in _NAMED_NUMBERS:
            return Expression.constant(_NAMED_NUMBERS[name])
        case ast.Name(id=name):
            raise InputError(f"unknown name {name!r} in the formula; the variables are {', '.join(names)}")
        case ast.Constant(value=float() as value):
            return Expression.constant(value)
        case ast.Constant(value=int() as value) if not isinstance(value, bool):
            return Expression.number(float(value))
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return read(operand)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as operand):
            number = read(operand)
            return Expression(number.codes, -number.values)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return Expression.apply(op.NEG, read(operand))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _BINARY:
            return Expression.apply(_BINARY[type(sign)], read(left), read(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _SPELLINGS or name == "log10":
            return called(name, list(map(read, arguments)), ast.unparse(node))
    raise InputError(f"{ast.unparse(node)!r} is not arithmetic; use + - * / ** and {', '.join(FUNCTIONS)}")


def called(name: str, arguments: Sequence[Expression], written: str) -> Expression:
    """A built-in function of these. `written` is the call's text, for a message."""
    has_base = len(arguments) == 2 and arguments[1].codes[0] == op.NUMBER
    if has_base and (with_base := f"{name}({{}}, {arguments[1].values[0]:g})") in _SPELLINGS:
        return Expression.apply(_SPELLINGS[with_base], arguments[0])
    code = _SPELLINGS["log" if name == "log10" else name]
    if op.OPERATORS[code].selects and len(arguments) > 2:  # as SymPy writes Max(x, Max(y, z))
        return reduce(partial(Expression.apply, code), arguments)
    if len(arguments) != op.arity(code):
        wanted = "one argument" if op.arity(code) == 1 else "two arguments"
        raise InputError(f"{name} takes {wanted}, but {written[:200]!r} gives it {len(arguments)}")
    return parse("log(x)/log(10)", "x").substitute(arguments) if name == "log10" else Expression.apply(code, *arguments)
