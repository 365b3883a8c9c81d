"""A method honours what the user knows, or refuses it by name."""

import numpy as np
import pytest

from srlab import SymbolicRegressor
from srlab.errors import InputError

X = np.linspace(1, 3, 24)[:, None]
Y = 2 * X[:, 0] ** 2


@pytest.mark.parametrize("method", ["dncl", "nrsr"])
@pytest.mark.parametrize("option", [{"template": "x0*f(x0)"}, {"define": "hill(u, n) = u**n/(1 + u**n)"}])
def test_the_papers_methods_refuse_a_template_and_a_definition(method, option):
    with pytest.raises(InputError, match=f"the method {method} cannot honour a template or a definition"):
        SymbolicRegressor(method, **option).fit(X, Y)


def test_nrsr_refuses_groups():
    with pytest.raises(InputError, match=r"nrsr .* cannot honour groups"):
        SymbolicRegressor("nrsr").fit(X, Y, groups=np.arange(24) % 2)


def test_a_constant_never_stands_in_for_a_formula_with_strict_units():
    units = {"units": {"x0": "m"}, "target_unit": "m**2", "strict_units": True}
    with pytest.raises(InputError, match="found no formula that the options allow"):
        SymbolicRegressor(max_size=1, max_evaluations=200, **units).fit(X, Y)
