"""Making single numbers in compiled code mean what they do in Python.

Where a machine number would differ, the code raises a bare exception, which sends the sample to the Python engine.
"""

import math
import operator
from collections import defaultdict
from typing import Any

from llvmlite.ir import IntType
from numba import types
from numba.core import cgutils, errors, ir, lowering

from ..integers import EXACT_FLOATS

WITH_OVERFLOW = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_INTEGER_RANGE = (("<", -(2.0**63)), (">=", 2.0**63))
_COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.ne: "!=",
    operator.ge: ">=",
    operator.gt: ">",
}


def _operation(inst: Any) -> str | None:
    return inst.value.op if isinstance(inst, ir.Assign) and isinstance(inst.value, ir.Expr) else None


def _is_copy(inst: Any) -> bool:
    return isinstance(inst, ir.Assign) and isinstance(inst.value, ir.Var)


def _accumulates(inst: Any) -> bool:
    """Whether a statement is `total += term` or `total = total + term`."""
    if _operation(inst) != "binop":
        return _operation(inst) == "inplace_binop"
    return inst.target.unversioned_name in (inst.value.lhs.unversioned_name, inst.value.rhs.unversioned_name)


class ScalarLower(lowering.Lower):
    """The part of lowering a user's function that concerns single numbers."""

    def init(self) -> None:
        super().init()
        self._wide = self.metadata["wide"]
        self._accumulating: set[int] = set()
        self._uses: dict[str, list[Any]] = defaultdict(list)
        statements = [statement for block in self.func_ir.blocks.values() for statement in block.body]
        for statement in statements:
            for variable in statement.list_vars():
                self._uses[variable.name].append(statement)
        self._unset: dict[str, Any] = {}
        """For each variable that some path leaves unassigned, a flag that says whether this one has."""
        names = [statement.target.name for statement in statements if _operation(statement) == "null"]
        for name in names:
            if name not in self._unset:
                self._unset[name] = None
                names += [use.target.name for use in self._uses[name] if _is_copy(use)]

    def post_lower(self) -> None:
        # Only running totals may be reordered, which is what lets a loop vectorise. Elsewhere it would undo
        # compensated sums and make divisions inexact. numba gives its own flags only to instructions that have none.
        for block in self.function.blocks:
            for instruction in block.instructions:
                if instruction.opname == "fdiv":
                    instruction.flags[:] = ["nsz"]
                elif instruction.opname in ("fadd", "fsub", "fmul") and id(instruction) not in self._accumulating:
                    instruction.flags[:] = ["nsz", "contract"]
        super().post_lower()

    def _kind(self, variable: ir.Var) -> Any:
        return self.typeof(variable.name)

    def _value(self, variable: ir.Var) -> tuple[Any, Any]:
        return self._kind(variable), self.loadvar(variable.name)

    def _leave_if(self, trouble: Any) -> None:
        with self.builder.if_then(trouble, likely=False):
            self.call_conv.return_user_exc(self.builder, ArithmeticError, ())

    def lower_inst(self, inst: Any) -> None:
        self._follow_unset(inst)
        operation = _operation(inst)
        if operation in ("binop", "inplace_binop"):
            function = inst.value.immutable_fn if operation == "inplace_binop" else inst.value.fn
            kinds = [types.unliteral(self._kind(side)) for side in (inst.value.lhs, inst.value.rhs)]
            if function is operator.add and kinds == [types.boolean] * 2:
                raise errors.TypingError("NumPy adds two booleans as `or`; wrap one in int() to count", loc=inst.loc)
            if function in _COMPARISONS and set(kinds) == {types.int64, types.uint64}:
                self._compare_exactly(inst)
                return
            if all(isinstance(kind, types.Integer) for kind in kinds):
                self._before_integer_arithmetic(function, inst.value)
        elif operation == "call":
            self._before_number_call(inst)
        elif operation == "cast" or _is_copy(inst):
            self._before_widening(inst.target, inst.value.list_vars() if operation else [inst.value])
        block, known = self.builder.block, len(self.builder.block.instructions)
        super().lower_inst(inst)
        if _accumulates(inst):
            self._accumulating.update(map(id, block.instructions[known:]))

    def _unset_flag(self, name: str) -> Any:
        if self._unset[name] is None:
            self._unset[name] = cgutils.alloca_once(self.builder, cgutils.bool_t)
        return self._unset[name]

    def _follow_unset(self, inst: Any) -> None:
        """numba reads a variable that was never assigned as zero."""
        used = inst.value if isinstance(inst, ir.Assign) else inst
        variables = [used] if _is_copy(inst) else used.list_vars() if isinstance(used, ir.Inst) else []
        flags = [self.builder.load(self._unset_flag(v.name)) for v in variables if v.name in self._unset]
        for flag in () if _is_copy(inst) else flags:
            self._leave_if(flag)
        if isinstance(inst, ir.Assign) and inst.target.name in self._unset:
            flag = flags[0] if flags and _is_copy(inst) else cgutils.bool_t(_operation(inst) == "null")
            self.builder.store(flag, self._unset_flag(inst.target.name))

    def _compare_exactly(self, inst: ir.Assign) -> None:
        """numba compares a signed and an unsigned integer as floats."""
        builder, sides = self.builder, map(self._value, (inst.value.lhs, inst.value.rhs))
        a, b = ((builder.sext if kind.signed else builder.zext)(value, IntType(128)) for kind, value in sides)
        holds = builder.icmp_signed(_COMPARISONS[inst.value.fn], a, b)
        self.storevar(self.context.cast(builder, holds, types.boolean, self._kind(inst.target)), inst.target.name)

    def _before_widening(self, target: ir.Var, sources: list[ir.Var]) -> None:
        """numba makes a float of a value that is an integer on only some paths, as in `min(best, key)`."""
        for source in sources if self._kind(target) == types.float64 else ():
            if self._kind(source) in (types.int64, types.uint64):
                kind, value = self._value(source)
                size = self.builder.select(cgutils.is_neg_int(self.builder, value), self.builder.neg(value), value)
                self._leave_if(
                    self.builder.icmp_unsigned(">", size if kind.signed else value, value.type(EXACT_FLOATS))
                )

    def _before_number_call(self, inst: ir.Assign) -> None:
        key, arguments = getattr(self._kind(inst.value.func), "typing_key", None), inst.value.args
        if key in (min, max):
            self._before_widening(inst.target, arguments)
        if key in (int, round, math.floor, math.ceil) and [*map(self._kind, arguments)] == [types.float64]:
            value = self.loadvar(arguments[0].name)  # NaN and huge values have no machine integer
            outside = (self.builder.fcmp_unordered(op, value, value.type(bound)) for op, bound in _INTEGER_RANGE)
            self._leave_if(self.builder.or_(*outside))

    def _before_integer_arithmetic(self, function: Any, expr: ir.Expr) -> None:
        builder = self.builder
        kinds, values = zip(self._value(expr.lhs), self._value(expr.rhs), strict=True)
        a, b = (self.context.cast(builder, v, kind, types.int64) for kind, v in zip(kinds, values, strict=True))
        if function in (operator.floordiv, operator.mod):
            trouble = cgutils.is_null(builder, b)
        elif function is operator.pow:  # numba gives 0 for 2 ** -1, and for 2 ** 64
            one = a.type(1)
            size = builder.select(cgutils.is_neg_int(builder, a), builder.neg(a), a)
            size = builder.select(cgutils.is_null(builder, size), one, size)
            bits = builder.sub(a.type(64), builder.ctlz(builder.sub(size, one), cgutils.false_bit))
            large = builder.icmp_unsigned(">", builder.mul(bits, b), a.type(62))
            trouble = builder.or_(large, cgutils.is_neg_int(builder, b))
        elif function in (operator.lshift, operator.rshift):
            trouble = builder.icmp_unsigned(">", b, b.type(63))
            if function is operator.lshift and kinds[0].signed:
                by = builder.and_(b, b.type(63))
                trouble = builder.or_(trouble, builder.icmp_signed("!=", builder.ashr(builder.shl(a, by), by), a))
        elif function in WITH_OVERFLOW and self._could_wrap(function, kinds):
            trouble = builder.extract_value(getattr(builder, f"{WITH_OVERFLOW[function]}_with_overflow")(a, b), 1)
            for kind, value in zip(kinds, (a, b), strict=True):
                trouble = trouble if kind.signed else builder.or_(trouble, cgutils.is_neg_int(builder, value))
        else:
            return
        self._leave_if(trouble)

    def _could_wrap(self, function: Any, kinds: tuple[Any, ...]) -> bool:
        """Index arithmetic is left unchecked, so that loops vectorise, and so is uint64's, which is meant to wrap."""
        if not any(kind.signed for kind in kinds):
            return False
        small = any(abs(getattr(kind, "literal_value", 2**20)) < 2**20 for kind in kinds)
        return bool(self._wide or (function is operator.mul and not small))
