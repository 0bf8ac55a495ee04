"""Learning parities with noise (Section 7.4 of Dudeja and Hsu)."""

import itertools
from typing import Any, ClassVar

import numpy as np

from ..model._numba.jit import kernel
from ..model.coins import root_key
from ..model.data.streams import Stream
from ..model.errors import InputError
from ..model.parameters import checked
from ..model.validate import one_of, real, whole
from ..model.vectors import unit
from .gaussian import normals, uniform
from .priors import PRIORS
from .problem import Problem
from .rank_one import RankOne

_MOST_DIRECTIONS = 16


@kernel(fastmath={"reassoc"})
def _write_labels(
    key: np.uint64, start: int, block: np.ndarray, subset: np.ndarray, directions: np.ndarray, bias: float
) -> None:
    for i in range(block.shape[0]):
        row, label = block[i], 2 * uniform(key, start + i) < 1 + bias
        for j in subset:
            label ^= row[j] < 0
        for a in range(directions.shape[0]):
            direction, along = directions[a], 0.0
            for j in range(direction.size):
                along += row[j] * direction[j]
            label ^= along < 0
        row[row.size - 1] = label


class ParityStream(Stream):
    """Standard normal features, then a label that agrees with their parity with probability (1 + bias) / 2."""

    def __init__(self, n: int, truth: np.ndarray | RankOne, bias: float, seed: int) -> None:
        d = truth.shape[0]
        super().__init__(whole("n", n, 1, 2**62 // (d + 1)), (d + 1,))
        if isinstance(truth, RankOne):
            self._parity = np.zeros(0, np.intp), np.array(truth.factors), bias
        else:
            self._parity = np.flatnonzero(truth), np.zeros((0, d)), bias
        self._noise, self._flips = root_key(seed, "features"), root_key(seed, "flips")

    def block(self, start: int, stop: int) -> np.ndarray:
        block = normals(self._noise, start, stop, self.sample_shape[0])
        _write_labels(self._flips, start, block, *self._parity)
        return block


def _permanent(matrix: np.ndarray) -> float:
    """By Glynn's formula."""
    signs = np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=len(matrix) - 1)])
    return float(np.mean(signs.prod(axis=1) * (signs @ matrix).prod(axis=1)))


class Parity(Problem):
    """Rows (f, r) of (33): D standard normal features, then a label with P(r = 1) = (1 + Λ Π_j sign⟨v_j, f⟩) / 2.

    For a parity of coordinates, the truth and the estimates are vectors of D zeros and ones that mark the subset,
    and success is exact recovery. In an unknown basis the truth is a `RankOne` of k orthonormal vectors. The samples
    do not fix their order, so the overlap is that of the symmetrised tensors, and success is an overlap of 1/2.

    >>> import streamlb as sl
    >>> problem = sl.Parity(d=10, k=3, snr=0.5, seed=0)
    >>> problem.stream(100)[:].shape, int(problem.truth.sum()), problem.success(problem.truth)
    ((100, 11), 3, True)

    Args:
        d: D, the number of features.
        k: the size of the parity. Leave it out for the non-sparse problem (34).
        snr: Λ, from 0 to 1. Each label is flipped with probability (1 - Λ) / 2.
        prior: "sparse" is a uniform set of k coordinates, and the default if k is given. "cube" is a uniform
            non-empty subset. "sphere" is k uniform orthonormal vectors, at most 16: a parity in an unknown basis.
    """

    d: int = checked(whole, 1, 2**24)
    k: int | None = None
    snr: float = checked(real, 0, 1, default=1.0)
    prior: str = checked(one_of, PRIORS, default=None)

    family: ClassVar[str] = "parity"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(prior=self.prior or ("cube" if self.k is None else "sparse"))
        if self.prior != "cube":
            self._set(k=whole("k", self.k, 1, self.d if self.prior == "sparse" else min(self.d, _MOST_DIRECTIONS)))
        elif self.k is not None:
            raise InputError(f"k={self.k!r} is not allowed with prior='cube', which takes any subset; leave one out")

    def plant(self, rng: np.random.Generator) -> np.ndarray | RankOne:
        if self.k is None:
            while not (subset := rng.integers(2, size=self.d)).any():
                pass
            return subset
        if self.prior == "sparse":
            return (rng.permutation(self.d) < self.k).astype(np.int64)
        basis, triangle = np.linalg.qr(rng.standard_normal((self.d, self.k)))
        return RankOne((basis * np.sign(np.diag(triangle))).T)

    def overlap(self, estimate: Any) -> float:
        """The squared cosine. In an unknown basis the estimate is k vectors, as a `RankOne` or as rows."""
        if self.prior != "sphere":
            return super().overlap(estimate)
        vectors = (estimate if isinstance(estimate, RankOne) else RankOne(np.atleast_2d(estimate))).factors
        if (shapes := [vector.shape for vector in vectors]) != [(self.d,)] * len(self.truth.factors):
            raise InputError(f"the estimate has factors of shapes {shapes}; give {self.k} vectors of length {self.d}")
        rows = np.array([unit(vector) for vector in vectors])
        square = _permanent(rows @ rows.T)
        return min(1.0, _permanent(rows @ np.array(self.truth.factors).T) ** 2 / square) if square > 1e-12 else 0.0

    def success(self, estimate: Any) -> bool:
        """Whether the estimate's nonzero entries are exactly the subset; in an unknown basis, an overlap of 1/2."""
        close = super().success(estimate)
        return close if self.prior == "sphere" else bool(np.array_equal(np.asarray(estimate) != 0, self.truth))

    def _dense_stream(self, n: int) -> ParityStream:
        return ParityStream(n, self.truth, self.snr, self.seed)
