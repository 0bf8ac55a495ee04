import math

import numpy as np
import pytest
from numpy.polynomial import hermite_e


class Mixture:
    """Lemma 2's law, just enough of it for the theory to read."""

    def __init__(self, k, snr):
        self.nodes, weights = hermite_e.hermegauss(k // 2)
        self.weights, self.k, self.kappa = weights / weights.sum(), k, k
        self.g = (snr / math.factorial(k // 2)) ** (1 / k)
        self.chi2 = self.kl = math.inf
        if self.g < 1:
            x, step = np.linspace(-12, 12, 4001, retstep=True)
            variance = 1 - self.g**2
            bumps = np.exp(-((x[:, None] - self.g * self.nodes) ** 2) / (2 * variance))
            density = bumps @ self.weights / math.sqrt(2 * math.pi * variance)
            ratio = density * math.sqrt(2 * math.pi) * np.exp(x**2 / 2)
            self.chi2, self.kl = step * density @ ratio - 1, step * density @ np.log(ratio)

    def hermite(self, degree):
        t = np.arange(degree + 1)
        scale = np.array([math.sqrt(math.factorial(j)) for j in t])
        values = self.g**t * (self.weights @ hermite_e.hermevander(self.nodes, degree)) / scale
        return np.where((t % 2 == 1) | ((t > 0) & (t < self.k)), 0.0, values)


@pytest.fixture
def mixture():
    return Mixture
