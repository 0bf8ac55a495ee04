"""What the one-pass summaries of a covariance matrix share: a buffer of rows, and the verdict on the result."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ...model import Array, Step
from ...model.parameters import checked
from ...model.validate import whole
from .covariance import NO_VARIANCE, CovarianceAlgorithm, CovarianceState


class BufferedState(CovarianceState):
    recent: Array
    """The rows since the last merge, centred and scaled. The others are zero."""


class Summary(NamedTuple):
    """The eigenvalues, in falling order, and the eigenvectors of a matrix that stands for Σ x xᵀ."""

    values: np.ndarray
    vectors: np.ndarray
    missed: float = 0.0
    """The most that it lacks of Σ x xᵀ along any direction, rounding apart."""


class BufferedAlgorithm(CovarianceAlgorithm):
    """Gathers rows, and merges them into its summary whenever the buffer is full. Their order may be any.

    Each row is taken from the mean so far with Welford's weight, so that the rows' outer products sum exactly to
    those about the final mean.
    """

    passes: int = checked(whole, 1, 1, default=1)

    def update(self, state: BufferedState, x: np.ndarray, step: Step) -> None:
        deviation = x - state.mean if self.center else x
        scale, rows = self.take_in(state, deviation, step), len(state.recent)
        if scale > 0:
            scale = math.sqrt(scale) / math.sqrt(state.unit)
            for j in range(x.size):  # entry by entry, so that only this row of the buffer is rounded
                state.recent[step.i % rows, j] = scale * deviation[j]
        if (step.i + 1) % rows == 0:
            self.merge(state)
            state.recent.fill(0.0)

    @abstractmethod
    def merge(self, state: Any) -> None:
        """Take the buffer's rows into the summary."""

    @abstractmethod
    def summary(self, state: Any) -> Summary:
        """What is known of all the rows, the buffer's included."""

    def estimate(self, state: BufferedState, step: Step) -> np.ndarray:
        return self.directions(state, self.summary(state).vectors)

    def report(self, state: BufferedState, step: Step) -> dict[str, Any]:
        """`variances` are the components', and each may be low by `error_bound`, besides its own last digits.

        `converged` is true if that bound proves each component right to 0.1 radians, by the Davis-Kahan theorem.
        It is false if a direction that was lost whole may outweigh a component, and is left out in between.
        The bound holds for these word lengths only, so other formats for the rows get no bound and no verdict.
        """
        values, _, missed = self.summary(state)
        bits, merges = self.word_length(step.N), 1 + step.N // len(state.recent)
        # Entries that share an exponent may each lose half a step at every merge.
        rounding = values[0] * max(1e-13, 4.0 ** (2 - bits) if self.bits is None else merges * 2.0 ** (1 - bits))
        bound, wanted = missed + rounding, values[: self.count]
        *variances, error = self.variances(state, np.append(wanted, bound) * state.unit, step)
        facts = {"variances": variances, "error_bound": error}
        if state.unit == 0:
            return facts | NO_VARIANCE
        matrices = [held for held in self.layout(step.shape, step.N).values() if len(held.shape) == 2]
        if any(held != self.matrix(held.shape, step.N) for held in matrices):
            return {"variances": variances}
        if wanted[-1] <= bound:
            remedy = "raise rows" if missed > rounding else "ask for fewer components, or give it more bits"
            advice = f"component {np.argmax(wanted <= bound) + 1} is too weak to tell from what was lost, so {remedy}"
            return facts | {"converged": False, "advice": advice}
        gaps = -np.diff(np.append(values, 0.0)[: self.count + 1])
        return facts | {"converged": True} if gaps.min() >= 5 * bound else facts
