"""The Python call that reproduces an experiment, as text."""

import ast
import contextlib
import dataclasses
import inspect
import math
import sys
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...model._leaks.reach import fingerprint
from ...model.parameters import Parameters
from ...model.state.formats import Format
from ...problems.dataset import Dataset
from ...problems.prequential import Prequential
from ..options import Options
from .grid import text_of
from .reformatted import Reformatted, original

_LOCAL_OPTIONS = ("store", "executor", "progress", "call")
"""They change no number, and may name a path or a host."""
_LONGEST_ARRAY, _LONGEST_SETTING = 64, 16


def _is_plain(value: Any) -> bool:
    """Whether a variable is a setting, which may be shown. Anything else may be long, or private."""
    if isinstance(value, list | tuple):
        return len(value) <= _LONGEST_SETTING and all(map(_is_plain, value))
    if isinstance(value, str):
        return value.isidentifier() and len(value) <= _LONGEST_SETTING
    if "<locals>" in (value if inspect.isclass(value) else type(value)).__qualname__:
        return False
    if isinstance(value, Parameters):
        return all(_is_plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init)  # type: ignore[arg-type]
    return value is None or isinstance(value, int | float | np.number | np.bool_ | Format | type)


def _variable(value: Any) -> str:
    """A setting's value, or else a digest that tells it from another."""
    return _expression(value) if _is_plain(value) else f"<{type(value).__name__} {fingerprint(value)[:8]}>"


def _enclosed(function: types.FunctionType) -> dict[str, Any]:
    """The variables of a function's closure."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def _bindings(variables: Mapping[str, Any]) -> str:
    """The variables as arguments, but for modules, and for classes that go by their own names."""
    known = {
        "__class__",
        *(value.__name__ for value in variables.values() if inspect.isclass(value) and _is_plain(value)),
    }
    shown = {name: value for name, value in variables.items() if name not in known and not inspect.ismodule(value)}
    return ", ".join(f"{name}={_variable(value)}" for name, value in shown.items())


def _name(named: Any) -> str:
    """The name of a class or function, with its package if it is one of ours, or the variables that it encloses."""
    name: str = named.__name__
    for package, prefix in ("streamlb", "sl"), ("protocols", "protocols"):
        if getattr(sys.modules.get(package), name, None) is named:
            return f"{prefix}.{name}"
    if "<locals>" not in named.__qualname__:
        return name
    variables: dict[str, Any] = {}
    for function in [named] if inspect.isfunction(named) else vars(named).values():
        if inspect.isfunction(function) and not function.__name__.startswith("__"):
            parameters = inspect.signature(function).parameters.values()
            variables |= {p.name: p.default for p in parameters if p.default is not p.empty} | _enclosed(function)
    bound = _bindings(variables)
    return f"<{name} with {bound}>" if bound else name


def _lambda(function: types.FunctionType) -> str:
    """The source of a lambda, with the values of its closure and of the global settings that it reads.

    It is told from others on its line by where its instructions come from.
    """
    try:
        nodes = list(ast.walk(ast.parse("".join(inspect.findsource(function)[0]))))
    except (OSError, SyntaxError):  # typed at a prompt, which keeps no source
        nodes = []
    code = function.__code__
    places = {(line, column) for line, _, column, _ in code.co_positions()}
    parameters = [
        str(p) if p.default is p.empty else f"{p.name}={_variable(p.default)}"
        for p in inspect.signature(function).parameters.values()
    ]
    body, names = "...", list(code.co_names)
    for node in reversed(nodes):  # inner lambdas first
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            parts = (part for part in ast.walk(node.body) if isinstance(part, ast.expr))
            if any((part.lineno, part.col_offset) in places for part in parts):
                read = (part.id for part in ast.walk(node.body) if isinstance(part, ast.Name))
                body, names = ast.unparse(node.body), [name for name in read if name not in code.co_varnames]
                break
    scope = function.__globals__
    bound = _bindings({name: scope[name] for name in names if _is_plain(scope.get(name, ...))} | _enclosed(function))
    text = f"lambda {', '.join(parameters)}: {body}".replace("lambda :", "lambda:", 1)
    return f"(lambda {bound}: {text})()" if bound else text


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


def options_of_call(options: Mapping[str, Any], function: str, *arguments: Any, **keywords: Any) -> Options:
    """The options of a call of `sl.function`, checked, with that call's text as `call` unless they have one.

    >>> import streamlb as sl
    >>> options_of_call({"trials": 8}, "sweep", sl.TensorPCA(d=8, k=4), sl.PartialTrace, {"N": [10]}).call
    "sl.sweep(sl.TensorPCA(d=8, k=4), sl.PartialTrace, {'N': [10]}, seed=0, trials=8)"
    """
    given = {name: value for name, value in options.items() if value is not None}
    if "call" not in given:
        shown = {"seed": 0} | {name: value for name, value in given.items() if name not in _LOCAL_OPTIONS}
        asked = {name: value for name, value in keywords.items() if value is not None}
        given["call"] = _call(f"sl.{function}", *arguments, **asked, **shown)
    return Options.of(given)
