"""Which formulas the user allows."""

from dataclasses import dataclass
from functools import cached_property

from srlab.expr import operators as op
from srlab.expr.expression import Expression

# The canonical form writes x*x as a square, and so on.
_IMPLIED = {
    op.ADD: (op.SUB, op.NEG),
    op.SUB: (op.ADD, op.NEG),
    op.MUL: (op.SQUARE, op.CUBE),
    op.DIV: (op.INV,),
    op.POW: (op.SQUARE, op.CUBE, op.SQRT, op.INV),
}


@dataclass(frozen=True)
class MaxSize:
    nodes: int

    def allows(self, formula: Expression) -> bool:
        return len(formula) <= self.nodes


@dataclass(frozen=True)
class Operators:
    codes: frozenset[int]

    def allows(self, formula: Expression) -> bool:
        for node, code in enumerate(formula.codes.tolist()):
            if code == op.POW and code not in self._spellings:
                exponent = formula.subtree(formula.second(node))
                needed = {1: op.MUL, 2: op.SQRT}.get(exponent.values[0].as_integer_ratio()[1])
                if exponent.codes[0] != op.NUMBER or needed not in self._spellings:
                    return False
            elif not op.is_leaf(code) and code not in self._spellings:
                return False
        return True

    @cached_property
    def _spellings(self) -> frozenset[int]:
        return self.codes.union(*(_IMPLIED.get(code, ()) for code in self.codes))
