"""Tensor PCA (Sections 4 and 5 of Dudeja and Hsu): a rank-one tensor in Gaussian noise, dense or matrix-free."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...model.coins import child_key, root_key
from ...model.data.probes import outer
from ...model.data.streams import MatrixFreeStream, Stream
from ...model.errors import InputError
from ...model.validate import one_of, real, whole
from ..gaussian import normals
from ..priors import PRIORS, draw_factors, draw_unit
from ..problem import Problem
from ..rank_one import RankOne
from ..score import overlap
from .conditioning import Conditioner


class SpikedStream(Stream):
    """Samples snr · factors[0] ⊗ ... ⊗ factors[k - 1] + W, where W has independent N(0, 1) entries."""

    def __init__(self, n: int, factors: Sequence[np.ndarray], snr: float, key: np.uint64) -> None:
        super().__init__(n, tuple(map(len, factors)))
        whole("n", n, 1, 2**62 // math.prod(self.sample_shape))
        self._factors, self._snr, self._key = factors, snr, key

    @cached_property
    def _signal(self) -> np.ndarray:
        return outer([np.array([self._snr]), *self._factors])

    def block(self, start: int, stop: int) -> np.ndarray:
        return normals(self._key, start, stop, self._signal.size, mean=self._signal).reshape(-1, *self.sample_shape)


class SpikedMatrixFreeStream(MatrixFreeStream):
    """The law of `SpikedStream`, though not the same draws, read through probes."""

    def __init__(self, n: int, factors: Sequence[np.ndarray], snr: float, seed: int) -> None:
        super().__init__(whole("n", n, 1, 2**52), tuple(map(len, factors)))
        self._factors, self._snr, self._seed, self._key = factors, snr, seed, root_key(seed, "probed noise")

    def pooled(self) -> "SpikedMatrixFreeStream":
        pool = SpikedMatrixFreeStream(1, self._factors, self._snr * math.sqrt(self.n), self._seed)
        pool._key = root_key(self._seed, "summed noise")
        return pool

    def formed(self, draw: int) -> SpikedStream:
        return SpikedStream(self.n, self._factors, self._snr, np.uint64(child_key(self._key, draw)))

    def open(self) -> Conditioner:
        if self.n > 2**42:
            raise InputError(f"n={self.n} is past 2^42, the most that can be read one by one; use engine='summed'")
        return Conditioner(self._key, self.n, self._factors, self._snr)


class SpikedTensor(Problem):
    """Samples λ v₁ ⊗ ... ⊗ v_k + W, where W has independent N(0, 1) entries."""

    d: int
    k: int
    snr: float = 1.0
    prior: str = "cube"

    has_matrix_free: ClassVar[bool] = True
    _priors: ClassVar[tuple[str, ...]] = PRIORS

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(d=whole("d", self.d, 1, 2**24), k=whole("k", self.k, 2, 32), snr=real("snr", self.snr, 0))
        one_of("prior", self.prior, self._priors)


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

    family: ClassVar[str] = "tpca"
    _priors: ClassVar[tuple[str, ...]] = ("cube", "sphere")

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

    family: ClassVar[str] = "atpca"

    def plant(self, rng: np.random.Generator) -> RankOne:
        return draw_factors(rng, self.d, self.k, self.prior)

    def _dense_stream(self, n: int) -> SpikedStream:
        return SpikedStream(n, self.truth.factors, self.snr, root_key(self.seed, "dense noise"))

    def _matrix_free_stream(self, n: int) -> SpikedMatrixFreeStream:
        return SpikedMatrixFreeStream(n, self.truth.factors, self.snr, self.seed)
