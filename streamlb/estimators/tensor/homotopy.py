"""The homotopy method for Tensor PCA (after Anandkumar, Deng, Ge and Mobahi)."""

import numpy as np

from ...model import PowerProbe, Probe, Step, TraceProbe
from ...model.parameters import checked
from ...model.validate import whole
from ...model.vectors import unit
from .iteration import SpikeIteration


class Homotopy(SpikeIteration):
    """Power iteration on the smoothed objective E ⟨X̄, (u + t z) ⊗ ... ⊗ (u + t z)⟩, first as t → ∞, then at t = 0.

    Wide smoothing by a Gaussian z leaves only a partial trace. For odd k that is a vector, which the first pass finds.
    For even k it is a matrix, on which two thirds of the passes iterate. The rest are the tensor power method's.
    It needs Nλ² of order d^(k/2), odd k included, and s = 2 (d w + 11) bits. The estimate is a unit vector.

    After Anandkumar, Deng, Ge and Mobahi, "Homotopy analysis for tensor PCA" (2017), who reduce the path to a start
    and power iterations. Here no noise is injected, and the samples are not symmetrised.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=400, k=3, snr=1.0, seed=0)
    >>> stream = problem.stream(5 * 20**3, matrix_free=True)
    >>> problem.success(sl.Homotopy().run(stream, engine="summed").estimate)
    True
    """

    passes: int = checked(whole, 2, default=24)

    def psi(self, u: np.ndarray, step: Step) -> Probe:
        if len(step.shape) % 2:
            return TraceProbe() if step.t == 0 else PowerProbe(unit(u))
        return TraceProbe(unit(u)) if step.t < 2 * step.T // 3 else PowerProbe(unit(u))
