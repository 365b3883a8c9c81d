"""The estimator's arguments as checked arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import assert_all_finite, validate_data

from srlab.errors import InputError
from srlab.results.model import Model
from srlab.tables import frames
from srlab.tables.names import find_column, symbols_for
from srlab.tables.table import Table


def as_table(estimator: BaseEstimator, X: ArrayLike, y: ArrayLike) -> Table:
    """The estimator learns the number and the names of the columns, as scikit-learn asks."""
    scales = frames.scales_of(X)
    X = frames.measured(X, scales)
    inputs, target = validate_data(estimator, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
    columns = tuple(getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(estimator.n_features_in_)]))
    label = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    name = "y" if label is None else str(label)
    # Copies, since compiled code takes neither read-only nor integer arrays.
    inputs, target = np.array(inputs, order="F"), np.array(target, dtype=np.float64)
    assert_all_finite(target, input_name="y")  # a None among objects has only now become NaN
    by_name = {columns[at]: scales[at] for at in scales}
    return Table(inputs, target, columns, tuple(symbols_for(columns)), name, scales=by_name)


def with_errors(
    table: Table,
    sigma: ArrayLike | None,
    weights: ArrayLike | None,
    trials: ArrayLike | None,
    sigma_of: Mapping[str | int, ArrayLike] | None,
) -> Table:
    """With what says how sure each row is. `Dataset` checks the values, but for sigma's."""
    rows = len(table.y)
    given = {"sigma": sigma, "sample_weight": weights, "trials": trials}
    sigma, weights, trials = (None if values is None else _by_row(name, values, rows) for name, values in given.items())
    if sigma is not None and not (np.isfinite(sigma) & (sigma > 0)).all():
        raise InputError("sigma must be finite and above zero in every row")
    if sigma_of is not None and not hasattr(sigma_of, "items"):
        raise InputError("sigma_of must map each input that has errors to its standard deviations, as {'x': 0.1} does")
    input_sigmas = {
        place_in(table.columns, column): _by_row(f"sigma_of[{column!r}]", values, rows)
        for column, values in (() if sigma_of is None else sigma_of.items())
    }
    return replace(table, sigma=sigma, weights=weights, trials=trials, input_sigmas=input_sigmas)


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
