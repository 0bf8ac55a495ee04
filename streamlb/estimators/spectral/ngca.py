"""The spectral estimator (16) for non-Gaussian component analysis."""

# mypy: disable-error-code="override"
# The hooks here take a state with more fields than their parents' do.

import math

import numpy as np

from ...model import Format, InputError, Requirement, Step
from ...model.parameters import checked
from ...model.validate import one_of
from ..parts import learn_spread, so_far
from .standardised import StandardisedIteration, StandardisedState, moment_requirements


def centring(d: int, k: int) -> int:
    """c in E (‖z‖² - d)^(k/2-1) z zᵀ = c I, which is E (Q - d)^(k/2-1) for Q chi-square with d + 2 degrees."""
    power = k // 2 - 1
    moments = (math.prod(range(d + 2, d + 2 + 2 * j, 2)) for j in range(power + 1))
    return sum(math.comb(power, j) * moment * (-d) ** (power - j) for j, moment in enumerate(moments))


class SpectralState(StandardisedState):
    shift: float
    """What is added to the spectrum, if `sign` is given."""


class NGCASpectral(StandardisedIteration):
    """Power iteration on M = (1/N) Σ (‖x‖² - d)^(k/2-1) x xᵀ - c I of (16), one product a pass, for even k.

    E M is the signed moment gap times v vᵀ, so the eigenvalue that counts may be negative, as it is for Lemma 2's
    mixture. It needs Nλ² of order d^(k/2), and s = 2 (d w + 11) + w + 12 bits, which attains Theorem 3.
    The first pass finds the data's scale. The estimate is a unit vector.

    >>> import streamlb as sl
    >>> problem = sl.NGCA(d=8, k=4, snr=1.0, seed=0)
    >>> problem.success(sl.NGCASpectral(k=4, passes=30).run(problem.stream(4000)).estimate)
    True

    Args:
        sign: the sign of the moment gap, -1 or 1, if it is known. The iteration then seeks that end of the spectrum,
            by a shift that it learns as it goes, in w + 11 more bits. By default it seeks the eigenvalue of largest
            magnitude, as the paper does, which near the threshold is often one of the noise's.
    """

    sign: int | None = checked(one_of, (None, -1, 1), default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k % 2:
            raise InputError(f"k={self.k} is not allowed; (16) needs k = 2, 4, ..., 20, so use MomentPower for odd k")

    @property
    def requires(self) -> tuple[Requirement, ...]:
        """A small error in the covariance enters M multiplied by a power of d."""
        return moment_requirements(self, self.k, labelled=False, fragile=True)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return super().layout(shape, n) | ({"shift": self.vector((), n, per_pass=True)} if self.sign else {})

    def update(self, state: SpectralState, x: np.ndarray, step: Step) -> None:
        if step.t == 0:
            learn_spread(state, x, step)
            return
        z = 1 / state.spread * x
        state.total += (z @ z - z.size) ** (self.k // 2 - 1) * (z @ state.u) * z

    def product(self, state: SpectralState, step: Step) -> np.ndarray:
        """M u, times the sign if there is one."""
        return np.asarray((self.sign or 1) * (state.total / step.N - centring(state.u.size, self.k) * state.u))

    def next_iterate(self, state: SpectralState, step: Step) -> np.ndarray:
        return self.product(state, step) + (state.shift * state.u if self.sign else 0)

    def end_pass(self, state: SpectralState, step: Step) -> None:
        if self.sign and step.t > 0:
            # An iterate that drifts to the wrong end of the spectrum raises the shift until that end loses.
            product = self.product(state, so_far(step))
            state.shift = max(state.shift, np.linalg.norm(product) / 2, -(product @ state.u))
