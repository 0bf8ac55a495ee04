"""The update of every estimator that only adds up its probe's answers."""

import numpy as np

from ..model import Array, State, Step
from ..model._engine.summed import adds_to
from .precision import BlockFloatAlgorithm


class SumState(State):
    partial_sum: Array


class ProbeSum(BlockFloatAlgorithm):
    """Adds each sample's contraction to the front of the field `partial_sum`. The other hooks do all the rest.

    A subclass that keeps this `update` can run with `engine="summed"`.
    """

    @adds_to("partial_sum")
    def update(self, state: SumState, x: np.ndarray, step: Step) -> None:
        state.partial_sum[: x.size] += x
