"""What idioms are written with.

An idiom has the signature of the function that it replaces. It is called during translation, with an `Argument` for
each argument, and returns the `Call` to compile instead.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload, register_jitable

# A sum may be reordered, which lets its loop vectorise.
_OPTIONS = {"forceinline": True, "fastmath": {"reassoc"}, "error_model": "numpy"}

UNKNOWN = object()
"""The value of something that is not settled before running."""
TRANSLATED: set[Any] = set()
"""The functions that were marked by `translated`."""

inlined = register_jitable(**_OPTIONS)
"""Marks a function that compiled code may call. Its indices and its integers are not checked."""


@inlined
def leave_if(trouble: bool) -> None:
    """In compiled code: hand the sample to the Python engine if there is trouble."""
    if trouble:
        raise ValueError


class Declined(Exception):
    """An idiom does not cover these arguments, so the call is left to numba."""


class Argument(NamedTuple):
    """A variable of numba's intermediate form, with its value or `UNKNOWN`."""

    variable: Any
    value: Any
    is_list: bool = False
    items: tuple["Argument", ...] = ()
    """Those of a list or a tuple that is written in place."""


class Call:
    """A call to compile. Each operand is an `Argument`, another `Call`, or a constant. `tuple` packs them."""

    def __init__(self, function: Any, *operands: Any) -> None:
        self.function, self.operands = function, operands


def setting(given: Any) -> Any:
    """The value of an argument, such as `axis`, that decides what code is compiled."""
    if isinstance(given, Call):  # a list, which was taken for an array
        (given,) = given.operands
    value = given.value if isinstance(given, Argument) else given
    if value is UNKNOWN:
        raise Declined
    return value


def translated(function: Any) -> Any:
    """Mark a function to be compiled as the user's own are, with exact integers and checked indices."""
    TRANSLATED.add(function)
    return function


@functools.lru_cache(maxsize=None, typed=True)
def by_type(choose: Callable[..., Any], *settings: Any) -> Any:
    """A function for compiled code, whose body is `choose(*settings, *types)`. None refuses those types.

    With no settings it serves as a decorator.
    """

    def function(*operands: Any) -> None: ...

    overload(function, jit_options=_OPTIONS, strict=False)(lambda *kinds: choose(*settings, *kinds))
    return function


def generated(parameters: list[str], lines: list[str], **names: Any) -> Any:
    """The function with these lines for its body, and `names` for its globals."""
    body = "\n".join(f"    {line}" for line in lines)
    # Machine code is linked by name, and a name must never stand for two bodies.
    name = f"idiom_{hashlib.sha256(repr((body, names)).encode()).hexdigest()[:16]}"
    names["__name__"] = __name__
    exec(f"def {name}({', '.join(parameters)}):\n{body}", names)
    return names[name]


def nested(loops: list[str], body: list[str]) -> list[str]:
    """Lines that run `body` in a loop over each name i, which counts up to n_i."""
    for name in reversed(loops):
        body = [f"for {name} in range(n_{name}):", *(f"    {line}" for line in body)]
    return body


def listed(items: Any) -> str:
    """Text that gives a tuple of these items, when put in brackets."""
    return "".join(f"{item}, " for item in items)
