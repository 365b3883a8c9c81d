"""The factors of an exact sum's terms: functions of one column, two deep, and families with a constant of their own."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill

POWERS = "u", "u**2", "u**3", "u**4", "u**5", "1/u", "1/u**2", "1/u**3"
ROOTS = "sqrt(u)", "1/sqrt(u)", "u**(1/3)", "u**(2/3)", "u**(3/2)", "u**(1/4)"
INNER = "u", "sqrt(u)", "log(u)", "log(1 + u)", "u**2", "1/u"
OUTER = "sin(u)", "cos(u)", "exp(u)", "exp(-u)", "log(u)", "log(1 + u)", "tanh(u)", "1/(1 + u)", "sqrt(1 + u)"
# In these, v*u is of order one.
RATES = "exp(v*u)", "exp(-v*u)", "log(1 + v*u)", "1/(1 + v*u)", "tanh(v*u)"
RATED = "u", "u**2", "1/u"
WAVES, MAX_WAVES = ("sin(v*u)", "cos(v*u)"), 64
PEAK, STEP, HILL = "exp(-(v*(u - w))**2)", "1/(1 + exp(v*(u - w)))", "1/(1 + v*u**w)"

Factor = tuple[tuple[str, Expression], Expression]  # its family, and itself


def factors_of(column: int, X: np.ndarray, peak: float) -> Iterator[Factor]:
    """`peak` is the value of the column at which most is left to explain."""
    x, values = Expression.variable(column), X[:, column]
    size = x if values.min() >= 0 else fill("abs(u)", x)
    plain = [fill(shape, one) for one in dict.fromkeys([x, size]) for shape in POWERS + ROOTS]
    plain += [fill(outer, fill(inner, one)) for one, inner, outer in product({x: 0, size: 0}, INNER, OUTER)]
    for factor in dict.fromkeys(map(canonical, plain)):
        yield ("", factor), factor
    for exponent in (-4.3, -1.6, -0.6, 0.2, 0.6, 1.3, 2.4, 4.3):
        yield ("u**v", x), fill("u**v", size, exponent)
    for inner in RATED:
        argument = fill(inner, size if inner == "1/u" else x)
        reach = np.quantile(np.abs(argument(X)), 0.8)
        for shape, rate in product(RATES, (0.2, 0.8, 2.5, 8.0)):
            yield (
                (shape, argument),
                fill(shape.replace("-v", "v"), argument, (-1 if "-v" in shape else 1) * rate / reach),
            )
    width = float(np.ptp(values)) or 1.0
    for shape, step in product(WAVES, range(MAX_WAVES)):
        yield (shape, x), fill(shape, x, (0.5 + 2 * step) / width)
    for sharpness, place in product((-6.0, -25.0), np.quantile(values, (0.15, 0.5, 0.85)).tolist()):
        yield (STEP, x), fill(STEP, x, sharpness / width, place)
    for exponent, place in product((1.5, 3.5), np.quantile(np.abs(values), (0.15, 0.5, 0.85))):
        yield (HILL, x), fill(HILL, size, float(place**-exponent), exponent)
    for sharpness in np.geomspace(3, len(values), 4).tolist():  # down to the spacing of the rows
        yield (PEAK, x), fill(PEAK, x, sharpness / width, peak)
