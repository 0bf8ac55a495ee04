"""Power iteration on the order-k moment tensor, for NGCA and the binary GLM (Section 6.5)."""

from typing import Any

import numpy as np

from ..model import Format, Step
from ..model.validate import one_of
from .shapes import label_sign, require_vectors
from .standardised import StandardisedIteration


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
    order d^(k-1), and s = 2 (d w + 11) + 2 w + 37 bits. The first pass finds the data's scale. The estimate is a
    unit vector.

    >>> import streamlb as sl
    >>> problem = sl.NGCA(d=4, k=4, snr=1.0, seed=0)
    >>> problem.success(sl.MomentPower(k=4).run(problem.stream(20_000)).estimate)
    True

    Args:
        labelled: each sample ends in a label r, as in the GLM, and y = 2r - 1. Otherwise y = 1.
    """

    passes: int = 20
    labelled: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(labelled=bool(one_of("labelled", self.labelled, (False, True))))

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_vectors(self, shape, self.labelled)
        return self.fields(shape[0] - self.labelled, n)

    def update(self, state: Any, x: np.ndarray, step: Step) -> None:
        y, d = label_sign(x) if self.labelled else 1.0, state.u.size
        if step.t == 0:
            self.measure(state, x)
            return
        scale = state.scale
        lower, upper = hermite_pair(self.project(state, x), self.k - 1)
        for j in range(d):
            state.total[j] += y * (upper * (scale * x[j]) - (self.k - 1) * lower * state.u[j])
