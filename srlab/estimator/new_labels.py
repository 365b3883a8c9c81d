"""The groups of the rows to predict."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from srlab.errors import InputError
from srlab.estimator.labels import as_labels
from srlab.results.model import Model
from srlab.tables.names import plain_name

Labels = ArrayLike | Sequence[Hashable] | Hashable | None


def without_labels(model: Model, X: Any, given: Labels) -> tuple[Any, Labels]:
    """X without the column of the groups, and their labels."""
    if (groups := model.groups) is None:
        if given is not None:
            raise InputError("groups were given, but the model was fitted without any")
    elif isinstance(X, pd.DataFrame) and (is_own := X.columns.astype(str) == groups.name).any():
        if given is None or (isinstance(given, str) and given in (groups.name, plain_name(groups.name))):
            given = X.iloc[:, is_own.argmax()]
        X = X if groups.name in model.names else X.iloc[:, ~is_own]
    return X, given


def group_numbers(model: Model, labels: Any, rows: int) -> np.ndarray | None:
    if (groups := model.groups) is None:
        return None
    if labels is None:
        raise InputError(f"the model was fitted to groups, so give groups=, with labels such as {groups.labels[0]!r}")
    is_one = not is_list_like(labels) or (isinstance(labels, tuple) and labels in groups.labels)
    numbers = groups.index([labels] if is_one else as_labels(labels))
    if not is_one and len(numbers) != rows:
        raise InputError(f"groups must have one label for each of the {rows} rows, not {len(numbers)}")
    return np.resize(numbers, rows)
