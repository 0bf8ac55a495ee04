"""Approximate message passing for Tensor PCA."""

# mypy: disable-error-code="override"
# The hooks here take a state with more fields than their parents' do.

import math

import numpy as np

from ...model import Array, Format, GradientProbe, Step
from ...model.parameters import checked
from ...model.validate import one_of, whole
from ...model.vectors import spike_direction, unit
from ..parts import so_far
from .iteration import IterationState, SpikeIteration


class AMPState(IterationState):
    previous: Array
    """The unit iterate before `iterate`."""
    noise: float
    """The length of the first pass's answer, across the random vector that it was asked at."""


class AMP(SpikeIteration):
    """x ← Y{u, ..., u, ·} - b u', where u = x / ‖x‖, u' is the u before, and Y is the symmetrised mean tensor.

    The Onsager term b u' takes out the echo of the noise, which made u from u' and is now met again. Its weight is
    b = (k - 1) ⟨u, u'⟩^(k-2) ν² / ‖x‖, where ν, the length of a product's noise, is measured in the first pass.
    With it, as d grows, the overlap q follows the state evolution q ← β q^(k-1) / (1 + β q^(k-1)), for β = k Nλ² / d.

    From a random start it needs Nλ² of order d^(k-1), like the tensor power method; override `first_iterate` for
    another start. The state is s = 3 (d w + 11) + w + 11 bits, and the estimate is a unit vector.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=16, k=3, snr=1.0, seed=0)
    >>> problem.success(sl.AMP().run(problem.stream(2000, matrix_free=True)).estimate)
    True

    Args:
        onsager: if False, leave the term out, to see the state evolution fail.
    """

    passes: int = checked(whole, 2, default=30)
    onsager: bool = checked(one_of, (False, True), default=True)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        return fields | {"previous": fields["iterate"], "noise": self.vector((), n, per_pass=True)}

    def psi(self, u: np.ndarray, step: Step) -> GradientProbe:
        return GradientProbe(unit(u))

    def start_pass(self, state: AMPState, step: Step) -> None:
        if step.t == 0:
            state.iterate = _random_vector(step)
        elif step.t == 1:
            answer, u = state.partial_sum / step.N, unit(state.iterate)
            state.noise, state.iterate = math.hypot(*(answer - (answer @ u) * u)), self.first_iterate(step)
        else:
            state.previous, state.iterate = unit(state.iterate), self.next_iterate(state, step)
        state.partial_sum = 0

    def next_iterate(self, state: AMPState, step: Step) -> np.ndarray:
        """The x that follows from a finished pass."""
        k, u, product = len(step.shape), unit(state.iterate), state.partial_sum / step.N
        if not (self.onsager and u.any() and state.previous.any()):
            return product
        noise = self.noise_length(state, product, step)
        weight = (k - 1) * (u @ state.previous) ** (k - 2) * noise * (noise / math.hypot(*state.iterate))
        return np.asarray(product - weight * state.previous)

    def noise_length(self, state: AMPState, product: np.ndarray, step: Step) -> float:
        """ν: what the first pass measured, less the part that the spike, as fitted so far, accounts for.

        x holds such noise itself, so ν is at most its length.
        """
        u = unit(state.iterate)
        cosine = u @ _random_vector(step)
        spike = abs((product @ u) * cosine ** (len(step.shape) - 1)) * math.sqrt(max(1 - cosine**2, 0))
        rest = math.sqrt(max(state.noise - spike, 0)) * math.sqrt(state.noise + spike)
        return min(rest, math.hypot(*state.iterate))

    def estimate(self, state: AMPState, step: Step) -> np.ndarray:
        return spike_direction(self.next_iterate(state, so_far(step)), len(step.shape))


def _random_vector(step: Step) -> np.ndarray:
    """The unit vector at which the noise is measured. It is the same in every pass."""
    return unit(step.shared.normals(step.shape[-1]))
