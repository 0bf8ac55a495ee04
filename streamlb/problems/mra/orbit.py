"""Signals, their Fourier coordinates, and the distance between their orbits."""

import math
from typing import Any, Literal

import numpy as np

from ...model._numba.jit import kernel
from ...model.errors import InputError
from ...model.validate import one_of, real, whole
from .series import EVERY, FAST, circle, correlate, derivatives, greatest_bend, on_grid, padded, scratch

Shifts = Literal["continuous", "discrete"]
MAX_LENGTH = 4096


def check_sigma(sigma: Any) -> float:
    """Return the noise level as a positive float."""
    return real("sigma", sigma, 0, above=True)


def group_order(d: int, shifts: Shifts) -> int:
    """The number of shifts of a signal of length d, or 0 for the whole circle."""
    if one_of("shifts", shifts, ("continuous", "discrete")) == "continuous" and d % 2 == 0:
        raise InputError(
            f"the length d={d} is even, and continuous shifts need an odd one, since a real signal's frequency d/2 "
            'cannot be shifted by a fraction; use shifts="discrete", or an odd length'
        )
    return d if shifts == "discrete" else 0


def as_signal(name: str, values: Any, length: int | None = None) -> np.ndarray:
    """A read-only float64 copy of a real, finite vector."""
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.asarray(values, object)
    if array.dtype.kind not in "biuf" or np.ma.is_masked(values) or not np.isfinite(array).all():
        raise InputError(f"{name} has type {array.dtype} or a missing entry; it must hold finite real numbers")
    if array.ndim != 1 or not 2 <= array.size <= MAX_LENGTH or length not in (None, array.size):
        raise InputError(f"{name} has shape {array.shape}; give a vector of length {length or f'2 to {MAX_LENGTH}'}")
    signal = array.astype(np.float64)
    signal.flags.writeable = False
    return signal


def check_support(support: Any, d: int = MAX_LENGTH) -> tuple[int, ...]:
    """Return a set of positive frequencies in increasing order."""
    if not np.iterable(support) or not (chosen := {whole("a frequency in support", k, 1, d // 2) for k in support}):
        raise InputError(f"support={support!r} is not allowed; list at least one frequency, such as (1, 2)")
    return tuple(sorted(chosen))


def coordinate_weights(d: int) -> np.ndarray:
    """|z_k|² / |c_k|² for k = 1, ..., d // 2."""
    return np.where(2 * np.arange(1, d // 2 + 1) == d, 1.0, 2.0)


def coordinates(signal: np.ndarray) -> np.ndarray:
    """The complex coordinates z_1, ..., z_{d // 2} of a signal."""
    return np.asarray(np.fft.rfft(signal - signal[0], norm="ortho")[1:] * np.sqrt(coordinate_weights(signal.size)))


def from_coordinates(z: np.ndarray, d: int, support: np.ndarray = EVERY) -> np.ndarray:
    """The mean-free signal of length d that has these complex coordinates on a support."""
    full = np.zeros(d // 2 + 1, complex)
    full[support if support.size else slice(1, None)] = z
    full[1:] /= np.sqrt(coordinate_weights(d))
    return np.fft.irfft(full, d, norm="ortho")


def shift_signal(signal: Any, places: float) -> np.ndarray:
    """R_l of (1.1): entry j of the result is entry j + `places` of the signal. A fraction needs an odd length.

    >>> shift_signal([1, 2, 3], 1)
    array([2., 3., 1.])
    """
    signal, places = as_signal("signal", signal), real("places", places)
    if places == int(places):
        return np.roll(signal, -(int(places) % signal.size))
    group_order(signal.size, "continuous")
    turns = np.exp(2j * np.pi * (places / signal.size) * np.arange(1, signal.size // 2 + 1))
    return np.asarray(signal.mean() + from_coordinates(coordinates(signal) * turns, signal.size))


@kernel(fastmath=FAST)
def best_shift(y: np.ndarray, u: np.ndarray, order: int) -> float:
    """The angle t at which u shifted by t is nearest to y. `order` is as in `group_order`."""
    top = y.size // 2
    nodes = order if order else 16 * top
    cell, width = 2 * math.pi / nodes, padded(nodes // 2 + 1)
    real, imag, values = scratch(top + 1), scratch(top + 1), scratch(nodes)
    cosines, sines = scratch(width), scratch(width)
    correlate(y, u, EVERY, real, imag)
    circle(cell, cosines, sines)
    on_grid(real, imag, cosines, sines, scratch(3 * width), values)
    bend = greatest_bend(y, u, EVERY)
    if bend == 0:
        return 0.0
    least, best, nearest = values.max() - bend * (1e-12 if order else cell**2 / 8), 0.0, math.inf
    for q in range(nodes):
        if values[q] < least:
            continue
        t = q * cell
        for _ in range(0 if order else 40):
            _, slope, curve = derivatives(real, imag, t)
            move = min(max(-slope / curve, -cell), cell) if curve < 0 else math.copysign(cell / 2, slope)
            t += move
            if abs(move) < 1e-14:
                break
        # Peaks are compared by the difference itself, since |y|² + |u|² - 2g cancels to half its digits.
        turn, point, gap = complex(math.cos(t), math.sin(t)), 1.0 + 0.0j, 0.0
        for a in range(top):
            point *= turn
            miss = complex(y[2 * a], y[2 * a + 1]) - point * complex(u[2 * a], u[2 * a + 1])
            gap += miss.real**2 + miss.imag**2
        if gap < nearest:
            best, nearest = t, gap
    return best


def align(signal: Any, reference: Any, shifts: Shifts = "continuous") -> np.ndarray:
    """The shift of `signal` that is nearest to `reference`.

    >>> align([0, 0, 5, 1], [4, 2, 0, 0], shifts="discrete")
    array([5., 1., 0., 0.])
    """
    reference = as_signal("reference", reference)
    signal = as_signal("signal", signal, reference.size)
    order = group_order(signal.size, shifts)
    y, u = (coordinates(each / 2.0 ** math.frexp(np.ptp(each))[1]).view(float) for each in (reference, signal))
    places = best_shift(y, u, order) * signal.size / (2 * math.pi)
    return shift_signal(signal, round(places) if order else places)


def orbit_distance(a: Any, b: Any, shifts: Shifts = "continuous") -> float:
    """ρ(a, b), the least distance between a and a shift of b. The difference of their means counts.

    >>> orbit_distance([1, 2, 3, 4], [3, 4, 1, 2.5], shifts="discrete")
    0.5
    """
    a = as_signal("the first signal", a)
    return math.hypot(*(a - align(as_signal("the second signal", b, a.size), a, shifts)))
