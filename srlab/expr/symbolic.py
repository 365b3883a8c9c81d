"""The bridge to SymPy, for showing and comparing results. Nothing here calls `simplify`."""

from collections.abc import Sequence
from functools import partial

import sympy

from srlab.expr.expression import Expression
from srlab.expr.text import to_text


def to_sympy(expression: Expression, names: Sequence[str]) -> sympy.Expr:
    """The printed formula as SymPy reads it. Any text may be a name: only stand-ins reach the parser."""
    stand_ins = [f"column_{index}" for index in range(len(names))]
    symbols = {stand_in: sympy.Symbol(name) for stand_in, name in zip(stand_ins, names, strict=True)}
    # Evaluating these factors and compares each pair of operands, which is slow, and refuses any that is not real.
    extremes = {kind.__name__: partial(kind, evaluate=False) for kind in (sympy.Min, sympy.Max)}
    return sympy.parse_expr(to_text(expression, stand_ins), local_dict=symbols | extremes)
