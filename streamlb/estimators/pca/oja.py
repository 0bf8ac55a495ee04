"""Oja's rule for principal components."""

import math
from typing import Any

import numpy as np

from ...model import Array, Float, Format, Requirement, Step
from ...model.parameters import checked
from ...model.validate import real
from ...model.vectors import signed, unit
from .covariance import NO_VARIANCE, CovarianceAlgorithm, CovarianceState
from .requirements import FindsComponents
from .rows import orthonormal

_SETTLED = 0.15
"""The mean squared distance of the late iterates from their average, below which they agree on a direction."""
_HEAD_START = 32
"""Each later row sets its step afresh so many samples after the row before. Until then it sees a stronger component
than its own, which would keep its steps tiny for good."""


def _lateness(step: Step) -> float:
    """An iterate's weight in the average, which grows as the cube of the time, and needs no N.

    Time is counted in samples during the first pass. Later it is counted in passes, and the cube is averaged over each.
    """
    return (step.i + 1.0) ** 3 if step.t == 0 else ((step.t + 1.0) ** 4 - float(step.t) ** 4) / 4


class OjaState(CovarianceState):
    """Each field has a row or an entry for each of the `components`. Without them, the sums are single numbers."""

    u: Array
    squares: Array
    """Σ ‖⟨x, u⟩ x‖², which sets the step."""
    average: Array
    growth: Array
    """The logarithm of the length that u would have if it were never normalised, to first order."""


class Oja(CovarianceAlgorithm):
    """u ← u + η ⟨x, u⟩ x after each centred sample, then normalised (Oja, 1982). The estimate is a unit vector.

    It departs from the plain rule so as to need no tuning. The step is η = rate / √(Σ ‖⟨x, u⟩ x‖²), summed over the
    samples so far, as in AdaGrad. The estimate is an average of the iterates that favours the late ones.
    Rows whose order or outliers lead it astray are refused. By default
    s = 2 (d w + 11) + 64 d + 2 w + 35 bits, where w allows for N T terms.

    With `components`, each row of u follows the rule on what the rows before it leave of x, with a step of its own,
    and is kept orthogonal to them. For k rows, s = 2 (k d w + 11) + 64 d + 2 k (w + 11) + 13 bits.

    >>> import numpy as np, streamlb as sl
    >>> samples = np.random.default_rng(0).normal(100.0, [1.0, 5.0, 1.0], size=(2000, 3))
    >>> np.abs(sl.Oja().run(samples).estimate).round(1)
    array([0., 1., 0.])

    Args:
        rate: scales every step.
    """

    rate: float = checked(real, 0, above=True, default=2.0)

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return (FindsComponents(algorithm=self),)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        steps = n * self.passes
        common = super().layout(shape, steps)
        rows: Format = self.vector(shape, steps)
        sums: Format = self.vector((), steps)
        if not self.single:
            rows = self.vector((self.count, *shape), steps)
            sums = Float(self.count, 11, self.word_length(steps) - 1, rounding=self.rounding, as_whole=True)
        return common | {"u": rows, "average": rows, "squares": sums, "growth": sums}

    def start_pass(self, state: OjaState, step: Step) -> None:
        if step.t == 0:
            state.u = self.random_start(state.u.shape, step)
        elif step.t == 1:
            state.average /= float(step.N) ** 3

    def update(self, state: OjaState, x: np.ndarray, step: Step) -> None:
        deviation = x - state.mean if self.center else x
        rest = self.take_in(state, deviation, step) * deviation
        if self.single:
            state.squares, growth = self.turn(state.u, rest, float(state.squares))
            state.growth += growth
        else:
            for c in range(len(state.u)):
                u = state.u[c]
                for earlier in range(c):
                    u -= (u @ state.u[earlier]) * state.u[earlier]
                afresh = c > 0 and step.t == 0 and step.i == _HEAD_START * min(c, 8)
                state.squares[c], growth = self.turn(u, rest, 0.0 if afresh else state.squares[c])
                state.growth[c] += growth
                rest -= (rest @ u) * u
        if not self.single or state.squares > 0:
            state.average += _lateness(step) * state.u

    def turn(self, u: np.ndarray, x: np.ndarray, squares: float) -> tuple[float, float]:
        """One step of the rule, in place. Returns the new `squares`, and what the step adds to `growth`."""
        along = x @ u
        squares += along * along * (x @ x)
        gain = self.rate * along / math.sqrt(squares) if squares > 0 else 0.0
        u += gain * x
        u *= 1 / (math.sqrt(u @ u) or 1.0)
        return squares, gain * along

    def shrink_sums(self, state: OjaState, shrink: float) -> None:
        state.squares *= shrink**4

    def estimate(self, state: OjaState, step: Step) -> np.ndarray:
        if self.single:
            return signed(unit(state.average))
        return self.directions(state, orthonormal(state.average))

    def report(self, state: OjaState, step: Step) -> dict[str, Any]:
        """`wander` is the late iterates' mean squared distance from their average, for the worst component.

        They have converged if that is small, and if the steps were enough to forget the start. That is so once the
        iterate, had it not been normalised, would have grown to many times √d.
        """
        n, d = float(step.N), step.shape[0]
        first_pass = (n * (n + 1) / 2) ** 2
        total_lateness = first_pass if step.T == 1 else first_pass / n**3 + n * (step.T**4 - 1) / 4
        wander = max(0.0, 1 - float(np.sum((state.average / total_lateness) ** 2, axis=-1).min()))
        if state.unit == 0:
            return {"wander": wander} | NO_VARIANCE
        growth = np.ravel(state.growth)[: d - 1]  # the last of d components is fixed by the others
        if d > 1 and growth.min() < math.log(d) / 2 + 4:
            advice = "its steps were too few or too small to forget its start, so raise passes or rate"
        elif d > 1 and wander > _SETTLED:
            advice = f"its iterates still wander by {wander**0.5:.2g} radians, so raise passes, or use PowerPCA"
        else:
            return {"wander": wander, "converged": True}
        return {"wander": wander, "converged": False, "advice": advice}
