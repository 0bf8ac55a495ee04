"""The Python call that reproduces an experiment, as text."""

import ast
import dataclasses
import inspect
import math
import sys
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...model.parameters import Parameters
from ...model.state.formats import Format
from ...problems.dataset import Dataset
from ...problems.prequential import Prequential
from .grid import text_of
from .reformatted import Reformatted, original

_LOCAL_OPTIONS = ("store", "executor", "progress", "call")
"""They change no number, and may name a path or a host."""
_LONGEST_ARRAY = 64


def _name(named: Any) -> str:
    """The name of a class or function, with its package if it is one of ours."""
    name: str = named.__name__
    for package, prefix in ("streamlb", "sl"), ("protocols", "protocols"):
        if getattr(sys.modules.get(package), name, None) is named:
            return f"{prefix}.{name}"
    return name


def _lambda(function: types.FunctionType) -> str:
    """The source of a lambda, told from others on its line by where its instructions come from."""
    try:
        nodes = list(ast.walk(ast.parse("".join(inspect.findsource(function)[0]))))
    except (OSError, SyntaxError):  # typed at a prompt, which keeps no source
        nodes = []
    code = function.__code__
    places = {(line, column) for line, _, column, _ in code.co_positions()}
    for node in reversed(nodes):  # inner lambdas first
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            parts = (part for part in ast.walk(node.body) if isinstance(part, ast.expr))
            if any((part.lineno, part.col_offset) in places for part in parts):
                return ast.unparse(node)
    return f"lambda {', '.join(inspect.signature(function).parameters)}: ..."


def _expression(value: Any) -> str:
    """Python for a value. The user's own classes and functions appear by name."""
    if isinstance(value, np.ndarray) and value.size > _LONGEST_ARRAY:
        return f"<array of shape {value.shape}>"
    if isinstance(value, np.ndarray):
        return f"np.array({_expression(value.tolist())})"
    if isinstance(value, np.generic):
        return _expression(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_expression(key)}: {_expression(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_expression, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, Prequential):
        features = None if value.X is None else f"<shape {(value.shape[0], value.shape[1] - 1)}>"
        options = f"loss={_expression(value.loss)}, tolerance={value.tolerance}, shuffle={value.shuffle}"
        return f"sl.Prequential({features}, <shape {value.shape[:1]}>, {options})"
    if isinstance(value, Dataset):  # its rows may be many, and private
        rows, order = f"<shape {value.shape}>", "" if value.shuffle is None else f", shuffle={value.shuffle}"
        return f"sl.Dataset(rows={rows}, loss={_expression(value.loss)}, tolerance={value.tolerance}{order})"
    if isinstance(value, Reformatted):
        return _call("sl.with_formats", original(value), value.chosen_formats)
    if isinstance(value, Format):
        return f"sl.{value!r}"
    if isinstance(value, Parameters):
        fields = [field for field in dataclasses.fields(value) if field.init]  # type: ignore[arg-type]
        given = {field.name: getattr(value, field.name) for field in fields}
        changed = [field.name for field in fields if _expression(given[field.name]) != _expression(field.default)]
        return _call(_name(type(value)), **{name: given[name] for name in changed})
    if isinstance(value, types.FunctionType) and value.__name__ == "<lambda>":
        return _lambda(value)
    return _name(value) if inspect.isclass(value) or inspect.isfunction(value) else text_of(value)


def _call(function: str, /, *arguments: Any, **keywords: Any) -> str:
    parts = [*map(_expression, arguments), *(f"{name}={_expression(value)}" for name, value in keywords.items())]
    return f"{function}({', '.join(parts)})"


def with_call(options: Mapping[str, Any], function: str, *arguments: Any, **keywords: Any) -> dict[str, Any]:
    """The options of a call of `sl.function`, with that call's text as `call` unless they have one.

    >>> import streamlb as sl
    >>> with_call({"trials": 8}, "sweep", sl.TensorPCA(d=8, k=4), sl.PartialTrace, {"N": [10]})["call"]
    "sl.sweep(sl.TensorPCA(d=8, k=4), sl.PartialTrace, {'N': [10]}, seed=0, trials=8)"
    """
    given = {name: value for name, value in options.items() if value is not None}
    shown = {"seed": 0} | {name: value for name, value in given.items() if name not in _LOCAL_OPTIONS}
    return given if "call" in given else given | {"call": _call(f"sl.{function}", *arguments, **keywords, **shown)}
