"""The single-index model with a Hermite link."""

import math
from typing import ClassVar

import numpy as np

from ..model.coins import root_key
from ..model.data.streams import Stream
from ..model.parameters import checked
from ..model.validate import one_of, real, whole
from .gaussian import normals
from .priors import DENSE_PRIORS, draw_unit
from .problem import Problem


class SingleIndex(Problem):
    """Standard normal features x, and then the label y = λ He_k(⟨x, v⟩) / √k! + ε, where ε is N(0, 1).

    He_k is the monic Hermite polynomial, so λ² is the ratio of the signal's variance to the noise's, and k is the
    link's information exponent. Dudeja and Hsu's theorems do not cover this problem.

    >>> import streamlb as sl
    >>> sl.SingleIndex(d=5, k=3, seed=0).stream(100)[:2].shape
    (2, 6)

    Args:
        d: the number of features.
        k: the link's degree, from 1 to 20.
        snr: λ.
        prior: v is uniform on the "cube" {±1/√d}^d, or on the "sphere".
    """

    d: int = checked(whole, 1, 2**24)
    k: int = checked(whole, 1, 20)
    snr: float = checked(real, 0, default=1.0)
    prior: str = checked(one_of, DENSE_PRIORS, default="cube")

    family: ClassVar[str] = "single_index"

    def plant(self, rng: np.random.Generator) -> np.ndarray:
        return draw_unit(rng, self.d, self.prior)

    def _dense_stream(self, n: int) -> Stream:
        return _LinkedStream(n, self.truth, self.k, self.snr, self.seed)


class _LinkedStream(Stream):
    def __init__(self, n: int, truth: np.ndarray, k: int, snr: float, seed: int) -> None:
        super().__init__(whole("n", n, 1, 2**62 // (truth.size + 1)), (truth.size + 1,))
        self._truth, self._key = truth, root_key(seed, "single index")
        self._link = np.polynomial.HermiteE.basis(k) * (snr / math.sqrt(math.factorial(k)))

    def block(self, start: int, stop: int) -> np.ndarray:
        rows = normals(self._key, start, stop, self._truth.size + 1)
        # Unlike BLAS, einsum gives a row the same result in a block of any length.
        rows[:, -1] += self._link(np.einsum("ij,j->i", rows[:, :-1], self._truth))
        return rows
