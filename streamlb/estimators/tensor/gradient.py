"""Gradient descent on the likelihood of symmetric Tensor PCA, one step a pass."""

# mypy: disable-error-code="override"
# The hooks here take a state with more fields than their parents' do.

from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...model import Array, Format, GradientProbe, Step
from ...model.parameters import checked
from ...model.validate import one_of, real
from ...model.vectors import spike_direction, unit
from ..convergence import MOVEMENT, convergence
from ..parts import so_far
from ..precision import BlockFloatAlgorithm, movement
from .iteration import IterationState, TensorIteration
from .symmetry import SymmetricMean


class Descent(BlockFloatAlgorithm):
    """The parameters that descent in passes and online descent share."""

    rate: float = checked(real, 0, above=True, default=1.0)
    sign: int | None = checked(one_of, (None, 1, -1), default=None)

    requires: ClassVar[Any] = (SymmetricMean(),)

    def descents(self, shape: tuple[int, ...]) -> int:
        """One for each sign that the spike may have. At odd order the sign passes into the vector."""
        return 2 if self.sign is None and len(shape) % 2 == 0 else 1

    def sought_sign(self, descent: int, step: Step) -> int:
        """The sign of the spike that this descent seeks."""
        return -1 if len(step.shape) % 2 == 0 and (descent == 1 or self.sign == -1) else 1


class DescentState(IterationState):
    """Where both signs are tried, it also holds the `_Outcome` of the first descent."""

    first_end: Array
    first_fit: float
    first_movement: float


class _Outcome(NamedTuple):
    """Where a descent stands after a pass."""

    u: np.ndarray
    fit: float
    """⟨X̄, u ⊗ ... ⊗ u⟩ before the step, times the sign that is sought."""
    movement: float


class GradientDescent(TensorIteration, Descent):
    """Descent on the sphere of the negative log-likelihood -⟨X̄, u ⊗ ... ⊗ u⟩, one step a pass, from a random start.

    With g the gradient of ⟨X̄, u ⊗ ... ⊗ u⟩, the step is u ← u + rate (g - ⟨g, u⟩ u) / ‖g‖, then normalised.
    Dividing by ‖g‖ frees it of the data's scale, and makes rate = 1 the best step near the spike.
    It needs Nλ² of order d^(k-1), and s = 2 (d w + 11) bits. The estimate is a unit vector.

    At even k a negative spike lies where ⟨X̄, u ⊗ ... ⊗ u⟩ is least. So unless `sign` is given, a second descent
    seeks that, and the better fit is kept. Then T is twice `passes`, and s = 3 (d w + 11) + w + 27 bits.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=16, k=3, snr=1.0, seed=0)
    >>> problem.success(sl.GradientDescent().run(problem.stream(2000, matrix_free=True)).estimate)
    True

    Args:
        rate: scales every step.
        sign: the spike's sign, 1 or -1, if it is known.
    """

    passes: int = 20

    def count_passes(self, shape: tuple[int, ...], n: int) -> int:
        return self.passes * self.descents(shape)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        if self.descents(shape) == 1:
            return fields
        return fields | {"first_end": fields["iterate"], "first_fit": self.vector((), n), "first_movement": MOVEMENT}

    def psi(self, u: np.ndarray, step: Step) -> GradientProbe:
        return GradientProbe(unit(u))

    def start_pass(self, state: DescentState, step: Step) -> None:
        if step.t == self.passes:
            state.first_end, state.first_fit, state.first_movement = self._descend(state, step.t - 1, step)
        begins = step.t % self.passes == 0
        state.iterate = self.first_iterate(step) if begins else self._descend(state, step.t - 1, step).u
        state.partial_sum = 0

    def _descend(self, state: DescentState, t: int, step: Step) -> _Outcome:
        """The step that follows from pass t."""
        sign = self.sought_sign(t // self.passes, step)
        u, gradient = unit(state.iterate), sign * state.partial_sum / step.N
        uphill = unit(gradient)
        return _Outcome(unit(u + self.rate * (uphill - (uphill @ u) * u)), float(gradient @ u), movement(u, uphill))

    def _best(self, state: DescentState, step: Step) -> _Outcome:
        last = self._descend(state, step.t, so_far(step))
        if step.t >= self.passes and state.first_fit >= last.fit:
            return _Outcome(state.first_end, state.first_fit, float(state.first_movement))
        return last

    def estimate(self, state: DescentState, step: Step) -> np.ndarray:
        return spike_direction(self._best(state, step).u, len(step.shape))

    def report(self, state: DescentState, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between u and its gradient, so a small `rate` does not make it small."""
        best = self._best(state, step)
        return convergence(best.movement, self.word_length(step.N), found=best.fit != 0)
