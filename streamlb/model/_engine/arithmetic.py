"""Arithmetic on the Python engine: single integers and booleans are Python's, and signed arrays never wrap.

NumPy hands out numbers of its own, from an index, a sum or a comparison, and they follow other rules. So hooks,
and the user's functions that they call, are rewritten to pass each operand through the rules here. A rule is given a
value or a tuple of operands, and returns what to use instead.
"""

import functools
import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from types import BuiltinMethodType
from typing import Any

import numpy as np

from ..errors import InputError
from ..state import integers
from ..state.integers import EXACT_FLOATS, Bit, BitsField, IntegerField, RoundedKey, refuse_rounded_key
from . import growth
from .overflow import UNBOUNDED, call_checked, require_room

_sample: ContextVar[Any] = ContextVar("sample", default=None)
"""The `x` of the `update` that is running, if one is."""
REAL = np.dtype(np.float64)
_SIMPLE = frozenset({int, float, bool, np.float64, Bit})


def _single(value: Any) -> Any:
    if type(value) is Bit:
        return int(value)
    return value.item() if isinstance(value, np.signedinteger | np.bool_) else value


def comparable(value: Any) -> Any:
    return value.item() if isinstance(value, np.integer | np.float64 | np.bool_) else value


def _may_be_rounded_key(value: Any) -> bool:
    """Whether a value is a float too large to be exact, in an `update` that got whole numbers as floats."""
    x = _sample.get()
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and x is not None:
        value = float(np.abs(value).max(initial=0.0))
    if x is None or not isinstance(value, float) or not EXACT_FLOATS <= abs(value) < math.inf:
        return False
    return bool(np.result_type(x).kind == "f" and np.any(x % 1 == 0))


def _require_exact_key(value: Any) -> None:
    if _may_be_rounded_key(value):
        refuse_rounded_key(growth.largest(value))


def binary(function: Any, in_place: bool, pair: tuple[Any, Any]) -> tuple[Any, Any]:
    a, b = pair
    if function is operator.mod:
        _require_exact_key(a)
    if type(a) in _SIMPLE and type(b) in _SIMPLE:
        return pair
    if (type(a) is np.ndarray and a.dtype is REAL) or (type(b) is np.ndarray and b.dtype is REAL):
        return pair
    a, b = _single(a), _single(b)
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        checks_itself = in_place and isinstance(a, IntegerField) and function in IntegerField.CHECKED
        if not checks_itself:
            require_room(function, (a, b), in_place)
    elif isinstance(a, int | np.unsignedinteger) and isinstance(b, int | np.unsignedinteger):
        return _quiet_pair(function, a, b)
    return a, b


def _quiet_pair(function: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Two integers, in a form that wraps with no warning if one is unsigned. NumPy warns only of single values."""
    if function is operator.truediv:
        return int(a), int(b)
    unsigned = b if isinstance(b, np.unsignedinteger) else a
    return (a, np.asarray(b, unsigned.dtype)) if isinstance(unsigned, np.unsignedinteger) else (a, b)


def unary(function: Any, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        require_room(function, (value,))
    return np.asarray(value) if isinstance(value, np.unsignedinteger) else _single(value)


def compared(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    a, b = map(comparable, pair)
    return (a, b) if type(a) in _SIMPLE and type(b) in _SIMPLE else pair


def identified(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    """The operands of `is`, which `match` also uses."""
    a, b = (bool(value) if isinstance(value, np.bool_) else value for value in pair)
    return a, b


def indexed(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    array, index = pair
    parts = index if type(index) is tuple else (index,)
    if BitsField in map(type, parts) and isinstance(array, np.ndarray):
        parts = tuple(part for part in parts if part is not None)
        for at, part in enumerate(parts):
            from_end = any(earlier is ... for earlier in parts[:at])
            if type(part) is BitsField:
                part.require_no_mask(array.shape[at - len(parts) if from_end else at])
    return pair


def stored(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """A value, the container that it is written into, and any index."""
    if (field := integers.field_behind(operands[1])) is not None:
        field.require_holds(operands[0])
    return operands


def inverted(clears: bool, value: Any) -> Any:
    """`~`. On the right of `&` it `clears` bits, and then integers and booleans give the same."""
    if type(value) is Bit and value in (0, 1) and not clears:
        raise InputError(
            f"`~` was applied to a bit of the state, which is the integer {value}, and would give {~value}; "
            "write `not` for its opposite"
        )
    if type(value) is BitsField and clears:
        return value.complement()
    return not value if type(value) is bool else ~value


def _operate(function: Any, a: Any, b: Any) -> Any:
    return function(*binary(function, False, (a, b)))


def _fold(builtin: Any, function: Any, identity: int, items: Any, /, start: Any = None) -> Any:
    """`sum` or `math.prod`."""
    items, start = list(items), identity if start is None else start
    if {type(start), *map(type, items)} <= _SIMPLE:
        return builtin(items, start=start)
    return functools.reduce(functools.partial(_operate, function), items, start)


def _divmod(a: Any, b: Any) -> Any:
    a, b = binary(operator.mod, False, (a, b))
    return divmod(a, b)


def _power(base: Any, exp: Any, mod: Any = None) -> Any:
    return _operate(operator.pow, base, exp) if mod is None else pow(*map(comparable, (base, exp, mod)))


def _to_integer(function: Any, *args: Any, **kwargs: Any) -> Any:
    result = function(*map(comparable if function is not round else _single, args), **kwargs)
    return RoundedKey(result) if args and type(result) is int and _may_be_rounded_key(args[0]) else result


def _on_singles(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if function is np.invert and args and type(args[0]) is Bit:
        return inverted(False, args[0])
    return function(*map(_single, args), **kwargs)


def _taking_key(function: Any, *args: Any, **kwargs: Any) -> Any:
    """A function that depends on the low bits of its first argument."""
    _require_exact_key(args[0] if args else None)
    return function(*args, **kwargs)


def _astype(array: np.ndarray, dtype: Any, *args: Any, **kwargs: Any) -> Any:
    if np.dtype(dtype).kind in "iu":
        _require_exact_key(array)
    return array.astype(dtype, *args, **kwargs)


def _argsort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    """Ties keep their order, which otherwise depends on the engine and the processor."""
    return np.argsort(a, axis, "stable", order)


_OPERATORS = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift")
_WRAPPED: list[tuple[Any, list[Any]]] = [
    (call_checked, [*growth.BOUNDS, *UNBOUNDED]),
    (_operate, [getattr(operator, name) for name in _OPERATORS]),
    (_to_integer, [int, round, math.floor, math.ceil, math.trunc]),
    (_taking_key, [math.fmod, np.fmod, np.mod, np.int64, np.uint64]),
]
"""Each wrapper, and the functions that are called through it. A later line overrides an earlier one."""
_STAND_INS: dict[Any, Any] = {f: functools.partial(wrapper, f) for wrapper, functions in _WRAPPED for f in functions}
_STAND_INS |= {
    abs: lambda value: abs(unary(abs, value)),
    divmod: _divmod,
    pow: _power,
    sum: functools.partial(_fold, sum, operator.add, 0),
    math.prod: functools.partial(_fold, math.prod, operator.mul, 1),
    min: functools.partial(min, key=comparable),
    max: functools.partial(max, key=comparable),
    np.argsort: _argsort,
    operator.invert: functools.partial(inverted, False),
}
_BY_ID = {id(function): stand_in for function, stand_in in _STAND_INS.items()}  # a callee need not be hashable
_ARRAY_METHODS: dict[str, Any] = {name: _STAND_INS[function] for name, function in growth.METHODS.items()}
_ARRAY_METHODS |= {"argsort": _argsort, "astype": _astype}


def library_function(callee: Any) -> Any:
    """A function or method of NumPy's or Python's, as a user's hook calls it. Any other callee is returned as it is."""
    owner = callee.__self__ if isinstance(callee, BuiltinMethodType) else None
    if isinstance(callee, np.ufunc):
        return _writing(functools.partial(_on_singles, _STAND_INS.get(callee, callee)))
    if type(callee) is type(np.sum):
        return _writing(_BY_ID.get(id(callee), callee))
    if isinstance(owner, np.ufunc):
        return _writing(functools.partial(call_checked, callee) if owner in growth.BOUNDS else callee)
    if isinstance(owner, np.ndarray) and (name := callee.__name__) not in ("tofile", "dump"):  # not to be repeated
        method = _ARRAY_METHODS.get(name) or getattr(np.ndarray, name, None)
        return _writing(method, owner) if method else callee
    return _BY_ID.get(id(callee), callee)


def _writing(function: Any, *args: Any) -> Any:
    """A function of NumPy's with its first arguments. Its writes are checked while a hook holds an integer field."""
    if integers.IN_USE:
        return functools.partial(integers.call_writing, function, *args)
    return functools.partial(function, *args) if args else function


def in_update() -> bool:
    return _sample.get() is not None


def call_update(update: Callable[..., Any], state: Any, x: Any, step: Any) -> Any:
    """Call `update`, once it is under these rules."""
    token = _sample.set(x)
    try:
        return update(state, x, step)
    finally:
        _sample.reset(token)
