"""Functions whose compiled form in numba differs from NumPy's. Each gets the check that it lacks."""

from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

from ..arrays.checks import check_index, check_not_mask
from .axes import reduced
from .calls import Argument, Call, Declined, by_type, inlined, leave_if, translated


@inlined
def _solve(a: Any, b: Any) -> Any:
    leave_if(a.shape[0] != a.shape[-1])  # numba would write past the end of its arrays
    return np.linalg.solve(a, b)


def solve(a: Argument, b: Argument) -> Call:
    """`np.linalg.solve`."""
    return Call(_solve, a, b)


@inlined
def _take(a: Any, indices: Any, axis: int) -> Any:
    check_index(np.asarray(indices), a.shape[axis])
    return np.take(a, indices, axis)


def take(a: Argument, indices: Argument, axis: Any = None) -> Call:
    """`np.take`, whose indices numba checks only if there is no axis."""
    if axis is None or axis.value is None:
        raise Declined
    return Call(_take, a, indices, axis)


@inlined
def _delete(a: Any, places: Any) -> Any:
    check_index(np.asarray(places), a.size)
    check_not_mask(np.asarray(places).ravel(), a.size)
    return np.delete(a, places)


def delete(arr: Argument, obj: Argument) -> Call:
    """`np.delete`."""
    return Call(_delete, arr, obj)


def _kron(a: Any, b: Any) -> Any:
    """numba gives the result the type of the first factor."""
    dtype = np.result_type(*(as_dtype(getattr(kind, "dtype", kind)) for kind in (a, b))).type
    return (lambda a, b: np.kron(np.asarray(a).astype(dtype), b)) if issubclass(dtype, np.inexact) else None


def kron(a: Argument, b: Argument) -> Call:
    """`np.kron`. It is left to NumPy for integers, which may overflow."""
    return Call(by_type(_kron), a, b)


@translated
def _isclose(a: Any, b: Any, rtol: Any, atol: Any) -> Any:
    """NumPy's formula, where numba's pairs the wrong entries of arrays that differ in shape."""
    return ((np.abs(a * 1.0 - b) <= atol + rtol * np.abs(b)) & np.isfinite(b)) | (a == b)


def isclose(a: Argument, b: Argument, rtol: Any = 1e-5, atol: Any = 1e-8) -> Call:
    """`np.isclose`."""
    return Call(_isclose, a, b, rtol, atol)


@inlined
def _median(a: Any) -> Any:
    return np.nan if a.size == 0 or np.isnan(a).any() else np.median(a * 1.0)  # the sum of two integers could wrap


def median(a: Argument, axis: Any = None, *, keepdims: Any = False) -> Call:
    """`np.median`, which is NaN if any entry is."""
    return reduced(np.median, _median, a, axis, keepdims)


def _sections(kind: Any) -> Any:
    def positive(count: int) -> int:
        leave_if(count <= 0)
        return count

    return positive if isinstance(kind, types.Integer) else lambda count: count


def split(function: Any, ary: Argument, indices_or_sections: Argument, axis: Any = 0) -> Call:
    """`np.split` and `np.array_split`."""
    return Call(function, ary, Call(by_type(_sections), indices_or_sections), axis)
