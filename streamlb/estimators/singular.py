"""Power iteration for the leading singular vectors of a matricized tensor."""

import math
from typing import Any

import numpy as np

from ..model import Array, Fixed, Format, State, Step
from ..model.parameters import checked
from ..model.validate import whole
from ..model.vectors import signed_factors, unit
from ..problems.rank_one import RankOne
from .convergence import convergence
from .precision import BlockFloatAlgorithm

_SKETCH = Fixed(4, bits=16, limit=8.0, overflow="saturate", per_pass=True, as_whole=True)


def sketch(direction: np.ndarray, step: Step) -> np.ndarray:
    """Gaussian projections. Two directions' sketches differ, in mean square, by the squared distance between them."""
    return np.array([step.shared.child(row).normals(direction.size) @ direction for row in range(_SKETCH.size)])


class SingularState(State):
    iterate: Array
    partial_sum: Array
    sketch: Array


class SingularIteration(BlockFloatAlgorithm):
    """Multiplies by Mat(T)ᵀ in even passes and by Mat(T) in odd ones, where T is a mean over the samples.

    The rows of Mat(T) run over the first k // 2 modes. A subclass adds each sample's product to `partial_sum`.

    The iterate and the sum lie on opposite sides of the matrix, so they cannot show convergence. A sketch of the
    iterate before, in 64 bits, is kept for that.
    """

    passes: int = checked(whole, 2, default=24)

    def tensor_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of T, given that of a sample."""
        return shape

    def halves(self, shape: tuple[int, ...], t: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The modes that pass t contracts, and those that it leaves."""
        modes = self.tensor_shape(shape)
        left, right = modes[: len(modes) // 2], modes[len(modes) // 2 :]
        return (right, left) if t % 2 else (left, right)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        size = max(map(math.prod, self.halves(shape, 0)))
        return {"iterate": self.vector(size, n, per_pass=True), "partial_sum": self.vector(size, n), "sketch": _SKETCH}

    def start_pass(self, state: SingularState, step: Step) -> None:
        contracted, left = map(math.prod, self.halves(step.shape, step.t))
        if step.t == step.T - 1:
            state.sketch = sketch(unit(state.iterate[:left]), step)
        vector = state.partial_sum[:contracted] if state.partial_sum.any() else step.coins.normals(contracted)
        state.iterate = np.pad(unit(vector), (0, state.iterate.size - contracted))
        state.partial_sum = 0

    def estimate(self, state: SingularState, step: Step) -> RankOne:
        """The outer product of the two unit singular vectors."""
        contracted, left = self.halves(step.shape, step.t)
        older = unit(state.iterate[: math.prod(contracted)]).reshape(contracted)
        newer = unit(state.partial_sum[: math.prod(left)]).reshape(left)
        return RankOne(signed_factors([newer, older] if step.t % 2 else [older, newer]))

    def newest(self, state: SingularState, step: Step) -> np.ndarray:
        """The unit vector that this pass has summed."""
        return unit(state.partial_sum[: math.prod(self.halves(step.shape, step.t)[1])])

    def report(self, state: SingularState, step: Step) -> dict[str, Any]:
        """`movement` estimates the squared angle through which the last two passes turned a singular vector."""
        newer = self.newest(state, step)
        moved = float(np.mean((sketch(newer, step) - state.sketch) ** 2))
        return convergence(min(moved, 1.0), self.word_length(step.N), found=bool(newer.any()))
