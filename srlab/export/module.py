"""A formula as a torch module."""

from collections.abc import Hashable, Iterable
from operator import attrgetter

import torch

from srlab.expr import operators as op
from srlab.expr.text import written_out
from srlab.results.knowledge import GroupColumn
from srlab.results.model import Equation


class Formula(torch.nn.Module):
    """Maps (..., columns) to (...). The parameter `constants` holds the fitted ones, as doubles.

    Those that differ by group are in `by_group`, and it then takes a label for each row as well.
    """

    groups: GroupColumn | None = None

    def __init__(self, equation: Equation, groups: GroupColumn | None = None) -> None:
        super().__init__()
        shared = equation.by_group_as_columns()
        self.expression, self.width = written_out(shared.form.expression, "torch"), equation.form.width
        self.constants = torch.nn.Parameter(torch.tensor(shared.values, dtype=torch.float64))
        if groups and (own := equation.by_group):
            self.groups, self.by_group = groups, torch.nn.Parameter(torch.tensor(own.values[:, own.varies]))

    def forward(self, X: torch.Tensor, groups: Iterable[Hashable] | None = None) -> torch.Tensor:
        own: Iterable[torch.Tensor] = ()
        if self.groups:
            if groups is None:
                raise ValueError(f"the constants differ by {self.groups.name!r}, so give a label for each row")
            labels = groups.tolist() if isinstance(groups, torch.Tensor) else groups
            own = self.by_group[self.groups.index(labels).tolist()].unbind(-1)
        variables = [*X.to(self.constants.dtype).unbind(-1)[: self.width], *own, *self.constants]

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
