"""Logistic noise, whose tails are heavier than Gaussian: `srlab solve TABLE --plugin THIS_FILE --noise logistic`."""

import numpy as np

import srlab


def scale(data, prediction):
    return np.abs(data.y - prediction).mean() / np.log(4)


@srlab.register_likelihood("logistic")
class Logistic(srlab.Likelihood):
    def cost(self, data, prediction):  # -log probability of data.y, with all its constant terms
        s = scale(data, prediction)
        z = np.abs(data.y - prediction) / s
        return np.sum(z + 2 * np.log1p(np.exp(-z)) + np.log(s))

    def weights(self, data, prediction):  # for each row, d cost / d residual, over the residual
        s, residuals = scale(data, prediction), data.y - prediction
        return np.tanh(residuals / (2 * s)) / s / residuals

    def information(self, data, prediction):  # for each row, the Fisher information: it gives the standard errors
        return np.full(len(prediction), 1 / (3 * scale(data, prediction) ** 2))
