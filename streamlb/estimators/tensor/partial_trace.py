"""The spectral method with partial trace (Hopkins et al.; Section 4.4.2)."""

from typing import Any

import numpy as np

from ...model import Format, Probe, Step, TraceProbe
from ...model.validate import one_of
from ...model.vectors import unit
from .iteration import IterationState, SpikeIteration


class PartialTrace(SpikeIteration):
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

    symmetrize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("symmetrize", self.symmetrize, (False, True))

    def count_passes(self, shape: tuple[int, ...], n: int) -> int:
        return 1 if len(shape) % 2 else self.passes

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        return {"partial_sum": fields["partial_sum"]} if len(shape) % 2 else fields

    def start_pass(self, state: IterationState, step: Step) -> None:
        if len(step.shape) % 2 == 0:
            super().start_pass(state, step)

    def psi(self, u: np.ndarray, step: Step) -> TraceProbe:
        return TraceProbe(unit(u), self.symmetrize)

    def probe(self, state: IterationState, step: Step) -> Probe:
        return TraceProbe() if len(step.shape) % 2 else super().probe(state, step)

    def report(self, state: IterationState, step: Step) -> dict[str, Any]:
        return {} if len(step.shape) % 2 else super().report(state, step)
