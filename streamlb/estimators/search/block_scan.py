"""Block scan: the maximum-likelihood search over the 1-sparse priors and over sparse parities."""

import math

import numpy as np

from ...model import BinaryLabels, Centred, Requirement, Step
from ...model.data.probes import EntriesProbe
from ...model.parameters import checked
from ...model.validate import whole
from ...problems.rank_one import RankOne
from ..rehearsal import HarmlessFixedBits
from ..shapes import label_sign, require_shape, require_tensors, require_vectors, require_views
from ..subsets import advance, choose, subset
from .scan import CandidateScan, CountingScan, ScanState


def basis_tensor(index: int, shape: tuple[int, ...]) -> RankOne:
    """The tensor that is 1 at this entry, counted in C order, and 0 elsewhere."""
    places = np.unravel_index(index, shape)
    return RankOne(np.eye(1, side, int(place))[0] for side, place in zip(shape, places, strict=True))


class BlockScan(CandidateScan):
    """The mean tensor's entry of largest magnitude, for asymmetric Tensor PCA with the 1-sparse prior.

    There are C = d^k candidates, and s = (B + 1) w + ⌈log2 C⌉ + 22 bits for `block` = B. Success needs N T B λ² of
    about 1.6 C ln C however that is split, so long as T B ≤ C. So it attains Theorem 2 all along the trade-off.
    The estimate is a `RankOne` of basis vectors, whatever the entry's sign.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=6, k=4, snr=1.0, prior="sparse", seed=0)
    >>> run = sl.BlockScan(block=16, passes=9).run(problem.stream(360, matrix_free=True))
    >>> problem.success(run.estimate), run.report["visits"], run.profile.s
    (True, 40, 339)
    """

    require = require_tensors

    def count(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape)

    def merit(self, score: float, step: Step) -> float:
        return abs(score)

    def probe(self, state: ScanState, step: Step) -> EntriesProbe:
        """The entries of all the blocks that this pass visits."""
        schedule, count = self.schedule(step.shape, step.N), self.count(step.shape)
        first_block = step.t * step.N // schedule.visits
        last_block = ((step.t + 1) * step.N - 1) // schedule.visits
        start, stop = first_block * schedule.width, (last_block + 1) * schedule.width
        return EntriesProbe(min(start, count - 1), min(stop, count))

    def add_scores(self, state: ScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        first_block = step.t * step.N // self.visits(state, step)  # of this pass, and so where x begins
        offset = first - first_block * state.scores.size
        state.scores[:size] += x[offset : offset + size]

    def candidate(self, index: int, step: Step) -> RankOne:
        return basis_tensor(index, step.shape)


class CCABlockScan(CountingScan):
    """The coordinates, one in each view, whose signs most often have one product, for CCA with 1-sparse factors.

    There are C = d^k candidates, and s = (B + 1) w + ⌈log2 C⌉ + 22 bits for `block` = B. It needs N T B Λ² of order
    C ln C, which attains Theorem 4. The estimate is a `RankOne` of basis vectors.

    >>> import streamlb as sl
    >>> problem = sl.CCA(d=6, k=3, prior="sparse", seed=0)
    >>> problem.success(sl.CCABlockScan(block=8, passes=3).run(problem.stream(300)).estimate)
    True
    """

    requires = (Centred(median=True),)
    require = require_views

    def count(self, shape: tuple[int, ...]) -> int:
        return int(shape[1] ** shape[0])

    def add_scores(self, state: ScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        k, d = x.shape
        done = 0
        while done < size:  # a run of candidates that differ only in the last view
            place, begin = divmod(first + done, d)
            product = 1.0
            for view in range(k - 2, -1, -1):
                product *= np.sign(x[view, place % d])
                place //= d
            run = min(d - begin, size - done)
            state.scores[done : done + run] += product * np.sign(x[k - 1, begin : begin + run])
            done += run

    def candidate(self, index: int, step: Step) -> RankOne:
        return basis_tensor(index, step.shape[1:] * step.shape[0])


class ParityBlockScan(CountingScan):
    """The k coordinates whose parity, or its opposite, agrees with the most labels, for sparse parity with noise.

    There are C = D choose k candidates, and s = (B + 1) w + ⌈log2 C⌉ + 22 bits for `block` = B. It needs N T B Λ² of
    order C ln C, which attains Theorem 4. The estimate is D zeros and ones that mark the subset.

    >>> import streamlb as sl
    >>> problem = sl.Parity(d=12, k=3, snr=0.8, seed=0)
    >>> problem.success(sl.ParityBlockScan(k=3, block=10, passes=2).run(problem.stream(600)).estimate)
    True

    Args:
        k: the size of the parity.
    """

    k: int = checked(whole, 1, 1024)

    labelled = True

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return BinaryLabels(), HarmlessFixedBits(algorithm=self)

    def require(self, shape: tuple[int, ...]) -> None:
        require_vectors(self, shape, labelled=True)
        require_shape(self, shape, shape[0] > self.k, f"at least k={self.k} features before the label")

    def count(self, shape: tuple[int, ...]) -> int:
        return choose(shape[0] - 1, self.k)

    def add_scores(self, state: ScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        label, members = label_sign(x) < 0, subset(first, self.k, x.size - 1)
        for c in range(size):
            wrong = label
            for j in range(self.k):
                wrong ^= x[members[j]] <= 0
            state.scores[c] += -1.0 if wrong else 1.0
            advance(members)

    def candidate(self, index: int, step: Step) -> np.ndarray:
        d = step.shape[0] - 1
        return np.bincount(subset(index, self.k, d)[:-1], minlength=d)
