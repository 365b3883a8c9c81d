"""Differential equations, in the manner of scikit-learn. Pickles name the class by this module."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from srlab.errors import InputError
from srlab.estimator import seed_of
from srlab.estimator.fitted import new_figure
from srlab.estimator.series import Rows, as_rows, as_series, from_start
from srlab.export import files, saved_system, system_formats
from srlab.expr.symbolic import to_sympy
from srlab.methods import Effort, dynamics
from srlab.report.progress import announcing_compilation
from srlab.results import system_text
from srlab.results.system import FittedSystem, SystemAnswer, SystemModel
from srlab.results.system_forecast import forecast

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from sympy import Expr

Labels = ArrayLike | Sequence[Hashable] | str | None


class DynamicsRegressor(BaseEstimator):
    """Finds the differential equations behind measurements over time, or fits those that are given.

    Parameters
    ----------
    equation : str, list of str or None
        What is known: "dI/dt = b*S*I - g*I", or a start such as "S(0) = 762". The other equations are searched for.
    order : 1 or 2
        With 2, each column is a position, and the rate of `angle` is the further state `angle_dot`.
    inputs : str, list of str or None
        The columns that drive the system, and are no states. The time's name lets it enter the equations.
    noise : "auto", "constant", "proportional" or None
        None is "auto", or "constant" if every equation is given.
    operators : list of str, str or None
        The only ones allowed, such as ["+", "*", "sin"].
    max_size : int or None
        The most operators, variables and numbers in each right side.
    known_laws : bool
        Whether the search tries the catalogue of named laws.
    time_limit : float or None
        Seconds for the search. One that the clock ends is not repeatable.
    max_evaluations : int or None
        A budget that does not depend on the clock.
    n_jobs : int or None
        The most cores that the search may use; -1 for all, and None for one.
    random_state : int, RandomState or None

    Attributes
    ----------
    equations_ : DataFrame
        The front, simplest first: `equations`, `complexity`, `r2`, `chosen`, `fits_as_well` and `probability`. Methods
        that take `index` take a row of it.
    variables_ : dict
        The column behind each symbol of the equations; None for a hidden state.
    constants_ : DataFrame
        The chosen system's, by name, with `value`, `stderr` and the 95% interval `low` to `high`.
    start_, starts_ : Series, DataFrame
        The fitted states at the first row of the first run; and those of each run, by its label.
    r2_, rss_ : float
        Of the trajectory from the fitted start.
    noise_ : str
    scales_ : dict
        For dates or durations, the `unit` and the `origin` in which the equations count them.
    """

    _answer: SystemAnswer | None  # None in a loaded model, since a file holds no data

    def __init__(
        self,
        equation: str | Sequence[str] | None = None,
        *,
        order: int = 1,
        inputs: str | Sequence[str] | None = None,
        noise: str | None = None,
        operators: str | Sequence[str] | None = None,
        max_size: int | None = None,
        known_laws: bool = True,
        time_limit: float | None = 20.0,
        max_evaluations: int | None = None,
        n_jobs: int | None = 1,
        random_state: Any = None,
    ) -> None:
        self.equation = equation
        self.order = order
        self.inputs = inputs
        self.noise = noise
        self.operators = operators
        self.max_size = max_size
        self.known_laws = known_laws
        self.time_limit = time_limit
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, states: ArrayLike, t: ArrayLike | str, groups: Labels = None) -> Self:
        """`states` has a row for each time, with NaN for gaps. An array's columns are x0, x1 and so on.

        t : numbers, dates or durations; or the name of the column that has them.
        groups : a label for each row, or the name of their column. Each label is a run, with a start of its own.
        """
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_model", "_answer")]:
            delattr(self, name)
        question = dynamics.DynamicsQuestion(
            **{f.name: getattr(self, f.name) for f in fields(dynamics.DynamicsQuestion)}
        )
        limits = self.time_limit, self.max_evaluations, 1 if self.n_jobs is None else self.n_jobs
        effort, series = Effort("auto", seed_of(self.random_state), *limits), as_series(states, t, groups, self.inputs)
        with announcing_compilation():
            answer = dynamics.solve(series, question, effort)
        self._adopt(answer.model, answer)
        for message in (*series.notes, *answer.model.warnings):
            warnings.warn(message, stacklevel=2)
        return self

    def simulate(
        self,
        start: Mapping[str, float] | ArrayLike,
        t: ArrayLike,
        inputs: Mapping[str, ArrayLike] | ArrayLike | None = None,
        index: int | None = None,
    ) -> pd.DataFrame:
        """A column for each state, by the rising times t. Past a blow-up it is NaN, and a warning says when.

        start : the states at the first time, by name or in their order. Hidden ones default to their fitted start.
        inputs : for each input, its value at each time, or one for all.
        """
        system = self._pick(index)
        times = pd.Index(np.ravel(t) if np.ndim(t) != 1 else t, name=self._model.time.name)
        return self._integrate(system, from_start(self._model, system, start, t, inputs)).set_axis(times)

    def predict(
        self, states: ArrayLike, t: ArrayLike | str, groups: Labels = None, index: int | None = None
    ) -> pd.DataFrame:
        """Each run from its first row, as `srlab predict` does. Later rows need only their inputs."""
        system = self._pick(index)
        found = self._integrate(system, as_rows(self._model, system, states, t, groups, self._order()))
        return found.set_axis(states.index) if isinstance(states, pd.DataFrame | pd.Series) else found

    def score(self, states: ArrayLike, t: ArrayLike | str, groups: Labels = None) -> float:
        """1 - the summed RSS / the summed TSS of `predict`. Unlike `r2_`, it starts from the first row as measured."""
        system = self._pick(None)
        rows = as_rows(self._model, system, states, t, groups, self._order())
        measured = pd.DataFrame({s.name: rows.columns[s.name] for s in self._model.states if s.name})[~np.isnan(rows.t)]
        misses = (self._integrate(system, rows).loc[measured.index, measured.columns].fillna(np.inf) - measured) ** 2
        rss, total = float(misses.sum().sum()), float(((measured - measured.mean()) ** 2).sum().sum())
        return 1 - rss / total if total else float(rss == 0)

    def sympy(self, index: int | None = None) -> dict[str, Expr]:
        """Each state's name, with its right side over symbols that are named exactly as the columns are."""
        sides, names = self._pick(index).sides, system_text.names(self._model)
        return {name: to_sympy(side, names) for name, side in zip(names, sides)}

    def latex(self, index: int | None = None, digits: int | None = None, named: bool = False) -> str:
        """An `aligned` environment; `named` shows the constants' names in place of their values."""
        system = self._pick(index)
        return system_formats.latex(self._model, system, digits, named)

    def scipy(self, index: int | None = None) -> str:
        """The source of `rates`, for `solve_ivp`, and of a `simulate` that calls it."""
        system = self._pick(index)
        return system_formats.scipy_source(self._model, system)

    def plot(self, index: int | None = None) -> Figure:
        """Each state's trajectory over its data and, for two states, the phase plane."""
        from srlab.report.system_plots import system_panels

        return new_figure(system_panels(self._fitted_answer(), index))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes the page of `srlab dynamics --report`."""
        from srlab.report.system_page import render_page

        answer = self._fitted_answer()
        command = f"{self!r}.fit(states, t{', groups' * bool(answer.model.group)})"
        files.write_atomically(
            path, render_page(answer, system_formats.exports(answer.model, answer.model.best), command)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON of `srlab dynamics --save`."""
        check_is_fitted(self)
        saved_system.save(self._model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator from a saved model. It has no data to plot."""
        model = saved_system.load(path)
        order = 1 + any(state.rate_of is not None for state in model.states)
        estimator = cls(order=order, inputs=[str(variable.name) for variable in model.inputs] or None)
        estimator._adopt(model)
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        """The parameters and the saved model: plain values, with no module path or opcode."""
        derived = {"_model", "_answer", *(_attributes(self._model) if hasattr(self, "_model") else ())}
        state = {name: value for name, value in super().__getstate__().items() if name not in derived}
        return state | ({"saved_model": saved_system.to_content(self._model)} if hasattr(self, "_model") else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = vars(DynamicsRegressor()) | state  # A parameter newer than the pickle has its default.
        content = state.pop("saved_model", None)
        super().__setstate__(state)
        if content:
            self._adopt(saved_system.model_in(content, "the pickle"))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """What a notebook shows."""
        if not hasattr(self, "_model"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/latex": f"$\\displaystyle {self.latex()}$"}

    def _adopt(self, model: SystemModel, answer: SystemAnswer | None = None) -> None:
        self._model, self._answer = model, answer
        for name, value in _attributes(model).items():
            setattr(self, name, value)

    def _order(self) -> list[str]:
        """Of an array's columns: as in the array that was fitted, or else the states and then the inputs."""
        names = [
            v.name for v in (*self._model.states, *self._model.inputs) if v.name and v.name != self._model.time.name
        ]
        numbered = [f"x{place}" for place in range(len(names))]
        return numbered if set(numbered) == set(names) else names

    def _integrate(self, system: FittedSystem, rows: Rows) -> pd.DataFrame:
        found = forecast(self._model, system, *rows)
        for message in found.notes + found.warnings:
            warnings.warn(message, stacklevel=3)
        return pd.DataFrame(found.states, columns=system_text.state_names(self._model))

    def _pick(self, index: int | None) -> FittedSystem:
        check_is_fitted(self)
        return system_text.pick(self._model, index)

    def _fitted_answer(self) -> SystemAnswer:
        check_is_fitted(self)
        if self._answer is None:
            raise InputError("a saved or pickled model holds no data to show; fit it again")
        return self._answer


def _attributes(model: SystemModel) -> dict[str, Any]:
    """They are made anew from the model, and never stored."""
    best, variables = model.best, (*model.states, *model.inputs)
    starts = pd.DataFrame(best.starts, list(model.labels) or None, system_text.state_names(model), copy=True)
    estimates = {"value": best.values, "stderr": best.errors, "low": best.low, "high": best.high}
    return {
        "variables_": {variable.symbol: variable.name for variable in variables},
        "scales_": {variable.name: variable.scale for variable in (model.time, *variables) if variable.scale},
        "constants_": pd.DataFrame(estimates, list(best.names)),
        "start_": starts.iloc[0],
        "starts_": starts,
        "r2_": float(best.r2),
        "rss_": float(best.rss),
        "noise_": model.noise,
        "equations_": pd.DataFrame(
            {
                "equations": system_text.exact(model, system),
                "complexity": system.complexity,
                "r2": system.r2,
                "chosen": row == model.chosen,
                "fits_as_well": system.fits_as_well,
                "probability": system.probability,
            }
            for row, system in enumerate(model.front)
        ),
    }
