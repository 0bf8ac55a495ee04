"""Lists where NumPy takes an array, and the ways of joining arrays."""

from typing import Any

import numpy as np
from numba import types

from .calls import Argument, Call, Declined, by_type, translated

JOINERS = (np.concatenate, np.stack, np.vstack, np.hstack, np.column_stack)


def _as_array(items: Any) -> Any:
    def stacked(items: Any) -> Any:
        out = np.empty((len(items),) + items[0].shape, items[0].dtype)  # noqa: RUF005  (numba has no `*` here)
        for j, item in enumerate(items):
            if item.shape != out.shape[1:]:
                raise ValueError
            out[j] = item
        return out

    return stacked if isinstance(items.dtype, types.Array) else lambda items: np.array(items)


def as_array(given: Any) -> Any:
    """An operand that gives an array in place of a list, and anything else as it is."""
    return Call(by_type(_as_array), given) if isinstance(given, Argument) and given.is_list else given


def _at_least_1d(kind: Any) -> Any:
    is_number = isinstance(kind, types.Number | types.Boolean)
    return (lambda value: np.full(1, value)) if is_number else lambda value: value


def at_least_1d(given: Argument) -> Call:
    """An operand that gives an array in place of a list or a single number."""
    return Call(by_type(_at_least_1d), as_array(given))


def _copy(given: Any) -> Any:
    if isinstance(given, types.Array):
        return lambda given: given.copy()
    return _as_array(given) if isinstance(given, types.List) else lambda given: np.array(given)


@translated
def _converted(given: Any, dtype: Any) -> Any:
    return given.astype(dtype)


def array(items: Argument, dtype: Any = None) -> Call:
    """`np.array`, of an array, or of a list that may hold arrays."""
    if dtype is None:
        return Call(by_type(_copy), items)
    if items.is_list or items.items:  # each item is converted on its own
        raise Declined
    return Call(_converted, Call(by_type(_copy), items), dtype)


@by_type
def beside(other: Any, items: Any) -> Any:
    """In compiled code: a list as an operator should see it, which is as an array if the other operand is one."""
    return (lambda other, items: np.array(items)) if isinstance(other, types.Array) else lambda other, items: items


def join(function: Any, parts: Argument, *rest: Argument, axis: Any = None) -> Call:
    """One of `JOINERS`, of parts that are written in place. numba wants a tuple of arrays."""
    if not parts.items:
        raise Declined
    arrays = list(map(at_least_1d if function in (np.hstack, np.vstack) else as_array, parts.items))
    arrays = [Call(np.atleast_2d, array) for array in arrays] if function is np.vstack else arrays
    return Call(function, Call(tuple, *arrays), *rest, *[axis] * bool(axis))
