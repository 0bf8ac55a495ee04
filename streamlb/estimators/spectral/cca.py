"""The spectral estimator (32) for canonical correlation analysis."""

import numpy as np

from ...model import Array, Centred, Format, Requirement, Step, UncorrelatedViews, White
from ..parts import largest, raised, unit_format
from ..rehearsal import HarmlessOutliers
from ..shapes import require_views
from ..singular import SingularIteration, SingularState


def _product(views: np.ndarray, units: np.ndarray, place: int) -> float:
    """Entry `place` of the flattened outer product of these views, each over its unit."""
    product, d = 1.0, views.shape[1]
    for view in range(len(views) - 1, 0, -1):
        product *= views[view, place % d] / units[view]
        place //= d
    return product * (views[0, place] / units[0]) if len(views) else product


def _contract(vector: np.ndarray, views: np.ndarray, units: np.ndarray) -> float:
    """⟨vector, x₁ ⊗ ... ⊗ x_m⟩ for these m views, each over its unit."""
    (m, d), total = views.shape, 0.0
    last = views[m - 1]
    for place in range(d ** (m - 1)):
        inner = vector[place * d : place * d + d] @ last
        total += inner / units[m - 1] * _product(views[: m - 1], units, place)
    return total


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
        half = len(x) // 2
        if step.t % 2:
            along = _contract(state.iterate, x[half:], state.units[half:])
            self.add_product(state, along, x[:half], state.units[:half])
        else:
            along = _contract(state.iterate, x[:half], state.units[:half])
            self.add_product(state, along, x[half:], state.units[half:])

    def learn_units(self, state: CCAState, x: np.ndarray) -> None:
        """Raise each view's unit to the largest entry so far, and keep the sum in step with them."""
        for view in range(len(x)):
            state.units[view], shrink = raised(state.units[view], largest(x[view]))
            if shrink < 1:
                state.partial_sum *= shrink

    def add_product(self, state: CCAState, weight: float, views: np.ndarray, units: np.ndarray) -> None:
        """Add weight · x₁ ⊗ ... ⊗ x_m to the sum, for these m views, each over its unit."""
        m, d = views.shape
        last, scale = views[m - 1], 1 / units[m - 1]
        for place in range(d ** (m - 1)):
            factor = weight * _product(views[: m - 1], units, place)
            state.partial_sum[place * d : place * d + d] += factor * (scale * last)
