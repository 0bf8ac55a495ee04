"""Exact principal components in one pass, from the whole covariance matrix."""

import numpy as np

from ...model import Array, Format
from .buffered import BufferedAlgorithm, BufferedState, Summary

_BUFFER = 32
"""So many rows share the cost of rounding the matrix."""


class ScatterState(BufferedState):
    scatter: Array


class StoredCovariance(BufferedAlgorithm):
    """S ← S + x xᵀ for each centred sample. The estimate is the leading eigenvectors of S.

    It gives the answer of batch PCA in one pass, and pays with a state of order d². By default w = 52, and
    s = 62 d (d + min(d, 32)) + 64 d + 13 bits.

    >>> import numpy as np, streamlb as sl
    >>> samples = np.random.default_rng(0).normal(100.0, [1, 9, 1, 5] + [1] * 20, size=(2000, 24))
    >>> sl.StoredCovariance(components=2).run(samples).estimate.argmax(axis=1)
    array([1, 3])
    """

    def word_length(self, n: int) -> int:
        """The longest by default, since a weak component is a small difference between large entries."""
        return self.bits or 52

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        common, d = super().layout(shape, n), shape[0]
        return common | {"scatter": self.matrix((d, d), n), "recent": self.matrix((min(d, _BUFFER), d), n)}

    def merge(self, state: ScatterState) -> None:
        state.scatter += state.recent.T @ state.recent

    def shrink_sums(self, state: ScatterState, shrink: float) -> None:
        state.recent *= shrink
        state.scatter *= shrink * shrink

    def summary(self, state: ScatterState) -> Summary:
        values, vectors = np.linalg.eigh((state.scatter + state.scatter.T) / 2 + state.recent.T @ state.recent)
        return Summary(np.maximum(values[::-1], 0), vectors.T[::-1])
