"""Functions whose compiled form in numba differs from NumPy's. Each gets the check that it lacks."""

from typing import Any

import numpy as np
from numba import types

from ..arrays.checks import check_index, check_not_mask
from .calls import Argument, Call, by_type, inlined, leave_if, translated


@inlined
def solve(a: Any, b: Any) -> Any:
    leave_if(a.shape[0] != a.shape[-1])  # numba would write past the end of its arrays
    return np.linalg.solve(a, b)


@inlined
def take(a: Any, indices: Any, axis: int) -> Any:
    """numba checks the indices only if there is no axis."""
    check_index(np.asarray(indices), a.shape[axis])
    return np.take(a, indices, axis)


@inlined
def delete(a: Any, places: Any) -> Any:
    check_index(np.asarray(places), a.size)
    check_not_mask(np.asarray(places).ravel(), a.size)
    return np.delete(a, places)


@translated
def isclose(a: Any, b: Any, rtol: Any, atol: Any) -> Any:
    """NumPy's formula, where numba's pairs the wrong entries of arrays that differ in shape."""
    return ((np.abs(a * 1.0 - b) <= atol + rtol * np.abs(b)) & np.isfinite(b)) | (a == b)


@inlined
def argsort(a: Any) -> Any:
    """Equal entries keep their order."""
    return np.argsort(a, kind="mergesort")


@inlined
def median(a: Any) -> Any:
    """It is NaN if any entry is."""
    return np.nan if a.size == 0 or np.isnan(a).any() else np.median(a * 1.0)  # the sum of two integers could wrap


@by_type
def _sections(kind: Any) -> Any:
    def positive(count: int) -> int:
        leave_if(count <= 0)
        return count

    return positive if isinstance(kind, types.Integer) else lambda count: count


def split(function: Any, ary: Argument, indices_or_sections: Argument, axis: Any = 0) -> Call:
    """`np.split` and `np.array_split`."""
    return Call(function, ary, Call(_sections, indices_or_sections), axis)
