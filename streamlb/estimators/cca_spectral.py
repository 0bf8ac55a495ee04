"""The spectral estimator (32) for canonical correlation analysis."""

from typing import Any

import numpy as np

from ..model import Float, Format, InputError, Step
from .precision import binary_unit, check_sums
from .shapes import require_views
from .singular import SingularIteration
from .standardised import OFF_CENTRE


def _leading_product(x: np.ndarray, units: np.ndarray, first: int, last: int, place: int) -> Any:
    """Entry `place` of the outer product of views first to last - 1, each over its unit."""
    product = 1.0
    for view in range(last - 1, first, -1):
        product *= x[view, place % x.shape[1]] / units[view]
        place //= x.shape[1]
    return product * (x[first, place] / units[first]) if last > first else product


class CCASpectral(SingularIteration):
    """The best rank-one fit to the matricized cross-moment tensor (1/N) Σ x₁ ⊗ ... ⊗ x_k, one product a pass.

    The tensor is never formed: a sample costs d^⌈k/2⌉ operations. It needs Nλ² of order d^⌈k/2⌉ and
    s = 2 (d^⌈k/2⌉ + 1) w + 13 k + 46 bits, which attains Theorem 4 for even k. The paper gives (32) for even k only.
    Views may each have any scale. They must have mean zero, and a mean that shows along the iterate is an error.
    The estimate is a `RankOne` of two factors.

    >>> import streamlb as sl
    >>> problem = sl.CCA(d=4, k=4, seed=0)
    >>> problem.success(sl.CCASpectral(passes=12).run(problem.stream(2000)).estimate)
    True
    """

    def tensor_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[1:] * shape[0]

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_views(self, shape)
        return super().layout(shape, n) | {"units": Float(shape[0], 11, 1), "moments": check_sums(2, n)}

    def update(self, state: Any, x: np.ndarray, step: Step) -> None:
        k, d = x.shape
        for view in range(k):
            if state.units[view] == 0:
                state.units[view] = binary_unit(x[view])
                if state.units[view] == 0:
                    return
        # Views `first` to `last` are contracted with the iterate, and `begin` to `end` are added to the sum.
        first, last, begin, end = (k // 2, k - 1, 0, k // 2 - 1) if step.t % 2 else (0, k // 2 - 1, k // 2, k - 1)
        along, row = 0.0, x[last]
        for place in range(d ** (last - first)):
            inner, part = 0.0, state.iterate[place * d : place * d + d]
            for j in range(d):
                inner += part[j] * row[j]
            along += inner / state.units[last] * _leading_product(x, state.units, first, last, place)
        state.moments[0] += along
        state.moments[1] += along * along
        row, scale = x[end], 1 / state.units[end]
        for place in range(d ** (end - begin)):
            weight = along * _leading_product(x, state.units, begin, end, place)
            total = state.partial_sum[place * d : place * d + d]
            for j in range(d):
                total[j] += weight * (scale * row[j])

    def end_pass(self, state: Any, step: Step) -> None:
        total, squares = state.moments
        if total * total > OFF_CENTRE * squares:
            raise InputError(
                f"along the iterate, the views have a mean of {abs(total) / np.sqrt(step.N * squares):.2g} times their "
                "root mean square; CCASpectral needs each view, and each product of fewer than k, to have mean 0, "
                "so subtract the samples' mean"
            )
        state.moments = 0
