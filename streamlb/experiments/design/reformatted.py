"""An algorithm with other formats than its `layout` declares."""

import copyreg
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, TypeVar

from ...model.algorithm import MemoryBoundedAlgorithm
from ...model.errors import InputError
from ...model.state.formats import Format
from ...model.state.layout import Layout

A = TypeVar("A", bound=MemoryBoundedAlgorithm)


class Reformatted:
    """Goes before an algorithm's own class. Only `layout` reads the formats, so compiled code does not key on them."""

    chosen_formats: dict[str, Format]

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        declared = Layout(super().layout(shape, n)).formats  # type: ignore[misc]
        if unknown := sorted(self.chosen_formats.keys() - declared.keys()):
            raise InputError(f"{type(self).__name__} has no field {unknown[0]!r}; give formats for {list(declared)}")
        return {
            name: dataclasses.replace(self.chosen_formats.get(name, own), shape=own.shape, per_pass=own.per_pass)
            for name, own in declared.items()
        }


def _parameters(algorithm: Any, kind: type) -> dict[str, Any]:
    return {field.name: getattr(algorithm, field.name) for field in dataclasses.fields(kind) if field.init}


def original(algorithm: Any) -> Any:
    """The algorithm with its own formats."""
    if not isinstance(algorithm, Reformatted):
        return algorithm
    kind = next(base for base in type(algorithm).__mro__ if not issubclass(base, Reformatted))
    return kind(**_parameters(algorithm, kind))


@functools.cache
def _subclass(kind: type) -> type:
    # It has its parent's module, so that checkpoints and stores take the hooks for the user's code, and notice an edit.
    namespace = {"__module__": kind.__module__, "__annotations__": {"chosen_formats": dict}}
    made = type(kind.__name__, (Reformatted, kind), namespace | {"chosen_formats": dataclasses.field(hash=False)})
    copyreg.pickle(made, lambda algorithm: (with_formats, (original(algorithm), algorithm.chosen_formats)))
    return made


def with_formats(algorithm: A, formats: Mapping[str, Format]) -> A:
    """The same algorithm, with these formats for the fields that they name. Shapes and `per_pass` stay as declared.

    >>> import streamlb as sl
    >>> narrow = sl.with_formats(sl.TensorPower(), {"iterate": sl.Fixed((), bits=6, limit=1.0)})
    >>> narrow.describe((4, 4, 4), 100)["iterate"]
    24
    """
    if not isinstance(algorithm, MemoryBoundedAlgorithm):
        raise InputError(f"{algorithm!r} has no fields to give formats to; give an instance of MemoryBoundedAlgorithm")
    earlier: dict[str, Format] = algorithm.chosen_formats if isinstance(algorithm, Reformatted) else {}
    kind: Any = type(original(algorithm))
    made: A = _subclass(kind)(**_parameters(algorithm, kind), chosen_formats=earlier | Layout(formats).formats)
    return made
