"""The estimator's arguments as checked arrays."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import assert_all_finite, check_array, check_consistent_length, validate_data

from srlab.errors import InputError
from srlab.results.model import Model
from srlab.tables import frames
from srlab.tables.checks import name_rows
from srlab.tables.names import find_column, symbols_for
from srlab.tables.table import Table


def as_tables(estimator: BaseEstimator, X: ArrayLike, y: ArrayLike) -> list[Table]:
    """One for each column of y. The estimator learns the number and the names of X's columns, as scikit-learn asks."""
    scales = frames.scales_of(X)
    X = frames.measured(X, scales)
    if np.asarray(y).shape[1:] in ((), (1,)):
        inputs, target = validate_data(estimator, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        label = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
        targets, names = np.array(target, dtype=np.float64)[:, None], ["y" if label is None else str(label)]
        assert_all_finite(targets, input_name="y")  # a None among objects has only now become NaN
    else:
        inputs = validate_data(estimator, X, dtype=np.float64, ensure_min_samples=2)
        targets = check_array(y, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y")
        check_consistent_length(inputs, targets)
        labels = y.columns if isinstance(y, pd.DataFrame) else range(targets.shape[1])
        names = [label if isinstance(label, str) else f"y{at}" for at, label in enumerate(labels)]
    columns = tuple(getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(estimator.n_features_in_)]))
    if names[1:] and (twice := [name for name in names if (*columns, *names).count(name) > 1]):
        raise InputError(f"the target {twice[0]!r} stands twice among the columns of X and y")
    # Copies, since compiled code takes neither read-only nor integer arrays.
    inputs, by_name = np.array(inputs, order="F"), {columns[at]: scales[at] for at in scales}
    headers = (*columns, *names) if names[1:] else ()  # so that no formula takes another target for a constant
    table = Table(inputs, targets, columns, tuple(symbols_for(columns)), "", headers=headers, scales=by_name)
    return [replace(table, y=np.array(own), target=name) for name, own in zip(names, targets.T)]


def with_errors(
    tables: Sequence[Table],
    sigma: ArrayLike | None,
    weights: ArrayLike | None,
    trials: ArrayLike | None,
    sigma_of: Mapping[str | int, ArrayLike] | None,
) -> Iterator[Table]:
    """With what says how sure each row is, and without gaps. `Dataset` checks the values, but for sigma's."""
    rows, given = len(tables[0].y), {"sigma": sigma, "sample_weight": weights, "trials": trials}
    errors = [_by_target(name, values, rows, len(tables)) for name, values in given.items()]
    if sigma_of is not None and not hasattr(sigma_of, "items"):
        raise InputError("sigma_of must map each input that has errors to its standard deviations, as {'x': 0.1} does")
    input_sigmas = {
        place_in(tables[0].columns, column): _by_row(f"sigma_of[{column!r}]", values, rows)
        for column, values in (() if sigma_of is None else sigma_of.items())
    }
    for table, *own in zip(tables, *errors):
        table = replace(table, sigma=own[0], weights=own[1], trials=own[2], input_sigmas=input_sigmas)
        if (gaps := np.isnan(table.y)).any():
            if rows - gaps.sum() < 2:
                raise InputError(f"the target {table.target!r} needs a number in at least 2 rows")
            note = f"{table.target!r} has no number on {name_rows(gaps, None)}, so its formula rests on the others"
            warnings.warn(note, stacklevel=4)
            table = replace(table.on_rows(~gaps), notes=(note,))
        if table.sigma is not None and not (np.isfinite(table.sigma) & (table.sigma > 0)).all():
            raise InputError("sigma must be finite and above zero in every row")
        yield table


def other_inputs(model: Model, X: ArrayLike, needed: Sequence[int], sought: int) -> np.ndarray:
    """All the model's columns, with NaN in those that are not needed. X may lack the one that is sought."""
    width = len(model.columns)
    if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
        if missing := [repr(model.names[place]) for place in needed if model.names[place] not in X]:
            raise InputError(f"X lacks {', '.join(missing)}, which the formula needs")
        frame = X[[model.names[place] for place in needed]]
    elif np.ndim(X) == 2 and (count := np.shape(X)[1]) in (width - 1, width):
        frame = pd.DataFrame(X).iloc[:, [place - (count < width and place > sought) for place in needed]]
    else:
        raise InputError(f"X must have the model's {width} columns, or all but the one to solve for")
    columns = (model.columns[place] for place in needed)
    scales = {at: column.scale for at, column in enumerate(columns) if column.scale and column.scale.unit}
    inputs = np.full((len(frame), width), np.nan)
    inputs[:, needed] = frames.measured(frame, scales)
    return inputs


def _by_target(name: str, given: ArrayLike | None, rows: int, count: int) -> Sequence[np.ndarray | None]:
    """The same for all targets, unless it has a column for each."""
    if given is None:
        return [None] * count
    if count > 1 and np.asarray(given, object).shape[1:] == (count,):
        return [_by_row(name, column, rows) for column in np.asarray(given).T]
    return [_by_row(name, given, rows)] * count


def _by_row(name: str, given: ArrayLike, rows: int) -> np.ndarray:
    wanted = f"{name} must be one number or one for each of the {rows} rows"
    try:
        values = np.asarray(given, dtype=np.float64).squeeze()
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}: {error}") from error
    if values.shape not in ((), (rows,)):
        raise InputError(f"{wanted}, but has the shape {values.shape}")
    return np.full(rows, values)


def place_in(columns: Sequence[str], column: str | int) -> int:
    if not isinstance(column, Integral):
        return columns.index(find_column(str(column), list(columns)))
    if not 0 <= int(column) < len(columns):
        raise InputError(f"there is no column {column}; those of X are 0 to {len(columns) - 1}")
    return int(column)
