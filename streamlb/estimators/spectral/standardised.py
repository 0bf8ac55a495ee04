"""What the estimators for NGCA and the GLM share: their requirements, and finding the data's scale."""

import math
from typing import Any

import numpy as np

from ...model import Array, BinaryLabels, Centred, Format, MemoryBoundedAlgorithm, Requirement, Step, White
from ...model.parameters import checked
from ...model.validate import whole
from ...model.vectors import spike_direction, unit
from ..convergence import convergence
from ..parts import SpreadState, so_far, spread_format
from ..precision import BlockFloatAlgorithm, movement
from ..rehearsal import HarmlessOutliers, NotMisled
from ..shapes import require_vectors


def standard_features(k: int, labelled: bool) -> tuple[Requirement, ...]:
    """Centred and white, but for the signal at k = 2, which is a direction of another variance."""
    features = (Centred(labelled=labelled), White(labelled=labelled, spiked=k == 2 and not labelled))
    return (BinaryLabels(), *features) if labelled else features


def moment_requirements(
    algorithm: MemoryBoundedAlgorithm, k: int, labelled: bool, fragile: bool = False
) -> tuple[Requirement, ...]:
    """What an estimator that reads moment k needs. Outliers come first, since whitening would not mend their harm."""
    outliers = HarmlessOutliers(algorithm=algorithm, labelled=labelled, order=k, rewhiten=k > 2)
    misleading = (NotMisled(algorithm=algorithm, order=k, share=0.1, always=fragile),) if k > 2 and not labelled else ()
    return outliers, *standard_features(k, labelled), *misleading


def divisor(spread: float, n: int, d: int, k: int) -> float:
    """What to divide the features by, if n samples of them have this root mean square.

    It is exactly 1 if their mean square is 1 within three standard errors, so that the paper's formulas apply as
    they stand. At k = 2 and d = 2 a signal along v cannot be told from a scale and a signal across v, so the scale
    is taken to be 1.
    """
    slack = math.inf if k == 2 and d == 2 else 3 * math.sqrt(2 / (n * d))
    return 1.0 if spread == 0 or (spread < 1e100 and abs(spread * spread - 1) <= slack) else spread


class StandardisedState(SpreadState):
    u: Array
    total: Array


class StandardisedIteration(BlockFloatAlgorithm):
    """An iteration on samples that are standard normal in all directions but one, up to a common scale.

    The first pass only measures the mean square of the features. If it is 1 within sampling error, the samples are
    taken as they are, as the paper's formulas assume. If not, later passes divide them by its root.
    The features must be centred and white, with no outliers.

    Args:
        k: the order of the first moment that is not Gaussian, from 2 to 20.
    """

    k: int = checked(whole, 2, 20)
    passes: int = checked(whole, 2, default=50)

    labelled = False

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return moment_requirements(self, self.k, self.labelled)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_vectors(self, shape, self.labelled)
        d = shape[0] - self.labelled
        vectors = {"u": self.vector(d, n, per_pass=True), "total": self.vector(d, n)}
        return vectors | {"spread": spread_format(self.word_length(n))}

    def next_iterate(self, state: StandardisedState, step: Step) -> np.ndarray:
        """The iterate that follows from a finished pass, at any length."""
        return np.asarray(state.total)

    def start_pass(self, state: StandardisedState, step: Step) -> None:
        if step.t == 1:
            state.spread = divisor(state.spread, step.N, state.u.size, self.k)
            state.u = unit(step.coins.normals(state.u.size))
        elif step.t > 1:
            state.u = unit(self.next_iterate(state, step))
        state.total = 0

    def estimate(self, state: StandardisedState, step: Step) -> np.ndarray:
        return spike_direction(self.next_iterate(state, so_far(step)), self.k)

    def report(self, state: StandardisedState, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between the last two iterates; the features were divided by `spread`."""
        last = self.next_iterate(state, step)
        facts = convergence(movement(state.u, last), self.word_length(step.N), found=bool(last.any()))
        return facts | {"spread": float(state.spread)}
