"""Symmetric Tensor PCA (Section 4 of Dudeja and Hsu)."""

from typing import Any, ClassVar

import numpy as np

from ...model.coins import root_key
from ...model.parameters import checked
from ...model.validate import one_of
from ..priors import DENSE_PRIORS, draw_unit
from ..rank_one import RankOne
from ..score import overlap
from .spiked import SpikedMatrixFreeStream, SpikedStream, SpikedTensor


class TensorPCA(SpikedTensor):
    """Samples X = λ v ⊗ ... ⊗ v + W of (6), where v is a unit vector and W has independent N(0, 1) entries.

    The paper's V is √d v. The noise is not symmetrised.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=5, k=3, snr=2.0, seed=0)
    >>> problem.stream(n=100)[:2].shape, round(problem.overlap(-3 * problem.truth), 9)
    ((2, 5, 5, 5), 1.0)

    Args:
        d: the dimension.
        k: the order, from 2 to 32.
        snr: λ.
        prior: v is uniform on the "cube" {±1/√d}^d, as in the paper's proof, or on the "sphere".
    """

    prior: str = checked(one_of, DENSE_PRIORS, default="cube")

    family: ClassVar[str] = "tpca"

    def plant(self, rng: np.random.Generator) -> np.ndarray:
        return draw_unit(rng, self.d, self.prior)

    def overlap(self, estimate: Any) -> float:
        """The squared cosine with v, or with v ⊗ ... ⊗ v if the estimate is a tensor."""
        is_tensor = np.ndim(estimate) == self.k and (self.d == 1 or 1 not in np.shape(estimate))
        return overlap(RankOne([self.truth] * self.k) if is_tensor else self.truth, estimate)

    def _dense_stream(self, n: int) -> SpikedStream:
        return SpikedStream(n, [self.truth] * self.k, self.snr, root_key(self.seed, "dense noise"))

    def _matrix_free_stream(self, n: int) -> SpikedMatrixFreeStream:
        return SpikedMatrixFreeStream(n, [self.truth] * self.k, self.snr, self.seed)
