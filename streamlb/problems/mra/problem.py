"""The multi-reference alignment model (2.1) of Bandeira, Rigollet and Weed."""

import math
from typing import Any, ClassVar

import numpy as np

from ...model._numba.jit import kernel
from ...model.coins import root_key
from ...model.data.streams import Stream
from ...model.parameters import checked
from ...model.validate import real
from ..gaussian import normals, uniform
from ..problem import Problem
from ..score import overlap
from .orbit import Shifts, align, as_signal, coordinates, group_order, orbit_distance
from .series import FAST, circle, on_grid, padded, scratch


class MRA(Problem):
    """Samples Y = R θ + σ ξ, where R is a uniformly random cyclic shift and ξ is standard normal.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=[0, 1, 3, 1, 0], sigma=0.5, seed=0)
    >>> problem.stream(100)[:3].shape, round(problem.distance([3, 1, 0, 0, 1]), 9)
    ((3, 5), 0.0)

    Args:
        signal: θ, a real vector of length 2 to 4096. The paper has ‖θ‖ <= 1; here it may have any norm.
        sigma: σ, the standard deviation of the noise in each entry.
        shifts: "continuous", the paper's group, for odd lengths; or "discrete", by whole places, for any length.
        tolerance: `success` asks for a `relative_error` of at most this.
    """

    signal: Any
    sigma: float = checked(real, 0, above=True)
    shifts: Shifts = "continuous"
    tolerance: float = checked(real, 0, above=True, default=0.1)

    family: ClassVar[str] = "mra"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(signal=tuple(as_signal("signal", self.signal).tolist()))
        group_order(self.d, self.shifts)

    @property
    def d(self) -> int:
        """The signal's length."""
        return len(self.signal)

    def plant(self, rng: np.random.Generator) -> np.ndarray:
        return np.array(self.signal)

    def _dense_stream(self, n: int) -> Stream:
        return ShiftedStream(self, n)

    def align(self, estimate: Any) -> np.ndarray:
        """The shift of the estimate that is nearest to the truth."""
        return align(as_signal("the estimate", estimate, self.d), self.truth, self.shifts)

    def distance(self, estimate: Any) -> float:
        """ρ: the least distance from the truth to a shift of the estimate."""
        return orbit_distance(self.truth, as_signal("the estimate", estimate, self.d), self.shifts)

    def relative_error(self, estimate: Any) -> float:
        """ρ over the norm of the truth less its mean, so that an offset does not flatter an estimate."""
        distance, size = self.distance(estimate), math.hypot(*np.abs(coordinates(self.truth)))
        return distance / size if size else math.inf if distance else 0.0

    def overlap(self, estimate: Any) -> float:
        """The squared cosine between the truth and the aligned estimate, each less its mean."""
        aligned = self.align(estimate)
        return overlap(self.truth - self.truth.mean(), aligned - aligned.mean())

    def success(self, estimate: Any) -> bool:
        """Whether the relative error is at most `tolerance`."""
        return self.relative_error(estimate) <= self.tolerance


@kernel(fastmath=FAST)
def _add_rolled(key: np.uint64, start: int, twice: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        row, rolled = out[i], twice[int(uniform(key, start + i) * out.shape[1]) :]
        for j in range(row.size):
            row[j] += rolled[j]


@kernel(fastmath=FAST)
def _add_turned(key: np.uint64, start: int, terms: np.ndarray, out: np.ndarray) -> None:
    d, count = out.shape[1], terms.size
    width = padded(count)
    room = scratch(7 * width + d)
    cosines, sines, real, imag = room[:width], room[width : 2 * width], room[2 * width :], room[3 * width :]
    work, shifted = room[4 * width :], room[7 * width :]
    circle(2 * math.pi / d, cosines, sines)
    for i in range(len(out)):
        circle(2 * math.pi * uniform(key, start + i), real[:width], imag[:width])
        for k in range(count):
            term = terms[k] * complex(real[k], imag[k])
            real[k], imag[k] = term.real, term.imag
        on_grid(real[:count], imag[:count], cosines, sines, work, shifted)
        for j in range(d):
            out[i, j] += shifted[j]


class ShiftedStream(Stream):
    """Sample i's shift and noise are pure functions of the seed and i."""

    def __init__(self, problem: MRA, n: int) -> None:
        super().__init__(n, (problem.d,))
        signal = problem.truth
        self._noise, self._shift = root_key(problem.seed, "samples"), root_key(problem.seed, "shifts")
        self.sigma = problem.sigma
        self._sigma, self._discrete = np.array([problem.sigma]), problem.shifts == "discrete"
        self._twice, self._level = np.tile(signal, 2), np.full(problem.d, signal.mean())
        self._terms = np.append(0, coordinates(signal) * math.sqrt(2 / problem.d))

    def block(self, start: int, stop: int) -> np.ndarray:
        if self._discrete:
            out = normals(self._noise, start, stop, self._level.size, weights=self._sigma)
            _add_rolled(self._shift, start, self._twice, out)
        else:
            out = normals(self._noise, start, stop, self._level.size, weights=self._sigma, mean=self._level)
            _add_turned(self._shift, start, self._terms, out)
        return out
