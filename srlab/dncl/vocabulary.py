"""Formulas as token sequences. A real constant is a token for its power of ten, and a mantissa beside it."""

from collections.abc import Sequence

import numpy as np

from srlab.data.expressions import Expressions
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression

PAD, START = 0, 1  # no token ends a formula: a prefix sequence is complete when no operand is missing
MAX_INTEGER = 5
MAX_EXPONENT = 10
_POWERS = np.array([10.0**exponent for exponent in range(-MAX_EXPONENT, MAX_EXPONENT + 2)])  # the last has no token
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
        self._meanings = np.array([complex(*meaning) for meaning in meanings])  # NumPy sorts and searches such pairs
        self._order = self._meanings.argsort()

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

    def extended(self, names: Sequence[str]) -> "Vocabulary":
        """New tokens come last, so the others keep their weights."""
        return Vocabulary(list(dict.fromkeys([*self.names, *names])))

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, expression: Expression) -> tuple[list[int], list[float]]:
        [tokens], [mantissas] = self.encode_all(Expressions.of([expression]))
        return tokens.tolist(), mantissas.tolist()

    def encode_all(self, expressions: Expressions) -> tuple[np.ndarray, np.ndarray]:
        """Padded tokens, and mantissas: in (0.1, 1] by size at a constant, and 0 elsewhere."""
        codes, values = expressions.codes, expressions.values
        is_numeric = (codes == op.CONSTANT) | (codes == op.NUMBER)
        tokens, mantissas = self._tokens(np.where(is_numeric, op.NUMBER, codes), values), np.zeros(len(codes))
        real = is_numeric & (tokens == PAD) & np.isfinite(values) & (values != 0)
        powers = _POWERS[np.searchsorted(_POWERS[:-1], np.abs(values[real]))]
        tokens[real], mantissas[real] = self._tokens(op.CONSTANT, powers), values[real] / powers
        if (tokens == PAD).any():
            node = np.argmax(tokens == PAD)
            name, [expression] = _name(codes[node], values[node]), expressions[expressions.owners[[node]]]
            raise InputError(f"the model's vocabulary has no token for {name}, in {expression}")
        return expressions.padded(tokens, PAD), expressions.padded(mantissas, 0)

    def _tokens(self, codes: np.ndarray | int, values: np.ndarray) -> np.ndarray:
        """PAD where there is none."""
        meanings = np.empty(len(values), complex)
        meanings.real, meanings.imag = codes, values
        tokens = self._order[np.searchsorted(self._meanings[self._order[:-1]], meanings)]
        return np.where(self._meanings[tokens] == meanings, tokens, PAD)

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
