"""The general iteration (8) for Tensor PCA, in the memory-bounded form of Figure 5."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ...model import Array, DenseProbe, Format, Probe, State, Step
from ...model.vectors import spike_direction, unit
from ..convergence import convergence
from ..precision import movement
from ..shapes import require_cubical
from ..summing import ProbeSum
from .symmetry import SymmetricMean


class IterationState(State):
    iterate: Array
    partial_sum: Array


class TensorIteration(ProbeSum):
    """u_t = (1/N) Σ_i X_i{ψ_t(u_{t-1}), ·}, one pass for each t. A subclass writes `psi`.

    The state is the iterate and a partial sum: s = 2 (d w + 11) bits. Unlike Figure 5, the sum is divided by N
    once a pass is over, not term by term. It runs on dense and matrix-free streams. It has converged if the
    last pass turned the iterate by less than 0.001 radians.

    >>> import numpy as np, streamlb as sl
    >>> class Cubed(sl.TensorIteration):
    ...     def psi(self, u, step):
    ...         return np.outer(u, u) / (u @ u)
    >>> problem = sl.TensorPCA(d=6, k=3, snr=3.0, seed=0)
    >>> problem.success(Cubed(passes=8).run(problem.stream(200)).estimate)
    True
    """

    passes: int = 12

    @abstractmethod
    def psi(self, u: np.ndarray, step: Step) -> Any:
        """ψ_t(u): an array of order k - 1, or a probe such as `PowerProbe`, which is far cheaper."""

    def first_iterate(self, step: Step) -> np.ndarray:
        """u_0: by default, uniform on the sphere."""
        return unit(step.coins.normals(step.shape[-1]))

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        return {
            "iterate": self.vector(shape[-1], n, per_pass=True),
            "partial_sum": self.vector(shape[-1], n),
        }

    def start_pass(self, state: IterationState, step: Step) -> None:
        state.iterate = self.first_iterate(step) if step.t == 0 else state.partial_sum / step.N
        state.partial_sum = 0

    def probe(self, state: IterationState, step: Step) -> Probe:
        psi = self.psi(state.iterate, step)
        return psi if isinstance(psi, Probe) else DenseProbe(psi)

    def estimate(self, state: IterationState, step: Step) -> np.ndarray:
        """u_T."""
        return np.asarray(state.partial_sum / (step.i + 1))

    def report(self, state: IterationState, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between the last two iterates."""
        moved = movement(state.iterate, state.partial_sum)
        return convergence(moved, self.word_length(step.N), found=state.partial_sum.any())


class SpikeIteration(TensorIteration):
    """An iteration for a symmetric spike, whose estimate is the direction of the last sum."""

    requires = (SymmetricMean(),)

    def estimate(self, state: IterationState, step: Step) -> np.ndarray:
        return spike_direction(state.partial_sum, len(step.shape))
