"""Reductions and norms along axes. Each is a loop that hands one slice at a time to a function of a whole array."""

import functools
import math
from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype
from numpy.lib.array_utils import normalize_axis_tuple

from ..._engine import growth
from ..arrays import formulas
from ..arrays.checks import check_below
from .calls import Argument, Call, by_type, generated, inlined, listed, nested, setting


def _slices(ndim: int, axis: Any) -> tuple[list[str], list[str]]:
    """The loops over the axes that are kept, and the index that picks one slice within them."""
    reduced = range(ndim) if axis is None else normalize_axis_tuple(axis, ndim)
    index = [":" if k in reduced else f"i{k}" for k in range(ndim)]
    return [part for part in index if part != ":"], index


def _extents(ndim: int) -> str:
    return f"{listed(f'n_i{k}' for k in range(ndim))}= a.shape"


def _reduce(function: Any, kernel: Any, axis: Any, keepdims: bool, options: tuple[Any, ...], a: Any) -> Any:
    if not (isinstance(a, types.Array) and a.ndim):
        return None
    # NumPy vets the settings, and says what type the result has.
    dtype = function(np.ones((2,) * a.ndim, as_dtype(a.dtype)), axis=axis, keepdims=keepdims).dtype
    loops, index = _slices(a.ndim, axis)
    lines, names = [_extents(a.ndim)], {"np": np, "kernel": kernel, "dtype": dtype.type, "options": options}
    if function in growth.BOUNDS and dtype.kind == "i" and a.dtype != types.boolean:
        lines.append("check((a,))")
        names["check"] = check_below(growth.BOUNDS[function], growth.safe_size(dtype))
    value = f"kernel(a[{listed(index)}], *options)"
    place = [part.replace(":", "0") for part in index] if keepdims else loops
    if not place:
        return generated(["a"], [*lines, f"return dtype({value})"], **names)
    lines.append(f"out = np.empty(({listed(1 if part == '0' else f'n_{part}' for part in place)}), dtype)")
    return generated(["a"], [*lines, *nested(loops, [f"out[{listed(place)}] = {value}"]), "return out"], **names)


def reduced(function: Any, kernel: Any, /, a: Argument, axis: Any = None, *, keepdims: Any = False) -> Call:
    """NumPy's `function` along `axis`, given that `kernel(part)` is its value for one slice."""
    return Call(by_type(_reduce, function, kernel, setting(axis), bool(setting(keepdims)), ()), a)


def _transform(kernel: Any, axis: Any, a: Any) -> Any:
    if not (isinstance(a, types.Array) and a.ndim):
        return None
    loops, index = _slices(a.ndim, axis)
    each = f"kernel(a[{listed(index)}], out[{listed(index)}])"
    lines = [_extents(a.ndim), "out = np.empty(a.shape, dtype)", *nested(loops, [each]), "return out"]
    return generated(["a"], lines, np=np, kernel=kernel, dtype=np.result_type(as_dtype(a.dtype), 1.0).type)


def transformed(kernel: Any, /, x: Argument, axis: Any = None) -> Call:
    """An array of floats like `x`, each of whose slices along `axis` is filled by `kernel(part, out)`."""
    return Call(by_type(_transform, kernel, setting(axis)), x)


def reduction(function: Any, a: Argument, axis: Any = None, *, keepdims: Any = False) -> Call:
    """`np.sum`, `np.max` and their like."""
    if setting(axis) is None and not setting(keepdims):
        return Call(function, a)
    call = reduced(function, function, a, axis, keepdims=keepdims)
    if function in (np.sum, np.mean) and not setting(keepdims):
        formulas.means(call.function, functools.partial(formulas.total, setting(axis), function is np.mean))
    return call


@inlined
def _variance(a: Any, ddof: float) -> Any:
    return np.var(a) * (a.size / max(a.size - ddof, 0))


@inlined
def _deviation(a: Any, ddof: float) -> Any:
    return np.sqrt(_variance(a, ddof))


def spread(function: Any, a: Argument, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Call:
    """`np.var` and `np.std`."""
    kernel = _variance if function is np.var else _deviation
    return Call(by_type(_reduce, function, kernel, setting(axis), bool(setting(keepdims)), (setting(ddof),)), a)


def _length(a: Any) -> Any:
    """NumPy's formula, where numba's rescales each entry."""

    def of_any_array(a: Any) -> float:
        total = 0.0
        for entry in a.flat:
            total += abs(entry * 1.0) ** 2
        return math.sqrt(total)

    return of_any_array if isinstance(a, types.Array) else lambda a: abs(a * 1.0)


def _other_norm(a: Any, order: Any) -> Any:
    if isinstance(a.dtype, types.Float | types.Complex):
        return lambda a, order: np.linalg.norm(a, order)
    return lambda a, order: np.linalg.norm(a.astype(np.float64), order)


def _norm(order: Any, axis: Any, keepdims: bool, a: Any) -> Any:
    rank = getattr(a, "ndim", 0) if axis is None else np.size(axis)
    if order is None or (order, rank) in ((2, 1), ("fro", 2)):
        whole = axis is None and not keepdims
        return _length(a) if whole else _reduce(np.linalg.norm, by_type(_length), axis, keepdims, (), a)
    if axis is not None and rank > 1:  # the order of the two axes would matter
        return None
    return _reduce(np.linalg.norm, by_type(_other_norm), axis, keepdims, (order,), a)


def norm(x: Argument, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Call:
    """`np.linalg.norm`."""
    function = by_type(_norm, setting(ord), setting(axis), bool(setting(keepdims)))
    if setting(ord) is None and not setting(keepdims):
        formulas.means(function, functools.partial(formulas.length, setting(axis)))
    return Call(function, x)
