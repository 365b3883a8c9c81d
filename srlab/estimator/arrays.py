"""The arguments of `fit` as a table."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import assert_all_finite, validate_data

from srlab.errors import InputError
from srlab.tables import frames
from srlab.tables.names import symbols_for
from srlab.tables.table import Table


def as_table(estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, sigma: ArrayLike | None) -> Table:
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
    deviations, by_name = _deviations(sigma, len(target)), {columns[at]: scales[at] for at in scales}
    return Table(inputs, target, columns, tuple(symbols_for(columns)), name, sigma=deviations, scales=by_name)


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
