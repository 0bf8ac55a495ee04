"""Checks on arguments, which return the value in its plain Python type."""

import math
import numbers
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from .errors import InputError

T = TypeVar("T")

MAX_ARRAY_BYTES = 2**31
"""The largest single array (a sample, a slice of a stream, a state) that streamlb will allocate."""

MAX_N = 2**63 - 1
"""The most samples in a run."""


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def shown(value: Any) -> str:
    """A value as a message quotes it, without NumPy's wrapper."""
    return repr(value.item() if isinstance(value, np.generic) else value)


def whole(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """Return `value` as an int in [low, high]. NumPy integers and floats such as 1e4 are accepted."""
    if type(value) is int or (_is_number(value) and abs(value) < math.inf and value == int(value)):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    rule = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise InputError(f"{name}={shown(value)} is not allowed; give a whole number {rule}")


def as_shape(shape: Any, least: int = 1) -> tuple[int, ...]:
    """Return one extent, or several, as a tuple."""
    extents = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(whole("each extent of shape", extent, least) for extent in extents)


def stored_shape(shape: Any) -> tuple[int, ...]:
    """A shape that was read from a file."""
    if not isinstance(shape, list) or len(shape) > 64:
        raise ValueError("a shape is not a list of at most 64 numbers")
    return tuple(whole("an extent", extent, 1, MAX_N) for extent in shape)


def real(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """Return `value` as a finite float in [low, high], or in (low, high] if `above`."""
    if _is_number(value) and math.isfinite(value) and low <= value <= high and not (above and value == low):
        return float(value)
    rules = [f"{'above' if above else 'at least'} {low:.10g}"] if low > -math.inf else []
    rules += [f"at most {high:.10g}"] if high < math.inf else []
    rule = " that is " + " and ".join(rules) if rules else ""
    raise InputError(f"{name}={shown(value)} is not allowed; give a finite number{rule}")


def one_of(name: str, value: T, options: Collection[T]) -> T:
    """Return `value` if it is among `options`."""
    if not isinstance(value, np.ndarray) and value in tuple(options):
        return value
    raise InputError(f"{name}={shown(value)} is not allowed; choose from {', '.join(map(repr, options))}")


def finite_law(name: str, law: Any) -> dict[Any, float]:
    """A dict from samples to probabilities, checked, and without the samples that never occur."""
    if not isinstance(law, Mapping):
        raise InputError(f"{name} is a {type(law).__name__}; give a dict from each sample to its probability")
    shares = {sample: real(f"{name}[{sample!r}]", share, 0, 1) for sample, share in law.items()}
    if abs((total := math.fsum(shares.values())) - 1) > 1e-9:
        raise InputError(f"the probabilities in {name} add up to {total:.10g}; they must add up to 1")
    return {sample: share / total for sample, share in shares.items() if share}


def size_text(count: float) -> str:
    """A number of bytes, as people write it."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def fits_in_memory(what: str, entries: int, remedy: str) -> None:
    """Refuse an array of `entries` 8-byte numbers that is past `MAX_ARRAY_BYTES`."""
    if 8 * entries > MAX_ARRAY_BYTES:
        needed = size_text(8 * min(entries, 10**300))
        raise InputError(f"{what} would take {needed}, past the limit of {size_text(MAX_ARRAY_BYTES)}; {remedy}")
