"""The tensor power method (Section 4.4.2)."""

import numpy as np

from ...model import PowerProbe, Step
from ...model.vectors import unit
from .iteration import SpikeIteration


class TensorPower(SpikeIteration):
    """Iteration (8) with ψ(u) = (u / ‖u‖)^⊗(k-1), from a random start. The estimate is a unit vector.

    It needs Nλ² of order d^(k-1), and s = 2 (d w + 11) bits.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=16, k=3, snr=1.0, seed=0)
    >>> run = sl.TensorPower(passes=12).run(problem.stream(2000, matrix_free=True))
    >>> problem.success(run.estimate), run.profile.s
    (True, 758)
    """

    def psi(self, u: np.ndarray, step: Step) -> PowerProbe:
        return PowerProbe(unit(u))
