"""Estimators that know nothing of srlab, for the benchmark to run."""

import os
import signal
from pathlib import Path

import numpy as np


class Polynomial:
    """A polynomial in x1 with no constant term. It can be told to come to grief on one seed."""

    def __init__(self, degree=3, random_state=None, bad_seed=None, grief=None):
        self.degree, self.random_state, self.bad_seed, self.grief = degree, random_state, bad_seed, grief

    def fit(self, X, y):
        with Path(os.environ["FITS_LOG"]).open("a") as log:
            print(self.random_state, file=log)
        if self.random_state == self.bad_seed and not Path("mended").exists():
            if self.grief == "kill once":
                Path("mended").touch()
            if self.grief in ("kill", "kill once"):
                os.kill(os.getpid(), signal.SIGKILL)
            if self.grief == "exit":
                raise SystemExit(0)
            raise RuntimeError("out of luck")
        powers = X["x1"].to_numpy()[:, None] ** np.arange(1, self.degree + 1)
        self.coefficients_ = np.linalg.lstsq(powers, y)[0]
        return self

    def sympy(self):
        return " + ".join(f"{c}*x1**{power}" for power, c in enumerate(self.coefficients_, 1))


class Clipped(Polynomial):
    def sympy(self):
        return f"Max(-9, {super().sympy()})"

    def predict(self, X):
        return np.polynomial.polynomial.polyval(X["x1"].to_numpy(), [0, *self.coefficients_])
