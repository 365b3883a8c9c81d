"""srlab for SRBench, which imports `est` and `model` from a method's regressor.py.

A test fits a clone, predicts, and parses the formula with SymPy. It has never run inside SRBench, so these are
unchecked: that its harness still reads these names and the keys of `eval_kwargs`, its installation scripts, and how its
judge simplifies the formula. Set `time_limit` here to the benchmark's budget.
"""

from typing import Any

import sympy

from srlab import SymbolicRegressor

est = SymbolicRegressor(time_limit=60, n_jobs=1)
eval_kwargs = {"scale_x": False, "scale_y": False}  # centring would hide power laws


def model(est: SymbolicRegressor, X: Any = None) -> str:
    """The formula over the columns of the DataFrame X."""
    formula = est.sympy().xreplace(
        {sympy.pi: sympy.pi.evalf(17), sympy.E: sympy.E.evalf(17)}
    )  # columns may be so named
    if hasattr(X, "columns"):
        names = zip(est.variables_.values(), X.columns, strict=True)
        formula = formula.xreplace({sympy.Symbol(old): sympy.Symbol(str(new)) for old, new in names})
    return str(formula)
