"""A formula as a torch module."""

from operator import attrgetter

import torch

from srlab.expr import operators as op
from srlab.expr.text import written_out
from srlab.results.model import Equation


class Formula(torch.nn.Module):
    """Maps (..., columns) to (...). Its one parameter holds the fitted constants, as doubles."""

    def __init__(self, equation: Equation) -> None:
        super().__init__()
        self.expression, self.width = written_out(equation.form.expression, "torch"), equation.form.width
        self.constants = torch.nn.Parameter(torch.tensor(equation.values, dtype=torch.float64))

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        variables = [*X.to(self.constants.dtype).unbind(-1)[: self.width], *self.constants]

        def leaf(code: int, value: float) -> torch.Tensor:
            return variables[code - op.VARIABLE] if op.is_column(code) else self.constants.new_tensor(value)

        def apply(code: int, *operands: torch.Tensor) -> torch.Tensor:
            operator = op.OPERATORS[code]
            if operator.exponent and not op.is_function(code):
                return operands[0] ** operator.exponent
            return attrgetter(operator.name_in("torch"))(torch)(*operands)

        if X.shape[-1] != self.width:
            raise ValueError(f"the formula takes {self.width} columns, but got the shape {tuple(X.shape)}")
        return self.expression.fold(leaf, apply).expand(X.shape[:-1])
