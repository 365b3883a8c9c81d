"""The bridge to SymPy, for showing and comparing results. Nothing here calls `simplify`."""

from collections.abc import Sequence

import sympy

from srlab.expr.expression import Expression
from srlab.expr.text import parse, to_text


def to_sympy(expression: Expression, names: Sequence[str]) -> sympy.Expr:
    """The printed formula as SymPy reads it. Any text may be a name: only stand-ins reach the parser."""
    stand_ins = _stand_ins(names)
    symbols = {stand_in: sympy.Symbol(name) for stand_in, name in zip(stand_ins, names, strict=True)}
    return sympy.parse_expr(to_text(expression, stand_ins), local_dict=symbols)


def from_sympy(formula: sympy.Expr, names: Sequence[str]) -> Expression:
    """Floats become free constants, and column i is the symbol called names[i]."""
    stand_ins = dict(zip(names, _stand_ins(names), strict=True))
    renamed = formula.xreplace({s: sympy.Symbol(stand_ins[s.name]) for s in formula.free_symbols if s.name in names})
    precise = renamed.xreplace({number: sympy.Float(number, 17) for number in renamed.atoms(sympy.Float)})
    precise = precise.replace(sympy.re, lambda value: value).replace(sympy.im, lambda _: sympy.S.Zero)  # all is real
    return parse(sympy.sstr(precise, full_prec=True), list(stand_ins.values()))


def _stand_ins(names: Sequence[str]) -> list[str]:
    return [f"column_{index}" for index in range(len(names))]
