"""Frequent Directions, a sketch of the covariance matrix with a guarantee for rows in any order."""

import math

import numpy as np

from ...model import Array, Format
from ...model.validate import whole
from .buffered import BufferedAlgorithm, BufferedState, Summary


class SketchState(BufferedState):
    sketch: Array
    missed: float
    """The sum of the squared singular values that were subtracted."""


class FrequentDirections(BufferedAlgorithm):
    """A sketch B of ℓ rows, kept in one pass (Liberty, 2013). The estimate is its leading right singular vectors.

    After every ℓ samples, those rows and B's are decomposed together. The ℓ leading directions are kept, and the
    next squared singular value is subtracted from each of theirs. For the centred rows A, in any order, and any j < ℓ,
    0 ⪯ AᵀA - BᵀB ⪯ ‖A - A_j‖² / (ℓ - j), where A_j is the best approximation of rank j and the norm is Frobenius's.
    By default s = 2 ℓ d (w + 10) + 64 d + w + 24 bits.

    >>> import numpy as np, streamlb as sl
    >>> samples = np.random.default_rng(0).normal(100.0, [1, 9, 1, 5] + [1] * 20, size=(2000, 24))
    >>> sl.FrequentDirections(rows=12, components=2).run(samples).estimate.argmax(axis=1)
    array([1, 3])

    Args:
        rows: ℓ, which is at least `components`. No more than d are held, since then nothing is lost.
    """

    rows: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(rows=whole("rows", self.rows, self.count))

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        common = super().layout(shape, n)
        rows = self.matrix((min(self.rows, shape[0]), shape[0]), n)
        return common | {"sketch": rows, "recent": rows, "missed": self.vector((), n)}

    def merge(self, state: SketchState) -> None:
        rows, d = state.sketch.shape
        _, values, vectors = np.linalg.svd(np.concatenate((state.sketch, state.recent)), full_matrices=False)
        cut = values[rows] if rows < d else 0.0
        for c in range(rows):
            leader = vectors[c, np.abs(vectors[c]).argmax()]  # LAPACK's signs are arbitrary, so this is made positive
            state.sketch[c] = math.copysign(math.sqrt((values[c] - cut) * (values[c] + cut)), leader) * vectors[c]
        state.missed += cut * cut

    def shrink_sums(self, state: SketchState, shrink: float) -> None:
        state.recent *= shrink
        state.sketch *= shrink
        state.missed *= shrink * shrink

    def summary(self, state: SketchState) -> Summary:
        _, values, vectors = np.linalg.svd(np.concatenate((state.sketch, state.recent)), full_matrices=False)
        return Summary(values**2, vectors, state.missed)
