"""Rewriting a function's bytecode, so that its operands and callees pass through the rules of `arithmetic`.

It works on bytecode because a class that was typed at a prompt has no source. The function keeps its own
instructions and lines, so tracebacks and debuggers show it as it was written.
"""

import functools
import itertools
import operator
import sys
from collections.abc import Callable
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
from bytecode import BinaryOp, Bytecode, Instr, Label

from .._leaks.origins import Origin, is_library, module_of, origin_of, own_packages, package_of
from .._numba.jit import is_kernel
from .._numba.objects import is_jitted
from . import arithmetic

_NULL_ABOVE_CALLEE = sys.version_info >= (3, 13)
"""A call's stack holds an empty place for `self` beside the callee, and Python 3.13 moved it."""
OLDEST = sys.version_info < (3, 12)
JUMP_IF = "POP_JUMP_FORWARD_IF_" if OLDEST else "POP_JUMP_IF_"
_BINARY = {
    "ADD": operator.add,
    "SUBTRACT": operator.sub,
    "MULTIPLY": operator.mul,
    "MATRIX_MULTIPLY": operator.matmul,
    "TRUE_DIVIDE": operator.truediv,
    "FLOOR_DIVIDE": operator.floordiv,
    "REMAINDER": operator.mod,
    "POWER": operator.pow,
    "LSHIFT": operator.lshift,
    "RSHIFT": operator.rshift,
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
}
_OPERATORS = {BinaryOp[name]: (function, False) for name, function in _BINARY.items()}
_OPERATORS |= {BinaryOp[f"INPLACE_{name}"]: (function, True) for name, function in _BINARY.items()}
_ANDS = (BinaryOp.AND, BinaryOp.INPLACE_AND)
_STORES = {"STORE_ATTR": 2, "STORE_SUBSCR": 3, "STORE_SLICE": 4}
"""The instructions that can write into an array, and how many operands each has."""
_TAKE_FUNCTIONS = (map, filter, sorted, functools.reduce, itertools.accumulate, itertools.starmap)
_HIGHER_ORDER = frozenset(map(id, _TAKE_FUNCTIONS))


class _Filter(functools.partial[Any]):
    """`filter @ value` calls a function. An operator, unlike a call, is the same bytecode in every Python."""

    __matmul__ = functools.partial.__call__


def instructions(steps: list[Any], like: Instr) -> list[Any]:
    """Bytecode on the same line as `like`. Each step is a label, or an instruction's name with any argument."""
    return [step if isinstance(step, Label) else Instr(*step, location=like.location) for step in steps]


def _on_one(rule: _Filter, depth: int = 1) -> list[tuple[Any, ...]]:
    reach = [("SWAP", depth)] if depth > 1 else []
    return [*reach, ("LOAD_CONST", rule), ("SWAP", 2), ("BINARY_OP", BinaryOp.MATRIX_MULTIPLY), *reach]


def _on_several(rule: _Filter, count: int = 2) -> list[tuple[Any, ...]]:
    """Unpacking leaves a tuple's items in reverse, so it is done twice."""
    pack, unpack = ("BUILD_TUPLE", count), ("UNPACK_SEQUENCE", count)
    return [pack, *_on_one(rule), unpack, *([("SWAP", 2)] if count == 2 else [pack, unpack])]


def _is(attribute: str, value: Any) -> list[Any]:
    """Replaces the top of the stack by whether its attribute is this value."""
    return [("LOAD_ATTR", attribute if OLDEST else (False, attribute)), ("LOAD_CONST", value), ("IS_OP", 0)]


def _unless(kind: type, depths: tuple[int, ...], steps: list[Any]) -> list[Any]:
    """Skip the steps if a value at one of these depths on the stack is of this type. That is quicker than a call."""
    done = Label()
    test = [*_is("__class__", kind), (JUMP_IF + "TRUE", done)]
    return [*(step for depth in depths for step in (("COPY", depth), *test)), *steps, done]


def _unless_real(depth: int, steps: list[Any]) -> list[Any]:
    """Skip the steps if the value at this depth on the stack is a plain array of doubles."""
    other, done = Label(), Label()
    is_array = [("COPY", depth), *_is("__class__", np.ndarray), (JUMP_IF + "FALSE", other)]
    return [*is_array, ("COPY", depth), *_is("dtype", arithmetic.REAL), (JUMP_IF + "TRUE", done), other, *steps, done]


def _callee_depth(call: Instr) -> int:
    arguments: Any = call.arg
    if call.name == "CALL_FUNCTION_EX":
        arguments = 2 if sys.version_info >= (3, 14) else 1 + (arguments & 1)
    return int(arguments + 1 + _NULL_ABOVE_CALLEE + (call.name == "CALL_KW"))


def _before(instruction: Any, own: frozenset[str]) -> list[tuple[Any, ...]]:
    name, argument = instruction.name, instruction.arg
    if name == "BINARY_OP" and argument in _OPERATORS:
        function, in_place = _OPERATORS[argument]
        steps = _on_several(_Filter(arithmetic.binary, function, in_place))
        return steps if function is operator.mod else _unless(np.float64, (1, 2), steps)  # no integer can result
    indexing = _unless(int, (1,), _on_several(_Filter(arithmetic.indexed)))
    if name == "BINARY_SUBSCR" or (name == "BINARY_OP" and argument.name == "SUBSCR"):
        return indexing
    if name in _STORES and (name != "STORE_ATTR" or argument in ("flat", "real")):
        count = _STORES[name]
        storing = _unless_real(count - 1, _unless(int, (count,), _on_several(_Filter(arithmetic.stored), count)))
        return storing + indexing if name == "STORE_SUBSCR" else storing
    if name in ("COMPARE_OP", "IS_OP"):
        return _on_several(_Filter(arithmetic.compared if name == "COMPARE_OP" else arithmetic.identified))
    if name == "UNARY_NEGATIVE":
        return _on_one(_Filter(arithmetic.unary, operator.neg))
    if name in ("LOAD_ATTR", "LOAD_METHOD") and argument in ("bit_length", (False, "bit_length"), (True, "bit_length")):
        return _on_one(_Filter(arithmetic.comparable))
    if name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
        return _on_one(_Filter(_called, own), _callee_depth(instruction))
    return []


def _in_place_of(instruction: Any, following: Any, own: frozenset[str]) -> list[tuple[Any, ...]]:
    """Methods are loaded bound, so that every callee is one object, and inner functions are rewritten too."""
    name, argument = instruction.name, instruction.arg
    null = [("PUSH_NULL",)] if _NULL_ABOVE_CALLEE else [("PUSH_NULL",), ("SWAP", 2)]
    if name == "UNARY_INVERT":
        clears = getattr(following, "name", None) == "BINARY_OP" and following.arg in _ANDS
        return _on_one(_Filter(arithmetic.inverted, clears))
    if name == "LOAD_METHOD":
        return [("LOAD_ATTR", argument), *null]
    if name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and isinstance(argument, tuple) and argument[0]:
        return [(name, (False, *argument[1:])), *null]
    if isinstance(argument, CodeType):
        return [(name, _rewritten(argument, argument.co_filename, own))]
    return [(name, argument)]


@functools.lru_cache(maxsize=1024)
def _rewritten(code: CodeType, file: str, own: frozenset[str]) -> CodeType:
    """`code` under the rules. `file` is there for the cache, to which equal code in two files would be the same."""
    if any(isinstance(constant, _Filter) for constant in code.co_consts):
        return code
    program, result = Bytecode.from_code(code), list[Any]()
    for item, following in itertools.pairwise([*program, None]):
        if not isinstance(item, Instr):
            result.append(item)
            continue
        at = len(result)
        while at and getattr(result[at - 1], "name", None) in ("KW_NAMES", "PRECALL"):  # these begin a call
            at -= 1
        result[at:at] = instructions(_before(item, own), item)
        result += instructions(_in_place_of(item, following, own), item)
    program[:] = result
    return program.to_code()


def _passing_on(own: frozenset[str], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call one of Python's functions that takes another, such as `map`, so that the other follows the rules too."""
    named = {name: _called(own, value) if callable(value) else value for name, value in kwargs.items()}
    return function(*(_called(own, value) if callable(value) else value for value in args), **named)


def _called(own: frozenset[str], callee: Any) -> Any:
    """What to call in place of `callee`, for an algorithm that is defined in the packages `own`."""
    if (stand_in := arithmetic.library_function(callee)) is not callee:
        return stand_in
    if id(callee) in _HIGHER_ORDER:
        return functools.partial(_passing_on, own, callee)
    if type(callee) in (type, BuiltinMethodType):
        return callee
    if type(callee) is functools.partial:
        return functools.partial(_called(own, callee.func), *callee.args, **callee.keywords)
    if isinstance(callee, MethodType):
        function = _called(own, callee.__func__)
        return callee if function is callee.__func__ else MethodType(function, callee.__self__)
    if is_jitted(callee):  # the compiled engine, too, takes the function behind the user's @njit
        return callee if is_kernel(callee) or not arithmetic.in_update() else _called(own, callee.py_func)
    if isinstance(callee, FunctionType):
        return _rewritten_function(own, callee)
    if callable(callee) and not isinstance(callee, type) and isinstance(type(callee).__call__, FunctionType):
        return _called(own, callee.__call__)
    return callee


def _rewritten_function(own: frozenset[str], function: FunctionType) -> FunctionType:
    """A copy of one of the user's functions that follows the rules. A library's expects NumPy's, and is left alone."""
    if is_library(function, own):
        return function
    code = _rewritten(function.__code__, function.__code__.co_filename, own)
    if code is function.__code__:
        return function
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def under_rules(hook: Callable[..., Any]) -> Callable[..., Any]:
    """One of an algorithm's methods, in a form that follows the rules."""
    owner: Any = getattr(hook, "__self__", None)
    own = own_packages(owner.__class__) | {package_of(module_of(hook))}
    if all(origin_of(part, own) is not Origin.USER for part in (hook, owner, *getattr(owner, "__dict__", {}).values())):
        return hook  # a built-in algorithm with none of the user's parts has no need of them
    if isinstance(hook, MethodType) and is_jitted(hook.__func__):
        hook = MethodType(hook.__func__.py_func, owner)  # type: ignore[attr-defined]
    return _called(own, hook)
