"""srlab for SRBench, which imports `est` and `model` from a method's regressor.py."""

from typing import Any

import sympy

from srlab import SymbolicRegressor

est = SymbolicRegressor(time_limit=60, n_jobs=1)
eval_kwargs = {"scale_x": False, "scale_y": False}  # centring would hide power laws


def model(est: SymbolicRegressor, X: Any = None) -> str:
    """The formula over the columns of the DataFrame X."""
    formula = est.sympy()
    if hasattr(X, "columns"):
        names = zip(est.variables_.values(), X.columns, strict=True)
        formula = formula.xreplace({sympy.Symbol(old): sympy.Symbol(str(new)) for old, new in names})
    return str(formula)
