"""The arithmetic of every probe on a rank-one tensor, which is given by its factors, end to end."""

import numpy as np

from .._numba.intrinsics import window
from .._numba.jit import kernel
from ..errors import InputError
from ..vectors import inner
from .contractions import (
    DENSE,
    GRADIENT,
    LAPLACIAN,
    MATRIX,
    MODE,
    POWER,
    RANGE,
    SYMMETRIC_TRACE,
    TRACE_MATRIX,
    Request,
    entry_at,
    outer_of,
    part,
    zeroed,
)


@kernel(inline=True)
def entry_of(factors: np.ndarray, sides: np.ndarray, place: int) -> float:
    """One entry, counted in C order."""
    rest, entry, stop, m = np.uint64(place), 1.0, factors.size, sides.size - 1
    while m >= 0 and entry != 0.0:
        side, stop = np.uint64(sides[m]), stop - sides[m]
        entry, rest, m = entry * factors[stop + np.int64(rest % side)], rest // side, m - 1
    return entry


@kernel(inline=True)
def _product_but(values: np.ndarray, skipped: int) -> float:
    product = 1.0
    for m in range(values.size):
        product *= 1.0 if m == skipped else values[m]
    return product


@kernel(inline=True)
def _paired(factors: np.ndarray, d: int, k: int) -> float:
    """What pairing off all but the last one or two modes leaves as a multiplier."""
    product = 1.0
    for m in range(0, k - 2, 2):
        product *= inner(part(factors, m * d, d), part(factors, (m + 1) * d, d))
    return product


@kernel
def _laplacian_weights(factors: np.ndarray, d: int, products: np.ndarray, weights: np.ndarray) -> None:
    """Each mode in turn is left over, and at even order each other mode in turn meets the vector."""
    k = weights.size
    if k > 20:
        raise InputError("a LaplacianProbe can read an asymmetric spike of order at most 20; use TraceProbe")
    # For each set of modes, as a bit mask: the mean, over all ways to pair them off, of the pairs' inner products.
    means = np.empty(1 << k)
    means[0] = 1.0
    for modes in range(1, means.size):
        first, partners, total = 0, 0, 0.0
        while not modes >> first & 1:
            first += 1
        for m in range(first + 1, k):
            if modes >> m & 1:
                pair = inner(part(factors, first * d, d), part(factors, m * d, d))
                total, partners = total + pair * means[modes ^ (1 << first) ^ (1 << m)], partners + 1
        means[modes] = total / max(partners, 1)
    for m in range(k):
        others = (means.size - 1) ^ (1 << m)
        weights[m] = means[others] / k
        for read in range(k):
            if read != m:
                weights[m] += products[read] * means[others ^ (1 << read)] / (k * (k - 1))


@kernel(inline=True)
def add_factors(
    request: Request, sides: np.ndarray, factors: np.ndarray, scale: float, work: np.ndarray, out: np.ndarray
) -> None:
    """Add `scale` times the answer to `out`, for a probe up to `MODE`. `work` has room for two numbers a mode."""
    kind, numbers, k, start = request.kind, request.numbers, sides.size, 0
    products, weights = window(work, 0, (k,), np.float64), window(work, k, (k,), np.float64)
    left = request.mode if kind == MODE else k - 1 if kind == POWER else -1  # a mode that meets no vector
    for m in range(k):
        size = sides[m] if numbers.size and m != left else 0
        products[m] = inner(part(numbers, start if kind == MODE else 0, size), part(factors, start, size))
        weights[m], start = 0.0, start + sides[m]
    if left >= 0:
        weights[left] = _product_but(products, left)
    elif kind == GRADIENT:
        for m in range(k):
            weights[m] = _product_but(products, m) / k
    elif kind == LAPLACIAN:
        _laplacian_weights(factors, sides[0], products, weights)
    elif kind == SYMMETRIC_TRACE:
        half = _paired(factors, sides[0], k) / 2
        weights[k - 2], weights[k - 1] = half * products[k - 1], half * products[k - 2]
    else:
        weights[k - 1] = _paired(factors, sides[0], k) * (products[k - 2] if numbers.size else 1.0)
    start = 0
    for m in range(k):
        weight, factor = scale * weights[m], part(factors, start, sides[m])
        for j in range(out.size if weight != 0.0 else 0):
            out[j] += weight * factor[j]
        start += sides[m]


@kernel
def of_rank_one(request: Request, sides: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """Put the answer in `out`."""
    kind, numbers, k = request.kind, request.numbers, sides.size
    if kind <= MODE:
        add_factors(request, sides, factors, 1.0, np.empty(2 * k), zeroed(out, 0, out.size))
    elif kind >= RANGE:
        for j in range(out.size):
            out[j] = entry_of(factors, sides, entry_at(request, j))
    else:  # these contract the modes on one side of a cut, and leave those on the other
        cut = k - 1 if kind == DENSE else k - 2 if kind == TRACE_MATRIX else k // 2
        read, left = ((cut, k), (0, cut)) if kind == MATRIX else ((0, cut), (cut, k))
        if kind == TRACE_MATRIX:
            weight = _paired(factors, sides[0], k)
        else:
            room = np.empty(numbers.size)
            outer_of(factors, False, sides, read[0], read[1], room)
            weight = inner(numbers, room)
        outer_of(factors, False, sides, left[0], left[1], out)
        for j in range(out.size):
            out[j] *= weight
