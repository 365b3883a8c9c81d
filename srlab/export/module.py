"""A formula as a torch module."""

import torch

from srlab.export.formats import without_cotangents
from srlab.expr import operators as op
from srlab.results.model import Equation

_RENAMED = {"inv": torch.reciprocal, "cube": lambda x: x**3}


class Formula(torch.nn.Module):
    """Maps (..., columns) to (...). Its one parameter holds the fitted constants, as doubles."""

    def __init__(self, equation: Equation) -> None:
        super().__init__()
        self.expression, self.width = without_cotangents(equation.form.expression), equation.form.width
        self.constants = torch.nn.Parameter(torch.tensor(equation.values, dtype=torch.float64))

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        variables = [*X.to(self.constants.dtype).unbind(-1)[: self.width], *self.constants]

        def leaf(code: int, value: float) -> torch.Tensor:
            return variables[code - op.VARIABLE] if code >= op.VARIABLE else self.constants.new_tensor(value)

        def apply(code: int, *operands: torch.Tensor) -> torch.Tensor:
            name = op.OPERATORS[code].name
            return (_RENAMED.get(name) or getattr(torch, name))(*operands)

        if X.shape[-1] != self.width:
            raise ValueError(f"the formula takes {self.width} columns, but got the shape {tuple(X.shape)}")
        return self.expression.fold(leaf, apply).expand(X.shape[:-1])
