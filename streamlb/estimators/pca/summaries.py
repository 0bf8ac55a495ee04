"""Principal components in one pass, from a summary of the covariance matrix: all of it, or a sketch."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ...model import Array, Format, InputError, Step
from ...model.validate import whole
from .covariance import NO_VARIANCE, CovarianceAlgorithm, CovarianceState


class BufferedState(CovarianceState):
    recent: Array
    """The rows since the last merge, centred and scaled. The others are zero."""


class Summary(NamedTuple):
    """The eigenvalues, in falling order, and the eigenvectors of a matrix that stands for Σ x xᵀ."""

    values: np.ndarray
    vectors: np.ndarray
    missed: float = 0.0
    """The most that it lacks of Σ x xᵀ along any direction, rounding apart."""


class BufferedAlgorithm(CovarianceAlgorithm):
    """Gathers rows, and merges them into its summary whenever the buffer is full. Their order may be any.

    Each row is taken from the mean so far with Welford's weight, so that the rows' outer products sum exactly to
    those about the final mean.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.passes != 1:
            raise InputError(f"passes={self.passes} is not allowed, as {type(self).__name__} makes one; leave it out")

    def update(self, state: BufferedState, x: np.ndarray, step: Step) -> None:
        deviation = x - state.mean if self.center else x
        scale, rows = self.take_in(state, deviation, step), len(state.recent)
        if scale > 0:
            scale = math.sqrt(scale) / math.sqrt(state.unit)
            for j in range(x.size):  # entry by entry, so that only this row of the buffer is rounded
                state.recent[step.i % rows, j] = scale * deviation[j]
        if (step.i + 1) % rows == 0:
            self.merge(state)
            state.recent.fill(0.0)

    @abstractmethod
    def merge(self, state: Any) -> None:
        """Take the buffer's rows into the summary."""

    @abstractmethod
    def summary(self, state: Any) -> Summary:
        """What is known of all the rows, the buffer's included."""

    def estimate(self, state: BufferedState, step: Step) -> np.ndarray:
        return self.directions(state, self.summary(state).vectors)

    def report(self, state: BufferedState, step: Step) -> dict[str, Any]:
        """`variances` are the components', and each may be low by `error_bound`, besides its own last digits.

        `converged` is true if that bound proves each component right to 0.1 radians, by the Davis-Kahan theorem.
        It is false if a direction that was lost whole may outweigh a component, and is left out in between.
        """
        values, _, missed = self.summary(state)
        bits, merges = self.word_length(step.N), 1 + step.N // len(state.recent)
        # Entries that share an exponent may each lose half a step at every merge.
        rounding = values[0] * max(1e-13, 4.0 ** (2 - bits) if self.bits is None else merges * 2.0 ** (1 - bits))
        bound, wanted = missed + rounding, values[: self.count]
        *variances, error = self.variances(state, np.append(wanted, bound) * state.unit, step)
        facts = {"variances": variances, "error_bound": error}
        if state.unit == 0:
            return facts | NO_VARIANCE
        if wanted[-1] <= bound:
            remedy = "raise rows" if missed > rounding else "ask for fewer components, or give it more bits"
            advice = f"component {np.argmax(wanted <= bound) + 1} is too weak to tell from what was lost, so {remedy}"
            return facts | {"converged": False, "advice": advice}
        gaps = -np.diff(np.append(values, 0.0)[: self.count + 1])
        return facts | {"converged": True} if gaps.min() >= 5 * bound else facts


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
