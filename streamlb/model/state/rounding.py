"""Rounding in place onto each format's grid. Both engines call these kernels.

Each takes (values, spec, key) and says whether every result is finite and in range. A value that is already
on the grid is left as it is, so rounding only the entries that were written equals rounding them all. With
stochastic rounding, `entry_key(key, j)` gives the first entry the coin that `key` gives entry j.
"""

from typing import Any, NamedTuple

import numpy as np

from .._numba.intrinsics import bits_float, float_bits, fma
from .._numba.jit import kernel
from ..coins import derive

_SHIFT = 1.5 * 2.0**52  # adding and subtracting this rounds to a whole number, ties to even, never to -0
_EXPONENT = 0x7FF0000000000000
_MAGNITUDE = 0x7FFFFFFFFFFFFFFF
_SPAN = 2.0**32  # of a coin
LEAST_BLOCK_EXPONENT = -1022
ONE_ENTRY: dict[str, Any] = {}
"""By the name of a kernel that takes each entry on its own, the kernel for one entry."""


class FixedSpec(NamedTuple):
    """The largest code, and the step between codes with its reciprocal and its own rounding error."""

    top: float
    inverse: float
    step: float
    step_error: float


class FloatSpec(NamedTuple):
    """The range, half the number of steps in a binade, and a step as a share of its binade."""

    largest: float
    least_normal: float
    half_steps: float
    relative_step: float


class BlockSpec(NamedTuple):
    bits: int


class IntSpec(NamedTuple):
    low: Any
    high: Any


@kernel(inline=True)
def rounding_key(coins: np.uint64, field: int) -> np.uint64:
    """The key for one field's stochastic rounding, independent of the coins that the hook itself can draw."""
    return derive(coins ^ np.uint64(4), field)


@kernel(inline=True)
def entry_key(key: np.uint64, j: int) -> np.uint64:
    return key + (np.uint64(j) << np.uint64(32))


@kernel(inline=True)
def _coin(key: np.uint64, j: int) -> float:
    """Entry j's coin, uniform on the 2**52 points that lie evenly between -_SPAN / 2 and _SPAN / 2.

    The key's upper half shifts j and its lower half scales it, which gives each entry a uniform even word. A bijection
    of those words then breaks their linear pattern. All this is in 32 bits, which any processor does in bulk. The
    entries share the coin's last 21 bits.
    """
    word = (np.uint64(j) + (key >> np.uint64(32))) * (key << np.uint64(2) | np.uint64(2))
    fraction = ((np.int64(key) >> 9 & 0x1FFFFF) + 0.5) * 2.0**-20
    return np.int32(word * (word ^ np.uint64(0x6A5D39EB))) + fraction  # type: ignore[return-value]


def _entrywise(rule: Any) -> Any:
    """The kernel for a whole field, made from `rule(value, spec, key, j)`, which gives entry j and its `_margin`."""
    one = ONE_ENTRY[rule.__name__] = kernel(rule, inline=True)

    def every(values: np.ndarray, spec: Any, key: np.uint64) -> bool:
        margins = 0
        for j in range(values.size):
            values[j], margin = one(values[j], spec, key, j)
            margins |= margin
        return margins >= 0

    every.__name__, every.__qualname__ = rule.__name__, f"every_{rule.__name__}"
    return kernel(every, inline=True)


@kernel(inline=True)
def _margin(value: float, limit: float) -> int:
    """A number that is negative unless |value| <= limit. Gathering sign bits is cheaper than gathering comparisons."""
    return float_bits(limit) - (float_bits(value) & _MAGNITUDE)


@kernel(inline=True)
def fixed_code(value: float, spec: FixedSpec) -> float:
    return fma(value, spec.inverse, _SHIFT) - _SHIFT


@kernel(inline=True)
def fixed_value(code: float, spec: FixedSpec) -> float:
    """The step is held as two floats, so that the top code gives the limit exactly."""
    return fma(code, spec.step, code * spec.step_error)


@_entrywise
def fixed_nearest(value: float, spec: FixedSpec, key: np.uint64, j: int) -> tuple[float, int]:
    code = fixed_code(value, spec)
    return fixed_value(code, spec), _margin(code, spec.top)


@_entrywise
def fixed_stochastic(value: float, spec: FixedSpec, key: np.uint64, j: int) -> tuple[float, int]:
    """The coin is added to the distance from the nearest value, which is exactly 0 on the grid, however wide."""
    shifted = fma(value, spec.inverse, _SHIFT)
    dithered = fma(value - fixed_value(shifted - _SHIFT, spec), spec.inverse * _SPAN, _coin(key, j))
    code = fma(dithered, 1 / _SPAN, shifted) - _SHIFT
    return fixed_value(code, spec), _margin(code, spec.top)


@kernel(inline=True)
def _float_scaled(value: float, spec: FloatSpec) -> tuple[float, float]:
    """The value in units of the spacing of its binade, and that spacing."""
    binade = max(float_bits(value) & _EXPONENT, float_bits(spec.least_normal))
    return value * bits_float(_EXPONENT - binade) * spec.half_steps, bits_float(binade) * spec.relative_step


@_entrywise
def float_nearest(value: float, spec: FloatSpec, key: np.uint64, j: int) -> tuple[float, int]:
    scaled, spacing = _float_scaled(value, spec)
    rounded = np.rint(scaled) * spacing
    return rounded, _margin(rounded, spec.largest)


@_entrywise
def float_stochastic(value: float, spec: FloatSpec, key: np.uint64, j: int) -> tuple[float, int]:
    scaled, spacing = _float_scaled(value, spec)
    code = np.rint(scaled)
    rounded = np.copysign(code + np.rint(fma(_coin(key, j), 1 / _SPAN, scaled - code)), scaled) * spacing
    return rounded, _margin(rounded, spec.largest)


@kernel(inline=True)
def power_of_two(exponent: int) -> float:
    return bits_float((exponent + 1023) << 52)


@kernel(inline=True)
def block_exponent(values: np.ndarray, bits: int, slack: float) -> int:
    """The least e for which every |value| / 2**e is at most the top code plus `slack`."""
    largest = 0
    for j in range(values.size):
        largest = max(largest, float_bits(values[j]) & _MAGNITUDE)
    exponent = max((largest >> 52) - 1023 - (bits - 2), LEAST_BLOCK_EXPONENT)
    if exponent < 1023 and bits_float(largest) * power_of_two(-exponent) - ((1 << (bits - 1)) - 1) > slack:
        exponent += 1
    return exponent


@kernel(inline=True)
def block_nearest(values: np.ndarray, spec: BlockSpec, key: np.uint64) -> bool:
    exponent = block_exponent(values, spec.bits, 0.5 - 2.0**-54)
    if exponent > 1023 - spec.bits:
        return False
    inverse, step = power_of_two(-exponent), power_of_two(exponent)
    for j in range(values.size):
        values[j] = (fma(values[j], inverse, _SHIFT) - _SHIFT) * step
    return True


@kernel(inline=True)
def block_stochastic(values: np.ndarray, spec: BlockSpec, key: np.uint64) -> bool:
    exponent = block_exponent(values, spec.bits, 0.0)
    if exponent > 1023 - spec.bits:
        return False
    inverse, step = power_of_two(-exponent), power_of_two(exponent)
    for j in range(values.size):
        scaled = values[j] * inverse
        shifted = scaled + _SHIFT
        values[j] = ((shifted + fma(_coin(key, j), 1 / _SPAN, scaled - (shifted - _SHIFT))) - _SHIFT) * step
    return True


@_entrywise
def integer_range(value: Any, spec: IntSpec, key: np.uint64, j: int) -> tuple[Any, int]:
    return value, 0 if (value >= spec.low) & (value <= spec.high) else -1


@kernel(inline=True, fastmath={"reassoc", "contract"})
def all_finite(values: np.ndarray) -> bool:
    zero = 0.0
    for j in range(values.size):
        zero += 0.0 * values[j]
    return zero == 0


@kernel
def saturate(values: np.ndarray, low: Any, high: Any) -> int:
    """Clip to [low, high], and count the entries that this changed."""
    count = 0
    for j in range(values.size):
        if not low <= values[j] <= high:
            values[j] = low if values[j] < low else high
            count += 1
    return count


@kernel(inline=True)
def binade(value: float) -> float:
    """The largest power of two that is at most |value|; 0 for a subnormal number."""
    return bits_float(float_bits(value) & _EXPONENT)


@kernel(inline=True)
def fixed_grid(values: np.ndarray, spec: FixedSpec) -> tuple[float, float]:
    """The least step of the grid that `values` lie on, and its step as a share of a value's binade."""
    return spec.step, 0.0


@kernel(inline=True)
def float_grid(values: np.ndarray, spec: FloatSpec) -> tuple[float, float]:
    return spec.least_normal * spec.relative_step, spec.relative_step


@kernel(inline=True)
def block_grid(values: np.ndarray, spec: BlockSpec) -> tuple[float, float]:
    return power_of_two(block_exponent(values, spec.bits, 0.0)), 0.0


@kernel(inline=True)
def no_grid(values: np.ndarray, spec: Any) -> tuple[float, float]:
    return 0.0, 0.0
