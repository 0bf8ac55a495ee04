"""One pass in a few bits an entry: descents whose whole state is saturating counters."""

import math
from typing import Any, ClassVar

import numpy as np

from ...model import (
    Array,
    Format,
    GradientProbe,
    InputError,
    Int,
    LaplacianProbe,
    MemoryBoundedAlgorithm,
    ModeProbe,
    RandomOrder,
    Requirement,
    State,
    Step,
)
from ...model.parameters import checked
from ...model.validate import real, whole
from ...model.vectors import length, signed_factors, spike_direction, unit
from ...problems.rank_one import RankOne
from ...problems.tensor.fresh import laplacian_spreads
from ..parts import progress
from ..shapes import require_cubical, require_shape
from .symmetry import SpikeOfSign, SymmetricMean


class CounterState(State):
    counters: Array
    """The direction u is these plus 1/2, so its levels are symmetric and it is never zero."""


class Counters(MemoryBoundedAlgorithm):
    """Keeps directions as saturating counters, which each sample moves by about `rate` / √N of their range.

    The samples' own noise dithers the rounding, and only the direction of an answer is used, so their scale may be any.
    No bits are spent on evidence, so a run does not say whether it has converged.

    Args:
        bits: w, the bits in a counter. The default is ⌈log2 N / 2⌉, and at least 6.
        rate: scales every step.
    """

    passes: int = checked(whole, 1, 1, default=1)
    bits: int | None = checked(whole, 3, 52, default=None)
    rate: float = checked(real, 0, above=True, default=1.0)

    def word_length(self, n: int) -> int:
        """w."""
        return max(6, math.ceil(math.log2(n) / 2)) if self.bits is None else self.bits

    def start_pass(self, state: CounterState, step: Step) -> None:
        quarter = 2 ** (self.word_length(step.N) - 3)
        state.counters = np.where(step.coins.normals(state.counters.shape) > 0, quarter, -1 - quarter)

    def move(self, counters: np.ndarray, g: np.ndarray, size: float, step: Step) -> None:
        """Add the part of g across u, scaled to a root mean square of `size` · rate / √N times the highest count.

        That is kept above half a count, or the rounding could swallow every step.
        """
        u, top = counters + 0.5, 1 << (self.word_length(step.N) - 1)
        across = g - (g @ u) / (u @ u) * u
        if (norm := length(across)) > 0:
            gain = max(0.51, size * self.rate / math.sqrt(step.N) * top) * math.sqrt(u.size) / norm
            counters[:] = np.minimum(np.maximum(counters + np.rint(gain * across), -top), top - 1)


class CounterDescent(Counters):
    """u ← clip(u + η (1 - q) (g₂ + b g_k)), across u, for symmetric Tensor PCA of even order k ≥ 4 in one pass.

    At the unit vector along u, g₂ is `LaplacianProbe`'s answer over its variance a², and g_k is k times
    `GradientProbe`'s, less g₂. Their noises are independent, and with b = max(0, q^(k/2-1) - 1 / (k a²)) their sum is
    the likelihood's gradient at the overlap q. The q that a sample uses is the one that the run should have reached by
    then, on its way to 2.4 / d^(1/3) at the end. The rule and its constants are ours, and were tuned at k = 4.

    It needs Nλ² of order d^(k/2) ln d, which at k = 4 is 0.34 d² for d = 64, and s = d w bits.
    The estimate is a unit vector.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=64, k=4, snr=1.0, seed=0)
    >>> run = sl.CounterDescent(snr=1.0, bits=6).run(problem.stream(4000, matrix_free=True))
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=4000, T=1, s=384))

    Args:
        snr: λ, in standard deviations of the noise, and negative for a negative spike. Its size only times q.
    """

    snr: float = checked(real, -1e100, 1e100, default=1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.snr == 0:
            raise InputError("snr=0 is not allowed; give the spike's strength, with its sign")

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return SymmetricMean(), RandomOrder(), SpikeOfSign(snr=self.snr)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        require_shape(self, shape, len(shape) % 2 == 0 and len(shape) > 2, "k = 4, 6, ...; otherwise use SmoothedSGD")
        return {"counters": Int(shape[0], self.word_length(n))}

    def probe(self, state: CounterState, step: Step) -> tuple[LaplacianProbe, GradientProbe]:
        u = state.counters + 0.5
        return LaplacianProbe(u), GradientProbe(u)

    def expected_overlap(self, variance: float, step: Step) -> float:
        """q, which solves q' = (λ² ln d / 12 d) (q / a² + k q^(k-1)). With samples to spare, it is slowed to fit."""
        d, k = step.shape[0], len(step.shape)
        share, last = 1 / (k * variance), min(0.6, 2.4 / d ** (1 / 3))
        e_folds = (k - 2) * step.N * self.snr**2 * math.log(d) / (12 * d * variance)
        e_folds = min(e_folds, math.log(1 + share * float(d) ** (k - 2)))  # those from a random start
        growth = math.exp(e_folds * (1 - progress(step)))
        return float((share / ((1 + share / last ** (k - 2)) * growth - 1)) ** (1 / (k - 2)))

    def update(self, state: CounterState, x: np.ndarray, step: Step) -> None:
        d, k, variance = step.shape[0], len(step.shape), laplacian_spreads(step.shape[0], len(step.shape))[0] ** 2
        q, norm = self.expected_overlap(variance, step), length(state.counters + 0.5)
        b = max(0.0, q ** (k // 2 - 1) - 1 / (k * variance))
        g = math.copysign(1, self.snr) * ((1 - b) / (variance * norm) * x[:d] + b * k / norm ** (k - 1) * x[d:])
        spread = math.sqrt(1 + b * b * (k * variance - 1))  # of g, over that of g₂
        self.move(state.counters, g, 1.3 * (1 - q) * spread, step)

    def estimate(self, state: CounterState, step: Step) -> np.ndarray:
        return spike_direction(state.counters + 0.5, len(step.shape))


class AlternatingCounters(Counters):
    """u_m ← clip(u_m + η X{the other modes' vectors}), across u_m, for every mode m at each sample.

    This is online descent on the likelihood of asymmetric Tensor PCA, in one pass, for modes of one length d.
    It is told nothing. It needs Nλ² of order d^(k-1), and s = k d w bits.
    The estimate is a `RankOne` of k unit vectors.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=8, k=4, snr=1.0, seed=0)
    >>> run = sl.AlternatingCounters(bits=6).run(problem.stream(4000, matrix_free=True))
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=4000, T=1, s=192))
    """

    requires: ClassVar[Any] = (RandomOrder(),)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        return {"counters": Int((len(shape), shape[0]), self.word_length(n))}

    def probe(self, state: CounterState, step: Step) -> list[ModeProbe]:
        vectors = state.counters + 0.5
        return [ModeProbe(vectors, mode) for mode in range(len(vectors))]

    def update(self, state: CounterState, x: np.ndarray, step: Step) -> None:
        for mode, answer in enumerate(x.reshape(state.counters.shape)):
            self.move(state.counters[mode], answer, 2.25, step)

    def estimate(self, state: CounterState, step: Step) -> RankOne:
        return RankOne(signed_factors([unit(factor) for factor in state.counters + 0.5]))
