"""Checks that run inside compiled code, where numba would otherwise differ quietly from NumPy.

Each raises a bare exception, which sends the sample to the Python engine.
"""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload, register_jitable

from ..state import require_exact


def check_store(target: Any, value: Any) -> None:
    require_exact(value, target.dtype)


def check_broadcast(target: Any, value: Any) -> None:
    if value.ndim > target.ndim:
        raise ValueError
    for back in range(1, value.ndim + 1):
        if value.shape[-back] != target.shape[-back] and value.shape[-back] != 1:
            raise ValueError
    # NumPy copies an operand that overlaps the target, as in `m += m.T`, and numba does not.
    if not _aligned(target, value):
        check_apart(target, value)


@register_jitable
def check_apart(target: Any, other: Any) -> None:
    (low, high), (start, stop) = _extent(target), _extent(other)
    if low < stop and start < high:
        raise ValueError


@register_jitable
def _extent(array: Any) -> tuple[int, int]:
    low = high = np.int64(array.ctypes.data)
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high + array.itemsize  # type: ignore[return-value]


@register_jitable
def _aligned(target: Any, value: Any) -> bool:
    """Whether each entry of `value` is read only for its own place, or lies between the target's entries."""
    if target.ndim != value.ndim or target.strides != value.strides or target.shape != value.shape:
        return False
    gap = abs(np.int64(target.ctypes.data) - np.int64(value.ctypes.data))
    return bool(gap == 0 or (target.ndim == 1 and gap % abs(target.strides[0]) != 0))


@functools.cache
def check_below(bound: Any, limit: float) -> Any:
    """A check that `bound` of a tuple of operands is below `limit`."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(bound)

    def check(operands: Any) -> None:
        if not compiled(*operands) < limit:
            raise OverflowError

    return check


def check_place(flat: Any, place: int) -> None:
    if not 0 <= place < len(flat):
        raise IndexError


def check_counts(counts: Any, limit: int) -> None:
    """NumPy refuses a negative power of an integer, and shifts every bit out if it is asked to. numba does neither."""
    for count in np.asarray(counts).flat:
        if not 0 <= count < limit:
            raise ValueError


@register_jitable
def check_not_bits(array: Any) -> None:
    """Only the Python engine knows whether an array of zeros and ones came from a `Bits` field."""
    for entry in np.asarray(array).flat:
        if not 0 <= entry <= 1:
            return
    raise ValueError


@register_jitable
def check_not_mask(index: Any, extent: int) -> None:
    if len(index) == extent:
        check_not_bits(index)


def _check_axis(index: Any, extent: int) -> None:
    """In compiled code: raise unless an index array or mask suits an axis."""


@overload(_check_axis, strict=False)
def _check_axis_compiled(index: Any, extent: Any) -> Any:
    def mask(index: Any, extent: int) -> None:
        if len(index) != extent:
            raise IndexError

    def positions(index: Any, extent: int) -> None:
        for entry in np.asarray(index).flat:
            if not -extent <= entry < extent:
                raise IndexError

    return mask if index.dtype == types.boolean else positions


@register_jitable
def check_index(index: Any, extent: int) -> None:
    _check_axis(index, extent)
