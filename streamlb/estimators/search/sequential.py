"""A search over the 1-sparse prior that drops each candidate as soon as the evidence turns against it."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...model import (
    Array,
    Format,
    IndexProbe,
    InputError,
    Int,
    MemoryBoundedAlgorithm,
    RandomOrder,
    Requirement,
    Source,
    State,
    Step,
)
from ...model.parameters import checked
from ...model.validate import real, whole
from ...problems.rank_one import RankOne
from ..shapes import require_shape, require_tensors
from .block_scan import basis_tensor

_PATIENCE = 0.5
"""A candidate is dropped when its log likelihood ratio falls below minus this."""
_COARSEST = 1.5
"""The largest step of a counter, in standard deviations of one sample's evidence. Past it, rounding is biased."""
_CHANCE = 0.05


class SpikeInUnitNoise(Requirement):
    """The entries vary about as noise of variance 1 does, and a spike that stands out has the sign of `snr`."""

    snr: float

    def check(self, source: Source) -> None:
        from scipy.special import chdtri, ndtri

        origin, (sums, squares) = source[0], np.zeros((2, *source.sample_shape))
        for block in source.blocks():
            deviations = np.clip(block / 2 - origin / 2, -1e100, 1e100) * 2
            sums, squares = sums + deviations.sum(axis=0), squares + (deviations**2).sum(axis=0)
        scatter, freedom = squares - sums**2 / source.n, source.n - 1
        for total, terms in (scatter.sum(), freedom * scatter.size), (scatter.max(), freedom):
            if terms and total > 1.1 * chdtri(terms, 1e-5 / scatter.size):
                raise InputError(
                    f"the entries have standard deviations of up to {math.sqrt(scatter.max() / freedom):.3g}, "
                    "and this estimator weighs evidence against noise of 1; divide each entry by its own"
                )
        if freedom and 0 < 4 * scatter.max() < chdtri(freedom, 1 - 1e-5):
            raise InputError(
                f"no entry has a standard deviation above {math.sqrt(scatter.max() / freedom):.3g}, and this estimator "
                "weighs evidence against noise of 1; divide the samples and snr by the noise's standard deviation"
            )
        means = origin + sums / source.n
        spike = means.flat[np.abs(means).argmax()]
        if spike * self.snr < 0 and abs(spike) * math.sqrt(source.n) > -ndtri(1e-5 / means.size):
            raise InputError(f"the strongest entry has a mean of {spike:.3g}, and snr={self.snr}; give snr that sign")


class SequentialState(State):
    """Each field has an entry for each slot."""

    counters: Array
    """The log likelihood ratio of the slot's candidate, in steps up from the point at which it is dropped."""
    turns: Array
    """Slot b of B is testing entry b + B * turns[b]."""


class _Lattice(NamedTuple):
    """The values of a counter."""

    step: float
    """In nats."""
    start: int
    top: int


class SequentialScan(MemoryBoundedAlgorithm):
    """The spike's entry, for asymmetric Tensor PCA with the 1-sparse prior, by B sequential tests side by side.

    Each slot goes round its own share of the C entries. It adds λx - λ²/2 to a counter for each sample, which is the
    log likelihood ratio of the spike being at its entry x, and moves on when that falls below -1/2. A wrong entry holds
    a slot for only about 1/λ² samples, where `BlockScan` spends ln C times that. The highest counter wins.

    It needs N λ² of about 1.7 C / B + 2 ln B, T = 1 whatever `passes` says, and s = B (w + ⌈log2(C / B)⌉) bits. The
    estimate is a `RankOne` of basis vectors.

    >>> import streamlb as sl
    >>> problem = sl.AsymmetricTensorPCA(d=8, k=4, snr=0.5, prior="sparse", seed=0)
    >>> run = sl.SequentialScan(snr=0.5, slots=128).run(problem.stream(2000, matrix_free=True))
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=2000, T=1, s=1280))

    Args:
        snr: λ, the spike's entry in noise of variance 1. It is negative for a negative spike. An entry below half
            of it is missed.
        slots: B. The default is ⌈C / 64⌉, or 4,096 if that is less.
        bits: w, the bits in a counter. The default is enough to hold evidence that rules out chance.
    """

    snr: float = checked(real, -1e100, 1e100)
    slots: int | None = checked(whole, 1, 2**62, default=None)
    bits: int | None = checked(whole, 2, 52, default=None)

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return SpikeInUnitNoise(snr=self.snr), RandomOrder()

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.snr) < 1e-9:
            raise InputError(f"snr={self.snr!r} is not allowed; give the spike's entry, of a size of at least 1e-9")

    def count_passes(self, shape: tuple[int, ...], n: int) -> int:
        return 1

    def _lattice(self, slots: int, n: int) -> _Lattice:
        """It reaches evidence that no wrong entry is likely to, unless `bits` are too few. It is compiled."""
        span = _PATIENCE + math.log(2 * slots / _CHANCE * (1 + n * self.snr**2 / 2))
        coarsest = _COARSEST * abs(self.snr)
        top = 2 ** (max(3, math.ceil(math.log2(span / coarsest + 1))) if self.bits is None else self.bits) - 1
        step = min(span / top, coarsest)
        return _Lattice(step, min(int(_PATIENCE / step), top // 2), top)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_tensors(self, shape)
        count = math.prod(shape)
        require_shape(self, shape, count <= 2**62, "at most 2^62 entries")
        slots = min(self.slots or min(-(-count // 64), 4096), count)
        bits, turn_bits = self._lattice(slots, n).top.bit_length(), max(1, ((count - 1) // slots).bit_length())
        return {"counters": Int(slots, bits, signed=False), "turns": Int(slots, turn_bits, signed=False)}

    def start_pass(self, state: SequentialState, step: Step) -> None:
        state.counters = self._lattice(state.counters.size, step.N).start

    def probe(self, state: SequentialState, step: Step) -> IndexProbe:
        return IndexProbe(np.arange(state.turns.size) + state.turns.size * state.turns)

    def update(self, state: SequentialState, x: np.ndarray, step: Step) -> None:
        slots, count = x.size, math.prod(step.shape)
        lattice = self._lattice(slots, step.N)
        gain = self.snr / lattice.step
        for b in range(slots):
            # The sample's own noise makes rounding to the nearest step unbiased.
            counter = state.counters[b] + np.rint(gain * (x[b] - self.snr / 2))
            if counter < 0:
                turn = state.turns[b] + 1
                state.counters[b], state.turns[b] = lattice.start, turn if b + slots * turn < count else 0
            else:
                state.counters[b] = int(min(counter, lattice.top))

    def estimate(self, state: SequentialState, step: Step) -> RankOne:
        best = int(state.counters.argmax())
        return basis_tensor(best + state.turns.size * int(state.turns[best]), step.shape)

    def report(self, state: SequentialState, step: Step) -> dict[str, Any]:
        """`chance` is about how often noise alone would leave any counter as high. Below 0.05, it converged."""
        slots = state.counters.size
        lattice = self._lattice(slots, step.N)
        nats = (int(state.counters.max()) - lattice.start) * lattice.step / (1 + (lattice.step / self.snr) ** 2 / 12)
        chance = min(1.0, 2 * slots * math.exp(-nats))
        if chance < _CHANCE:
            return {"chance": chance, "converged": True}
        advice = "no entry gained more evidence than chance allows, so raise N, slots or bits, and check snr"
        return {"chance": chance, "converged": False, "advice": advice}
