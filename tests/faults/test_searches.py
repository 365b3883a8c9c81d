from pathlib import Path

import numpy as np
import pytest
from solving import solve

from srlab.expr.canonical import canonical
from srlab.expr.text import parse


@pytest.mark.parametrize("known_laws", [True, False])
@pytest.mark.parametrize(
    ("name", "law"), [("decay_to_offset", "6.4*exp(-0.31*a) + 1.3"), ("threshold", "1.5*max(a - 6.0, 0) + 2.0")]
)
def test_the_law_wins_over_its_imitations(name, law, known_laws):
    x, y = np.loadtxt(Path(__file__).with_name(f"{name}.csv"), delimiter=",", skiprows=1).T
    found = solve("auto", x, y, max_evaluations=5000, known_laws=known_laws, options={"model": False}).model.best
    truth, far = parse(law, "a"), np.linspace(0, 10 * x.max(), 200)[:, None]
    assert found.expression(far) == pytest.approx(truth(far), rel=0.03)
    numbers = [sorted(filter(None, np.abs(canonical(one).values))) for one in (found.expression, truth)]
    assert numbers[0] == pytest.approx(numbers[1], rel=0.03)  # the corner's place is one of them
