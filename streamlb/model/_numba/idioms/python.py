"""Python's built-in functions, and those that rewritten syntax calls."""

import math
from typing import Any

import numpy as np
from numba import types

from .calls import by_type, translated


@translated
def total(items: Any, start: Any = 0) -> Any:
    """`sum`."""
    result = start
    for item in items:
        result = result + item
    return result


@translated
def product(items: Any, start: Any = 1) -> Any:
    """`math.prod`."""
    result = start
    for item in items:
        result = result * item
    return result


@translated
def some(items: Any) -> bool:
    """`any`."""
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@translated
def every(items: Any) -> bool:
    """`all`."""
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@translated
def next_or(iterator: Any, default: Any) -> Any:
    """`next` with a default."""
    for item in iterator:
        return item
    return default


def search(beats: Any) -> Any:
    """`max` or `min` with a key, for the comparison by which an item beats the best so far."""

    def best_of(items: Any, key: Any) -> Any:
        rest = iter(items)
        best = next(rest)
        top = key(best)
        for item in rest:
            score = key(item)
            if beats(score, top):
                best, top = item, score
        return best

    return best_of


@translated
def quotient_and_remainder(a: Any, b: Any) -> Any:
    """`divmod`."""
    return a // b, a % b


@translated
def power(base: Any, exp: Any, mod: Any = None) -> Any:
    """`pow`."""
    if mod is None:
        return base**exp
    if exp < 0:
        raise ValueError
    result, square, rest = 1 % mod, base % mod, exp
    while rest:
        if rest & 1:
            result = result * square % mod
        square, rest = square * square % mod, rest >> 1
    return result


@translated
def logarithm(x: Any, base: Any) -> float:
    """`math.log` with a base."""
    return math.log(x) / math.log(base)


@translated
def remainder(x: Any, y: Any) -> Any:
    """`math.fmod`."""
    result = np.fmod(float(x), float(y))
    if math.isnan(result):
        raise ValueError
    return result


@translated
def untied(number: Any, digits: Any) -> Any:
    """A number for `round`. Python's floats and NumPy's break a seeming tie, as in 2.675, in different ways."""
    if abs(number * 10.0**digits) % 1 == 0.5:
        raise ValueError
    return number


@translated
def require_enough(items: Any, before: int, after: int) -> None:
    """For an assignment with this many names before and after `*rest`."""
    if len(items) < before + after:
        raise ValueError


@translated
def starred(items: Any, before: int, after: int) -> Any:
    """The list that `*rest` takes in such an assignment."""
    require_enough(items, before, after)
    return [items[j] for j in range(before, len(items) - after)]


@by_type
def is_sequence(kind: Any) -> Any:
    """Whether a pattern such as `case (a, b)` can match a value. It never matches an array."""
    if isinstance(kind, types.BaseTuple | types.List):
        return lambda value: True
    return (lambda value: False) if isinstance(kind, types.Array) else None
