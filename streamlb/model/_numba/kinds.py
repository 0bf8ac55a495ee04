"""The types of integers in compiled code, and the type that each operation on single numbers gives.

A signed machine integer or a boolean stands for Python's own, and an unsigned one for NumPy's, which wraps.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite.ir import IntType
from numba import types
from numba.core import imputils, ir
from numba.extending import intrinsic, models, register_model, type_callable, typeof_impl


class Held(types.Type):
    """An integer that numba's own functions cannot take. Each conversion to a type of theirs is checked."""

    def __init__(self, name: str, bitwidth: int, signed: bool) -> None:
        super().__init__(name)
        self.bitwidth, self.signed = bitwidth, signed


class Unsure(Held):
    """A variable that is a Python integer on some paths and an unsigned NumPy value on others.

    Compiled code goes on only while the two would give the same result.
    """

    def __init__(self, bitwidth: int) -> None:
        super().__init__(f"int or uint{bitwidth}", bitwidth, signed=False)


class Natural(types.Integer):
    """An entry of an unsigned 64-bit field. NumPy's functions see a uint64, but singly it is a Python integer."""

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return context.can_convert(types.uint64, other)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return context.can_convert(other, types.uint64)


WIDE = Held("wide int", 192, signed=True)
"""A Python integer with room for a signed product of two 64-bit words, so that hashing can stay compiled."""
NATURAL = Natural("uint64")


@register_model(Held)
@register_model(Unsure)
@register_model(Natural)
class _IntegerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, IntType(kind.bitwidth))


class WideConstant(int):
    """A constant that is compiled as a wide integer."""


@typeof_impl.register(WideConstant)
def _type_of_constant(value: WideConstant, context: Any) -> Any:
    return WIDE if value.bit_length() < WIDE.bitwidth else None


def frozen(value: Any) -> Any:
    """A value as compiled code may hold it: lists become tuples, large integers wide, and arrays read-only copies."""
    if type(value) is int and not -(2**63) <= value < 2**63:
        return WideConstant(value)
    if type(value) in (list, tuple):
        items = tuple(map(frozen, value))
        wide = any(isinstance(item, WideConstant) for item in items)  # a tuple to be indexed must be of one type
        return tuple(WideConstant(item) if wide and type(item) is int else item for item in items)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        value = np.array(value, value.dtype.newbyteorder("="), order="C")
        value.flags.writeable = False
    return value


@intrinsic
def widen(typing: Any, value: Any) -> Any:
    """A Python integer as a wide one, and any other value as it is."""
    kind = WIDE if is_python_integer(types.unliteral(value)) else value
    return kind(kind), lambda context, builder, _, args: imputils.impl_ret_borrowed(context, builder, kind, args[0])


def bit_length(value: Any) -> Any:
    """In compiled code: `value.bit_length()`."""


def bit_count(value: Any) -> Any:
    """In compiled code: `value.bit_count()`."""


INTEGER_METHODS = {method.__name__: method for method in (bit_length, bit_count)}
for _method in INTEGER_METHODS.values():
    type_callable(_method)(lambda context: lambda value: None)

_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor", "truediv")
IN_PLACE = {getattr(operator, f"__i{name}__"): getattr(operator, f"__{name}__") for name in _ARITHMETIC}
"""The plain operator for each of `+=` and the like."""
COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.ne: "!=",
    operator.ge: ">=",
    operator.gt: ">",
}
TO_INTEGER = (int, round, math.floor, math.ceil, math.trunc)
REMAINDERS = (operator.mod, math.fmod, np.mod, np.fmod)
BINARY = ("binop", "inplace_binop")
OPERATIONS = (*BINARY, "unary", "call")
"""numba's names for the expressions that apply an operator or a function."""
READS, WRITES = ("getitem", "static_getitem"), (ir.SetItem, ir.StaticSetItem)
"""numba's names for `a[i]`, and its statements for `a[i] = value`."""
KNOWN_EXPRESSIONS = {
    *OPERATIONS,
    *("getattr", "getitem", "static_getitem", "typed_getitem", "fused", "cast", "null", "undef"),
    *("build_tuple", "build_list", "build_set", "build_map", "make_function"),
    *("getiter", "iternext", "exhaust_iter", "pair_first", "pair_second"),
}
"""Any other name may stand for something that needs a check."""
TRUTHS = (bool, operator.truth, operator.not_)
_UNARY = (operator.neg, operator.pos, operator.invert, abs)


def plain(kind: Any) -> Any:
    """The type that a value has when it is computed with."""
    if isinstance(kind, types.Optional):
        return plain(kind.type)
    return kind.dtype if isinstance(kind, types.IntEnumMember) else types.unliteral(kind)


def is_integer(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean | Held)


def parts_of(index: Any) -> list[Any]:
    """The types in an index of this type, one for each axis that it names."""
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def is_integer_array(kind: Any) -> bool:
    return isinstance(kind, types.Array) and isinstance(kind.dtype, types.Integer)


def wraps(kind: Any) -> bool:
    """Whether a type is one of NumPy's unsigned ones."""
    return isinstance(kind, types.Integer) and not kind.signed and kind != NATURAL


def is_python_integer(kind: Any) -> bool:
    return is_integer(kind) and not wraps(kind) and not isinstance(kind, Unsure)


def function_of(callee: Any) -> Any:
    """The function that numba's type for a callee stands for. For `np.uint64` and the like it is their type."""
    if isinstance(callee, types.NumberClass):
        return callee.instance_type
    key = callee.typing_key if isinstance(callee, types.Function | types.BoundFunction) else callee
    return IN_PLACE.get(key, key)


def owner_of(callee: Any) -> Any:
    """The type of the object whose method a callee is, or None if it is no method."""
    return callee.this if isinstance(callee, types.BoundFunction) else None


def node_of(statement: Any) -> Any:
    """What a statement of numba's intermediate form assigns, or else the statement itself."""
    return statement.value if isinstance(statement, ir.Assign) else statement


def reads(statement: Any) -> list[ir.Var]:
    node = node_of(statement)
    return [node] if isinstance(node, ir.Var) else node.list_vars() if isinstance(node, ir.Inst) else []


def written_through(statement: Any) -> list[ir.Var]:
    """The `a` of `a[i] = value` or of `a += value`, if the statement is one of those."""
    if isinstance(statement, WRITES):
        return [statement.target]
    return [statement.value.lhs] if op_of(statement) == "inplace_binop" else []


def op_of(node: Any) -> str | None:
    """numba's name for what a node of its intermediate form does, if the node is an expression or assigns one."""
    node = node_of(node)
    return node.op if isinstance(node, ir.Expr) else None


def is_copy(statement: Any) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Var)


def array_of(statement: Any) -> Any:
    """The variable that a statement indexes, if it reads or writes `a[i]`."""
    if isinstance(statement, WRITES):
        return statement.target
    return statement.value.value if op_of(statement) in READS else None


def index_of(statement: Any) -> Any:
    """The variable that holds the index of a read or a write, if one does."""
    node = node_of(statement)
    return node.index_var if isinstance(node, ir.StaticSetItem) or op_of(node) == "static_getitem" else node.index


class Operation(NamedTuple):
    """An operator or a call, and its operands. `callee` is the operator, or numba's type for what is called."""

    callee: Any
    operands: list[ir.Var]
    keywords: Sequence[ir.Var] = ()
    starred: ir.Var | None = None


def operation_of(expr: ir.Expr, kind: Callable[[ir.Var], Any]) -> Operation:
    """`kind` gives a variable's type. The callee is None if the expression is not one of `OPERATIONS`."""
    if expr.op in BINARY:
        return Operation(expr.fn, [expr.lhs, expr.rhs])
    if expr.op == "unary":
        return Operation(expr.fn, [expr.value])
    if expr.op == "call":
        return Operation(kind(expr.func), list(expr.args), list(dict(expr.kws).values()), expr.vararg)
    return Operation(None, [])


def statements_of(function_ir: Any) -> list[Any]:
    return [statement for block in function_ir.blocks.values() for statement in block.body]


def operator_of(node: Any) -> Any:
    """The binary operator that a node of numba's intermediate form applies, if any."""
    return function_of(node.fn) if op_of(node) in BINARY else None


def common_type(kinds: Sequence[Any]) -> Any:
    """The type of a variable that holds integers of these types, or None if no type would do."""
    widths = {kind.bitwidth for kind in kinds if not is_python_integer(kind)}
    if len(set(kinds)) == 1:
        return kinds[0]
    if widths:
        return Unsure(*widths) if len(widths) == 1 else None
    return WIDE if WIDE in kinds or NATURAL in kinds else types.int64


def _promoted(kinds: Sequence[Any]) -> Any:
    """The type of a sum: NumPy's if an operand is unsigned, and otherwise one that stands for Python's."""
    unsigned = [kind for kind in kinds if not is_python_integer(kind)]
    if not unsigned:
        return common_type([*kinds, types.int64])
    widest = max(unsigned, key=lambda kind: (kind.bitwidth, wraps(kind)))
    return widest if wraps(widest) else Unsure(min(kind.bitwidth for kind in unsigned))


def _binary_type(function: Any, left: Any, right: Any) -> Any:
    if function is operator.truediv:
        return types.float64
    if function in (operator.and_, operator.or_, operator.xor) and left == right == types.boolean:
        return types.boolean
    kind = _promoted([left, right])
    return types.int64 if function is operator.mod and kind == WIDE and right not in (WIDE, NATURAL) else kind


def result_type(function: Any, given: Sequence[Any]) -> Any:
    """The type of an operation on single integers, or None for one that is left to numba."""
    kinds = [plain(kind) for kind in given]
    if function in COMPARISONS:
        numbers = all(is_integer(kind) or isinstance(kind, types.Float) for kind in kinds)
        return types.boolean if numbers and any(map(is_integer, kinds)) else None
    if not kinds or not all(map(is_integer, kinds)):
        return None
    if function in (min, max) and len(kinds) > 1:
        return common_type(kinds)
    if function in IN_PLACE.values() and len(kinds) == 2:
        return _binary_type(function, *kinds)
    if function in TO_INTEGER:
        return WIDE if kinds[0] != types.boolean and kinds[0].bitwidth > 63 + kinds[0].signed else types.int64
    if function is float:
        return types.float64
    if function is operator.invert and kinds == [types.boolean]:
        return types.boolean
    if function in _UNARY:
        return _promoted(kinds)
    if isinstance(function, types.Integer):
        return function if wraps(function) else types.int64
    if function in TRUTHS and not isinstance(given[0], types.Optional):
        return types.boolean
    return types.int64 if function in INTEGER_METHODS.values() else None
