"""Checks and exact conversions that run inside compiled code, where numba would otherwise differ quietly from NumPy.

Each raises a bare exception, which sends the sample to the Python engine.
"""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import errors

from ...state.integers import EXACT_FLOATS
from ..idioms.calls import by_type, inlined
from ..kinds import is_integer_array


@by_type
def require_exact(value: Any, dtype: Any) -> Any:
    """In compiled code: raise unless an array of `dtype` can hold `value`, a number or an array, unchanged."""
    source, target = types.unliteral(getattr(value, "dtype", value)), dtype.dtype
    if isinstance(source, types.Complex):
        raise errors.TypingError("a complex number cannot be stored in a real array")
    if not isinstance(target, types.Integer) or source in (target, types.boolean):
        return lambda value, dtype: None
    low, high = max(target.minval, -EXACT_FLOATS), min(target.maxval, EXACT_FLOATS)

    def each(value: Any, dtype: Any) -> None:
        for entry in value.flat:
            require_exact(entry, dtype)

    def listed(value: Any, dtype: Any) -> None:
        for entry in value:
            require_exact(entry, dtype)

    def real(value: Any, dtype: Any) -> None:
        if not (low <= value <= high and value == np.floor(value)):
            raise ValueError

    def integer(value: Any, dtype: Any) -> None:
        if not least <= value <= most:
            raise ValueError

    if isinstance(value, types.Array):
        return each
    if not isinstance(value, types.Number):
        return listed
    if isinstance(source, types.Integer):
        as_source = np.dtype(source.name).type
        least, most = as_source(max(source.minval, target.minval)), as_source(min(source.maxval, target.maxval))
        return integer
    return real


def _conversion(dtype: Any, kind: Any) -> Any:
    """The function that gives a value of this type as a number, or a new C-ordered array, of `dtype`."""

    def number(target: Any, value: Any) -> Any:
        require_exact(value, dtype)
        return dtype(value)

    def array(target: Any, value: Any) -> Any:
        entries = np.asarray(value)
        require_exact(entries, dtype)
        return np.ascontiguousarray(entries.astype(dtype))

    if isinstance(kind, types.Array) and kind.dtype == dtype:
        return lambda target, value: value.copy()
    return number if isinstance(kind, types.Number | types.Boolean) else array


@by_type
def converted(target: Any, value: Any) -> Any:
    """In compiled code: `value`, with the type of a field that now holds `target`."""
    dtype = getattr(target, "dtype", target)

    def broadcast(target: Any, value: Any) -> Any:
        require_exact(value, dtype)
        return np.full(target.shape, dtype(value))

    fills = isinstance(target, types.Array) and isinstance(value, types.Number | types.Boolean)
    return broadcast if fills else _conversion(dtype, value)


@by_type
def operand_for(target: Any, value: Any) -> Any:
    """In compiled code: the right side of `target += value`, converted exactly if `target` is an integer array."""
    differs = is_integer_array(target) and getattr(value, "dtype", None) != target.dtype
    return _conversion(target.dtype, value) if differs else lambda target, value: value


@inlined
def check_broadcast(target: Any, value: Any, overlaps: bool) -> None:
    if value.ndim > target.ndim:
        raise ValueError
    for back in range(1, value.ndim + 1):
        if value.shape[-back] != target.shape[-back] and value.shape[-back] != 1:
            raise ValueError
    # NumPy copies an operand that overlaps the target, as in `m += m.T`, and numba does not.
    if overlaps and not _aligned(target, value):
        raise ValueError


@inlined
def _aligned(target: Any, value: Any) -> bool:
    """Whether each entry of `value` is read only for its own place, or lies between the target's entries."""
    if target.ndim != value.ndim or target.strides != value.strides or target.shape != value.shape:
        return False
    gap = abs(np.int64(target.ctypes.data) - np.int64(value.ctypes.data))
    return bool(gap == 0 or (target.ndim == 1 and gap % abs(target.strides[0]) != 0))


@functools.cache
def check_below(bound: Any, limit: float) -> Any:
    """A check that `bound` of a tuple of operands is below `limit`."""
    jit = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    compiled = jit(bound)

    def check(operands: Any) -> None:
        if not compiled(*operands) < limit:
            raise OverflowError

    return jit(check)


@inlined
def check_place(flat: Any, place: int) -> None:
    if not 0 <= place < len(flat):
        raise IndexError


@inlined
def check_counts(counts: Any, limit: int) -> None:
    """NumPy refuses a negative power of an integer, and shifts every bit out if it is asked to. numba does neither."""
    for count in np.asarray(counts).flat:
        if not 0 <= count < limit:
            raise ValueError


@inlined
def check_not_bits(array: Any) -> None:
    """Only the Python engine knows whether an array of zeros and ones came from a `Bits` field."""
    for entry in np.asarray(array).flat:
        if not 0 <= entry <= 1:
            return
    raise ValueError


@inlined
def check_not_mask(index: Any, extent: int) -> None:
    if len(index) == extent:
        check_not_bits(index)


@by_type
def check_index(index: Any, extent: Any) -> Any:
    """In compiled code: raise unless an index array or mask suits an axis."""

    def mask(index: Any, extent: int) -> None:
        if len(index) != extent:
            raise IndexError

    def positions(index: Any, extent: int) -> None:
        for entry in np.asarray(index).flat:
            if not -extent <= entry < extent:
                raise IndexError

    return mask if index.dtype == types.boolean else positions
