"""Matricization of a corner of the tensor: a dial between the memory of alternating power and that of matricization."""

import math
from typing import Any

import numpy as np

from ...model import Format, Step
from ...model.data.probes import ReducedProbe, outer
from ...model.parameters import checked
from ...model.validate import whole
from ...model.vectors import signed_factors, unit
from ...problems.rank_one import RankOne
from ..shapes import require_cubical
from ..singular import SingularIteration, SingularState, sketch
from ..summing import ProbeSum


class CornerPower(SingularIteration, ProbeSum):
    """`Matricization` of the first m entries of each mode, whose factors, padded with zeros, start `AlternatingPower`.

    The last 3 k passes are the alternating ones. They keep k - 1 factors in the iterate's bits, and sum the other.
    A dense spike leaves (m / d)^k of its energy in the corner, so for √d ≤ m ≤ d and even k it needs Nλ² of order
    d^k / m^(k/2), in 2 m^(k/2) words. That follows Theorem 2 along the trade-off. Exactly, with M = m^⌈k/2⌉,
    s = (max(M, (k - 1) d) + max(M, d)) w + 86 bits. The estimate is a `RankOne` of k unit vectors.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=32, k=4, snr=1.0, seed=0)
    >>> run = sl.CornerPower(corner=8).run(problem.stream(60_000, matrix_free=True), engine="summed")
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=60000, T=28, s=4566))

    Args:
        corner: m. A larger one than d counts as d.
    """

    passes: int = 28
    corner: int = checked(whole, default=8)

    def tensor_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (min(self.corner, shape[0]),) * len(shape)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        whole("passes", self.passes, 3 * len(shape) + 2)
        fields, d = super().layout(shape, n), shape[0]
        iterate = self.vector(max(fields["iterate"].size, (len(shape) - 1) * d), n, per_pass=True)
        return fields | {"iterate": iterate, "partial_sum": self.vector(max(fields["iterate"].size, d), n)}

    def mode(self, step: Step) -> int | None:
        """The mode whose factor this pass sums, or None while the corner is being read."""
        k = len(step.shape)
        return (step.t - step.T) % k if step.T - step.t <= 3 * k else None

    def others(self, state: SingularState, step: Step) -> list[np.ndarray]:
        """The k - 1 unit factors with which this pass contracts the samples."""
        return [unit(factor) for factor in state.iterate[: sum(step.shape[1:])].reshape(-1, step.shape[0])]

    def factors(self, state: SingularState, step: Step) -> list[np.ndarray]:
        """The k unit factors, as this pass leaves them."""
        d, k = step.shape[0], len(step.shape)
        if (mode := self.mode(step)) is None:
            corner = super().estimate(state, step)
            return [_padded(corner.direction(mode), (d,)) for mode in range(k)]
        others = self.others(state, step)
        return [*others[:mode], unit(state.partial_sum[:d]), *others[mode:]]

    def start_pass(self, state: SingularState, step: Step) -> None:
        if (mode := self.mode(step)) is None:
            super().start_pass(state, step)
            return
        factors = self.factors(state, step._replace(t=step.t - 1))
        replaced = factors.pop(mode)
        state.iterate, state.partial_sum = _padded(np.concatenate(factors), state.iterate.shape), 0
        if step.t == step.T - 1:
            state.sketch = sketch(replaced, step)

    def probe(self, state: SingularState, step: Step) -> ReducedProbe:
        shape, half = step.shape, len(step.shape) // 2
        if (mode := self.mode(step)) is None:
            read, left = self.halves(shape, step.t)
            corner = state.iterate[: math.prod(read)].reshape(read)
            return ReducedProbe(_padded(corner, shape[: len(read)]), step.t % 2 == 0, shape[: len(left)], left)
        items: list[Any] = self.others(state, step)
        items.insert(mode, shape[0])
        vectors, rest = (items[:half], items[half:]) if mode >= half else (items[half:], items[:half])
        return ReducedProbe(outer(vectors), mode >= half, shape[: len(rest)], rest)

    def estimate(self, state: SingularState, step: Step) -> RankOne:
        return RankOne(signed_factors(self.factors(state, step)))

    def newest(self, state: SingularState, step: Step) -> np.ndarray:
        return self.factors(state, step)[-1]


def _padded(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.pad(array, [(0, side - own) for side, own in zip(shape, array.shape, strict=True)])
