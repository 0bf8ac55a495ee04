"""Online gradient descent on the likelihood of symmetric Tensor PCA."""

import math
from typing import Any

import numpy as np

from ...model import Array, Format, GradientProbe, State, Step
from ...model.vectors import length, spike_direction, unit
from ..convergence import convergence
from ..parts import late_weight
from ..precision import movement
from ..shapes import require_cubical
from .gradient import Descent


class OnlineState(State):
    """Each field has a row or an entry for each descent."""

    u: Array
    average: Array
    travelled: Array
    """√(Σ ‖g‖²), which sets the step."""
    fit: Array
    """Σ ⟨X, u ⊗ ... ⊗ u⟩, weighted like the average, times the sign that is sought."""


class OnlineGradientDescent(Descent):
    """Stochastic gradient descent on the sphere: one step for each sample, on that sample's own likelihood.

    With g the sample's gradient along the sphere, the step is u ← u + rate g / √(Σ ‖g‖²), summed over the samples
    so far as in AdaGrad, so it needs no tuning. The estimate is a unit average of the iterates that favours the late
    ones. One pass needs Nλ² of order d^(k-1), and s = (2 d + 2) w + 44 bits, where w allows for N T terms. At even k,
    unless `sign` is given, one descent for each sign takes every other sample, in about twice the bits, and the
    better fit is kept. Its probe changes with every sample, so a matrix-free stream can serve only one pass.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=8, k=3, snr=1.0, seed=0)
    >>> problem.success(sl.OnlineGradientDescent().run(problem.stream(2000, matrix_free=True)).estimate)
    True

    Args:
        rate: scales every step.
        sign: the spike's sign, 1 or -1, if it is known. That halves N at even k.
    """

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        descents, terms = self.descents(shape), n * self.passes
        vectors, sums = self.vector((descents, shape[0]), terms), self.numbers(descents, terms)
        return {"u": vectors, "average": vectors, "travelled": sums, "fit": sums}

    def start_pass(self, state: OnlineState, step: Step) -> None:
        if step.t == 0:
            state.u = np.tile(unit(step.coins.normals(step.shape[0])), (len(state.u), 1))

    def probe(self, state: OnlineState, step: Step) -> GradientProbe:
        return GradientProbe(state.u[(step.t + step.i) % len(state.u)])

    def update(self, state: OnlineState, x: np.ndarray, step: Step) -> None:
        descent = (step.t + step.i) % len(state.u)
        u, sign = state.u[descent], self.sought_sign(descent, step)
        if (square := u @ u) == 0:  # in very short words, one descent can round away beside the other
            return
        fit = sign * (x @ u) / square
        gradient = sign * x - fit * u
        state.travelled[descent] = math.hypot(state.travelled[descent], length(gradient))
        if state.travelled[descent] > 0:
            u += self.rate * (gradient / state.travelled[descent])
            u *= 1 / length(u)
        state.average[descent] += late_weight(step) * u
        state.fit[descent] += late_weight(step) * fit

    def estimate(self, state: OnlineState, step: Step) -> np.ndarray:
        best = state.fit.argmax()
        return spike_direction(np.sign(state.fit[best]) * state.average[best], len(step.shape))

    def report(self, state: OnlineState, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between the last iterate and the average.

        The steps never die out, so the run has converged if the late gradients pull u inwards far more than noise
        would, and what is left of their pull along the sphere is under a tenth of that.
        """
        best = state.fit.argmax()
        fit, travelled = abs(float(state.fit[best])), float(state.travelled[best])
        moved = movement(state.u[best], state.average[best])
        bits = self.word_length(step.N * step.T)
        hidden = step.N * step.T * 2.0 ** (-2 - bits)  # the turn that rounding the late steps away could conceal
        sideways = (math.sqrt(moved) + hidden) * travelled / self.rate
        if fit <= 2 * travelled or sideways > fit / 10 or moved > 0.1:
            return {"movement": moved, "converged": False, "advice": "give it more samples or more passes"}
        return convergence(0.0, bits) | {"movement": moved}
