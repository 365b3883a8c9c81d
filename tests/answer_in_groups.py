"""An answer with groups, as SciPy's dense fit of all its constants gives it: Vm[state]*conc/(Km + conc)."""

import numpy as np
from scipy.optimize import curve_fit

from srlab.expr.form import Form
from srlab.expr.text import parse
from srlab.problem.dataset import Column
from srlab.problem.noise import Noise
from srlab.results.answer import Answer
from srlab.results.knowledge import ByGroup, GroupColumn
from srlab.results.model import Equation, Model
from srlab.results.residuals import Sample

LABELS = ("007", "7", "1.0", "NA", "=1+1", "<b>", "_$a^$%", "x\"}\n'); exit() #\x1b[2J")


def joint(x, groups, km, *heights):
    return np.take(heights, groups) * x / (km + x)


def fitted(labels=LABELS):
    """The answer; and Km with each group's Vm, and their whole covariance."""
    rng, count = np.random.default_rng(0), len(labels)
    x, groups = np.tile([0.1, 0.3, 1, 2, 4, 10], count), np.repeat(range(count), 6)
    y = joint(x, groups, 1.2, *rng.uniform(5, 15, count)) + rng.normal(0, 0.1, len(x))
    values, covariance = curve_fit(lambda x, *at: joint(x, groups, *at), x, y, [1] + [10] * count)
    rss, dof = np.sum((y - joint(x, groups, *values)) ** 2), len(x) - len(values)
    own = np.array([[number + 1, 0] for number in range(count)])
    by_group = ByGroup(values[own], np.array([True, False]), covariance[own[:, :, None], own[:, None, :]])
    form, noise = Form(parse("V*x/(K + x)", "xVK"), 1, ("Vm", "Km")), Noise("constant", float(rss / dof) ** 0.5)
    first = by_group.values[0], by_group.covariance[0], 1 - rss / len(y) / y.var(), rss, dof, noise, 4
    front, columns = (
        (Equation(form, *first, probability=1.0, by_group=by_group),),
        (Column("conc", "conc", 1, 0.1, 10.0),),
    )
    model = Model("rate", columns, front, 0, len(x), "formula", groups=GroupColumn("state", tuple(labels), 0))
    return Answer(model, Sample(x[:, None], y, None, groups=groups), np.ones(1), ()), values, covariance
