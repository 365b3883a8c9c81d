"""The shapes of shapes.toml, which are formulas with holes."""

import re
import tomllib
from collections.abc import Iterable
from fractions import Fraction
from functools import cache, partial, reduce
from itertools import product
from pathlib import Path

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse

Powers = tuple[tuple[int, int | Fraction], ...]  # (column, exponent)

_HOLES = ("u", "v", "w", "p", "q")
_NEW = (1, "(u)", " product bend scaled"), (2, "(u, v)", " ordered_pair")  # for functions that the file does not name


@cache
def shapes(use: str, inside: str = "{}", of: str = "u") -> tuple[str, ...]:
    """Those with this use, with `of` in the place of u, and put `inside` a template."""
    return tuple(
        inside.format("(" + re.sub(r"\bu\b", f"({of})", shape.replace("±", "{}").format(*signs)) + ")")
        for uses, group in _catalogue().items()
        if use in uses.split()
        for shape in group
        for signs in product("+-", repeat=shape.count("±"))
    )


def fill(template: str, *parts: Expression | float | Fraction) -> Expression:
    """Puts the parts in place of u, v, w, p and q. A float becomes a free constant, and any other number is fixed."""
    codes: list[int] = []
    values: list[float] = []
    for code, value in _nodes(template):
        part = parts[code - op.VARIABLE] if op.is_column(code) else None
        if isinstance(part, Expression):
            codes += part.codes.tolist()
            values += part.values.tolist()
        else:
            codes.append(code if part is None else op.NUMBER if isinstance(part, int | Fraction) else op.CONSTANT)
            values.append(value if part is None else float(part))
    return Expression(codes, values)


def joined(code: int, parts: Iterable[Expression]) -> Expression:
    """Their sum or product."""
    return reduce(partial(Expression.apply, code), list(parts) or [Expression.number(code == op.MUL)])


def power_product(powers: Iterable[tuple[int, float | Fraction]]) -> Expression:
    """Of columns. An exponent that is a float is a free constant, and any other is exact."""
    factors = ((Expression.variable(column), exponent) for column, exponent in powers)
    return joined(op.MUL, (base if exponent == 1 else fill("u**v", base, exponent) for base, exponent in factors))


def holes(template: str) -> int:
    return max(code for code, _ in _nodes(template)) - op.VARIABLE + 1


@cache
def _catalogue() -> dict[str, list[str]]:
    listed = tomllib.loads(Path(__file__).with_name("shapes.toml").read_text(encoding="utf-8"))
    named = re.findall(r"\w+", str([*listed.values()]))
    new = [o for code, o in enumerate(op.OPERATORS) if op.is_function(code) and o.name not in named]
    return listed | {uses: [o.name + of for o in new if o.arity == arity] for arity, of, uses in _NEW}


@cache
def _nodes(template: str) -> list[tuple[int, float]]:
    expression = parse(template, _HOLES)
    return list(zip(expression.codes.tolist(), expression.values.tolist(), strict=True))
