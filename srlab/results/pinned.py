"""The errors of constants that a required equality ties together."""

import math
from dataclasses import replace

import numpy as np

from srlab.fitting.conditions import with_slopes
from srlab.problem.problem import Problem
from srlab.problem.requirement import Family
from srlab.results.model import Equation
from srlab.scoring.requirements import Bounded

POINTS = 20
SETTLED = 1e-9  # a smaller share of an error, or of the target, is rounding


@np.errstate(all="ignore")
def pinned(one: Equation, problem: Problem) -> Equation:
    """With no error in the directions in which an equality lets its constants go nowhere. Its `dof` grows by those."""
    equalities = [own for own in problem.requirements if isinstance(own, Bounded) and own.is_equality]
    is_own = equalities and one.form.width == len(equalities[0].symbols)  # and has no column for each group
    if not (is_own and one.values.size and ((one.stderr > 0) & (one.stderr < np.inf)).all()):
        return one
    family, errors = Family.of(one.form, one.values), one.stderr
    points = np.vstack([own.boxes(family).grid(POINTS).at for own in equalities])
    slopes = np.nan_to_num(with_slopes(family.expression, points, len(errors))[1] * errors, posinf=0, neginf=0)
    variances, axes = np.linalg.eigh(one.covariance / errors / errors[:, None])
    root = axes * np.sqrt(np.maximum(variances, 0))
    _, sizes, directions = np.linalg.svd(slopes @ root)
    if not (count := int(np.count_nonzero(sizes > SETTLED * max(sizes.max(initial=0), equalities[0].sizes[1])))):
        return one
    root = root @ directions[count:].T
    root = np.where(np.abs(root) > SETTLED, root, 0.0) * errors[:, None]
    # The level of the noise was made up for constants that were not free after all.
    share = 1.0 if one.noise.is_known else one.dof / (one.dof + count)
    noise = replace(one.noise, level=one.noise.level * math.sqrt(one.dof / (one.dof + count)))
    return replace(one, covariance=share * root @ root.T, dof=one.dof + count, noise=noise, profiled=None)
