"""Passes over the likelihood (2.2) of Bandeira, Rigollet and Weed, and expectation-maximisation."""

# mypy: disable-error-code="override"
# The hooks here take a state with more fields than their parents' do.

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from ...model import Array, Float, Format, InputError, Int, Requirement, Step
from ...model._numba.jit import kernel
from ...model.parameters import checked
from ...model.validate import real
from ...problems.mra.orbit import check_support, coordinate_weights, from_coordinates
from ...problems.mra.posterior import score_and_harmonic
from ...problems.mra.series import FAST, frequency, scratch, spectrum
from ..parts import LevelState, UnitState, learn_level, unit_format
from .base import MEAN, UNUSED, KnownNoise
from .bispectrum import add_power, polar
from .places import onto_grid
from .requirements import NoiseLevel

NATS = 18.0
"""Each integral over continuous shifts has a relative error below about exp(-NATS)."""
UNSEEN_SLOWNESS = 1e5
"""Without the information matrix, a flat direction can hide behind steep ones. One this much flatter is assumed."""


@kernel
def _grid_places(point: np.ndarray, support: np.ndarray, d: int, n: int) -> int:
    """How many places the grid has as the point sees it: d, or a multiple if the point repeats itself between them."""
    least = 20 / math.sqrt(n)  # a power that n samples show plainly
    repeats = 0  # how often the point repeats itself: the greatest common divisor of its plain frequencies
    for a in range(point.size // 2):
        if repeats != 1 and point[2 * a] ** 2 + point[2 * a + 1] ** 2 > least:
            repeats = math.gcd(repeats, frequency(support, a))
    return d * repeats // math.gcd(d, repeats) if repeats else d


@kernel(fastmath=FAST)
def _add_score(
    x: np.ndarray,
    support: np.ndarray,
    unit: float,
    order: int,
    n: int,
    point: np.ndarray,
    total: np.ndarray,
    grid: np.ndarray,
    outer: np.ndarray,
) -> float:
    """The loop of `LikelihoodAlgorithm.add_score`."""
    score = scratch(point.size)
    spectrum(x, support, unit, score)
    places = _grid_places(point, support, x.size, n) if grid.size == 2 else 0
    likelihood, harmonic = score_and_harmonic(score, point, support, order, NATS, places)
    if places:
        grid[0] += harmonic.real
        grid[1] += harmonic.imag
    for a in range(score.size):
        total[a] += score[a]
    for a in range(score.size if outer.size else 0):
        row, factor = outer[a * (a + 1) // 2 :], score[a]
        for b in range(a + 1):
            row[b] += factor * score[b]
    return likelihood


class LikelihoodState(LevelState, UnitState):
    point: Array
    total: Array
    """The sum of the scores at `point`."""
    grid: Array
    """The sum that `places` describes."""
    settled: int
    """The number of passes after which the run converged, or 0 until it has."""


class LikelihoodAlgorithm(KnownNoise):
    """The first pass finds a start from moments, and each later one sums the score at the current point.

    Points are Fourier coordinates in units of σ. After convergence the remaining passes do nothing, though they
    count in T; `run.report["passes_used"]` says how many were needed. A run that has not converged warns.

    Args:
        sigma: the noise level.
        support: the positive frequencies that the signal may have; by default all. With p real coordinates, two
            for each frequency, it sets the size of the state.
        tolerance: stop when the squared distance to the maximum, in standard errors, is judged to be below this.
    """

    support: Any = None
    tolerance: float = checked(real, 0, default=0.01)

    _chosen: ClassVar[np.ndarray]
    """`support` as an array, which is empty for all the frequencies."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self).start is not KnownNoise.start:
            raise InputError(f"{type(self).__name__}.start hides the method that begins a run; name it first_point")
        self._set(support=None if self.support is None else check_support(self.support))
        self._set(_chosen=np.array(self.support or (), np.int64))

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return NoiseLevel(sigma=self.sigma), *self.shift_requirements(self.sigma)

    def frequencies(self, d: int) -> np.ndarray:
        """The frequencies that the state holds."""
        return np.arange(1, d // 2 + 1) if self.support is None else np.array(check_support(self.support, d))

    def weights(self, d: int) -> np.ndarray:
        """The number of real coordinates at each of those frequencies: 2, or 1 at d / 2."""
        return np.asarray(coordinate_weights(d)[self.frequencies(d) - 1])

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        d = self.check_shape(shape)
        size = 2 * self.frequencies(d).size
        return {
            "mean": MEAN,
            "unit": unit_format(),
            "point": self.vector(size, n, per_pass=True),
            "total": self.vector(size, n),
            "grid": self.grid_sum(n) if self.shifts == "auto" and d % 2 else UNUSED,
            "settled": Int((), self.passes.bit_length(), signed=False, per_pass=True),
        }

    def start_pass(self, state: LikelihoodState, step: Step) -> None:
        if not state.settled:
            self.clear_sums(state)

    def clear_sums(self, state: LikelihoodState) -> None:
        """Set to zero all that a pass adds to."""
        state.total = state.grid = 0

    def idle(self, state: LikelihoodState, step: Step) -> bool:
        """Whether this pass has nothing left to do."""
        return bool(state.settled)

    def update(self, state: LikelihoodState, x: np.ndarray, step: Step) -> None:
        if step.t == 0:
            learn_level(state, x, step)
            shrink = self.raise_noise_unit(state, x)
            if shrink < 1:
                self.shrink_moments(state, shrink)
        if self.skips(step):
            return
        if step.t == 0:
            self.sum_moments(state, x)
        else:
            self.sum_score(state, x, step)

    def skips(self, step: Step) -> bool:
        """Whether this pass leaves this sample out."""
        return False

    def count(self, step: Step) -> int:
        """The number of samples that this pass uses. The first, which may be cut short, counts those so far."""
        return step.N if step.t else step.i + 1

    def sum_moments(self, state: LikelihoodState, x: np.ndarray) -> None:
        """In the first pass, sum what `first_point` needs."""
        add_power(x, self._chosen, self.noise_unit(state), state.total)

    def shrink_moments(self, state: LikelihoodState, shrink: float) -> None:
        """Bring those sums to a unit that has just risen."""
        state.total *= shrink**2

    def sum_score(self, state: LikelihoodState, x: np.ndarray, step: Step) -> None:
        """In later passes, sum what `improve` needs."""
        self.add_score(state, x, step, state.total[:0])

    def add_score(self, state: LikelihoodState, x: np.ndarray, step: Step, outer: np.ndarray) -> float:
        """Add the score of x to `total` and its shift to `grid`, and return its log-likelihood.

        Unless `outer` is empty, add the lower triangle of score scoreᵀ to it, row by row.
        """
        unit, order = self.noise_unit(state), self.order(x.size)
        return _add_score(x, self._chosen, unit, order, step.N, state.point, state.total, state.grid, outer)

    def powers(self, sums: np.ndarray, step: Step) -> np.ndarray:
        """|c_k|² / σ², kept a standard error away from 0, where the score may vanish."""
        weights, n = self.weights(step.shape[0]), self.count(step)
        return np.asarray(np.maximum(sums[: weights.size] / (n * weights) - 1, 1 / math.sqrt(n)))

    def first_point(self, state: LikelihoodState, step: Step) -> np.ndarray:
        """The first point: moduli from the power spectrum, and random phases."""
        weights = self.weights(step.shape[0])
        phases = np.pi * step.coins.normals(weights.size)
        return polar(np.sqrt(self.powers(state.total, step) * weights), phases, weights).view(float)

    @abstractmethod
    def improve(self, state: LikelihoodState, step: Step) -> None:
        """After a pass of scores, move the point or settle."""

    def end_pass(self, state: LikelihoodState, step: Step) -> None:
        if step.t == 0:
            state.point = self.first_point(state, step)
            state.total, state.settled = 0, int(state.unit == 0)
        elif not state.settled and step.i + 1 == step.N:  # part of a pass cannot be compared with the last
            self.improve(state, step)

    def settle_if_near(self, state: LikelihoodState, slope: np.ndarray, gap: float, step: Step) -> None:
        """Stop if the squared distance `gap` is small, or the mean score is no more than the point's rounding."""
        resolution = np.abs(state.point).max() * max(2.0 ** (2 - self.word_length(step.N)), 1e-13)
        if gap <= self.tolerance or (self.bits is None and np.abs(slope).max() <= resolution):
            state.settled = step.t + 1

    @abstractmethod
    def answer(self, state: LikelihoodState, step: Step) -> np.ndarray:
        """The final point."""

    def estimate(self, state: LikelihoodState, step: Step) -> np.ndarray:
        d, z = step.shape[0], self.answer(state, step).view(complex)
        if state.grid.any():
            places = _grid_places(np.array(state.point), self._chosen, d, step.N)
            z = onto_grid(z, self.frequencies(d), state.grid, places)
        shape = from_coordinates(z, d, self._chosen)
        return np.asarray(state.mean + (self.noise_unit(state) if state.unit else 0.0) * shape)

    def report(self, state: LikelihoodState, step: Step) -> dict[str, Any]:
        """Whether the run `converged`, and `passes_used`, the least T that gives this result."""
        return {"converged": bool(state.settled), "passes_used": int(state.settled or step.T)}


class EMState(LikelihoodState):
    last_move: float


class MRAEM(LikelihoodAlgorithm):
    """EM for the maximum likelihood estimator (2.2): θ ← the mean over the samples of E[R⁻¹Y | Y, θ].

    The state is a point and a sum, about 2 p w bits. At high noise an e-fold of error takes on the order of
    σ^(4s - 4) passes for the hard signals of bandwidth s, so prefer `MRALikelihood` or `MRAQuasiNewton` there.
    See `LikelihoodAlgorithm` for the arguments.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(9), sigma=0.15)
    >>> problem.success(sl.MRAEM(sigma=0.15).run(problem.stream(1000)).estimate)
    True
    """

    passes: int = 500

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return super().layout(shape, n) | {"last_move": Float((), 9, 22, per_pass=True)}

    def improve(self, state: EMState, step: Step) -> None:
        move = state.total / step.N
        size = float(np.linalg.norm(move))
        # Moves shrink geometrically, so what remains is the last one over (1 - rate): small moves prove nothing.
        rate = size / state.last_move if state.last_move else 0.0
        slowness = max(UNSEEN_SLOWNESS, 1 / (1 - rate)) if rate < 1 else 1e2 * UNSEEN_SLOWNESS
        self.settle_if_near(state, move, step.N * size**2 * slowness, step)
        if not state.settled and step.t + 1 < step.T:
            state.point, state.last_move = state.point + move, size

    def answer(self, state: LikelihoodState, step: Step) -> np.ndarray:
        is_last = state.settled or step.t + 1 == step.T  # any earlier move is in the point already
        return np.array(state.point + state.total / step.N if is_last else state.point)
