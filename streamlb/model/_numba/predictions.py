"""Calling `predict` in compiled code, and writing out what it returns."""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from ..state.integers import EXACT_FLOATS


def _put(rows: Any, r: int, value: Any) -> None:
    """In compiled code: `rows[r] = value`. It raises if that would change or broadcast the value."""


@overload(_put, jit_options={"forceinline": True}, strict=False)
def _putting(rows: Any, r: Any, value: Any) -> Any:
    is_integer = isinstance(value, types.Integer)

    def number(rows: Any, r: Any, value: Any) -> None:
        if is_integer and abs(np.float64(value)) >= EXACT_FLOATS:
            raise ValueError
        rows[r] = np.float64(value)

    def entries(rows: Any, r: Any, value: Any) -> None:
        if len(value) != rows.shape[1]:
            raise ValueError
        for j in range(len(value)):
            _put(rows[r], j, value[j])

    if rows.ndim > 1:
        return entries
    return number if isinstance(value, types.Integer | types.Float | types.Boolean) else None


def writer(predict: Any) -> Any:
    """write(self, state, x, step, rows, r), for a translated hook. Unlike the loop, it frees a returned array."""

    def write(self: Any, state: Any, x: Any, step: Any, rows: Any, r: int) -> None:
        _put(rows, r, predict(self, state, x, step))

    write.__qualname__ = f"write_{predict.py_func.__qualname__}"  # a name must never stand for two bodies
    return numba.njit(write, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=True)
