"""The likelihoods that are built in, and which of them a table admits. The plainest comes first."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srlab.errors import InputError
from srlab.problem.dataset import Dataset
from srlab.problem.problem import Likelihood
from srlab.registry import LIKELIHOODS
from srlab.scoring.likelihoods.correlations import Drift, Walk, drifts, replicates
from srlab.scoring.likelihoods.counts import Binomial, Poisson
from srlab.scoring.likelihoods.scatter import Scatter, gaussian_cost
from srlab.scoring.likelihoods.shapes import Even, Floored, Logarithmic, Proportional
from srlab.scoring.likelihoods.tails import Normal, Student
from srlab.tables.checks import are_counts, refuse

__all__ = ["gaussian_cost", "likelihoods_for"]

Likelihoods = tuple[Likelihood, ...]

MASSED, MASSED_ROWS = 0.25, 10
LEAST_LOGARITHMIC = 1e-135  # a smaller value's rounding, and its weight, would leave the range of doubles


def likelihoods_for(data: Dataset, name: str, robust: bool) -> Likelihoods:
    """Those that are registered under this name. Each is tried once, so that a plugin's fault is named at once."""
    built = LIKELIHOODS.build({"name": name}, robust=robust, data=data)
    likelihoods = built if isinstance(built, tuple) else (built,)
    guess = data.resolved(np.full(len(data.y), data.y.mean()))
    given = "an input has an error" if data.sigma is None else "sigma gives each row's noise"
    for likelihood in likelihoods:
        if not isinstance(likelihood, Likelihood):
            raise InputError(f"the likelihood {name!r} must be a subclass of srlab.Likelihood")
        if data.has_sigma and not likelihood.reads_sigma:
            raise InputError(f"{given}, and the likelihood {name!r} takes no account of it")
        if data.weights is not None and not likelihood.reads_weights:
            raise InputError(f"the rows have weights, and the likelihood {name!r} takes no account of them")
        if data.trials is not None and not isinstance(likelihood, Binomial):
            raise InputError(f"trials go with the likelihood 'binomial', and not with {name!r}")
        if robust and not likelihood.robust:
            raise InputError(f"the likelihood {likelihood.kind or name!r} has no robust form")
        if not likelihood.kind:
            likelihood.kind = name
        if not isinstance(likelihood, Scatter) and np.shape(likelihood.weights(data, guess)) != guess.shape:
            raise InputError(f"the weights of the likelihood {name!r} must be an array with one entry for each row")
    return likelihoods


@LIKELIHOODS.register("auto")
def auto(data: Dataset, robust: bool) -> Likelihoods:
    if data.trials is not None:
        return binomial(data)
    shapes, is_open = [Even()], not data.has_sigma and data.weights is None  # or the user has said how noise varies
    is_massed = _is_massed(data)
    if is_open and not is_massed:
        shapes += [Proportional(), Floored(), *[Logarithmic()] * bool(data.y.min() > LEAST_LOGARITHMIC)]
    counts = is_open and not robust and bool(are_counts(data.y).all())
    plain = [replace(one, counts=counts) for one in _scatters(data, shapes, robust)]
    bases = [one for one in plain if not one.shape.grids(data)]  # a floor with all the rest would be slow to estimate
    heavy = [replace(one, tail=Student(), plainer=one) for one in bases if not (robust or is_massed)]
    links = [link for drift in drifts(data) for link in (Walk.along(drift, data), drift)] + replicates(data)
    links = [] if data.input_sigmas else links
    # A shared error adds to the value or multiplies it. On top of proportional noise it could even undo the formula.
    bases = [one for one in bases if not isinstance(one.shape, Proportional)]
    linked = [replace(one, correlation=link, plainer=one) for one in bases for link in links]
    if data.groups and shapes[1:] and data.y.min() <= 0:  # each group may stray by a share of its curve, as under `log`
        floored = next(one for one in plain if isinstance(one.shape, Floored))
        linked += [replace(floored, correlation=link, plainer=floored) for link in drifts(data)]
    for link in links[:1]:  # compiles its kernel before any clock runs
        link.innovations(data.on_rows(np.arange(2)), np.zeros((1, 2)))
    return *plain, *[Poisson()] * counts, *heavy, *linked


@LIKELIHOODS.register("constant")
def constant(data: Dataset, robust: bool) -> Likelihoods:
    """Or as the user's sigma, weights or trials say."""
    return _scatters(data, [Even()], robust) if data.trials is None else binomial(data)


@LIKELIHOODS.register("student")
def student(data: Dataset) -> Likelihoods:
    return _scatters(data, [Even()], robust=True)


@LIKELIHOODS.register("proportional")
def proportional(data: Dataset, robust: bool) -> Likelihoods:
    return _scatters(data, [Proportional(), Floored()], robust)


@LIKELIHOODS.register("log")
def log_normal(data: Dataset, robust: bool) -> Likelihoods:
    refuse(data.y <= 0, data.lines, f"it needs a target above zero, and {data.target!r} is not")
    return _scatters(data, [Logarithmic()], robust)


@LIKELIHOODS.register("correlated")
def correlated(data: Dataset, robust: bool) -> Likelihoods:
    links = [*(drifts(data, least=3) or [Drift((0,))] * (len(data.columns) == 1)), *replicates(data)]
    if data.input_sigmas:
        raise InputError("it takes no account of errors in the inputs")
    if not links:
        raise InputError("it needs replicates, or a column that is like time; sort the table by that column")
    return tuple(replace(one, correlation=link) for one in _scatters(data, [Even()], robust) for link in links)


@LIKELIHOODS.register("poisson")
def poisson(data: Dataset) -> Likelihoods:
    if data.trials is None:
        refuse(~are_counts(data.y), data.lines, f"it needs counts, and {data.target!r} is negative or no whole number")
    return (Poisson(),)


@LIKELIHOODS.register("binomial")
def binomial(data: Dataset) -> Likelihoods:
    if data.trials is None:
        raise InputError("it needs the number of trials in each row: give the option trials")
    return (Binomial(),)


def _is_massed(data: Dataset) -> bool:
    """Whether many rows have one value, such as 0. A noise that can shrink onto those would give up all the others."""
    y = data.y[data.random_rows(1000)]
    return bool(np.unique(y, return_counts=True)[1].max() > max(MASSED * len(y), MASSED_ROWS))


def _scatters(data: Dataset, shapes: Sequence[Even], robust: bool) -> tuple[Scatter, ...]:
    tail, blurred = Student() if robust else Normal(), data.has_sigma and data.sigma is None
    return tuple(Scatter(shape, tail, given=data.has_sigma, blurred=blurred) for shape in shapes)
