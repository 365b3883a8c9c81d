"""The scikit-learn face. The class stands here, since pickles name it by this module."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_random_state

from srlab import methods
from srlab.errors import InputError
from srlab.estimator.arrays import as_tables, with_errors
from srlab.estimator.attributes import attributes
from srlab.estimator.fitted import Fitted
from srlab.estimator.labels import labelled, split_groups
from srlab.export import saved
from srlab.fitting.simplify import Unsnapped
from srlab.methods.brackets import bracketed_column
from srlab.methods.question import File, Question
from srlab.methods.targets import Task, naming_target, tasks_for
from srlab.migrations import upgrade_estimator
from srlab.report.paragraph import methods_paragraph
from srlab.report.progress import announcing_compilation
from srlab.results.answer import Answer
from srlab.results.model import Model
from srlab.results.residuals import Sample
from srlab.tables.table import Table

PICKLE_FORMAT = 3
PLAIN_FORMAT = 2  # with no groups and one target; it is written where it will do, since more releases read it
_COLUMNS = ("n_features_in_", "feature_names_in_")


class SymbolicRegressor(Fitted):
    """Finds a formula for y in the columns of X, or fits one that is given. Missing values are refused.

    Parameters
    ----------
    method : "auto", "dncl" or "nrsr"
    time_limit : float or None
        Seconds for the search, which the columns of y share equally. One that the clock ends is not repeatable.
    max_evaluations : int or None
        How many formulas may be tried: a budget that does not depend on the clock.
    n_jobs : int or None
        The most cores that the search may use; -1 for all, and None for one.
    random_state : int, RandomState or None
    checkpoint : path or None
        A DN-CL model from `srlab fit`: for "dncl", in place of the shipped one, and for "auto" as a further proposer.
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
        "auto", "constant", "proportional", "log", "student", "poisson", "binomial", "correlated" or a registered
        likelihood. None is "auto", or "constant" for a `formula`.
    derive : str, list of str or None
        Functions of the constants, such as "half_life = log(2)/k".
    known_laws : bool
        Whether the search tries the catalogue of named laws, and names its answer by it.
    laws : path, list of paths or None
        Files of further named laws.
    units : dict or None
        Units by column, beside those of headers such as "T (K)": {"v": "km/h"}. "1" has no dimension.
    target_unit : str or None
    strict_units : bool
        Whether no fitted constant may have a dimension. Otherwise units are evidence.
    template : str or None
        A form whose unknown functions the search fills in: "f(T)*exp(-g(c))".
    require : str, list of str or None
        Shapes, such as "increasing in x", "0 < y < 1" or "y = 0 at x = 0".
    use : str, list of str or None
        Columns that must appear.
    define : str, list of str or None
        Functions of your own, such as "hill(u, n) = u**n/(1 + u**n)".
    warm_start : bool
        Whether `fit` goes on from the formulas of the last fit, or of a loaded model.
    scheduler : str or None
        The address of a Dask cluster. Each of its workers then searches beside this process, or `n_jobs` - 1 of them.

    Attributes
    ----------
    equations_ : DataFrame
        The front, simplest first: `formula`, `complexity`, `r2`, `chosen`, `tied` if the data cannot tell a formula
        from the chosen one, and `probability`. Methods that take `index` take a row of it.
    law_ : str or None
        The name of the known law that has the chosen form.
    alternatives_ : DataFrame
        The most probable formulas, from the chosen one down: `formula`, `probability` and `law`.
    next_measurement_ : dict or None
        If the data cannot tell those apart, the inputs at which a new measurement would help most.
    rivals_ : DataFrame
        The given formulas in their order: `formula`, `aicc`, `probability` and `law`.
    variables_ : dict
        The column behind each symbol of `equations_["formula"]`.
    scales_ : dict
        For each column of dates or durations, the `unit` and the `origin` in which the formula counts it.
    constants_, covariance_ : DataFrame
        The chosen formula's constants by name, with `value`, `stderr` and the 95% profile interval `low` to `high`.
        Where they apply, also `group`, `unit` and the physical constant that it `matches`. With groups, see
        `covariance_.loc[label]`.
    derived_ : DataFrame
        The quantities of `derive`, with the columns of `constants_`.
    dof_, reduced_chi2_ : int, float
        The latter is NaN unless `sigma` was given.
    noise_ : Noise
        Its `kind` names the likelihood, `level` is its size, and `describe()` puts it in words.
    groups_ : list or None
        Their labels. The formulas of `equations_` have the first one's constants.
    functions_, shapes_ : dict, DataFrame
        What the search found for the template's functions; each required shape's `text`, `proved` and `cost`.
    methods_ : str or None
        A paragraph for a paper, on how this fit was made. A saved model has none.
    estimators_ : list
        Only if y has several columns: a fitted estimator for each. Each attribute above is then a list.
    """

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
        units: Mapping[str, str] | None = None,
        target_unit: str | None = None,
        strict_units: bool = False,
        template: str | None = None,
        require: str | Sequence[str] | None = None,
        use: str | Sequence[str] | None = None,
        define: str | Sequence[str] | None = None,
        warm_start: bool = False,
        scheduler: str | None = None,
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
        self.units = units
        self.target_unit = target_unit
        self.strict_units = strict_units
        self.template = template
        self.require = require
        self.use = use
        self.define = define
        self.warm_start = warm_start
        self.scheduler = scheduler

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sigma: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        sigma_of: Mapping[str | int, ArrayLike] | None = None,
        groups: ArrayLike | Sequence[Hashable] | str | None = None,
    ) -> Self:
        """Each column of y gets a formula of its own; if there are several, NaN leaves a row out for that one alone.

        Errors, weights and trials are one number for all rows, or one for each. The first three may have y's shape.

        sigma : the absolute standard deviation of y.
        sample_weight : relative weights, in inverse proportion to the variances. Zero drops a row.
        trials : of which y counts the successes. The formula is then their probability.
        sigma_of : for some columns of X, by name or place, their standard deviations.
        groups : a label for each row, or the name of the column of X that has them. Constants may differ by group.
        """
        question = Question(**{field.name: getattr(self, field.name) for field in fields(Question)})
        limits = self.time_limit, self.max_evaluations, 1 if self.n_jobs is None else self.n_jobs
        checkpoint = None if self.checkpoint is None else os.fspath(self.checkpoint)
        effort = methods.Effort(self.method, seed_of(self.random_state), *limits, checkpoint, scheduler=self.scheduler)
        with self._starting_anew() as earlier:
            X, grouping = split_groups(X, groups, bracketed_column(question))
            grouped = [labelled(table, grouping) for table in as_tables(self, X, y)]
            tables = list(with_errors(grouped, sigma, sample_weight, trials, sigma_of))
            return self._solve_all(tables, tasks_for(tables, question, effort, _for_targets(earlier, tables)))

    @contextmanager
    def _starting_anew(self) -> Iterator[list[Model]]:
        """Gives the models to go on from. If the fit fails, no old formula may meet the new columns."""
        before = dict(vars(self))
        goes_on = self.warm_start and self.__sklearn_is_fitted__()
        earlier = [part._model for part in self._parts()] if goes_on else []
        self._forget()
        try:
            yield earlier
        except BaseException:
            if goes_on:  # A slip must not cost a long search.
                self.__dict__ = before
            raise

    def _solve_all(self, tables: list[Table], tasks: list[Task]) -> Self:
        if len(tasks) == 1:
            return self._solve(tasks[0])
        fitted = []
        for table, task in zip(tables, tasks):
            own = clone(self).set_params(**vars(task.question), time_limit=task.effort.time_limit)
            vars(own).update({name: vars(self)[name] for name in _COLUMNS if name in vars(self)})
            with naming_target(table, tables):
                fitted.append(own._solve(task, f"{table.target}: "))
        self._adopt_all(fitted)
        return self

    def _solve(self, task: Task, prefix: str = "") -> Self:
        with announcing_compilation():
            self._answer = methods.solve(task.problem, task.effort)
        self._adopt(self._answer.model)
        self.methods_ = methods_paragraph(*task, self._answer)
        for message in self._model.warnings:
            warnings.warn(prefix + message, stacklevel=4)
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator from a saved model. It has no data to plot."""
        parts = list(map(cls._of, saved.load_all(path)))
        if len(parts) == 1:
            return parts[0]
        estimator = cls()
        estimator._adopt_all(parts)
        return estimator

    @classmethod
    def _of(cls, model: Model) -> Self:
        estimator = cls()
        estimator._answer, estimator.n_features_in_ = None, len(model.columns)
        if model.names != [f"x{i}" for i in range(len(model.columns))]:
            estimator.feature_names_in_ = np.array(model.names, dtype=object)
        estimator._adopt(model)
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The parameters, the saved model and the rows for the plots: plain values, with no module path or opcode."""
        derived = {"_model", "_answer", *(attributes(self._model) if hasattr(self, "_model") else ())}
        state = {name: value for name, value in super().__getstate__().items() if name not in derived}
        is_plain = "estimators_" not in state and not getattr(self, "groups_", None)
        if hasattr(self, "_model"):
            state["saved_model"] = saved.to_content(self._model)
            if found := self._answer:
                sample = found.sample[: Sample._fields.index("groups") if is_plain else None]
                rest = {"sample": sample, "unsnapped": list(map(tuple, found.unsnapped))}
                state["saved_answer"] = {name: value for name, value in vars(found).items() if name != "model"} | rest
        return state | {"format": PLAIN_FORMAT if is_plain else PICKLE_FORMAT}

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


def _for_targets(earlier: list[Model], tables: list[Table]) -> list[Model]:
    """Targets that have no names, then or now, go by their places."""
    old, new = [model.target for model in earlier], [table.target for table in tables]
    unnamed = ["y"] if len(new) == 1 else [f"y{at}" for at in range(len(new))]
    if len(old) != len(new) or unnamed not in (old, new):
        return earlier
    return [replace(model, target=name) for model, name in zip(earlier, new)]


def seed_of(random_state: Any) -> int:
    """An integer is the seed itself, as on the command line. None leaves NumPy's global generator alone."""
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31))
