"""Writing codes of any width into a bit string, most significant bit first, and reading them back."""

from collections.abc import Sequence

import numpy as np
from bitarray import bitarray, frozenbitarray

from .errors import InputError
from .formats import Format
from .jit import kernel


@kernel
def _put(words: np.ndarray, at: int, code: np.uint64, width: int) -> None:
    aligned, used = code << np.uint64(64 - width), at & 63
    words[at >> 6] |= aligned >> np.uint64(used)
    words[(at >> 6) + 1] |= (aligned << np.uint64(1)) << np.uint64(63 - used)


@kernel
def _get(words: np.ndarray, at: int, width: int) -> np.uint64:
    used = at & 63
    aligned = (words[at >> 6] << np.uint64(used)) | ((words[(at >> 6) + 1] >> np.uint64(1)) >> np.uint64(63 - used))
    return aligned >> np.uint64(64 - width)


@kernel
def _put_field(words: np.ndarray, at: int, header: int, header_width: int, codes: np.ndarray, width: int) -> None:
    if header_width:
        _put(words, at, np.uint64(header), header_width)
    for j in range(codes.size):
        _put(words, at + header_width + j * width, codes[j], width)


@kernel
def _get_field(words: np.ndarray, at: int, header_width: int, size: int, width: int) -> tuple[int, np.ndarray]:
    codes = np.empty(size, np.uint64)
    for j in range(size):
        codes[j] = _get(words, at + header_width + j * width, width)
    return (np.int64(_get(words, at, header_width)) if header_width else 0), codes  # type: ignore[return-value]


def pack(formats: Sequence[Format], fields: Sequence[np.ndarray]) -> frozenbitarray:
    """The bits of flat arrays that lie on their formats' grids, one after another."""
    total = sum(declared.total_bits for declared in formats)
    words, at = np.zeros(total // 64 + 2, np.uint64), 0
    for declared, values in zip(formats, fields, strict=True):
        header, codes = declared.encode(values)
        _put_field(words, at, header, declared.header, codes.view(np.uint64), declared.width)
        at += declared.total_bits
    return frozenbitarray(bitarray(buffer=words.astype(">u8").data, endian="big")[:total])


def unpack(formats: Sequence[Format], bits: bitarray) -> list[np.ndarray]:
    """The flat arrays that `bits` stands for."""
    total = sum(declared.total_bits for declared in formats)
    if not isinstance(bits, bitarray) or len(bits) != total:
        given = f"{len(bits)} bits" if isinstance(bits, bitarray) else f"a {type(bits).__name__}"
        raise InputError(f"got {given}, but the layout takes a bitarray of exactly {total} bits")
    padded = bitarray(bits, endian="big").tobytes().ljust(8 * (total // 64 + 2), b"\0")
    words, at, fields = np.frombuffer(padded, ">u8").astype(np.uint64), 0, []
    for declared in formats:
        values = declared.decode(*_get_field(words, at, declared.header, declared.size, declared.width))
        if not declared.holds(values):
            raise InputError(
                f"bits {at} to {at + declared.total_bits - 1} hold a code that {declared} never writes; "
                "give bits that were made with the same layout"
            )
        fields.append(values)
        at += declared.total_bits
    return fields
