"""The spectral method with partial trace (Hopkins et al.; Section 4.4.2), and its symmetrised form."""

from typing import Any

import numpy as np

from ...model import Format, LaplacianProbe, Probe, Step, TraceProbe
from ...model.parameters import checked
from ...model.validate import one_of, real
from ...model.vectors import length, unit
from ..precision import movement
from .iteration import IterationState, SpikeIteration


class TraceIteration(SpikeIteration):
    """Power iteration on a partial trace. At odd order that is itself a vector, which one pass sums."""

    def count_passes(self, shape: tuple[int, ...], n: int) -> int:
        return 1 if len(shape) % 2 else self.passes

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        return {"partial_sum": fields["partial_sum"]} if len(shape) % 2 else fields

    def start_pass(self, state: IterationState, step: Step) -> None:
        if len(step.shape) % 2 == 0:
            super().start_pass(state, step)

    def report(self, state: IterationState, step: Step) -> dict[str, Any]:
        return {} if len(step.shape) % 2 else super().report(state, step)


class PartialTrace(TraceIteration):
    """Iteration (8) with ψ(u) = I ⊗ ... ⊗ I ⊗ u / ‖u‖: power iteration on the mean tensor's partial trace M.

    For even k it needs Nλ² of order d^(k/2), and s = 2 (d w + 11) bits, which attains Theorem 1. With
    r = Nλ² / d^(k/2), the overlap tends to 1 - 1/r. For odd k the partial trace is itself a vector, so T = 1
    whatever `passes` says, and s = d w + 11. The estimate is a unit vector.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=32, k=4, snr=1.0, seed=0)
    >>> run = sl.PartialTrace(passes=12).run(problem.stream(8192, matrix_free=True))
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=8192, T=12, s=1622))

    Args:
        symmetrize: iterate on (M + Mᵀ) / 2, where the paper uses M. The overlap then tends to 1 - 1/(2r).
    """

    symmetrize: bool = checked(one_of, (False, True), default=False)

    def psi(self, u: np.ndarray, step: Step) -> TraceProbe:
        return TraceProbe(unit(u), self.symmetrize)

    def probe(self, state: IterationState, step: Step) -> Probe:
        return TraceProbe() if len(step.shape) % 2 else super().probe(state, step)


class LaplacianPower(TraceIteration):
    """x ← L u - m ‖x⊥‖ u', where u = x / ‖x‖ and L is the partial trace of the symmetrised mean tensor.

    L has the spike of `PartialTrace`'s matrix and less noise: at k = 4 its threshold is Nλ² = d² / 12, where that one's
    is d². The last term is heavy-ball momentum, with u' the u before, and x⊥ the part of x across u'. It is where each
    pass's sum starts, so it costs no bits, and it fades as the iterate settles. As in `PartialTrace`,
    s = 2 (d w + 11) bits, and at odd k, T = 1 and s = d w + 11. The estimate is a unit vector.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=32, k=4, snr=1.0, seed=0)
    >>> run = sl.LaplacianPower(passes=12).run(problem.stream(2048, matrix_free=True))
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=2048, T=12, s=1494))

    Args:
        momentum: m, from 0 to 1. With 0 this is plain power iteration.
    """

    momentum: float = checked(real, 0, 1, default=0.8)

    def start_pass(self, state: IterationState, step: Step) -> None:
        if step.t == 0:
            super().start_pass(state, step)
            return
        before, total = unit(state.iterate), state.partial_sum
        push = self.momentum * length(total) * movement(before, total) ** 0.5
        state.iterate, state.partial_sum = total / step.N, -push * before

    def psi(self, u: np.ndarray, step: Step) -> LaplacianProbe:
        return LaplacianProbe(unit(u))

    def probe(self, state: IterationState, step: Step) -> Probe:
        return LaplacianProbe() if len(step.shape) % 2 else super().probe(state, step)
