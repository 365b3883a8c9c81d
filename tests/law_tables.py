"""Made-up tables of the catalogue's laws, in which every constant shows."""

from dataclasses import replace

import numpy as np
from solving import problem_of

from srlab.laws import Catalogue
from srlab.scoring.known import with_laws
from srlab.scoring.prior import Estimated

RANGES = [(0.03, 0.9), (0.3, 10), (0.3, 10), (1.1, 3), (-4, 4)]  # the last is for laws of one input


def table_of(law, rng, rows=60, noise=0.003, draws=40):
    """X, y and the constants: of several draws, the one whose constants are best determined."""
    best, (_, low, high) = (np.inf,), law.hints
    for _ in range(draws):
        X = rng.uniform(*RANGES[rng.integers(len(RANGES) + 1 - len(law.inputs))], (rows, len(law.inputs)))
        sizes = rng.lognormal(0.3, 0.9, len(low))
        with np.errstate(all="ignore"):
            inside = [low + (high - low) * rng.uniform(0.2, 0.8), low + sizes, high - sizes]
            values = np.select(np.isfinite(inside), inside, sizes * rng.choice([1, 1, 1, -1], len(low)))
            y, slopes = law.form.with_slopes(X, values)
            steps = np.abs(np.diff(y[X[:, 0].argsort()]))
            is_smooth = len(law.inputs) > 1 or (steps.max() < 0.5 * np.ptp(y) and steps.sum() < 10 * np.ptp(y))
            if np.isfinite(y).all() and y.std() > 0.1 * np.ptp(y) > 1e-3 * np.abs(y).max() and is_smooth:
                vagueness = y.std() / np.linalg.svd(slopes * values, compute_uv=False)[-1]
                best = min(best, (max(vagueness, 0.3), X, y, values), key=lambda draw: draw[0])
    if len(best) == 1:
        return table_of(law, rng, rows, noise, draws)
    _, X, y, values = best
    return X, y + noise * y.std() * rng.normal(size=rows), values


def problem_with_laws(X, y, catalogue=None, **question):
    problem, catalogue = problem_of(X, y, **question), catalogue or Catalogue.load()
    return replace(problem, laws=catalogue, prior=with_laws(Estimated(), catalogue, problem.data.frame))
