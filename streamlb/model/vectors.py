"""A direction's length and sign, safe at any scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._numba.jit import kernel


@kernel(fastmath={"reassoc"}, inline=True)
def inner(a: np.ndarray, b: np.ndarray) -> float:
    """The inner product of two vectors of one length, for use in compiled code."""
    total = 0.0
    for j in range(a.size):
        total += a[j] * b[j]
    return total


@kernel
def _rescaled_length(vector: np.ndarray) -> float:
    largest = squares = 0.0
    for j in range(vector.size):
        largest = max(largest, abs(vector[j]))
    for j in range(vector.size if largest > 0 else 0):
        squares += (vector[j] / largest) ** 2
    return largest * math.sqrt(squares)


@kernel(inline=True)
def length_from(square: float, vector: np.ndarray) -> float:
    """The norm of a vector, given its sum of squares, which may have overflowed or underflowed."""
    return _rescaled_length(vector) if square < 1e-280 or square > 1e280 else math.sqrt(square)


@kernel(inline=True)
def length(vector: np.ndarray) -> float:
    """The norm of a vector whose squares need not be representable, for use in compiled code."""
    return length_from(inner(vector, vector), vector)


def unit(vector: Any) -> np.ndarray:
    """`vector` scaled to norm 1, or zeros if it is zero. Its squares need not be representable."""
    array = np.asarray(vector, np.float64)
    largest = np.abs(array).max(initial=0)
    if largest == 0:
        return np.zeros(array.shape)
    scaled = array / largest
    return np.asarray(scaled / np.sqrt(np.vdot(scaled, scaled)))


def signed(vector: Any) -> np.ndarray:
    """`vector` or its negative, whichever has a positive largest entry.

    Entries within a thousandth of the largest magnitude count as tied and the first of them decides, so that
    rounding does not choose the sign of a direction such as (1, -1).

    >>> signed([1.0, -3.0])
    array([-1.,  3.])
    """
    array = np.asarray(vector, np.float64)
    sizes = np.abs(array)
    leader = array.flat[np.argmax(sizes >= 0.999 * sizes.max())]
    return 0.0 - array if leader < 0 else array  # a plain minus would turn 0 into -0


def spike_direction(vector: Any, order: int) -> np.ndarray:
    """The unit vector v of a spike v ⊗ ... ⊗ v. At even order -v gives the same spike, so the sign is fixed."""
    return unit(vector) if order % 2 else signed(unit(vector))


def signed_factors(factors: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Factors with the same outer product, of which all but the last are `signed`."""
    leading = [signed(factor) for factor in factors[:-1]]
    flips = sum(not np.array_equal(new, old) for new, old in zip(leading, factors[:-1], strict=True))
    return [*leading, 0.0 - factors[-1] if flips % 2 else factors[-1]]
