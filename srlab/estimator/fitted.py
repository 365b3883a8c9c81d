"""What an estimator can do once it has a formula."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Sequence
from html import escape
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from srlab.errors import InputError
from srlab.estimator.arrays import other_inputs, place_in
from srlab.estimator.attributes import attributes
from srlab.estimator.new_labels import Labels, group_numbers, without_labels
from srlab.estimator.targets import each_target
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

    from srlab.report.plots import Panel


class Fitted(RegressorMixin, BaseEstimator):
    """`groups` is a label for each row, or one for all; by default, the column of X that has them.

    `group` picks one group's formula. With several targets, a result is a list, unless it is said otherwise.
    """

    estimators_: list[Fitted]  # only with several targets: one for each
    equations_: pd.DataFrame
    variables_: dict[str, str]
    methods_: str | None = None
    _answer: Answer | None  # None in a loaded model, since a file holds no data

    @each_target(lambda predictions, _: np.column_stack(predictions))
    def predict(self, X: ArrayLike, index: int | None = None, groups: Labels = None) -> np.ndarray:
        """NaN outside the formula's domain. Several targets have a column each."""
        return self._pick(index).predict(*self._inputs(X, groups))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Labels = None) -> float:
        """R2, or its mean over several targets."""
        return r2_score(y, self.predict(X, groups=groups), sample_weight=sample_weight)

    @each_target(lambda tables, targets: pd.concat(tables, axis=1, keys=targets))
    def predict_intervals(
        self, X: ArrayLike, index: int | None = None, level: float = 0.95, groups: Labels = None
    ) -> pd.DataFrame:
        """The columns of `srlab predict --intervals`, under each of several targets. It warns of extrapolation."""
        check_is_fitted(self)
        inputs, numbers = self._inputs(X, groups)
        for message in self._model.extrapolations(inputs, index):
            warnings.warn(message, stacklevel=2)
        rows = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._model.predict(inputs, index, level, numbers), index=rows)

    def invert(
        self,
        y: ArrayLike,
        X: ArrayLike | None = None,
        column: str | int | None = None,
        index: int | None = None,
        level: float | None = None,
        groups: Labels = None,
    ) -> np.ndarray | pd.DataFrame:
        """The input at which the formula gives each y, or NaN. With a `level`, the table of `predict_intervals`.

        If the formula has several inputs, `column` is the one to solve for, and X holds the others.
        """
        if hasattr(self, "estimators_"):
            raise InputError("there are several targets; invert one of estimators_")
        used, model = self._pick(index).expression.variables, self._model
        place, targets = inversion.place_of(model, column, index), np.asarray(y, np.float64)
        X, labels = without_labels(self._model, X, groups)
        inputs = None if X is None else other_inputs(model, X, [other for other in used if other != place], place)
        table, messages = inversion.invert(
            model, inputs, targets, place, index, level, group_numbers(self._model, labels, targets.size)
        )
        for message in messages:
            warnings.warn(message, stacklevel=2)
        if (scale := model.columns[place].scale) and scale.unit:
            table = {key: inversion.as_times(scale, values) for key, values in table.items()}
        rows = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
        return table["prediction"] if level is None else pd.DataFrame(table, index=rows)

    @property
    @each_target()
    def next_measurement_(self) -> dict[str, float] | None:
        place = self._answer and self._answer.next_measurement
        return {self.variables_[symbol]: value for symbol, value in place.items()} if place else None

    @each_target()
    def sympy(self, index: int | None = None, group: Hashable = None) -> Expr:
        """Over symbols that are named exactly as the columns are. A constant that differs is the symbol `Vm[state]`."""
        model, equation = self._in_group(index, group)
        own = compress(model.constant_names(equation), equation.varies)
        return to_sympy(equation.by_group_as_columns().expression, [*model.names, *own])

    @each_target()
    def latex(
        self, index: int | None = None, digits: int | None = None, named: bool = False, group: Hashable = None
    ) -> str:
        """By default with as many digits as the fit needs; `named` shows the constants' names in their place."""
        return formats.latex(*self._in_group(index, group), digits, named)

    @each_target()
    def numpy(self, index: int | None = None, group: Hashable = None) -> str:
        """The source of a function `formula(X)`, or `formula(X, groups)`, that needs only NumPy."""
        return formats.numpy_source(*self._in_group(index, group))

    @each_target()
    def torch(self, index: int | None = None, group: Hashable = None) -> Module:
        """A module whose parameters are the formula's constants."""
        from srlab.export.module import Formula

        model, equation = self._in_group(index, group)
        return Formula(equation, model.groups)

    @each_target()
    def spreadsheet(self, index: int | None = None, group: Hashable = None) -> str:
        """A cell's formula for row 2 of a sheet that holds X from column A on, and then any groups."""
        return formats.spreadsheet(*self._in_group(index, group))

    @each_target()
    def plot(
        self,
        index: int | None = None,
        ax: Axes | Sequence[Axes] | None = None,
        column: str | int | None = None,
        group: Hashable = None,
    ) -> Figure | Axes | Sequence[Axes]:
        """The fit with its confidence band, and the residuals, as a new figure.

        Given `ax`, it draws the fit there and returns `ax`; further axes get the residuals and the other panels.
        `column` picks the input along which a formula of several is shown.
        """
        from srlab.report.plots import fit_panels

        sample, (model, _) = self._fitted_answer().sample, self._in_group(index, group)
        if self._model.groups and group is not None:
            sample = sample.in_group(self._model.groups.index([group])[0])
            if not len(sample.y):
                raise InputError(f"the rows that were kept for plots have none of the group {str(group)!r}")
        panels = fit_panels(model, sample, index, None if column is None else place_in(model.names, column))
        if ax is not None:
            for panel, axes in zip(panels, np.ravel(np.array(ax, object))):
                panel.draw(axes)
            return ax
        return new_figure(panels)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes the page of `srlab solve --report`."""
        from srlab.report.page import render_pages

        parts = [(part._fitted_answer(), part.methods_) for part in self._parts()]
        sample = parts[0][0].sample
        given = {"sigma": sample.sigma, "sample_weight": sample.weights, "trials": sample.trials}
        further = {"sigma_of": sample.input_sigmas, "groups": sample.groups}
        names = [name for name, values in (given | further).items() if values is not None]
        command = f"{self!r}.fit(X, y{''.join(f', {name}={name}' for name in names)})"
        pages = [(found, formats.exports(found.model, found.model.best), methods) for found, methods in parts]
        files.write_atomically(path, render_pages(pages, command))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON of `srlab solve --save`."""
        saved.save([part._model for part in self._parts()], path)

    def __getstate__(self) -> dict[str, Any]:
        """The lists of several targets' attributes are made anew."""
        state = super().__getstate__()
        lists = [*attributes(self.estimators_[0]._model), "methods_"] if "estimators_" in state else []
        return {name: value for name, value in state.items() if name not in lists}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "estimators_" in state:
            self._adopt_all(self.estimators_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "equations_")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """What a notebook shows."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        from srlab.report.page import typeset

        html, latex = [], []
        for model in (part._model for part in self._parts()):
            law = wording.law(model.best)
            html.append(str(typeset(model, model.best)) + f"<p>{escape(law)}</p>" * bool(law))
            latex.append(f"$\\displaystyle {formats.latex(model, model.best, named=bool(model.groups))}$")
        return {"text/plain": repr(self), "text/latex": "\n\n".join(latex), "text/html": "<br>".join(html)}

    def _adopt(self, model: Model) -> None:
        self._model = model
        for name, value in attributes(model).items():
            setattr(self, name, value)

    def _adopt_all(self, estimators: Sequence[Fitted]) -> None:
        """One for each target. Each attribute is then a list."""
        self._forget()
        self.estimators_, first = list(estimators), vars(estimators[0])
        for name in first.keys() & {"n_features_in_", "feature_names_in_"}:
            setattr(self, name, first[name])
        for name in [*attributes(first["_model"]), "methods_"]:
            setattr(self, name, [getattr(estimator, name) for estimator in estimators])

    def _forget(self) -> None:
        """All that a fit left."""
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_model", "_answer")]:
            delattr(self, name)

    def _parts(self) -> list[Fitted]:
        check_is_fitted(self)
        return getattr(self, "estimators_", [self])

    def _inputs(self, X: ArrayLike, groups: Labels) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows, and the numbers of their groups."""
        X, labels = without_labels(self._model, X, groups)
        scales = {at: c.scale for at, c in enumerate(self._model.columns) if c.scale and c.scale.unit}
        if scales:  # The columns' names come first, since times are found by their places.
            validate_data(self, X, reset=False, skip_check_array=True)
        inputs = validate_data(self, frames.measured(X, scales), dtype=np.float64, reset=False)
        return inputs, group_numbers(self._model, labels, len(inputs))

    def _in_group(self, index: int | None, group: Hashable) -> tuple[Model, Equation]:
        """Without a group, the whole."""
        check_is_fitted(self)
        model = self._model if group is None else self._model.in_group(group)
        return model, model.pick(index)

    def _pick(self, index: int | None) -> Equation:
        check_is_fitted(self)
        return self._model.pick(index)

    def _fitted_answer(self) -> Answer:
        check_is_fitted(self)
        if self._answer is None:
            raise InputError("a saved model holds no data to show; fit it again")
        return self._answer


def new_figure(panels: list[Panel]) -> Figure:
    from matplotlib import pyplot

    from srlab.report.plots import tile

    figure = pyplot.figure(layout="constrained")
    tile(figure, panels)
    if "inline" in pyplot.get_backend():  # A notebook would show it twice: as an open figure, and as the result.
        pyplot.close(figure)
    return figure
