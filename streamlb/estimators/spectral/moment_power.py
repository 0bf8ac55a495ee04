"""Power iteration on the order-k moment tensor, for NGCA and the binary GLM (Section 6.5)."""

import numpy as np

from ...model import Step
from ...model.parameters import checked
from ..parts import flag, learn_spread
from ..shapes import label_sign
from .standardised import StandardisedIteration, StandardisedState


def hermite_pair(z: float, degree: int) -> tuple[float, float]:
    """The monic Hermite polynomials He_(degree-1)(z) and He_degree(z)."""
    lower, upper = 0.0, 1.0
    for t in range(degree):
        lower, upper = upper, z * upper - t * lower
    return lower, upper


class MomentPower(StandardisedIteration):
    """u ← (1/N) Σ y (He_(k-1)(⟨x, u⟩) x - (k - 1) He_(k-2)(⟨x, u⟩) u), normalised, from a random start, for any k.

    This is the tensor power method on the mean of the Hermite tensor of order k, which is never formed. That has
    the same mean as the moment tensor less its Gaussian value, ±λ v ⊗ ... ⊗ v, and less noise. It needs Nλ² of
    order d^(k-1), and s = 2 (d w + 11) + w + 12 bits. The first pass finds the data's scale. The estimate is a
    unit vector.

    >>> import streamlb as sl
    >>> problem = sl.NGCA(d=4, k=4, snr=1.0, seed=0)
    >>> problem.success(sl.MomentPower(k=4).run(problem.stream(20_000)).estimate)
    True

    Args:
        labelled: each sample ends in a label, as in the GLM, and y is 1 for a label of 1 and -1 for a label of
            0 or -1. Otherwise y = 1.
    """

    passes: int = 20
    labelled: bool = checked(flag, default=False)

    def update(self, state: StandardisedState, x: np.ndarray, step: Step) -> None:
        y, d = label_sign(x) if self.labelled else 1, state.u.size
        if step.t == 0:
            learn_spread(state, x[:d], step)
            return
        z = 1 / state.spread * x[:d]
        lower, upper = hermite_pair(z @ state.u, self.k - 1)
        state.total += y * (upper * z - (self.k - 1) * lower * state.u)
