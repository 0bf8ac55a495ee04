"""A grid of parameters, and the factories that turn one of its cells into a problem or an algorithm."""

import dataclasses
import functools
import inspect
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...model.errors import InputError
from ...model.parameters import Parameters, bound_to
from ...model.validate import whole

MAX_CELLS = 10**5

Label = bool | int | float | str | None
"""How a grid value appears in tables and in the store."""


class Cell(NamedTuple):
    """One combination of grid values."""

    values: dict[str, Any]
    labels: dict[str, Label]
    algorithm: Label = None
    """Which of several algorithms it runs; None if there is one."""

    def at(self, n: int) -> "Cell":
        """This cell with N = n."""
        return self._replace(values=self.values | {"N": n}, labels=self.labels | {"N": n})

    def __str__(self) -> str:
        return ", ".join(f"{name}={label}" for name, label in self.labels.items())


def text_of(value: Any) -> str:
    """A one-line description that is the same in every process."""
    text = value.__name__ if inspect.isclass(value) or inspect.isroutine(value) else repr(value)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+|\w+\.<locals>\.", "", text).split())


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _label(value: Any) -> Label:
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return text_of(value)


def _values(name: str, given: Any) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes) and getattr(given, "shape", None) != ()
    values = [_plain(value) for value in itertools.islice(given, MAX_CELLS + 1)] if several else [_plain(given)]
    return [whole("N", value, 1, 2**53) for value in values] if name == "N" else values


def axis_of(name: str, given: Mapping[Any, Any] | list[Any]) -> dict[Label, Any]:
    """An axis's values, by their labels."""
    if isinstance(given, Mapping):
        pairs = [(_label(_plain(label)), value) for label, value in given.items()]
    else:
        pairs = [(_label(value), value) for value in given]
    if not pairs:
        raise InputError(f"{name} has no values; give at least one")
    axis: dict[Label, Any] = {}
    for label, value in pairs:
        if axis.setdefault(label, value) is not value and label is not value:
            raise InputError(f"two values of {name} both read {label!r}; name them, as {name}={{'a': ..., 'b': ...}}")
    return axis


def listed(grid: Mapping[str, Any]) -> dict[str, Any]:
    """The grid, checked, with each axis as a list or a dict, so that it can be read more than once."""
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise InputError(f"grid={grid!r} is not allowed; give a dict such as {{'d': [8, 16], 'N': [100, 1000]}}")
    if isinstance(grid.get("N"), Mapping):
        raise InputError(f"N={grid['N']!r} is not allowed; give a list of whole numbers")
    return {name: given if isinstance(given, Mapping) else _values(name, given) for name, given in grid.items()}


def cells_of(grid: Mapping[str, Any]) -> list[Cell]:
    """Every combination of the axes, the last varying fastest. A value that an axis repeats counts once.

    >>> [str(cell) for cell in cells_of({"d": [4, 8], "k": 3})]
    ['d=4, k=3', 'd=8, k=3']
    """
    axes = {name: axis_of(name, given) for name, given in listed(grid).items()}
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        raise InputError(f"the grid has more than {MAX_CELLS:,} cells; use fewer values, or split it over one store")
    rows = (dict(zip(axes, labels, strict=True)) for labels in itertools.product(*axes.values()))
    return [Cell({name: axes[name][label] for name, label in row.items()}, row) for row in rows]


class Factory:
    """Calls a function or a class, or copies an instance, with the values that its signature names.

    A grid's T also fills a parameter called `passes`.
    """

    def __init__(self, role: str, source: Any, offered: Iterable[str]) -> None:
        self.source = source
        self.make = functools.partial(dataclasses.replace, source) if isinstance(source, Parameters) else source  # type: ignore[type-var]
        if not callable(self.make):
            raise InputError(
                f"{role}={source!r} is not allowed; give an instance, a class or a function that makes one"
            )
        parameters = inspect.signature(type(source) if isinstance(source, Parameters) else source).parameters.values()
        named = {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        offered = list(offered)
        self.takes = bound_to(named, offered)
        """From each argument that is passed to the grid name that fills it."""
        if any(p.kind is p.VAR_KEYWORD for p in parameters):
            self.takes |= {name: name for name in offered if not self.names(name)}
        missing = [name for name, p in named.items() if p.default is p.empty and name not in self.takes]
        if missing and not isinstance(source, Parameters):
            raise InputError(
                f"the {role} factory needs {missing[0]!r}, but is offered only {', '.join(offered) or 'nothing'}; "
                "add it to the grid, or give it a value in the factory"
            )

    def names(self, name: str) -> bool:
        """Whether the factory is given this grid value."""
        return name in self.takes.values()

    def given(self, cell: Cell) -> tuple[Label, ...]:
        """The labels of the values that the factory takes from a cell. Cells that agree in them get like objects."""
        return tuple(cell.labels.get(name) for name in self.takes.values())

    def __call__(self, values: Mapping[str, Any]) -> Any:
        if isinstance(self.source, Parameters) and not self.takes:
            return self.source
        return self.make(**{argument: values[name] for argument, name in self.takes.items()})
