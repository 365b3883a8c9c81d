"""Formulas as token sequences. A real constant is a token for its power of ten, and a mantissa beside it."""

import math
from collections.abc import Sequence

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression

PAD, START = 0, 1  # no token ends a formula: a prefix sequence is complete when no operand is missing
MAX_INTEGER = 5
MAX_EXPONENT = 10
# Listed, so that a new operator changes no network's size and no seed's run.
OPERATORS = (
    *("add", "sub", "mul", "div", "pow", "neg", "inv", "sqrt", "square", "cube", "exp", "log"),
    *("sin", "cos", "tan", "cot", "asin", "acos", "atan", "acot", "abs", "tanh"),
)


class Vocabulary:
    """Defined by its tokens' names, so that a checkpoint outlives changes to the opcodes."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        meanings = [(-1, 0.0), (-1, 0.0), *map(_meaning, self.names[2:])]
        self.codes = [code for code, _ in meanings]
        self.values = [value for _, value in meanings]  # an integer itself, or a constant's power of ten
        self.arities = [op.arity(code) if code >= 0 else 0 for code in self.codes]
        self._by_meaning = {meaning: token for token, meaning in enumerate(meanings)}

    @classmethod
    def default(cls, n_variables: int) -> "Vocabulary":
        return cls(
            [
                "<pad>",
                "<start>",
                *OPERATORS,
                *(str(integer) for integer in range(-MAX_INTEGER, MAX_INTEGER + 1)),
                *(f"C{exponent}" for exponent in range(-MAX_EXPONENT, MAX_EXPONENT + 1)),
                *(f"x{column}" for column in range(n_variables)),
            ]
        )

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, expression: Expression) -> tuple[list[int], list[float]]:
        """Tokens, and mantissas: in (0.1, 1] by size at a constant, and 0 elsewhere."""
        tokens, mantissas = [], []
        for code, value in zip(expression.codes.tolist(), expression.values.tolist(), strict=True):
            token, mantissa = self._by_meaning.get((op.NUMBER if code == op.CONSTANT else code, value)), 0.0
            if token is None and code in (op.CONSTANT, op.NUMBER):
                power = 10.0 ** max(math.ceil(math.log10(abs(value))), -MAX_EXPONENT)
                token, mantissa = self._by_meaning.get((op.CONSTANT, power)), value / power
            if token is None:
                raise InputError(f"the model's vocabulary has no token for {_name(code, value)}, in {expression}")
            tokens.append(token)
            mantissas.append(mantissa)
        return tokens, mantissas

    def decode(self, tokens: Sequence[int], mantissas: Sequence[float]) -> Expression:
        """Padding is ignored."""
        nodes = [
            (self.codes[token], self.values[token] * (mantissa if self.codes[token] == op.CONSTANT else 1))
            for token, mantissa in zip(tokens, mantissas, strict=True)
            if token != PAD
        ]
        return Expression(*zip(*nodes, strict=True))


def _name(code: int, value: float) -> str:
    if code in (op.CONSTANT, op.NUMBER):
        return f"the constant {value:g}"
    return next((name for name, known in op.OPCODES.items() if known == code), f"the column x{code - op.VARIABLE}")


def _meaning(name: str) -> tuple[int, float]:
    if name in op.OPCODES:
        return op.OPCODES[name], 0.0
    try:
        if name.startswith("x"):
            return op.VARIABLE + int(name[1:]), 0.0
        if name.startswith("C"):
            return op.CONSTANT, 10.0 ** int(name[1:])
        return op.NUMBER, float(int(name))
    except ValueError:
        raise InputError(f"the token {name!r} is unknown to this version of srlab") from None
