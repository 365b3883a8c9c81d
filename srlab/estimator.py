"""The scikit-learn face."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import assert_all_finite, check_is_fitted, check_random_state, validate_data

from srlab import methods
from srlab.errors import InputError
from srlab.export import files, formats, saved
from srlab.expr.symbolic import to_sympy
from srlab.fitting.simplify import Unsnapped
from srlab.methods.question import File, Question, pose
from srlab.migrations import upgrade_estimator
from srlab.report.progress import announcing_compilation
from srlab.results.answer import Answer
from srlab.results.diagnostics import Sample
from srlab.results.model import Equation, Model
from srlab.tables import frames
from srlab.tables.names import symbols_for
from srlab.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from sympy import Expr
    from torch.nn import Module

PICKLE_FORMAT = 2
_DERIVED = {
    "_model",
    "_answer",
    "equations_",
    "scales_",
    "variables_",
    "constants_",
    "covariance_",
    "dof_",
    "reduced_chi2_",
    "noise_",
}


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a formula for y in the columns of X, or fits one that is given. Missing values are refused.

    Parameters
    ----------
    method : "auto", "dncl" or "nrsr"
    time_limit : float or None
        Seconds for the search. One that the clock ends is not repeatable.
    max_evaluations : int or None
        How many formulas may be tried: a budget that does not depend on the clock.
    n_jobs : int or None
        The most cores that the search may use; -1 for all, and None for one.
    random_state : int, RandomState or None
    checkpoint : path or None
        A DN-CL model from `srlab fit`, in place of the shipped one.
    formula : str, list of str or None
        The form to fit, with any starting values and bounds: "a*exp(-b*x); b = 0.1; 0 < a < 9", or a known law's name.
        Several are rivals, and the best is the answer.
    start : str or None
        A formula for the search to begin from.
    operators : list of str, str or None
        The only ones allowed, such as ["+", "*", "exp"].
    max_size : int or None
        The most operators, variables and numbers in a formula.
    robust : bool
        Whether outliers should count for little.
    noise : str or None
        "auto", "constant", "proportional" or a registered likelihood. None is "auto", or "constant" for a `formula`.
    derive : str, list of str or None
        Functions of the constants, such as "half_life = log(2)/k".
    known_laws : bool
        Whether the search tries the catalogue of named laws, and names its answer by it.
    laws : path, list of paths or None
        Files of further named laws.

    Attributes
    ----------
    equations_ : DataFrame
        The front, simplest first: `formula`, `complexity`, `r2`, `chosen`, and `tied` if the data cannot tell a formula
        from the chosen one. Methods that take `index` take a row of it.
    variables_ : dict
        The column behind each symbol of `equations_["formula"]`.
    scales_ : dict
        For each column of dates or durations, the `unit` and the `origin` in which the formula counts it.
    constants_, covariance_ : DataFrame
        The chosen formula's constants by name, with `value`, `stderr` and the 95% interval `low` to `high`.
    dof_, reduced_chi2_ : int, float
        The latter is NaN unless `sigma` was given.
    noise_ : Noise
        Its `kind` is "constant", "proportional" or "given", and `level` is its size.
    """

    _answer: Answer | None  # None in a loaded model, since a file holds no data

    def __init__(
        self,
        method: str = "auto",
        *,
        time_limit: float | None = 10.0,
        max_evaluations: int | None = None,
        n_jobs: int | None = 1,
        random_state: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
        formula: str | Sequence[str] | None = None,
        start: str | None = None,
        operators: str | Sequence[str] | None = None,
        max_size: int | None = None,
        robust: bool = False,
        noise: str | None = None,
        derive: str | Sequence[str] | None = None,
        known_laws: bool = True,
        laws: File | Sequence[File] | None = None,
    ) -> None:
        self.method = method
        self.time_limit = time_limit
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.formula = formula
        self.start = start
        self.operators = operators
        self.max_size = max_size
        self.robust = robust
        self.noise = noise
        self.derive = derive
        self.known_laws = known_laws
        self.laws = laws

    def fit(self, X: ArrayLike, y: ArrayLike, sigma: ArrayLike | None = None) -> Self:
        """`sigma` is the absolute standard deviation of each y, or of all."""
        question = Question(**{field.name: getattr(self, field.name) for field in fields(Question)})
        limits = self.time_limit, self.max_evaluations, 1 if self.n_jobs is None else self.n_jobs
        checkpoint = None if self.checkpoint is None else os.fspath(self.checkpoint)
        effort = methods.Effort(self.method, _seed(self.random_state), *limits, checkpoint)
        if self.__sklearn_is_fitted__():  # If this fit fails, the last formula must not meet the new columns.
            del self.equations_
        scales = frames.scales_of(X)
        X = frames.measured(X, scales)
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        columns = tuple(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))
        label = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
        name = "y" if label is None else str(label)
        # Copies, since compiled code takes neither read-only nor integer arrays.
        inputs, target = np.array(inputs, order="F"), np.array(target, dtype=np.float64)
        assert_all_finite(target, input_name="y")  # a None among objects has only now become NaN
        deviations, by_name = _deviations(sigma, len(target)), {columns[at]: scales[at] for at in scales}
        table = Table(inputs, target, columns, tuple(symbols_for(columns)), name, sigma=deviations, scales=by_name)
        with announcing_compilation():
            self._answer = methods.solve(pose(table, question), effort)
        self._adopt(self._answer.model)
        for message in self._model.warnings:
            warnings.warn(message, stacklevel=2)
        return self

    def predict(self, X: ArrayLike, index: int | None = None) -> np.ndarray:
        """NaN outside the formula's domain."""
        return self._pick(index).expression(self._inputs(X))

    def predict_intervals(self, X: ArrayLike, index: int | None = None, level: float = 0.95) -> pd.DataFrame:
        """The columns of `srlab predict --intervals`. It warns when it extrapolates."""
        check_is_fitted(self)
        inputs = self._inputs(X)
        for message in self._model.extrapolations(inputs, index):
            warnings.warn(message, stacklevel=2)
        rows = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._model.predict(inputs, index, level), index=rows)

    def sympy(self, index: int | None = None) -> Expr:
        """Over symbols that are named exactly as the columns are."""
        return to_sympy(self._pick(index).expression, self._model.names)

    def latex(self, index: int | None = None, digits: int | None = None) -> str:
        """By default with as many digits as the fit needs."""
        equation = self._pick(index)
        return formats.latex(self._model, equation, digits)

    def numpy(self, index: int | None = None) -> str:
        """The source of a function `formula(X)` that needs only NumPy."""
        equation = self._pick(index)
        return formats.numpy_source(self._model, equation)

    def torch(self, index: int | None = None) -> Module:
        """A module whose parameters are the formula's constants."""
        from srlab.export.module import Formula

        return Formula(self._pick(index))

    def spreadsheet(self, index: int | None = None) -> str:
        """A cell's formula for row 2 of a sheet that holds X from column A on."""
        equation = self._pick(index)
        return formats.spreadsheet(self._model, equation)

    def plot(self, index: int | None = None) -> Figure:
        """The fit with its confidence band, and the residuals."""
        from matplotlib import pyplot

        from srlab.report.plots import fit_panels, tile

        equation, sample = self._pick(index), self._fitted_answer().sample
        figure = pyplot.figure(layout="constrained")
        tile(figure, fit_panels(self._model, equation, sample))
        if "inline" in pyplot.get_backend():  # A notebook would show it twice: as an open figure, and as the result.
            pyplot.close(figure)
        return figure

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes the page of `srlab solve --report`."""
        from srlab.report.page import render_page

        found = self._fitted_answer()
        command = f"{self!r}.fit(X, y{'' if found.sample.sigma is None else ', sigma=sigma'})"
        files.write_atomically(path, render_page(found, command, formats.exports(found.model, found.model.best)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON of `srlab solve --save`."""
        check_is_fitted(self)
        saved.save(self._model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator from a saved model. It has no data to plot."""
        estimator, model = cls(), saved.load(path)
        estimator._answer, estimator.n_features_in_ = None, len(model.columns)
        if model.names != [f"x{i}" for i in range(len(model.columns))]:
            estimator.feature_names_in_ = np.array(model.names, dtype=object)
        estimator._adopt(model)
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        """The parameters, the saved model and the rows for the plots: plain values, with no module path or opcode."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _DERIVED}
        if self.__sklearn_is_fitted__():
            state["saved_model"] = saved.to_content(self._model)
            if found := self._answer:
                rest = {"sample": tuple(found.sample), "unsnapped": list(map(tuple, found.unsnapped))}
                state["saved_answer"] = {name: value for name, value in vars(found).items() if name != "model"} | rest
        return state | {"format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state) if "format" in state else upgrade_estimator(state)
        if (version := state.pop("format", 1)) > PICKLE_FORMAT:
            raise InputError(f"the pickle is in format {version}, from a newer srlab; this one reads {PICKLE_FORMAT}")
        model, found = state.pop("saved_model", None), state.pop("saved_answer", None)
        super().__setstate__(vars(SymbolicRegressor()) | state)  # A parameter newer than the pickle has its default.
        if model:
            self._adopt(saved.from_content(model))
            self._answer = None
        if found:
            rest = {"sample": Sample(*found["sample"]), "unsnapped": tuple(Unsnapped(*n) for n in found["unsnapped"])}
            self._answer = Answer(self._model, **found | rest)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "equations_")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """What a notebook shows."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        from srlab.report.page import typeset

        html = str(typeset(self._model, self._model.best))
        return {"text/plain": repr(self), "text/latex": f"$\\displaystyle {self.latex()}$", "text/html": html}

    def _adopt(self, model: Model) -> None:
        self._model, best = model, model.best
        self.variables_ = dict(zip(model.symbols, model.names))
        self.scales_ = {column.name: column.scale for column in model.columns if column.scale}
        names, margins = list(best.form.names), best.reach(0.95) * best.stderr
        estimates = {"value": best.values, "stderr": best.stderr}
        self.constants_ = pd.DataFrame(estimates | {"low": best.values - margins, "high": best.values + margins}, names)
        self.covariance_ = pd.DataFrame(best.covariance, names, names)
        self.dof_, self.reduced_chi2_, self.noise_ = best.dof, best.reduced_chi2, best.noise
        self.equations_ = pd.DataFrame(
            {
                "formula": formats.sympy_text(model, equation),
                "complexity": equation.complexity,
                "r2": equation.r2,
                "chosen": index == model.chosen,
                "tied": equation.tied,
            }
            for index, equation in enumerate(model.front)
        )

    def _inputs(self, X: ArrayLike) -> np.ndarray:
        scales = {at: c.scale for at, c in enumerate(self._model.columns) if c.scale and c.scale.unit}
        if scales:  # The columns' names come first, since times are found by their places.
            validate_data(self, X, reset=False, skip_check_array=True)
        return validate_data(self, frames.measured(X, scales), dtype=np.float64, reset=False)

    def _pick(self, index: int | None) -> Equation:
        check_is_fitted(self)
        return self._model.pick(index)

    def _fitted_answer(self) -> Answer:
        check_is_fitted(self)
        if self._answer is None:
            raise InputError("a saved model holds no data to show; fit it again")
        return self._answer


def _seed(random_state: Any) -> int:
    """An integer is the seed itself, as on the command line. None leaves NumPy's global generator alone."""
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31))


def _deviations(sigma: ArrayLike | None, rows: int) -> np.ndarray | None:
    if sigma is None:
        return None
    values = np.asarray(sigma, dtype=np.float64).squeeze()
    if values.shape not in ((), (rows,)):
        raise InputError(
            f"sigma must be one number or one for each of the {rows} rows, but has the shape {values.shape}"
        )
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError("sigma must be finite and above zero in every row")
    return np.full(rows, values)
