"""A state as a bit string: each field's header and then its entries' codes, most significant bit first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bitarray import bitarray, frozenbitarray

from .._numba.intrinsics import bits_float, float_bits
from .._numba.jit import kernel
from ..errors import InputError
from .formats import Coding, Format
from .rounding import LEAST_BLOCK_EXPONENT, FixedSpec, FloatSpec, block_exponent, fixed_code, fixed_value, power_of_two

_FIXED, _FLOAT, _BLOCK, _UNSIGNED = map(int, (Coding.FIXED, Coding.FLOAT, Coding.BLOCK, Coding.UNSIGNED))
_LEAST_NORMAL = 2.0**-1022


@kernel(inline=True)
def _put(string: np.ndarray, at: int, code: int, width: int) -> None:
    aligned, used = np.uint64(code) << np.uint64(64 - width), at & 63
    string[at >> 6] |= aligned >> np.uint64(used)
    string[(at >> 6) + 1] = (aligned << np.uint64(1)) << np.uint64(63 - used)


@kernel(inline=True)
def _get(string: np.ndarray, at: int, width: int, signed: bool) -> Any:
    used = at & 63
    aligned = (string[at >> 6] << np.uint64(used)) | ((string[(at >> 6) + 1] >> np.uint64(1)) >> np.uint64(63 - used))
    return np.int64(aligned) >> (64 - width) if signed else np.int64(aligned >> np.uint64(64 - width))


@kernel(inline=True)
def _dropped_bits(spec: FloatSpec) -> int:
    """How many bits shorter a `Float`'s mantissa is than a double's."""
    return 1074 - (float_bits(spec.half_steps) >> 52)


@kernel(inline=True)
def _specs(numbers: np.ndarray) -> tuple[FixedSpec, FloatSpec]:
    """A field's spec, read both ways. Its coding says which is meant."""
    a, b, c, d = numbers
    return FixedSpec(a, b, c, d), FloatSpec(a, b, c, d)


@kernel
def _pack(words: np.ndarray, table: np.ndarray, specs: np.ndarray, octets: np.ndarray) -> None:
    reals, at, string = words.view(np.float64), 0, np.zeros(octets.size // 8 + 2, np.uint64)
    for f in range(len(table)):
        coding, first, stop, width, header = table[f]
        (fixed, floating), scale = _specs(specs[f]), 1.0
        if header:
            exponent = block_exponent(reals[first:stop], width, 0.0)
            _put(string, at, exponent - LEAST_BLOCK_EXPONENT, header)
            scale = power_of_two(-exponent)
        elif coding == _FLOAT:  # scaling by the difference of the biases lines its fields up with a double's
            scale = _LEAST_NORMAL / floating.least_normal
        at += header
        for j in range(first, stop):
            code = words[j]
            if coding == _FIXED:
                code = np.int64(fixed_code(reals[j], fixed))
            elif coding == _BLOCK:
                code = np.int64(reals[j] * scale)
            elif coding == _FLOAT:
                code = ((code >> 63) << (width - 1)) | (float_bits(abs(reals[j]) * scale) >> _dropped_bits(floating))
            _put(string, at, code, width)
            at += width
    for k in range(octets.size):
        octets[k] = string[k >> 3] >> np.uint64(56 - 8 * (k & 7))


@kernel
def _unpack(octets: np.ndarray, table: np.ndarray, specs: np.ndarray, words: np.ndarray) -> int:
    """Returns the first field with a code that stands for no value, or -1."""
    reals, at, string = words.view(np.float64), 0, np.zeros(octets.size // 8 + 2, np.uint64)
    for k in range(octets.size):
        string[k >> 3] |= np.uint64(octets[k]) << np.uint64(56 - 8 * (k & 7))
    for f in range(len(table)):
        coding, first, stop, width, header = table[f]
        (fixed, floating), scale, least = _specs(specs[f]), 1.0, -1 << max(width - 1, 0)
        if header:
            exponent = _get(string, at, header, False) + LEAST_BLOCK_EXPONENT
            if exponent > 1023 - width:
                return f
            scale = power_of_two(exponent)
        elif coding == _FLOAT:
            scale = floating.least_normal / _LEAST_NORMAL
        at += header
        for j in range(first, stop):
            words[j] = code = _get(string, at, width, coding != _UNSIGNED)
            at += width
            if coding == _FLOAT:
                size = bits_float((code & ~least) << _dropped_bits(floating)) * scale
                if not size <= floating.largest:
                    return f
                reals[j] = -size if code < 0 else size
            elif coding == _FIXED or coding == _BLOCK:  # noqa: SIM109
                if code == least:
                    return f
                reals[j] = fixed_value(float(code), fixed) if coding == _FIXED else code * scale
            elif coding == _UNSIGNED and code > specs[f, 1]:
                return f
    return -1


class Codec:
    """Turns the 64-bit words that hold some fields, each from its offset on, into `total` bits and back."""

    def __init__(self, formats: Sequence[Format], offsets: Sequence[int]) -> None:
        self._formats, self.total = formats, sum(declared.total_bits for declared in formats)
        self._table, self._specs = np.zeros((len(formats), 5), np.int64), np.zeros((len(formats), 4))
        if self.total < 2**62:  # a larger state can be described, but never held
            for f, (declared, first) in enumerate(zip(formats, offsets, strict=True)):
                stop = first + (declared.size if declared.width else 0)
                self._table[f] = declared.coding, first, stop, declared.width, declared.header
                self._specs[f, : len(declared.spec)] = declared.spec

    def pack(self, words: np.ndarray) -> frozenbitarray:
        """The bits of fields that lie on their grids."""
        octets = np.empty(-(-self.total // 8), np.uint8)
        _pack(words, self._table, self._specs, octets)
        return frozenbitarray(bitarray(buffer=octets.data, endian="big")[: self.total])

    def unpack(self, bits: bitarray, words: np.ndarray) -> None:
        """Fill the fields with the values that `bits` stands for."""
        if not isinstance(bits, bitarray) or len(bits) != self.total:
            given = f"{len(bits)} bits" if isinstance(bits, bitarray) else f"a {type(bits).__name__}"
            raise InputError(f"got {given}, but the layout takes a bitarray of exactly {self.total} bits")
        octets = np.frombuffer(bitarray(bits, endian="big").tobytes(), np.uint8)
        bad = _unpack(octets, self._table, self._specs, words)
        if bad >= 0:
            at, declared = sum(earlier.total_bits for earlier in self._formats[:bad]), self._formats[bad]
            raise InputError(
                f"bits {at} to {at + declared.total_bits - 1} hold a code that {declared} never writes; "
                "give bits that were made with the same layout"
            )
