"""The power method for principal components."""

from typing import Any, NamedTuple

import numpy as np

from ...model import Array, Format, InputError, Step
from ...model.parameters import checked
from ...model.validate import whole
from ...model.vectors import signed, unit
from ..convergence import convergence
from ..precision import movement
from .covariance import NO_VARIANCE, CovarianceAlgorithm, CovarianceState
from .rows import orthonormal


class PowerState(CovarianceState):
    u: Array
    total: Array


class _Ritz(NamedTuple):
    """The best guesses at eigenvalues and eigenvectors within the span of u, largest first, and C times each vector."""

    values: np.ndarray
    vectors: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, state: PowerState) -> "_Ritz":
        basis = orthonormal(state.u)  # which the rounded u is not quite
        products = basis @ np.linalg.pinv(state.u) @ state.total
        # eigh reads the lower triangle, where each entry comes from the weaker and so more finely rounded product.
        values, weights = np.linalg.eigh(products @ basis.T)
        mix = weights.T[::-1]
        return cls(values[::-1], mix @ basis, mix @ products)


class PowerPCA(CovarianceAlgorithm):
    """u ← C u / ‖C u‖ once a pass, where C is the samples' covariance matrix. The estimate is a unit vector.

    The error shrinks by the ratio of the two leading eigenvalues in each pass. A run whose last pass still turned
    u by more than 0.001 radians warns. Data with no variance gives a zero estimate and a warning.
    By default s = 2 (d w + 11) + 64 d + 13 bits.

    With `components`, u is a block of m = components + spare rows, which a Rayleigh-Ritz step sorts by variance after
    each pass. The error of component j shrinks by λ_{m+1} / λ_j, and by default s = 114 m d + 64 d + 24 bits.

    >>> import numpy as np, streamlb as sl
    >>> samples = np.random.default_rng(0).normal(100.0, [1.0, 5.0, 1.0], size=(2000, 3))
    >>> np.abs(sl.PowerPCA(passes=10).run(samples).estimate).round(1)
    array([0., 1., 0.])

    Args:
        spare: further directions, which cost bits and save passes. By default there are as many as `components`.
    """

    passes: int = 100
    spare: int | None = checked(whole, 0, default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spare is not None and self.single:
            raise InputError(f"spare={self.spare!r} has no effect without components=; give components=1 or more")

    def word_length(self, n: int) -> int:
        """A block has the longest words by default, or a strong component's rounding would drown a weak one."""
        return super().word_length(n) if self.single else self.bits or 52

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        common = super().layout(shape, n)
        if self.single:
            return common | {"u": self.vector(shape, n, per_pass=True), "total": self.vector(shape, n)}
        spare = self.count if self.spare is None else self.spare
        block = (min(self.count + spare, shape[0]), shape[0])
        return common | {"u": self.vector(block, n, per_pass=True), "total": self.matrix(block, n)}

    def start_pass(self, state: PowerState, step: Step) -> None:
        if not state.total.any():
            state.u = self.random_start(state.u.shape, step)
        else:
            state.u = unit(state.total) if self.single else orthonormal(_Ritz.of(state).products)
        state.total = 0

    def update(self, state: PowerState, x: np.ndarray, step: Step) -> None:
        deviation = x - state.mean if self.center else x
        along = self.take_in(state, deviation, step) * (state.u @ deviation)
        state.total += (along if self.single else along[:, None]) * deviation

    def shrink_sums(self, state: PowerState, shrink: float) -> None:
        state.total *= shrink

    def estimate(self, state: PowerState, step: Step) -> np.ndarray:
        if self.single:
            return signed(unit(state.total))
        return self.directions(state, orthonormal(_Ritz.of(state).products))

    def report(self, state: PowerState, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between the last two iterates, for the component that turned most.

        With `components`, `variances` are the samples' along each.
        """
        bits = self.word_length(step.N)
        if self.single:
            facts = convergence(movement(state.u, state.total), bits, found=state.total.any())
        else:
            values, vectors, products = (part[: self.components] for part in _Ritz.of(state))
            facts = convergence(max(map(movement, vectors, products)), bits)
            facts["variances"] = self.variances(state, np.maximum(values, 0), step)
            if (flat := values <= max(1e-13, 4.0 ** (2 - bits)) * values[0]).any():
                advice = f"component {flat.argmax() + 1} is lost in rounding, so ask for fewer, or give it more bits"
                facts |= {"converged": False, "advice": advice}
        return facts if state.unit > 0 else facts | NO_VARIANCE
