"""One sample's likelihood and score, as integrals over its unknown shift. The noise level is the unit."""

import math

import numpy as np

from ...model._numba.intrinsics import bits_float, float_bits, fma
from ...model._numba.jit import kernel
from .series import FAST, circle, correlate, derivatives, frequency, greatest_bend, on_grid, padded, scratch, trig_sums

_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = math.log(2), 2.3190468138462996e-17
_TAYLOR = tuple(1 / math.factorial(j) for j in range(12, -1, -1))
_MOST_NODES = 64
"""For each unit of the top frequency. A posterior that needs more is so narrow that only its peaks are visited."""


@kernel(inline=True)
def _exp(x: float) -> float:
    """exp(x) for x <= 0, as a polynomial so that loops over it vectorise."""
    x = max(x, -100.0)
    shifted = fma(x, 1 / _LN2_HIGH, _ROUNDER)
    twos = shifted - _ROUNDER
    rest, value = fma(-twos, _LN2_LOW, fma(-twos, _LN2_HIGH, x)), 0.0
    for coefficient in _TAYLOR:
        value = fma(value, rest, coefficient)
    return bits_float(float_bits(value) + (float_bits(shifted) << 52))


@kernel(inline=True)
def node_count(bend: float, top: int, nats: float) -> float:
    """How many equally spaced shifts integrate exp(g) with a relative error of about exp(-nats).

    g has frequencies up to `top`, and Σ k²|g_k| = `bend`. At a distance x / top from the real axis, |exp(g)| grows
    by at most exp(size (cosh x - 1)), so the trapezoid rule's error is below that times exp(-nodes x / top).
    """
    size = max(bend / top**2, 1e-30)
    rise = nats / size
    rise /= max(1.0, 0.7 * math.log(1 + rise))  # near the best x; any x gives a valid bound
    return top * (1 + (nats + size * rise) / math.log1p(rise + math.sqrt(rise * (rise + 2))))


@kernel(fastmath=FAST)
def _peaks(real: np.ndarray, imag: np.ndarray, bend: float, nats: float, even: np.ndarray, odd: np.ndarray) -> float:
    """log mean exp(g), and the posterior means of cos(kt) and sin(kt), on a fine grid of which little is visited.

    Cells are cut in three again and again, and dropped once g cannot come within `nats` of its maximum on them.
    """
    top = real.size - 1
    width, needed = 2 * math.pi / (6 * top), 2 * math.pi / node_count(bend, top, nats)
    cells = np.arange(6 * top) * width
    while True:
        values, ceilings = np.empty(cells.size), np.empty(cells.size)
        for c in range(cells.size):
            values[c], slope, _ = derivatives(real, imag, cells[c])
            ceilings[c] = values[c] + abs(slope) * width / 2 + bend * width**2 / 8
        highest = values.max()
        if width <= needed:
            break
        width /= 3
        finer, kept = np.empty(3 * cells.size), 0
        for c in range(cells.size):
            if ceilings[c] >= highest - nats:
                finer[kept], finer[kept + 1], finer[kept + 2] = cells[c] - width, cells[c], cells[c] + width
                kept += 3
        cells = finer[:kept]
    for k in range(even.size):
        even[k] = odd[k] = 0.0
    for c in range(cells.size):
        turn, point = complex(math.cos(cells[c]), math.sin(cells[c])), complex(math.exp(values[c] - highest))
        for k in range(even.size):
            even[k] += point.real
            odd[k] += point.imag
            point *= turn
    return highest + math.log(even[0] * width / (2 * math.pi))


@kernel(fastmath=FAST)
def score_and_harmonic(
    y: np.ndarray, u: np.ndarray, support: np.ndarray, order: int, nats: float, harmonic: int
) -> tuple[float, complex]:
    """Return log E exp(<y, R u> - |u|²/2), and the posterior mean of exp(i `harmonic` t) for the angle t of R.

    y is replaced by the first one's gradient in u, which is E[R⁻¹y | y] - u. R is one of `order` equally spaced shifts,
    or any shift if `order` is 0. Then the quadrature is fitted to this very y and u, for an error of about exp(-nats).
    """
    count = y.size // 2
    last, top, energy = frequency(support, count - 1), 1, 0.0
    for a in range(count):
        size = u[2 * a] ** 2 + u[2 * a + 1] ** 2
        energy += size
        top = frequency(support, a) if size > 0 else top
    bend = 0.0 if order else greatest_bend(y, u, support)
    most, last = _MOST_NODES * last, max(last, harmonic)
    wanted = float(order) if order else node_count(bend, top, nats) + 1 + last - top
    narrow = order == 0 and wanted > most + harmonic
    nodes = 1 if narrow else int(wanted)
    width, few = padded(max(nodes // 2, last) + 1), padded(last + 1)
    work = scratch(7 * width + 2 * top + 2)
    cosines, sines, spare = work[:width], work[width : 2 * width], work[2 * width : 5 * width]
    weights, real, imag = work[5 * width : 7 * width], work[7 * width : 7 * width + top + 1], work[-top - 1 :]
    even, odd = spare[:few], spare[width : width + few]
    correlate(y, u, support, real, imag)
    if narrow:
        log_mean = _peaks(real, imag, bend, nats, even[: last + 1], odd[: last + 1])
    else:
        circle(2 * math.pi / nodes, cosines, sines)
        on_grid(real, imag, cosines, sines, spare, weights[:nodes])
        highest = weights[0]
        for q in range(nodes):
            highest = max(highest, weights[q])
        for q in range(nodes, padded(nodes)):
            weights[q] = highest
        for q in range(padded(nodes)):
            weights[q] = _exp(weights[q] - highest)
        trig_sums(weights[:nodes], cosines[:few], sines[:few], even, odd)
        total = 0.0
        for q in range(nodes):
            total += weights[q]
        even[0], log_mean = total, highest + math.log(total / nodes)
    share = 1 / even[0]
    for a in range(count):
        k = frequency(support, a)
        mean = complex(y[2 * a], y[2 * a + 1]) * complex(even[k] * share, -odd[k] * share)
        y[2 * a], y[2 * a + 1] = mean.real - u[2 * a], (0.0 if 2 * k == order else mean.imag) - u[2 * a + 1]
    return log_mean - energy / 2, complex(even[harmonic] * share, odd[harmonic] * share)
