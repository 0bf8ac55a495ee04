"""Rounding in place onto each format's grid. Both engines call these kernels.

Each takes (values, spec, key) and says whether every result is finite and in range. A value that is already
on the grid is left as it is, so rounding only the entries that were written equals rounding them all. With
stochastic rounding, `entry_key(key, j)` gives the first entry the coin that `key` gives entry j.
"""

from typing import Any, NamedTuple

import numpy as np

from .._numba.intrinsics import bits_float, float_bits, fma, scramble
from .._numba.jit import kernel
from ..coins import derive

_SHIFT = 1.5 * 2.0**52  # adding and subtracting this rounds to a whole number, ties to even, never to -0
_EXPONENT = 0x7FF0000000000000
_MAGNITUDE = 0x7FFFFFFFFFFFFFFF
_SIGN, _PAST_TWO = -(2**63), 2**62  # the second is the bit of a float that is set unless its size is below 2
LEAST_BLOCK_EXPONENT = -1022


class Rounder(NamedTuple):
    """`kernel(value, spec, key, seed)` gives a rounded entry, and a word that has `flag` set if it is out of range.

    Gathering such bits is cheaper than gathering comparisons.
    """

    kernel: Any
    flag: int


ONE_ENTRY: dict[str, Rounder] = {}
"""By the name of a kernel that takes each entry on its own, its form for one entry."""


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
def coin_step(key: np.uint64) -> np.uint32:
    """From one entry's seed to the next. It is twice an odd number."""
    return np.uint32(key << np.uint64(2) | np.uint64(2))


@kernel(inline=True)
def coin_seed(key: np.uint64, j: int) -> np.uint32:
    """The even word that is scrambled to give entry j's coin. All this is in 32 bits, which processors do in bulk.

    The key's halves give the start and the step, so each seed is exactly uniform, and any two are all but independent.
    """
    return np.uint32((key >> np.uint64(33) << np.uint64(1)) + np.uint64(j) * coin_step(key))


@kernel(inline=True)
def entry_key(key: np.uint64, j: int) -> np.uint64:
    return np.uint64(coin_seed(key, j)) << np.uint64(32) | np.uint32(key)


@kernel(inline=True)
def _coin(key: np.uint64, seed: np.uint32) -> float:
    """Uniform on (-1/2, 1/2), in 52 bits. The entries share the last 21."""
    return fma(float(scramble(seed)), 2.0**-32, ((np.int64(key) >> 9 & 0x1FFFFF) + 0.5) * 2.0**-52)


def _entrywise(flag: int) -> Any:
    """Turn the function for one entry into the kernel for a whole field."""

    def decorate(rule: Any) -> Any:
        one = kernel(rule, inline=True)
        ONE_ENTRY[rule.__name__] = Rounder(one, flag)

        def every(values: np.ndarray, spec: Any, key: np.uint64) -> bool:
            flags, seed = 0, coin_seed(key, 0)
            for j in range(values.size):
                values[j], word = one(values[j], spec, key, seed)
                flags, seed = flags | word, np.uint32(seed + coin_step(key))
            return not flags & flag

        every.__name__, every.__qualname__ = rule.__name__, f"every_{rule.__name__}"
        return kernel(every, inline=True)

    return decorate


@kernel(inline=True)
def _margin(value: float, limit: float) -> int:
    """A number that is negative unless |value| <= limit."""
    return float_bits(limit) - (float_bits(value) & _MAGNITUDE)


@kernel(inline=True)
def fixed_code(value: float, spec: FixedSpec) -> float:
    return fma(value, spec.inverse, _SHIFT) - _SHIFT


@kernel(inline=True)
def fixed_value(code: float, spec: FixedSpec) -> float:
    """The step is held as two floats, so that the top code gives the limit exactly."""
    return fma(code, spec.step, code * spec.step_error)


@kernel(inline=True)
def _rescaled(spec: FixedSpec) -> tuple[FixedSpec, float]:
    """The spec for codes that are multiples of a power of two, and that power. Those in range are then just below 2."""
    steps = (spec.top + 1) / 2
    unit = bits_float(_EXPONENT - (1 << 52) - float_bits(steps))  # 1 / steps
    return FixedSpec(spec.top * unit, spec.inverse * unit, spec.step * steps, spec.step_error * steps), unit


@_entrywise(_PAST_TWO)
def fixed_nearest(value: float, spec: FixedSpec, key: np.uint64, seed: np.uint32) -> tuple[float, int]:
    scaled, unit = _rescaled(spec)
    code = fma(value, scaled.inverse, _SHIFT * unit) - _SHIFT * unit
    return fixed_value(code, scaled), float_bits(code)


@_entrywise(_PAST_TWO)
def fixed_stochastic(value: float, spec: FixedSpec, key: np.uint64, seed: np.uint32) -> tuple[float, int]:
    """A value on the grid must stay put, though its product with the inverse may miss its code by `error`.

    Up to 32 bits that is under a millionth of a step, and the coin is narrowed by as much. A wider format adds the coin
    to the distance from the nearest value, which is exactly 0 on the grid.
    """
    scaled, unit = _rescaled(spec)
    if spec.top < 2**31:
        error = (spec.top + 1) * 2.0**-51 + 2.0**-32
        weight = (1 - 2 * error) * 2.0**-32
        shifted = fma(fma(value, spec.inverse / weight, float(scramble(seed))), weight * unit, _SHIFT * unit)
    else:
        shifted = fma(value, scaled.inverse, _SHIFT * unit)
        excess = (value - fixed_value(shifted - _SHIFT * unit, scaled)) * spec.inverse
        shifted = fma(excess + _coin(key, seed), unit, shifted)
    code = shifted - _SHIFT * unit
    return fixed_value(code, scaled), float_bits(code)


@kernel(inline=True)
def _float_scaled(value: float, spec: FloatSpec) -> tuple[float, float]:
    """The value in units of the spacing of its binade, and that spacing."""
    binade = max(float_bits(value) & _EXPONENT, float_bits(spec.least_normal))
    return value * bits_float(_EXPONENT - binade) * spec.half_steps, bits_float(binade) * spec.relative_step


@_entrywise(_SIGN)
def float_nearest(value: float, spec: FloatSpec, key: np.uint64, seed: np.uint32) -> tuple[float, int]:
    scaled, spacing = _float_scaled(value, spec)
    rounded = np.rint(scaled) * spacing
    return rounded, _margin(rounded, spec.largest)


@_entrywise(_SIGN)
def float_stochastic(value: float, spec: FloatSpec, key: np.uint64, seed: np.uint32) -> tuple[float, int]:
    scaled, spacing = _float_scaled(value, spec)
    code = np.rint(scaled)
    rounded = np.copysign(code + np.rint((scaled - code) + _coin(key, seed)), scaled) * spacing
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
    seed = coin_seed(key, 0)
    for j in range(values.size):
        scaled = values[j] * inverse
        shifted = scaled + _SHIFT
        values[j] = ((shifted + (scaled - (shifted - _SHIFT) + _coin(key, seed))) - _SHIFT) * step
        seed = np.uint32(seed + coin_step(key))
    return True


@_entrywise(_SIGN)
def integer_range(value: Any, spec: IntSpec, key: np.uint64, seed: np.uint32) -> tuple[Any, int]:
    return value, 0 if (value >= spec.low) & (value <= spec.high) else -1


@kernel(inline=True, fastmath={"reassoc", "contract"})
def all_finite(values: np.ndarray) -> bool:
    zero = 0.0
    for j in range(values.size):
        zero += 0.0 * values[j]
    return zero == 0


@kernel(inline=True)
def saturate(values: np.ndarray, low: Any, high: Any) -> int:
    """Clip to [low, high], and count the entries that this changed."""
    count = 0
    for j in range(values.size):
        clipped = min(max(values[j], low), high)
        count += clipped != values[j]
        values[j] = clipped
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
