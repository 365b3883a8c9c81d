import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from solving import solve

from srlab.expr.text import parse, to_text
from srlab.search import catalogue

CATALOGUE = tomllib.loads(Path(catalogue.__file__).with_name("shapes.toml").read_text(encoding="utf-8"))
SOURCE = "".join(path.read_text(encoding="utf-8") for path in Path(catalogue.__file__).parent.rglob("*.py"))


def test_each_shape_stands_once_and_can_be_read_and_each_use_has_a_user():
    assert max(Counter(shape for group in CATALOGUE.values() for shape in group).values()) == 1
    for use in " ".join(CATALOGUE).split():
        assert f'"{use}"' in SOURCE
        assert all(parse(shape, "uvwpqxmt").variables for shape in catalogue.shapes(use))


@pytest.mark.parametrize(
    ("law", "operator"),
    [
        ("2.3*erf(0.7*(a - 2.1)) + 3.4", "erf"),
        ("1.7*sinh(0.9*a)", "sinh"),
        ("3.1/cosh(1.3*a)", "cosh"),
        ("2.2 + 1.5*max(a - 2.6, 0)", "M"),
        ("1.7*min(a, b)", "Min"),
    ],
)
def test_the_search_writes_the_rarer_operators(law, operator):
    X = np.random.default_rng(0).uniform(0.2, 4, (200, 1 + ("b" in law)))
    best = solve("auto", X, parse(law, "ab")(X), max_evaluations=15_000, options={"model": False}).model.best
    assert best.r2 > 1 - 1e-15 and operator in to_text(best.expression, "ab")


def test_a_logarithm_comes_in_the_base_that_is_allowed():
    x = np.linspace(1, 30, 40)
    best = solve("auto", x, 1.7 * np.log(x), operators="*,log2", max_evaluations=3000).model.best
    assert to_text(best.expression, "a", 3) == "1.18*log(a, 2)"
