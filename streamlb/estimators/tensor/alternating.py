"""Alternating power iteration for asymmetric tensors."""

from typing import Any

import numpy as np

from ...model import Array, Format, InputError, State, Step
from ...model.data.probes import ModeProbe
from ...model.vectors import signed_factors, unit
from ...problems.rank_one import RankOne
from ..convergence import MOVEMENT, convergence
from ..precision import movement
from ..shapes import require_tensors
from ..summing import ProbeSum


class AlternatingState(State):
    factors: Array
    """The k factors, end to end."""
    partial_sum: Array
    movement: float


class AlternatingPower(ProbeSum):
    """Pass t replaces factor t mod k by the mean tensor's contraction with all the others, from a random start.

    This is alternating least squares for a rank-one fit. It keeps s = (k + 1) d w + 38 bits, so by Theorem 2 it
    cannot do with fewer than about d^(k-1) samples in few passes, and Nλ² of that order is what it needs.
    The estimate is a `RankOne` of k unit vectors.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=10, k=3, snr=1.0, seed=0)
    >>> problem.success(sl.AlternatingPower().run(problem.stream(2000, matrix_free=True)).estimate)
    True
    """

    passes: int = 24

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_tensors(self, shape)
        if self.passes < len(shape):
            raise InputError(f"passes={self.passes} would not reach all {len(shape)} modes; give at least {len(shape)}")
        factors = self.vector(sum(shape), n, per_pass=True)
        return {"factors": factors, "partial_sum": self.vector(max(shape), n), "movement": MOVEMENT}

    def split(self, joined: np.ndarray, step: Step) -> list[np.ndarray]:
        """The k factors, as unit vectors."""
        return [unit(factor) for factor in np.split(joined, np.cumsum(step.shape[:-1]))]

    def start_pass(self, state: AlternatingState, step: Step) -> None:
        if step.t == 0:
            state.factors = np.concatenate(self.split(step.coins.normals(state.factors.size), step))

    def probe(self, state: AlternatingState, step: Step) -> ModeProbe:
        return ModeProbe(self.split(state.factors, step), step.t % len(step.shape))

    def end_pass(self, state: AlternatingState, step: Step) -> None:
        mode = step.t % len(step.shape)
        first, side = sum(step.shape[:mode]), step.shape[mode]
        factor = unit(state.partial_sum[:side])
        if step.t >= step.T - len(step.shape):
            state.movement = max(state.movement, movement(state.factors[first : first + side], factor))
        state.factors[first : first + side] = factor
        state.partial_sum = 0

    def estimate(self, state: AlternatingState, step: Step) -> RankOne:
        return RankOne(signed_factors(self.split(state.factors, step)))

    def report(self, state: AlternatingState, step: Step) -> dict[str, Any]:
        """`movement` is the largest squared sine by which a factor turned in the last k passes."""
        found = all(factor.any() for factor in self.split(state.factors, step))
        return convergence(float(state.movement), self.word_length(step.N), found)
