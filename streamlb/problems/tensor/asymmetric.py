"""Asymmetric Tensor PCA (Section 5 of Dudeja and Hsu)."""

from typing import ClassVar

import numpy as np

from ...model.coins import root_key
from ...model.parameters import checked
from ...model.validate import one_of
from ..priors import PRIORS, draw_factors
from ..rank_one import RankOne
from .spiked import SpikedMatrixFreeStream, SpikedStream, SpikedTensor


class AsymmetricTensorPCA(SpikedTensor):
    """Samples X = λ v₁ ⊗ ... ⊗ v_k + W of (9), with independent unit factors and N(0, 1) entries in W.

    The truth is a `RankOne`, and the overlap is that of the whole tensor. The paper's V is √(d^k) times the truth.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=1000, k=4, prior="sparse", seed=0)
    >>> problem.truth.shape, problem.overlap(problem.truth)
    ((1000, 1000, 1000, 1000), 1.0)

    Args:
        d: the dimension.
        k: the order, from 2 to 32.
        snr: λ.
        prior: each factor is uniform on the "cube" {±1/√d}^d or the "sphere", or is a basis vector ("sparse"),
            as in the proof's prior (13).
    """

    prior: str = checked(one_of, PRIORS, default="cube")

    family: ClassVar[str] = "atpca"

    def plant(self, rng: np.random.Generator) -> RankOne:
        return draw_factors(rng, self.d, self.k, self.prior)

    def _dense_stream(self, n: int) -> SpikedStream:
        return SpikedStream(n, self.truth.factors, self.snr, root_key(self.seed, "dense noise"))

    def _matrix_free_stream(self, n: int) -> SpikedMatrixFreeStream:
        return SpikedMatrixFreeStream(n, self.truth.factors, self.snr, self.seed)
