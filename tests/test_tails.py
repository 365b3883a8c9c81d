import numpy as np
import pytest
from scipy import stats

from srlab import tails

DEGREES = [1, 2, 3, 7, 30, 999, 10**6]


@pytest.mark.parametrize("below", DEGREES)
def test_f_is_scipys(below):
    for above in (1, 2, 3, 12):
        for ratio in (0, 1e-9, 0.01, 0.7, 1, 2.9, 40, 1e4, np.inf):
            assert tails.f_tail(above, below, ratio) == pytest.approx(stats.f.sf(ratio, above, below), 1e-7, 1e-250)


@pytest.mark.parametrize("dof", [*DEGREES, np.inf, 0])
def test_students_reach_is_scipys(dof):
    for level in (0.01, 0.68, 0.95, 0.999999):
        assert tails.reach(level, dof) == pytest.approx(stats.t.isf((1 - level) / 2, dof), rel=1e-8, nan_ok=True)


def test_the_normal_tails_are_scipys():
    z = np.array([0, 0.3, 2, 9, 30])
    np.testing.assert_allclose([tails.normal_tail(one) for one in z], stats.norm.sf(z), rtol=1e-12)
    np.testing.assert_allclose(tails.two_sided_tails(z**2), stats.chi2.sf(z**2, 1), rtol=1e-12)
