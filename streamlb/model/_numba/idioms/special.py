"""`np.clip`, the methods `outer` and `at` of ufuncs, and the functions of `scipy.special` that learning rules use."""

import math
from typing import Any

import numpy as np
from numba import types

from .calls import Argument, Call, Declined, by_type, generated, inlined, translated


def clip(a: Argument, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Call:
    """`np.clip`, of a number or an array."""
    result: Any = a
    for function, bound in ((np.maximum, a_min or min), (np.minimum, a_max or max)):
        if isinstance(bound, Call) or (bound and bound.value is not None):
            result = Call(function, result, bound)
    if result is a:
        raise Declined
    return result


@translated
def expit(x: Any) -> Any:
    return 1.0 / (1.0 + np.exp(-1.0 * x))


@translated
def log_expit(x: Any) -> Any:
    return -np.logaddexp(0.0, -1.0 * x)


@inlined
def _log_of_shifted_sum(a: Any, top: float) -> float:
    """log Σ exp(a - top). One term is exactly 1, and is kept apart so that it does not swamp the others."""
    rest, ties = 0.0, -1
    for entry in a.flat:
        if entry == top:
            ties += 1
        else:
            rest += math.exp(entry - top)
    return math.log1p(rest + ties)


@inlined
def logsumexp(a: Any) -> float:
    top = np.float64(np.max(a))
    return top + _log_of_shifted_sum(a, top) if math.isfinite(top) else top


@inlined
def softmax(a: Any, out: Any) -> None:
    top, total = np.float64(np.max(a)), 0.0
    for place in np.ndindex(a.shape):
        out[place] = math.exp(a[place] - top)
        total += out[place]
    for place in np.ndindex(a.shape):
        out[place] /= total


@inlined
def log_softmax(a: Any, out: Any) -> None:
    top = np.float64(np.max(a))
    if not math.isfinite(top):
        raise ValueError
    shift = _log_of_shifted_sum(a, top)
    for place in np.ndindex(a.shape):
        out[place] = (a[place] - top) - shift


def _spread(a: Any, b: Any) -> Any:
    if not (isinstance(a, types.Array) and isinstance(b, types.Array)):
        return None
    return generated(["a", "b"], [f"return a[{':, ' * a.ndim}{'None, ' * b.ndim}]"])


def outer(ufunc: np.ufunc, a: Argument, b: Argument) -> Call:
    """`np.multiply.outer` and the like."""
    return Call(ufunc, Call(by_type(_spread), a, b), b)


def _positions(index: Any) -> Any:
    is_vector = isinstance(index, types.Array) and index.ndim == 1 and isinstance(index.dtype, types.Integer)
    return (lambda index: index.copy()) if is_vector else None


@translated
def _add_at(a: Any, positions: Any, amounts: Any) -> None:
    each = np.broadcast_to(amounts, positions.shape + a.shape[1:]).copy()  # the amounts may be a view of `a`
    for j, position in enumerate(positions):
        a[position] += each[j]


def at(ufunc: np.ufunc, a: Argument, indices: Argument, b: Argument) -> Call:
    """`np.add.at`, along the first axis."""
    if ufunc is not np.add:
        raise Declined
    return Call(_add_at, a, Call(by_type(_positions), indices), b)


UFUNC_METHODS: dict[str, Any] = {"outer": outer, "at": at}
