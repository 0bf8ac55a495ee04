"""The signal classes of Assumption 1 and the hard pairs of Proposition 7. The paper's s is `bandwidth`."""

import math
from typing import Any

import numpy as np

from ...model.coins import root_key
from ...model.validate import real, whole
from .orbit import MAX_LENGTH, as_signal, check_support, coordinate_weights, coordinates, from_coordinates


def fourier_support(signal: Any) -> tuple[int, ...]:
    """psupp: the positive frequencies whose coefficients are more than the round-off in the signal's entries."""
    signal = as_signal("signal", signal)
    roundoff = 16 * np.finfo(float).eps * math.sqrt(signal.size) * np.abs(signal).max()
    return tuple(int(k) + 1 for k in np.flatnonzero(np.abs(coordinates(signal)) > roundoff))


def in_signal_class(signal: Any, bandwidth: int, c: float) -> bool:
    """Whether a signal lies in T_s of Theorem 1: no frequency above s, and each nonzero |c_k| in [1/c, c]."""
    signal, c = as_signal("signal", signal), real("c", c, 1, above=True) * (1 + 1e-12)
    bandwidth, moduli = whole("bandwidth", bandwidth), np.abs(np.fft.rfft(signal, norm="ortho"))
    return all(k <= bandwidth and 1 / c <= moduli[k] <= c for k in fourier_support(signal))


def random_signal(d: int, support: Any = None, *, spread: float = 2.0, seed: int = 0) -> np.ndarray:
    """A mean-free unit vector that meets Assumption 1, with uniform phases.

    Args:
        support: its frequencies, by default all. `range(1, s + 1)` gives a generic member of T_s.
        spread: the nonzero |c_k| are log-uniform, within this factor of each other.

    >>> fourier_support(random_signal(21, support=[2, 3, 7]))
    (2, 3, 7)
    """
    d, rng = whole("d", d, 2, MAX_LENGTH), np.random.default_rng(root_key(seed, "signal"))
    chosen = np.array(check_support(range(1, d // 2 + 1) if support is None else support, d))
    phases = np.exp(2j * np.pi * rng.random(chosen.size))
    phases = np.where(2 * chosen == d, np.sign(phases.real), phases)
    z = real("spread", spread, 1, 1e12) ** rng.random(chosen.size) * np.sqrt(coordinate_weights(d)[chosen - 1]) * phases
    return from_coordinates(z / np.linalg.norm(z), d, chosen)


def hard_pair(d: int, bandwidth: int, delta: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Two unit vectors whose moments agree below order 2s - 1 (Proposition 7).

    The first has c_{s-1} = c_s = 1/2 and nothing else. The second has c_s turned by the angle `delta`, by default
    π / (2(s - 1)); 2π / (s - 1) would return to the first one's orbit. With discrete shifts the moments agree only
    if d > s(2s - 2).

    >>> import streamlb as sl
    >>> round(sl.orbit_distance(*sl.hard_pair(d=11, bandwidth=2)), 6)
    0.489722
    """
    s = whole("bandwidth", bandwidth, 2)
    d = whole("d", d, 2 * s + 1, MAX_LENGTH)
    turn = np.exp(1j * (math.pi / (2 * s - 2) if delta is None else real("delta", delta)))
    first, second = (from_coordinates(np.array([1, z]) * math.sqrt(0.5), d, np.array([s - 1, s])) for z in (1, turn))
    return first, second
