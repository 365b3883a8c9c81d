"""What an estimator can do once it has a formula."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from srlab.errors import InputError
from srlab.estimator.arrays import other_inputs, place_in
from srlab.estimator.attributes import attributes
from srlab.export import files, formats, saved
from srlab.expr.symbolic import to_sympy
from srlab.report import wording
from srlab.results import inversion
from srlab.results.answer import Answer
from srlab.results.model import Equation, Model
from srlab.tables import frames

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from sympy import Expr
    from torch.nn import Module


class Fitted(BaseEstimator):
    equations_: pd.DataFrame
    variables_: dict[str, str]
    methods_: str | None = None
    _answer: Answer | None  # None in a loaded model, since a file holds no data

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

    def invert(
        self,
        y: ArrayLike,
        X: ArrayLike | None = None,
        column: str | int | None = None,
        index: int | None = None,
        level: float | None = None,
    ) -> np.ndarray | pd.DataFrame:
        """The input at which the formula gives each y, or NaN. With a `level`, the table of `predict_intervals`.

        If the formula has several inputs, `column` is the one to solve for, and X holds the others.
        """
        used, model = self._pick(index).expression.variables, self._model
        place = inversion.place_of(model, column, index)
        inputs = None if X is None else other_inputs(model, X, [other for other in used if other != place], place)
        table, messages = inversion.invert(model, inputs, np.asarray(y, np.float64), place, index, level)
        for message in messages:
            warnings.warn(message, stacklevel=2)
        if (scale := model.columns[place].scale) and scale.unit:
            table = {key: inversion.as_times(scale, values) for key, values in table.items()}
        rows = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
        return table["prediction"] if level is None else pd.DataFrame(table, index=rows)

    @property
    def next_measurement_(self) -> dict[str, float] | None:
        place = self._answer and self._answer.next_measurement
        return {self.variables_[symbol]: value for symbol, value in place.items()} if place else None

    def sympy(self, index: int | None = None) -> Expr:
        """Over symbols that are named exactly as the columns are."""
        return to_sympy(self._pick(index).expression, self._model.names)

    def latex(self, index: int | None = None, digits: int | None = None, named: bool = False) -> str:
        """By default with as many digits as the fit needs; `named` shows the constants' names in their place."""
        equation = self._pick(index)
        return formats.latex(self._model, equation, digits, named)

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

    def plot(
        self, index: int | None = None, ax: Axes | Sequence[Axes] | None = None, column: str | int | None = None
    ) -> Figure | Axes | Sequence[Axes]:
        """The fit with its confidence band, and the residuals, as a new figure.

        Given `ax`, it draws the fit there and returns `ax`; further axes get the residuals and the other panels.
        `column` picks the input along which a formula of several is shown.
        """
        from srlab.report.plots import fit_panels, tile

        sample, model = self._fitted_answer().sample, self._model
        panels = fit_panels(model, sample, index, None if column is None else place_in(model.names, column))
        if ax is not None:
            for panel, axes in zip(panels, np.ravel(np.array(ax, object))):
                panel.draw(axes)
            return ax
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
        tile(figure, panels)
        if "inline" in pyplot.get_backend():  # A notebook would show it twice: as an open figure, and as the result.
            pyplot.close(figure)
        return figure

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes the page of `srlab solve --report`."""
        from srlab.report.page import render_page

        found = self._fitted_answer()
        sample, exports = found.sample, formats.exports(found.model, found.model.best)
        given = {"sigma": sample.sigma, "sample_weight": sample.weights, "trials": sample.trials}
        names = [name for name, values in (given | {"sigma_of": sample.input_sigmas}).items() if values is not None]
        command = f"{self!r}.fit(X, y{''.join(f', {name}={name}' for name in names)})"
        files.write_atomically(path, render_page(found, command, exports, self.methods_))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON of `srlab solve --save`."""
        check_is_fitted(self)
        saved.save(self._model, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "equations_")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """What a notebook shows."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        from srlab.report.page import typeset

        html = str(typeset(self._model, self._model.best))
        html += f"<p>{escape(name)}</p>" if (name := wording.law(self._model.best)) else ""
        return {"text/plain": repr(self), "text/latex": f"$\\displaystyle {self.latex()}$", "text/html": html}

    def _adopt(self, model: Model) -> None:
        self._model = model
        for name, value in attributes(model).items():
            setattr(self, name, value)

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
