"""The one-pass corner of the trade-off: store a whole sum, and decompose it at the end."""

import math
from typing import Any

import numpy as np

from ...model import Format, MatrixProbe, Step
from ...model.data.probes import EntriesProbe, ModeProbe, TraceMatrixProbe
from ...model.parameters import checked
from ...model.validate import whole
from ...model.vectors import signed, signed_factors, unit
from ...problems.rank_one import RankOne
from ..convergence import SETTLED, convergence
from ..precision import movement
from ..shapes import require_cubical, require_shape, require_tensors
from ..summing import ProbeSum, SumState
from .symmetry import SymmetricMean

_MOST_ROUNDS = 300


class StoredPartialTrace(ProbeSum):
    """One pass that sums the partial-trace matrix M, for even k. The estimate is M + Mᵀ's leading unit eigenvector.

    It needs Nλ² of order d^(k/2), like `PartialTrace`, but T = 1 and s = d² w + 11 bits. With r = Nλ² / d^(k/2),
    the overlap tends to 1 - 1/(2r).

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=16, k=4, snr=1.0, seed=0)
    >>> run = sl.StoredPartialTrace().run(problem.stream(1024, matrix_free=True))
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=1024, T=1, s=5643))
    """

    passes: int = checked(whole, 1, 1, default=1)

    requires = (SymmetricMean(),)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        require_shape(self, shape, len(shape) % 2 == 0, "k = 2, 4, 6, ...; for odd k, PartialTrace makes one pass")
        return {"partial_sum": self.vector(shape[0] ** 2, n)}

    def probe(self, state: SumState, step: Step) -> TraceMatrixProbe:
        return TraceMatrixProbe()

    def estimate(self, state: SumState, step: Step) -> np.ndarray:
        matrix = unit(state.partial_sum).reshape(step.shape[:2])
        values, vectors = np.linalg.eigh(matrix + matrix.T)
        return signed(vectors[:, np.abs(values).argmax()]) if values.any() else np.zeros(len(values))


class StoredMeanTensor(ProbeSum):
    """One pass that sums the samples, which is a sufficient statistic, in s = d^k w + 11 bits.

    The estimate is a `RankOne` of k unit vectors. They start from the leading singular vectors of the matricized
    sum, and up to 300 rounds of alternating least squares refine them. That needs Nλ² of order d^(k/2), odd k included.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=6, k=3, snr=1.0, seed=0)
    >>> problem.success(sl.StoredMeanTensor().run(problem.stream(200)).estimate)
    True
    """

    passes: int = checked(whole, 1, 1, default=1)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_tensors(self, shape)
        return {"partial_sum": self.vector(math.prod(shape), n)}

    def probe(self, state: SumState, step: Step) -> EntriesProbe:
        return EntriesProbe(0, math.prod(step.shape))

    def estimate(self, state: SumState, step: Step) -> RankOne:
        factors, _ = _fit_rank_one(state.partial_sum.reshape(step.shape))
        return RankOne(signed_factors(factors))

    def report(self, state: SumState, step: Step) -> dict[str, Any]:
        """`movement` is the largest squared sine by which a factor turned in the last round."""
        _, moved = _fit_rank_one(state.partial_sum.reshape(step.shape))
        facts = convergence(moved, bits=52, found=state.partial_sum.any())  # the fit is made in doubles
        return facts | ({"advice": "no rank-one fit stands out, so give it more samples"} if moved > SETTLED else {})


def _fit_rank_one(tensor: np.ndarray) -> tuple[list[np.ndarray], float]:
    """The unit factors of a rank-one fit, and their movement in the last round."""
    shape, k, tensor = tensor.shape, tensor.ndim, unit(tensor)
    left, _, right = np.linalg.svd(tensor.reshape(MatrixProbe.sides(shape)), full_matrices=False)
    start = RankOne([left[:, 0].reshape(shape[: k // 2]), right[0].reshape(shape[k // 2 :])])
    factors = [start.direction(mode) for mode in range(k)]
    for _ in range(_MOST_ROUNDS):
        before = list(factors)
        for mode in range(k):
            factors[mode] = unit(ModeProbe(factors, mode).contract(tensor[None])[0])
        moved = max(map(movement, before, factors))
        if moved < SETTLED / 1000:
            break
    return factors, moved
