import numpy as np
import pytest

from srlab.expr.expression import only_columns


@pytest.mark.parametrize("rows", [slice(None), np.array([4, 0, 2])])
@pytest.mark.parametrize("columns", [(), (1, 3)])
def test_only_the_columns_that_are_read_are_copied(rows, columns):
    X = np.arange(1.0, 21.0).reshape(5, 4)
    table = only_columns(X, columns, rows)
    np.testing.assert_array_equal(table, X[rows] * np.isin(range(4), columns))
    assert table.flags.f_contiguous  # or every evaluation would copy it
