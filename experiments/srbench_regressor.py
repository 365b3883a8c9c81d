"""srlab for SRBench, which imports `est` and `model` from a method's regressor.py.

A test fits a clone, predicts, and parses the formula with SymPy. It has never run inside SRBench, so these are
unchecked: that its harness still reads these names and the keys of `eval_kwargs`, its installation scripts, and how its
judge simplifies the formula. Set BUDGET to the seconds that a search should get.
"""

from typing import Any, Self

import numpy as np
import sympy

from srlab import SymbolicRegressor

BUDGET = 60
LARGEST = 1e100  # of a prediction, so that its squared error is finite too


class Regressor(SymbolicRegressor):
    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """SRBench sets `time_limit` to the hours after which it kills a fit, so that is a ceiling and no budget."""
        ceiling = self.time_limit
        self.time_limit = BUDGET if ceiling is None else min(BUDGET, 0.9 * ceiling)
        try:
            super().fit(X, y, **options)
        finally:
            self.time_limit = ceiling
        self.median_ = float(np.median(y))
        return self

    def predict(self, X: Any, **options: Any) -> np.ndarray:
        """Outside the formula's domain, the median of the training targets: SRBench's metrics raise on NaN."""
        predicted = super().predict(X, **options)
        return np.where(np.abs(predicted) < LARGEST, predicted, self.median_)


est = Regressor(time_limit=None, n_jobs=1)
eval_kwargs = {"scale_x": False, "scale_y": False}  # centring would hide power laws


def model(est: SymbolicRegressor, X: Any = None) -> str:
    """The formula over the columns of the DataFrame X."""
    numbers = {sympy.pi: sympy.pi.evalf(17), sympy.E: sympy.E.evalf(17)}  # columns may be so named
    formula = est.sympy().xreplace(numbers)
    if hasattr(X, "columns"):
        names = zip(est.variables_.values(), X.columns, strict=True)
        formula = formula.xreplace({sympy.Symbol(old): sympy.Symbol(str(new)) for old, new in names})
    return str(formula)
