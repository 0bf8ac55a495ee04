"""From a value that Python code gave a field to the field's grid. Every error about a field's value is worded here."""

from typing import Any

import numpy as np

from ..errors import StateLeakError, StateNotFiniteError, StateOverflowError
from .formats import Bits, Format
from .integers import BitsField, IntegerField, exact_array, require_whole


def guarded(name: str, value: Any, declared: Format | None = None) -> Any:
    """An integer array as one that refuses to truncate or wrap what is stored in it."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        value = value.view(BitsField if isinstance(declared, Bits) else IntegerField)
        value.name = name
    return value


def coerce(name: str, declared: Format, value: Any) -> Any:
    """What a field holds after `state.name = value`: the same array if it is of the field's own kind."""
    if type(value) is np.ndarray and value.shape == declared.shape != () and value.dtype == declared.dtype:
        return guarded(name, value if value.flags.writeable else np.array(value, order="C"), declared)
    if isinstance(value, float) and declared.dtype is np.float64:
        return np.full(declared.shape, value) if declared.shape else np.float64(value)
    if type(value) is int and not declared.shape and declared.dtype is not np.float64:
        return value
    array = exact_array(value)
    integers = array.dtype == object and all(isinstance(v, int) for v in array.flat)
    if (array.dtype.kind not in "biuf" and not integers) or np.ma.is_masked(value):
        raise StateLeakError(f"field '{name}' was given {value!r}; a field holds only real numbers")
    if array.shape not in (declared.shape, ()):
        raise StateLeakError(
            f"field '{name}' has shape {declared.shape}, and was given shape {array.shape}; "
            "assign an array of that shape, or one number"
        )
    if declared.dtype is not np.float64:
        require_whole(name, array)
    if not declared.shape:
        return np.float64(array) if declared.dtype is np.float64 else int(array)
    if array.shape and array.dtype == declared.dtype and array.flags.writeable:
        return guarded(name, array, declared)
    fresh = guarded(name, np.empty(declared.shape, declared.dtype), declared)
    fresh[...] = array
    return fresh


def _overflow(name: str, declared: Format, wanted: Any, at: int, where: str) -> StateOverflowError:
    low, high = declared.bounds
    entry = f" at {[int(j) for j in np.unravel_index(at, declared.shape)]}" if declared.shape else ""
    limit = f"past its limit {high:.6g}" if isinstance(high, float) else f"outside its range {low} to {high}"
    return StateOverflowError(f"field '{name}' reached {wanted}{entry} in {where}, {limit}; {declared.remedy}")


def settle(name: str, declared: Format, value: Any, key: np.uint64, where: str) -> tuple[np.ndarray, int]:
    """A field's new value on its grid, as a flat array, and the number of its entries that were clipped."""
    if getattr(value, "shape", ()) != declared.shape:
        raise StateLeakError(f"field '{name}' was reshaped in place in {where}; reshape a copy instead")
    if isinstance(value, int) and not declared.bounds[0] <= value <= declared.bounds[1]:
        if declared.overflow == "error":
            raise _overflow(name, declared, value, 0, where)
        return np.array([min(max(value, declared.bounds[0]), declared.bounds[1])], declared.dtype), 1
    values = np.array(value, declared.dtype, order="C").ravel()
    if declared.kernel(values, declared.spec, key):
        return values, 0
    wanted, (low, high) = np.asarray(value).reshape(-1), declared.bounds
    if not np.isfinite(wanted).all():
        raise StateNotFiniteError(
            f"field '{name}' became {wanted[~np.isfinite(wanted)][0]} in {where}, and a field holds only finite "
            "numbers; look for a division by zero or an overflow"
        )
    if declared.dtype is np.float64:
        # Rounding a value that is far out of range may itself overflow, or, in a block, leave the rest alone.
        outside = np.abs(wanted) > high if declared.shares_exponent else ~(np.abs(values) <= high)
        values = np.where(outside, np.sign(wanted) * high, values)
        declared.kernel(values, declared.spec, key)
    else:
        outside = (values < low) | (values > high)
        values = values.clip(low, high)
    if declared.overflow == "error":
        at = int(np.argmax(outside))
        raise _overflow(name, declared, wanted[at], at, where)
    return values, int(np.count_nonzero(outside))
