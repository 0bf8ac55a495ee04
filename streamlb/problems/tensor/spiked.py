"""Streams of a rank-one tensor in Gaussian noise, dense or matrix-free, and what the two such problems share."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...model.coins import child_key, root_key
from ...model.data.probes import outer
from ...model.data.streams import MatrixFreeStream, Stream
from ...model.errors import InputError
from ...model.parameters import checked
from ...model.validate import real, whole
from ..gaussian import normals
from ..problem import Problem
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

    d: int = checked(whole, 1, 2**24)
    k: int = checked(whole, 2, 32)
    snr: float = checked(real, 0, default=1.0)

    has_matrix_free: ClassVar[bool] = True
