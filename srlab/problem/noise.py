"""What a fit says of the noise: plain data, from which a new measurement's distribution follows."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srlab import tails

OUTLIER = 5.0  # standard deviations


@dataclass(frozen=True)
class Noise:
    """The standard deviation of a measurement is `level * hypot(value, floor)` if proportional, and otherwise `level`.

    Under "log" that is of the logarithm. Where the scale is known, `level` is the residuals' size in units of it.
    With heavy tails, it is that of the Gaussian noise that has the same quartiles.
    """

    kind: str
    level: float  # NaN if no row is left to estimate it
    floor: float = 0.0
    dof: float = math.inf  # of Student's distribution
    shared: float = 0.0  # the share of the variance that neighbouring rows have in common
    memory: float = 0.0  # the distance over which that fades to 1/e; with 0, only replicates share it
    along: str = ""  # the column in which that distance lies
    step: float = 0.0  # from row to row in it, if the memory outlasts the table

    @property
    def is_known(self) -> bool:
        """Whether the scale is not estimated, so that intervals are cut by chi-square."""
        return self._law.is_known

    @property
    def is_even(self) -> bool:
        """Whether all rows have the same deviation, but for their weights."""
        return type(self._law) is _Even

    @property
    def is_foreseeable(self) -> bool:
        """Whether a new measurement's distribution follows from the prediction, with no sigma or trials of its own."""
        return not isinstance(self._law, _Given)

    @property
    def is_discrete(self) -> bool:
        return isinstance(self._law, _Poisson | _Binomial)

    @property
    def is_of_trials(self) -> bool:
        """Whether the formula is the probability of success, and so not the target itself."""
        return isinstance(self._law, _Binomial)

    @property
    def family(self) -> str:
        """Without its size, to end "The noise was taken as ..."."""
        if self.kind not in _LAWS:
            return f"the likelihood {self.kind!r} has it"
        student = f"Student's t with {degrees_of_freedom(self.dof)} (estimated)"
        words = self._law.family.format("Gaussian" if self.dof == math.inf else student)
        if self.memory:
            return f"{words}, and correlated along {self.along} as an Ornstein-Uhlenbeck process plus white noise"
        return f"{words}, and partly shared by replicates" if self.shared else words

    def deviation(self, prediction: np.ndarray) -> np.ndarray:
        """Of a new measurement; NaN where it is unknown, as are the next two."""
        with np.errstate(all="ignore"):
            return self._law.deviation(np.asarray(prediction, float))

    def cdf(self, y: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._law.cdf(np.asarray(y, float), np.asarray(prediction, float))

    def quantile(self, p: ArrayLike, prediction: ArrayLike) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._law.quantile(np.asarray(p, float), np.asarray(prediction, float))

    def describe(self) -> str:
        if not math.isfinite(self.level):
            return "no row is left to estimate the noise"
        if self.step:  # how far a walk may stray in the end says nothing
            change = self.level * math.sqrt(2 * (1 - self.shared * math.exp(-self.step / self.memory)))
            words = Noise(self.kind, change, self.floor, self.dof).describe()
            return f"{words}, for each step of {self.step:.3g} in a random walk along {self.along}"
        words = self._law.describe()
        if self.dof < math.inf:
            words += f", with Student's tails of {degrees_of_freedom(self.dof)}"
        if self.memory:
            return f"{words}, correlated over {self.memory:.3g} in {self.along}"
        return f"{words}, of whose variance replicates share {self.shared:.0%}" if self.shared else words

    def to_content(self) -> dict[str, Any]:
        """For JSON. What came after the first release is written only where it is used."""
        later = {field.name: field.default for field in fields(self)[3:]}
        content = {name: value for name, value in asdict(self).items() if name not in later or value != later[name]}
        return content | {"level": self.level if math.isfinite(self.level) else None}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Noise:
        """Raises ValueError, TypeError or KeyError if it is damaged."""
        names = ["kind", "level", "floor", *(field.name for field in fields(cls)[3:] if field.name in content)]
        values = {name: content[name] for name in names}
        for name, value in values.items():
            if name in ("kind", "along"):
                is_sound = type(value) is str
            else:
                is_number = type(value) in (int, float) and 0 <= value < math.inf
                is_sound = value >= 1 if is_number and name == "dof" else is_number or (name, value) == ("level", None)
            if not is_sound:
                raise ValueError(f"the {name} of the noise is amiss")
        values["level"] = math.nan if values["level"] is None else values["level"]
        return cls(**values)

    @property
    def _law(self) -> _Even:
        return _LAWS.get(self.kind, _Even)(self)


def degrees_of_freedom(dof: float) -> str:
    count = f"{dof:.2g}" if dof < 10 else f"{dof:,.0f}"
    return f"{count} degree{'s' * (count != '1')} of freedom"


class _Even:
    """It also stands for the noise of a plugin."""

    is_known, family = False, "{}, of constant scale"

    def __init__(self, noise: Noise) -> None:
        self.noise, self.level, self.dof = noise, noise.level, noise.dof

    def deviation(self, prediction: np.ndarray) -> np.ndarray:
        return np.full_like(prediction, self.level)

    def cdf(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return self._below(y - prediction, self.deviation(prediction))

    def quantile(self, p: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return prediction + self.deviation(prediction) * self._standard(p)

    def describe(self) -> str:
        name = "" if self.noise.kind in _LAWS else f"{self.noise.kind} "
        return f"{name}noise {self.level:.3g}" + " (standard deviation)" * (self.dof == math.inf)

    def _below(self, miss: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        return tails.cdf(miss / np.maximum(deviation, 1e-300) * tails.quartile_ratio(self.dof), self.dof)

    def _standard(self, p: np.ndarray) -> np.ndarray:
        return tails.quantile(p, self.dof) / tails.quartile_ratio(self.dof)


class _Proportional(_Even):
    family = "{}, in proportion to the value"

    def deviation(self, prediction: np.ndarray) -> np.ndarray:
        return self.level * np.hypot(prediction, self.noise.floor)

    def describe(self) -> str:
        least = f", and at least {self.level * self.noise.floor:.2g}" if self.noise.floor else ""
        return f"noise {100 * self.level:.3g}% of the value{least}"


class _LogNormal(_Even):
    family = "{} in the logarithm, with the formula as its median"

    def deviation(self, prediction: np.ndarray) -> np.ndarray:
        """To first order."""
        return self.level * _positive(prediction)

    def cdf(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return self._below(np.log(np.maximum(y, 0) / _positive(prediction)), np.array(self.level))

    def quantile(self, p: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return _positive(prediction) * np.exp(self.level * self._standard(p))

    def describe(self) -> str:
        return f"log-normal noise {self.level:.3g} (standard deviation of the logarithm) about the median"


class _Poisson(_Even):
    is_known, family = True, "Poisson"

    def deviation(self, prediction: np.ndarray) -> np.ndarray:
        return np.sqrt(prediction)

    def cdf(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return tails.poisson_cdf(y, prediction)

    def quantile(self, p: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return tails.poisson_quantile(p, prediction)

    def describe(self) -> str:
        return f"Poisson counts, with a dispersion of {self.level**2:.3g}"


class _Given(_Even):
    is_known, family = True, "{}, with the given standard deviations"

    def deviation(self, prediction: np.ndarray) -> np.ndarray:
        return np.full_like(prediction, math.nan)

    def describe(self) -> str:
        return f"reduced chi-square {self.level**2:.3g}"


class _Binomial(_Given):
    family = "binomial, with the formula as the probability of success"

    def quantile(self, p: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Without the number of trials, only the ends are known."""
        return np.where((p == 0) | (p == 1), p, math.nan) + 0 * prediction

    def describe(self) -> str:
        return f"binomial counts, with a dispersion of {self.level**2:.3g}"


_LAWS: dict[str, type[_Even]] = {
    "constant": _Even,
    "student": _Even,
    "correlated": _Even,
    "proportional": _Proportional,
    "log": _LogNormal,
    "poisson": _Poisson,
    "given": _Given,
    "binomial": _Binomial,
}


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, math.nan)
