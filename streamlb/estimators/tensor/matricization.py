"""The matricization estimator (Montanari and Richard; Section 5.4)."""

import math

from ...model import Format, MatrixProbe, Step
from ..shapes import require_tensors
from ..singular import SingularIteration, SingularState
from ..summing import ProbeSum


class Matricization(SingularIteration, ProbeSum):
    """The best rank-one fit to the mean tensor reshaped as the matrix (10), by power iteration, one product a pass.

    For even k it needs Nλ² of order d^(k/2) and s = 2 (d^(k/2) w + 43) bits, which attains Theorem 2. With
    r = Nλ² / d^(k/2), the overlap tends to (1 - 1/r)². For odd k the matrix is rectangular, and k/2 is rounded up
    in both. The estimate is a `RankOne` of two factors; `estimate.direction(mode)` gives one mode's vector.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=8, k=4, snr=1.0, seed=0)
    >>> run = sl.Matricization().run(problem.stream(1024, matrix_free=True))
    >>> problem.success(run.estimate), run.estimate, run.profile.s
    (True, <RankOne: (8, 8) ⊗ (8, 8)>, 2902)
    """

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_tensors(self, shape)
        return super().layout(shape, n)

    def probe(self, state: SingularState, step: Step) -> MatrixProbe:
        contracted, _ = self.halves(step.shape, step.t)
        return MatrixProbe(state.iterate[: math.prod(contracted)], transpose=step.t % 2 == 0)
