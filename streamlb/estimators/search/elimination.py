"""Gaussian elimination for noiseless parity."""

from typing import Any

import numpy as np

from ...model import Array, BinaryFeatures, BinaryLabels, Bits, Format, MemoryBoundedAlgorithm, State, Step
from ...model.parameters import checked
from ...model.validate import whole
from ..shapes import label_sign, require_vectors


def _row_start(pivot: int, d: int) -> int:
    """Where the equation with this pivot begins. It holds columns pivot to d - 1, and then the right-hand side."""
    return pivot * (2 * d + 3 - pivot) // 2


class EliminationState(State):
    rows: Array
    """A triangular system, one equation after another. An equation that is not yet known is all zeros."""
    contradicted: int


class GaussianElimination(MemoryBoundedAlgorithm):
    """Solves noiseless parity over GF(2) in one pass, from about D + 2 samples.

    Each sample is one linear equation in the subset and one more unknown, which says whether a label of 1 marks an
    even or an odd parity. The state is a triangular system and a flag for a contradiction: s = (D + 1)(D + 4) / 2 + 1
    bits, which is within D² from D = 6 on. The estimate is D zeros and ones that mark the subset. A run warns if its
    samples leave the subset open, or contradict one another.

    >>> import streamlb as sl
    >>> problem = sl.Parity(d=40, seed=0)
    >>> run = sl.GaussianElimination().run(problem.stream(60))
    >>> problem.success(run.estimate), run.profile.s
    (True, 903)
    """

    passes: int = checked(whole, 1, 1, default=1)

    labelled = True
    requires = (BinaryLabels(), BinaryFeatures())

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_vectors(self, shape, labelled=True)
        return {"rows": Bits(_row_start(shape[0], shape[0])), "contradicted": Bits(())}

    def update(self, state: EliminationState, x: np.ndarray, step: Step) -> None:
        d = x.size
        equation = np.ones(d + 1, np.int64)  # the features' bits, a constant 1, and the label's bit
        equation[: d - 1], equation[d] = x[: d - 1] <= 0, label_sign(x) < 0
        for pivot in range(d):
            if equation[pivot]:
                start, stop = _row_start(pivot, d), _row_start(pivot + 1, d)
                if state.rows[start] == 0:
                    state.rows[start:stop] = equation[pivot:]
                    return
                equation[pivot:] ^= state.rows[start:stop]
        if equation[d]:
            state.contradicted = 1

    def estimate(self, state: EliminationState, step: Step) -> np.ndarray:
        d, rows = step.shape[0], np.asarray(state.rows)
        subset = np.zeros(d, np.int64)
        for pivot in reversed(range(d)):
            row = rows[_row_start(pivot, d) : _row_start(pivot + 1, d)]
            subset[pivot] = (row[-1] + row[1:-1] @ subset[pivot + 1 :]) % 2
        return subset[:-1]

    def report(self, state: EliminationState, step: Step) -> dict[str, Any]:
        """The system's `rank`, of at most D + 1, and whether it is `consistent`."""
        d = step.shape[0]
        rank, consistent = sum(int(state.rows[_row_start(pivot, d)]) for pivot in range(d)), not state.contradicted
        facts = {"rank": rank, "consistent": consistent, "converged": consistent and rank == d}
        if not consistent:
            return facts | {"advice": "the labels fit no parity exactly; for noisy labels use ExhaustiveParity"}
        return facts if rank == d else facts | {"advice": f"the samples have rank {rank} of {d}; give it more"}
