"""Order-k canonical correlation analysis (Section 7 of Dudeja and Hsu)."""

import math
from typing import ClassVar

import numpy as np

from ..model._numba.jit import kernel
from ..model.coins import root_key
from ..model.data.streams import Stream
from ..model.parameters import checked
from ..model.validate import one_of, whole
from .gaussian import normals, uniform
from .ngca.constructions import strength
from .priors import PRIORS, draw_factors, require_unit
from .problem import Problem
from .rank_one import RankOne


@kernel(fastmath={"reassoc"})
def _correlate(key: np.uint64, start: int, block: np.ndarray, factors: np.ndarray, bias: float) -> None:
    """Reflect first views, so that the product of the signs along the factors has mean `bias`."""
    for i in range(block.shape[0]):
        wrong, along = 2 * uniform(key, start + i) >= 1 + bias, 0.0
        for view in range(factors.shape[0] - 1, -1, -1):
            row, factor, along = block[i, view], factors[view], 0.0
            for j in range(row.size):
                along += row[j] * factor[j]
            wrong ^= along < 0
        row, factor, change = block[i, 0], factors[0], 2 * along * wrong
        for j in range(row.size):
            row[j] -= change * factor[j]


class ViewStream(Stream):
    """k standard normal views, whose signs along the rows of `factors` have a product of mean `bias`."""

    def __init__(self, n: int, factors: np.ndarray, bias: float, seed: int) -> None:
        super().__init__(whole("n", n, 1, 2**62 // factors.size), factors.shape)
        self._factors, self._bias = factors, bias
        self._noise, self._signs = root_key(seed, "views"), root_key(seed, "signs")

    def block(self, start: int, stop: int) -> np.ndarray:
        block = normals(self._noise, start, stop, self._factors.size).reshape(-1, *self.sample_shape)
        _correlate(self._signs, start, block, self._factors, self._bias)
        return block


class CCA(Problem):
    """Samples of shape (k, d) from (30): k Gaussian views with E x₁ ⊗ ... ⊗ x_k = λ v₁ ⊗ ... ⊗ v_k.

    Any k - 1 of the views are independent. The truth is a `RankOne`, and the overlap is that of the whole tensor.

    >>> import streamlb as sl
    >>> problem = sl.CCA(d=6, k=4, snr=0.2, seed=0)
    >>> problem.stream(100)[:].shape, round(problem.bias, 3)
    ((100, 4, 6), 0.493)

    Args:
        d: the dimension of one view.
        k: the number of views, from 2 to 32.
        snr: λ, from 0 to λ_k = (2/π)^(k/2), which is the default.
        prior: each factor is uniform on the "cube" {±1/√d}^d or the "sphere", or is a basis vector ("sparse"),
            as in (31).
    """

    d: int = checked(whole, 1, 2**22)
    k: int = checked(whole, 2, 32)
    snr: float = None  # type: ignore[assignment]
    prior: str = checked(one_of, PRIORS, default="cube")

    family: ClassVar[str] = "cca"

    def __post_init__(self) -> None:
        super().__post_init__()
        limit = self.limit(self.k)
        self._set(snr=limit if self.snr is None else strength(self.snr, limit, f"the range of (30) at k={self.k}"))

    @staticmethod
    def limit(k: int) -> float:
        """λ_k, the largest snr."""
        return float((2 / math.pi) ** (k / 2))

    @property
    def bias(self) -> float:
        """Λ = λ/λ_k, the mean of the product of the signs of ⟨x_j, v_j⟩."""
        return self.snr / self.limit(self.k)

    def plant(self, rng: np.random.Generator) -> RankOne:
        return draw_factors(rng, self.d, self.k, self.prior)

    def _dense_stream(self, n: int) -> ViewStream:
        return ViewStream(n, require_unit(self.truth.factors), self.bias, self.seed)
