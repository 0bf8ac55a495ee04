"""What the moment iterations for NGCA and the GLM share: a first pass that finds the data's scale."""

import math
from typing import Any

import numpy as np

from ..model import Float, Format, Step
from ..model.validate import whole
from ..model.vectors import unit
from .precision import BlockFloatAlgorithm, binary_unit, movement


class StandardisedIteration(BlockFloatAlgorithm):
    """An iteration on samples that are standard normal in all directions but one, up to a common scale.

    The first pass only measures the mean square of the features. If it is 1 within sampling error, the samples are
    taken as they are, as the paper's formulas assume. If not, later passes divide them by its root.
    The features must be centred and uncorrelated.

    Args:
        k: the order of the first moment that is not Gaussian, from 2 to 20.
    """

    k: int
    passes: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(k=whole("k", self.k, 2, 20), passes=whole("passes", self.passes, 2))

    def fields(self, d: int, n: int) -> dict[str, Format]:
        """The layout for d features."""
        vectors = {"u": self.numbers(d, n, per_pass=True), "total": self.numbers(d, n)}
        return vectors | {"scale": Float((), 11, max(12, self.word_length(n))), "unit": Float((), 11, 1)}

    def measure(self, state: Any, x: np.ndarray) -> None:
        """In the first pass, `scale` sums the features' squares, in units of `unit` squared."""
        if state.unit == 0:
            state.unit = binary_unit(x)
        if state.unit > 0:
            square, inverse = 0.0, 1 / state.unit
            for j in range(x.size):
                square += (inverse * x[j]) ** 2
            state.scale += square

    def multiplier(self, state: Any, step: Step) -> float:
        """What later passes multiply the features by. They keep it in `scale`."""
        d = state.u.size
        spread = math.sqrt(state.scale / (step.N * d)) * state.unit
        # At k = 2 the signal itself moves the mean square, and in two dimensions it cannot be told from a scale.
        slack = 6 * math.sqrt(2 / (step.N * d)) + (self.k == 2) * (1 / d if d > 2 else math.inf)
        return 1.0 if spread == 0 or (spread < 1e100 and abs(spread * spread - 1) <= slack) else 1 / spread

    def next_iterate(self, state: Any, step: Step) -> np.ndarray:
        """The iterate that follows from a finished pass, at any length."""
        return np.asarray(state.total)

    def start_pass(self, state: Any, step: Step) -> None:
        if step.t == 1:
            state.scale = self.multiplier(state, step)
        if step.t > 0:
            state.u = unit(step.coins.normals(state.u.size) if step.t == 1 else self.next_iterate(state, step))
            state.total = 0

    def estimate(self, state: Any, step: Step) -> np.ndarray:
        return unit(self.next_iterate(state, step))

    def report(self, state: Any, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between the last two iterates; the features were divided by `spread`."""
        return {"movement": movement(state.u, self.next_iterate(state, step)), "spread": 1 / float(state.scale)}
