"""Calls of NumPy, SciPy and `math` that have no compiled form. Compiled code hands each one to the library itself.

The type of the result is learnt from a trial on made-up arguments, and is checked at every real call.
"""

import contextlib
import functools
import math
import sys
from types import BuiltinMethodType, FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._engine.arithmetic import library_function
from ..._leaks.origins import module_of, within
from ..kinds import REMAINDERS, TO_INTEGER, wraps
from .calls import Argument, Call

_MODULES = ("numpy.linalg", "numpy.fft", "scipy.linalg", "scipy.special", "scipy.fft", "scipy.spatial.distance")
_SAVERS = (np.save, np.savez, np.savez_compressed, np.savetxt)
_MAKERS = ("arange", "array", "indices", "tri", "bartlett", "blackman", "hamming", "hanning", "kaiser")
"""NumPy's other functions that only compute."""
_TRIAL_EXTENTS = (2, 3, 17)
"""Most functions take any size. A cross product wants 3, and a constant index wants room."""
_as_hooks_call = functools.cache(library_function)


class Method(NamedTuple):
    """A method of an array or a number, as a function of its owner."""

    name: str

    def __call__(self, owner: Any, *args: Any, **kwargs: Any) -> Any:
        return library_function(getattr(np.asarray(owner), self.name))(*args, **kwargs)


def can_delegate(function: Any) -> bool:
    """Whether a function only computes a result from its arguments."""
    if isinstance(function, Method):
        twin = np.ravel if function.name == "flatten" else getattr(np, function.name, None)
        return callable(getattr(np.ndarray, function.name, None)) and can_delegate(twin)
    if any(function is getattr(np, name) for name in _MAKERS):
        return True
    if isinstance(function, BuiltinMethodType) and function.__self__ is math:
        return function not in (*REMAINDERS, *TO_INTEGER)  # these must be checked for keys that have lost bits
    if isinstance(function, BuiltinMethodType):
        return isinstance(function.__self__, np.ufunc) and can_delegate(function.__self__)
    if isinstance(function, np.ufunc):  # np.frompyfunc makes one of any code
        homes = np, sys.modules.get("scipy.special")
        return any(getattr(home, function.__name__, None) is function for home in homes)
    if type(function) is type(np.sum):  # as are all of NumPy's functions that take arrays
        return function not in _SAVERS
    # A decorator's wrapper is written in one module and named for another. The user's own must not pass.
    is_theirs = isinstance(function, FunctionType) and within(module_of(function), ("numpy", "scipy"))
    return is_theirs and within(function.__module__, _MODULES)


def _is_setting(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_setting, value))
    return isinstance(value, str | int | float | type | np.dtype | None)


def _read_only(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_read_only, value))
    if isinstance(value, np.ndarray):
        value = value.copy("K")
        value.flags.writeable = False
    return value


def _plain(result: Any) -> Any:
    """A result as compiled code holds it. A view of an argument is refused, since the argument was only a copy."""
    if isinstance(result, tuple):
        return tuple(map(_plain, result))
    array = np.asarray(result)
    if isinstance(result, list) or array.dtype.kind not in "biufc" or not array.flags.writeable:
        raise TypeError
    return np.array(array, order="C") if array.ndim else array[()]


def _outline(value: Any) -> Any:
    return tuple(map(_outline, value)) if isinstance(value, tuple) else (value.dtype, value.ndim)


class _Delegate(NamedTuple):
    """One call. Its arguments are known by their positions or their keywords."""

    function: Any
    settings: tuple[tuple[int | str, Any], ...]
    passed: tuple[int | str, ...]
    """The arguments that compiled code supplies, in order."""
    outline: Any = None
    """The types and dimensions that the trial gave."""

    def compute(self, operands: tuple[Any, ...]) -> Any:
        named: dict[Any, Any] = dict(self.settings) | dict(zip(self.passed, _read_only(operands), strict=True))
        positional = [named.pop(place) for place in range(len(named)) if place in named]
        return _plain(_as_hooks_call(self.function)(*positional, **named))

    def __call__(self, operands: tuple[Any, ...]) -> Any:
        result = self.compute(operands)
        if _outline(result) != self.outline:
            raise TypeError  # as when eigenvalues turn out complex; the Python engine takes the sample
        return result


def example(kind: Any, extent: int) -> Any:
    """A value of this type that most functions accept. A matrix is positive definite, and a tuple fits as a shape."""
    if isinstance(kind, types.BaseAnonymousTuple):
        return tuple(extent if isinstance(part, types.Integer) else example(part, extent) for part in kind)
    if isinstance(kind, types.List):
        return [example(kind.dtype, extent)] * extent
    if not isinstance(kind, types.Array):
        one = np.dtype(types.unliteral(kind).name).type(1)
        return one if wraps(kind) else one.item()
    entries = np.eye(extent) + 1 if kind.ndim > 1 else np.linspace(0.25, 0.75, extent) if kind.ndim else 1
    entries = np.broadcast_to(entries, (extent,) * kind.ndim)
    return entries.astype(kind.dtype.name)


def _trial(delegate: _Delegate, kinds: Any) -> Any:
    """What the call gives for made-up operands of these types; None if it fails, or draws random numbers."""
    for extent in _TRIAL_EXTENTS:
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            operands = tuple(example(kind, extent) for kind in kinds)
            result = delegate.compute(operands)
            np.testing.assert_equal(delegate.compute(operands), result)
            return result
    return None


def _call_python(delegate: _Delegate, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emits the call. An exception leaves compiled code, as any other does."""
    python, environment = context.get_python_api(builder), context.get_env_manager(builder)
    lock = python.gil_ensure()
    context.nrt.incref(builder, signature.args[0], args[0])  # boxing takes a reference
    operands = python.from_native_value(signature.args[0], args[0], environment)
    function = python.unserialize(python.serialize_object(delegate))
    result = python.call_function_objargs(function, [operands])
    python.decref(function)
    python.decref(operands)
    with builder.if_then(cgutils.is_null(builder, result), likely=False):
        python.gil_release(lock)
        context.call_conv.return_exc(builder)
    value = python.to_native_value(signature.return_type, result).value
    python.decref(result)
    python.gil_release(lock)
    return value


def _compiled(delegate: _Delegate) -> Any:
    @intrinsic
    def call(typing: Any, operands: Any) -> Any:
        if (result := _trial(delegate, operands)) is None:
            return None
        checked = delegate._replace(outline=_outline(result))
        return numba.typeof(result)(operands), functools.partial(_call_python, checked)

    return call


def delegated(function: Any, arguments: list[Argument], keywords: dict[str, Argument]) -> Call:
    """The call, as made by the library."""
    named: dict[Any, Argument] = {**dict(enumerate(arguments)), **keywords}
    settings = {name: given.value for name, given in named.items() if _is_setting(given.value) and not given.is_list}
    passed = {name: given for name, given in named.items() if name not in settings}
    delegate = _Delegate(function, tuple(settings.items()), tuple(passed))
    return Call(_compiled(delegate), Call(tuple, *passed.values()))
