"""Proof that our extensions of numba took effect in the code that was just compiled.

They rest on numba's private interface, where a renamed method is simply never called. So each extension looks at
its own effect and leaves a note in the function's metadata, and code with a note missing is neither run nor kept.
Code from the disk cache has therefore passed already, under the same numba.
"""

import enum
from collections.abc import Iterable
from typing import Any, NamedTuple

import numba

NEWEST_TESTED = "0.68"


class Extension(enum.Enum):
    """What we add to numba, in the words of a message."""

    TRANSLATION = "translation of plain Python"
    EXPRESSIONS = "reading of its intermediate form"
    LARGE_CONSTANTS = "large constants"
    INTEGER_TYPES = "types of integers"
    EXACT_INTEGERS = "exact integers"
    ARRAY_OVERFLOW = "checks on overflow in arrays"
    BOUNDS = "checks on indices"
    WRITES = "notes of writes"


class NotCompiled(NamedTuple):
    """Why an update cannot be compiled, with the line at fault if there is one."""

    reason: str
    remedy: str = "rewrite that line"


class Unsupported(Exception):
    """This numba cannot be relied on to compile a user's code as Python would run it."""

    remedy = f"install numba {NEWEST_TESTED} or a newer streamlb"

    def __init__(self, what: str) -> None:
        super().__init__(f"numba {numba.__version__} does not work with streamlb's {what}")


def attest(metadata: dict[Any, Any], extension: Extension, works: bool = True) -> None:
    """Note whether an extension works in one function. One failure outweighs any number of successes."""
    metadata[extension] = works and metadata.get(extension, True)


def overrides(ours: type, theirs: type) -> bool:
    """Whether each public name that our class defines is still one of numba's."""
    return all(hasattr(theirs, name) for name in vars(ours) if not name.startswith("_"))


def verify(functions: Iterable[Any]) -> None:
    """Raise `Unsupported` unless every extension worked in every compiled form of these translated functions."""
    notes = [metadata for function in functions for metadata in function.get_metadata().values()]
    failed = [extension.value for extension in Extension if not all(note.get(extension) for note in notes)]
    if failed:
        raise Unsupported(", ".join(failed))
