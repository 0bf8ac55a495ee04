"""The spectral estimator (32) for canonical correlation analysis."""

import numpy as np

from ...model import Array, Centred, Format, Requirement, Step, UncorrelatedViews, White
from ..parts import largest, raised, unit_format
from ..rehearsal import HarmlessOutliers
from ..shapes import require_views
from ..tensor.matricization import SingularIteration, SingularState


def _outer(views: np.ndarray) -> np.ndarray:
    """The flattened outer product of the rows."""
    product = views[0]
    for m in range(1, len(views)):
        product = (product[:, None] * views[m]).reshape(-1)
    return product


class CCAState(SingularState):
    units: Array
    """A unit for each view, as in `UnitState`."""


class CCASpectral(SingularIteration):
    """The best rank-one fit to the matricized cross-moment tensor (1/N) Σ x₁ ⊗ ... ⊗ x_k, one product a pass.

    The tensor is never formed: a sample costs d^⌈k/2⌉ operations. It needs Nλ² of order d^⌈k/2⌉ and
    s = 2 d^⌈k/2⌉ w + 13 k + 86 bits, which attains Theorem 4 for even k. The paper gives (32) for even k only.
    Each view must be centred and white, at a scale of its own. On two views that `whiten` has prepared, it is
    classical canonical correlation analysis. The estimate is a `RankOne` of two factors.

    >>> import streamlb as sl
    >>> problem = sl.CCA(d=4, k=4, seed=0)
    >>> problem.success(sl.CCASpectral().run(problem.stream(2000)).estimate)
    True
    """

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return HarmlessOutliers(algorithm=self), Centred(), White(), UncorrelatedViews()

    def tensor_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[1:] * shape[0]

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_views(self, shape)
        return super().layout(shape, n) | {"units": unit_format(shape[0])}

    def update(self, state: CCAState, x: np.ndarray, step: Step) -> None:
        if step.t == 0:
            self.learn_units(state, x)
        if state.units.min() == 0:  # a view has been zero so far, and so is every product
            return
        views, half = x * (1 / state.units)[:, None], len(x) // 2
        read, left = (views[half:], views[:half]) if step.t % 2 else (views[:half], views[half:])
        along = state.iterate[: x.shape[1] ** len(read)] @ _outer(read)
        state.partial_sum[: x.shape[1] ** len(left)] += along * _outer(left)

    def learn_units(self, state: CCAState, x: np.ndarray) -> None:
        """Raise each view's unit to the largest entry so far, and keep the sum in step with them."""
        for view in range(len(x)):
            state.units[view], shrink = raised(state.units[view], largest(x[view]))
            if shrink < 1:
                state.partial_sum *= shrink
