"""The scikit-learn face."""

import numbers
import os
import re
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import sympy
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from srlab import methods
from srlab.data.names import symbols_for
from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.symbolic import to_sympy
from srlab.expr.text import to_text

_LATEX_ESCAPES = str.maketrans(
    {letter: rf"\{letter}" for letter in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
)


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a formula for y in the columns of X. Missing values are refused.

    Parameters
    ----------
    method : "dncl", "nrsr" or None
        None takes DN-CL if there is a checkpoint, and NRSR otherwise.
    time_limit : float or None
        Seconds for the search. One that the clock ends is not repeatable.
    max_evaluations : int or None
        How many formulas may be tried: a budget that does not depend on the clock.
    n_jobs : int
        The most cores that the search may use. DN-CL and NRSR use one.
    random_state : int, RandomState or None
    checkpoint : path or None
        A DN-CL model from `srlab fit`.

    Attributes
    ----------
    equations_ : DataFrame
        The front, from the simplest formula to the most exact, with `formula`, `complexity`, `r2` and `chosen`.
    variables_ : dict
        The column behind each symbol of `equations_["formula"]`.
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        time_limit: float | None = 10.0,
        max_evaluations: int | None = None,
        n_jobs: int = 1,
        random_state: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.method = method
        self.time_limit = time_limit
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.checkpoint = checkpoint

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        checkpoint = None if self.checkpoint is None else os.fspath(self.checkpoint)
        self._result = methods.solve(
            methods.default_method(checkpoint) if self.method is None else self.method,
            np.array(inputs, order="C"),  # Copies, since compiled code takes neither read-only nor integer arrays.
            np.array(target, dtype=np.float64),
            seed=self._seed(),
            time_limit=self.time_limit,
            max_evaluations=self.max_evaluations,
            n_jobs=self.n_jobs,
            checkpoint=checkpoint,
        )
        columns = list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))
        self.variables_ = dict(zip(symbols_for(columns), columns))
        self.equations_ = pd.DataFrame(
            {
                "formula": to_text(candidate.expression, list(self.variables_)),
                "complexity": candidate.complexity,
                "r2": candidate.r2,
                "chosen": index == self._result.chosen,
            }
            for index, candidate in enumerate(self._result.front)
        )
        for message in self._result.warnings:
            warnings.warn(message, stacklevel=2)
        return self

    def predict(self, X: ArrayLike, index: int | None = None) -> np.ndarray:
        """The values of the chosen formula, or of row `index` of `equations_`. NaN outside the formula's domain."""
        expression = self._expression(index)
        return expression(validate_data(self, X, dtype=np.float64, reset=False))

    def sympy(self, index: int | None = None) -> sympy.Expr:
        """The formula, over symbols that are named exactly as the columns are."""
        return to_sympy(self._expression(index), list(self.variables_.values()))

    def latex(self, index: int | None = None) -> str:
        formula = self.sympy(index)
        as_text = {
            symbol: rf"\text{{{symbol.name.translate(_LATEX_ESCAPES)}}}"
            for symbol in formula.free_symbols
            if not re.fullmatch(r"[A-Za-z][A-Za-z\d]*(_[A-Za-z\d]+)?", symbol.name)
        }
        return sympy.latex(formula, symbol_names=as_text)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "equations_")

    def _expression(self, index: int | None) -> Expression:
        check_is_fitted(self)
        front = self._result.front
        if index is not None and not -len(front) <= index < len(front):
            raise InputError(f"index must be a row of equations_, from 0 to {len(front) - 1}, not {index}")
        return front[self._result.chosen if index is None else index].expression

    def _seed(self) -> int:
        """An integer is the seed itself, as on the command line. None leaves NumPy's global generator alone."""
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        source = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        return int(source.randint(2**31))
