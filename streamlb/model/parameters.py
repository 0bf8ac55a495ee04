"""The base of algorithms, problems and protocols: immutable objects made of named parameters."""

import dataclasses
import functools
import inspect
import sys
from abc import ABC
from collections.abc import Callable, Collection
from typing import Any, dataclass_transform

if sys.version_info >= (3, 14):
    import annotationlib

    def _annotations(cls: type) -> dict[str, Any]:
        """An annotation may name a class that is not defined yet."""
        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
else:
    _annotations = inspect.get_annotations


def checked(check: Callable[..., Any], *rule: Any, default: Any = dataclasses.MISSING, **options: Any) -> Any:
    """Declare a parameter that is replaced by `check(name, value, *rule, **options)`. A default of None is allowed too.

    The check also holds in a subclass that gives the parameter another default.
    """

    def apply(name: str, value: Any) -> Any:
        return None if value is None and default is None else check(name, value, *rule, **options)

    return dataclasses.field(default=default, metadata={checked: apply})


@functools.lru_cache(maxsize=256)
def _checked_fields(kind: type) -> list[dataclasses.Field[Any]]:
    declared = (vars(base).get("__dataclass_fields__", {}) for base in reversed(kind.__mro__))
    return list(dict.fromkeys(field for fields in declared for field in fields.values() if checked in field.metadata))


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field, checked))
class Parameters(ABC):  # noqa: B024
    """Makes each subclass a frozen, keyword-only dataclass, whose annotated attributes are its parameters."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            raise TypeError(
                f"{cls.__name__} defines __init__, but its constructor is generated; declare each parameter "
                "as an annotated attribute, such as `rate: float = 1.0`, and check it in __post_init__"
            )
        # A dataclass would ignore a bare `passes = 12`, and quietly keep the inherited default.
        inherited = getattr(cls, "__dataclass_fields__", {})
        bare = {name: field.type for name, field in inherited.items() if name in vars(cls)}
        cls.__annotations__ = bare | _annotations(cls)
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for field in _checked_fields(type(self)):
            object.__setattr__(self, field.name, field.metadata[checked](field.name, getattr(self, field.name)))

    def _set(self, **values: Any) -> None:
        """Replace parameters by their checked forms. For use in `__post_init__` only."""
        for name, value in values.items():
            object.__setattr__(self, name, value)


def bound_to(parameters: Collection[str], offered: Collection[str]) -> dict[str, str]:
    """For each parameter that a grid fills, the axis that fills it: that of its own name, or T for `passes`.

    >>> bound_to(["passes", "bits", "sign"], ["d", "T", "bits"])
    {'bits': 'bits', 'passes': 'T'}
    """
    bound = {name: name for name in offered if name in parameters}
    if "T" in offered and "T" not in parameters and "passes" in parameters:
        bound.setdefault("passes", "T")
    return bound
