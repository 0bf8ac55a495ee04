"""The Kikuchi hierarchy of spectral methods for Tensor PCA (Wein, El Alaoui and Moore)."""

from typing import Any

import numpy as np

from ...model import Format, Step
from ...model.parameters import checked
from ...model.validate import fits_in_memory, whole
from ...model.vectors import signed, unit
from ..convergence import convergence
from ..precision import BlockFloatAlgorithm, movement
from ..shapes import require_cubical, require_shape
from ..subsets import choose, unions
from .iteration import IterationState
from .symmetry import SymmetricMean


class Kikuchi(BlockFloatAlgorithm):
    """Power iteration on the Kikuchi matrix K of the mean tensor, one product a pass, for even k.

    K's rows and columns are the subsets of `level` = ℓ coordinates. If S and T differ in k coordinates, K[S, T] is the
    sum of the tensor's entries over all orders of those, and otherwise it is 0. Its leading eigenvector u is near
    u[S] = Π v[i], over i in S. So v is near the leading eigenvector of the votes Σ_R u[R ∪ i] u[R ∪ j].
    The last `boost` passes refine that by the tensor power method. The estimate is a unit vector.

    A higher level buys samples with memory: s = 2 (C(d, ℓ) w + 11) bits, and Nλ² falls from order d^(k/2) as ℓ rises
    towards d/2. K is never formed. A sample costs about d^k C(d, ℓ - k/2) operations, and the stream must be dense.
    From Wein, El Alaoui and Moore, "The Kikuchi hierarchy and tensor PCA" (2019).

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=8, k=4, snr=10.0, seed=0)
    >>> run = sl.Kikuchi(level=3).run(problem.stream(10))
    >>> problem.success(run.estimate), run.profile.s
    (True, 1814)

    Args:
        level: ℓ, from k/2, which is the default, to d - k/2.
        boost: with 0, the estimate is the votes' own. They are exact only if v's entries are of one magnitude.
    """

    passes: int = 40
    level: int | None = checked(whole, default=None)
    boost: int = 10

    requires = (SymmetricMean(),)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(boost=whole("boost", self.boost, 0, self.passes - 1))

    def subset_size(self, k: int) -> int:
        """ℓ, for samples of order k."""
        return k // 2 if self.level is None else self.level

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        d, k = shape[0], len(shape)
        require_shape(self, shape, k % 2 == 0 and k <= d, "an even order of at most d; for odd k, use Homotopy")
        level = whole("level", self.subset_size(k), k // 2, d - k // 2)
        fits_in_memory(f"level {level} at d = {d}", choose(d, level - k // 2) * choose(d, k // 2), "lower the level")
        rows = choose(d, level)
        return {"iterate": self.vector(rows, n, per_pass=True), "partial_sum": self.vector(rows, n)}

    def start_pass(self, state: IterationState, step: Step) -> None:
        if step.t == self.passes - self.boost:  # from here on, only the first d entries of each field are used
            state.iterate = np.pad(self.vote(state, step), (0, state.iterate.size - step.shape[0]))
        else:
            state.iterate = unit(step.coins.normals(state.iterate.size) if step.t == 0 else state.partial_sum)
        state.partial_sum = 0

    def update(self, state: IterationState, x: np.ndarray, step: Step) -> None:
        if step.t < self.passes - self.boost:
            _add_kikuchi_product(x, self.subset_size(x.ndim), state.iterate, state.partial_sum)
        else:
            d, product = len(x), x.ravel().copy()
            while product.size > d:
                product = state.iterate[:d] @ product.reshape(d, -1)
            state.partial_sum[:d] += product

    def vote(self, state: IterationState, step: Step) -> np.ndarray:
        """The direction that the last product with K stands for; zeros if that is zero."""
        r_with = unions(step.shape[0], self.subset_size(len(step.shape)) - 1, 1)
        ballots = np.where(r_with >= 0, unit(state.partial_sum)[r_with], 0)
        values, vectors = np.linalg.eigh(ballots.T @ ballots)
        return np.asarray(vectors[:, -1] * values.any())

    def estimate(self, state: IterationState, step: Step) -> np.ndarray:
        is_boosted = step.t >= self.passes - self.boost
        return signed(unit(state.partial_sum[: step.shape[0]]) if is_boosted else self.vote(state, step))

    def report(self, state: IterationState, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between the last two iterates."""
        moved = movement(state.iterate, state.partial_sum)
        return convergence(moved, self.word_length(step.N), found=state.partial_sum.any())


def _add_kikuchi_product(x: np.ndarray, level: int, u: np.ndarray, total: np.ndarray) -> None:
    """Add K u. Each entry of K is K[R ∪ A, R ∪ B] = sums[A ∪ B], for disjoint R, A and B, with k/2 in A and in B."""
    d, half, sums = x.shape[0], x.ndim // 2, _sums_by_subset(x)
    a_with, r_with = unions(d, half, half), unions(d, level - half, half)
    for r in range(len(r_with)):
        for a in range(len(a_with)):
            if r_with[r, a] >= 0:
                total[r_with[r, a]] += _inner_product(sums, a_with[a], u, r_with[r])


def _sums_by_subset(x: np.ndarray) -> np.ndarray:
    """For each subset of k coordinates, the sum of the entries at all its orders. One mode is folded in at a time."""
    d, sums = x.shape[0], x.copy().reshape(1, x.size)
    for size in range(x.ndim):
        grown, rest = unions(d, size, 1), sums.shape[1] // d
        folded = np.zeros((choose(d, size + 1), rest))
        for a in range(len(sums)):
            for i in range(d):
                for j in range(rest if grown[a, i] >= 0 else 0):
                    folded[grown[a, i], j] += sums[a, i * rest + j]
        sums = folded
    return sums.reshape(sums.size)


def _inner_product(left: np.ndarray, left_places: np.ndarray, right: np.ndarray, right_places: np.ndarray) -> float:
    """The inner product of the entries at these places, where a place of -1 stands for 0."""
    total = 0.0
    for b in range(left_places.size):
        if left_places[b] >= 0 and right_places[b] >= 0:
            total += left[left_places[b]] * right[right_places[b]]
    return total
