"""Statistical models with finitely many parameters and finitely many values of a sample."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlb.model import InputError, Source, fits_in_memory, real, whole

from .hellinger import distributions, prior_over


class FiniteModel:
    """V is drawn from a prior on finitely many parameters, and then each sample takes one of K values.

    Args:
        values: the K values that a sample can take: numbers, or arrays of one shape.
        probabilities: μ_v, with a row of K probabilities for each parameter v.
        prior: π; uniform by default.
        parameters: what a right estimate is for each row; by default 0, 1, 2, ...
    """

    def __init__(self, values: Any, probabilities: Any, prior: Any = None, parameters: Any = None) -> None:
        self.values = Source(values)[:]
        self.probabilities = distributions("probabilities", probabilities, 2)
        count, outcomes = self.probabilities.shape
        self.prior = prior_over(count, prior)
        self.parameters: Sequence[Any] = list(range(count) if parameters is None else parameters)
        if (len(self.parameters), len(self.values)) != (count, outcomes):
            raise InputError(
                f"probabilities has shape {(count, outcomes)}, for {len(self.parameters)} parameters and "
                f"{len(self.values)} values; give a row for each parameter and a column for each value"
            )

    @classmethod
    def binary_symmetric(cls, flip: float) -> "FiniteModel":
        """V is a fair bit, and each sample is V, flipped with probability `flip`."""
        flip = real("flip", flip, 0, 1)
        return cls([0, 1], [[1 - flip, flip], [flip, 1 - flip]])

    @classmethod
    def gaussian(cls, means: Any, bins: int = 2, sigma: float = 1.0, prior: Any = None) -> "FiniteModel":
        """A sample is one of `means` plus white Gaussian noise, with each entry rounded to one of `bins` values.

        The cells are equally likely under the noise alone, and each is represented by its median. With an even
        number of bins, every entry keeps its sign. The parameters are the means.
        """
        from scipy.special import ndtr, ndtri

        centres, bins, sigma = Source(means)[:], whole("bins", bins, 2), real("sigma", sigma, 0, above=True)
        size = centres[0].size
        outcomes = bins ** min(size, 64)
        fits_in_memory(f"{bins}^{size} values of a sample", outcomes * max(size, len(centres)), "use fewer entries")
        edges, medians = ndtri(np.arange(bins + 1) / bins), sigma * ndtri((np.arange(bins) + 0.5) / bins)
        cells = np.diff(ndtr(edges - centres.reshape(-1, size, 1) / sigma))
        probabilities = np.ones((len(centres), 1))
        for entry in range(size):
            probabilities = (probabilities[:, :, None] * cells[:, entry, None, :]).reshape(len(centres), -1)
        values = medians[np.arange(outcomes)[:, None] // bins ** np.arange(size)[::-1] % bins]
        return cls(values.reshape(-1, *centres.shape[1:]), probabilities, prior, centres)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample."""
        return self.values.shape[1:]

    def draw(self, index: int, rng: np.random.Generator, n: int) -> np.ndarray:
        """n samples, given the parameter of that index."""
        return self.values[rng.choice(len(self.values), n, p=self.probabilities[index])]

    def shards(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """All Kⁿ shards of n samples, and the probability of each (a column) under each parameter (a row)."""
        entries = len(self.values) ** n * n * max(len(self.prior), math.prod(self.shape))
        fits_in_memory(f"all the shards of {n} samples", entries, "use fewer samples or values")
        picks = np.array(list(itertools.product(range(len(self.values)), repeat=n)))
        return self.values[picks], self.probabilities[:, picks].prod(axis=2)

    def __repr__(self) -> str:
        return f"<FiniteModel: {len(self.prior):,} parameters, {len(self.values):,} values of shape {self.shape}>"
