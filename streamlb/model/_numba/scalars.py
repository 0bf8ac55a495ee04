"""Making single numbers in compiled code mean what they do in Python.

Where a machine number would differ, the code raises a bare exception, which sends the sample to the Python engine.
"""

import math
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir, lowering

from . import kinds
from .arrays.flow import TypedFlow
from .exact import Exact
from .idioms.native import is_short_float
from .inference import ExactTyping
from .intrinsics import whole_power
from .kinds import REMAINDERS, function_of, is_copy, op_of, operator_of, plain, reads, statements_of
from .selftest import Extension, attest

_PARTIAL = (operator.truediv, operator.floordiv, operator.mod, operator.pow)
"""Like the functions of `math`, these may raise for Python's floats, where numba's give NaN or an infinity."""
_LOW_POWERS = (1, 2, 3, 4)
_SPECIMENS = (np.sum, np.add, math.floor, operator.mul, int, max, range)
"""One of each sort of function that the checks must recognise by its type."""
LOOP_SIZE = 2**44
"""Compiled code is left if an argument of `range` is larger than this."""
TERM_SIZE = 2**63 - 2**50
"""A multiple of a small number, or a term that is added to one, must be below this, or compiled code is left."""
_COUNT_SIZE = 2**62 + LOOP_SIZE  # counting past this, by ones, would take centuries
_SUMS = (operator.add, operator.sub)


class Sizes:
    """Upper bounds on the absolute values of one function's 64-bit integers. None stands for no bound.

    A loop with a check on each turn cannot vectorise. In `i * d + j` it is enough to check `i * d`, which stays the
    same while j runs, provided that j is known to be small.
    """

    def __init__(self, flow: TypedFlow) -> None:
        self._flow, self._kind = flow, flow.kind
        self._known: dict[str, int | None] = {}

    def of_variable(self, variable: ir.Var) -> int | None:
        if variable.name not in self._known:
            self._known[variable.name] = self._find(variable)
        return self._known[variable.name]

    def _find(self, variable: ir.Var) -> int | None:
        kind, (node, *others) = self._kind(variable), self._flow.values(variable)
        if plain(kind) != types.int64:
            return 1 if plain(kind) == types.boolean else None
        if isinstance(kind, types.IntegerLiteral):
            return int(abs(kind.literal_value))
        if others:
            return _COUNT_SIZE if self._counts(variable, set()) else None
        if isinstance(node, ir.Var):
            return self.of_variable(node)
        if op_of(node) == "pair_first":
            iterator = self._flow.values(node.value)[0].value
            return LOOP_SIZE if isinstance(self._kind(iterator), types.RangeIteratorType) else None
        return self.of_result(node)

    def _is_unit(self, variable: ir.Var) -> bool:
        """Whether a variable is the constant 1, a boolean, or `int` of one."""
        kind, (node, *others) = self._kind(variable), self._flow.values(variable)
        if not others and op_of(node) == "call" and function_of(self._kind(node.func)) is int:
            return len(node.args) == 1 and self._is_unit(node.args[0])
        return bool(plain(kind) == types.boolean or kind == types.IntegerLiteral(1))

    def _counts(self, node: Any, seen: set[str]) -> bool:
        """Whether a value starts as a small constant, and then only ever changes by one."""
        if isinstance(node, ir.Var):
            return all(self._counts(origin, seen) for origin in self._flow.origins(node, seen))
        if isinstance(node, ir.Const):
            return isinstance(node.value, int) and abs(node.value) < LOOP_SIZE
        return operator_of(node) in _SUMS and self._is_unit(node.rhs) and self._counts(node.lhs, seen)

    def of_result(self, node: Any) -> int | None:
        """The bound on a sum or a product, which holds once the checks against `TERM_SIZE` are made."""
        function = operator_of(node)
        if function not in (*_SUMS, operator.mul):
            return None
        sizes = [size for size in map(self.of_variable, (node.lhs, node.rhs)) if size is not None]
        if function is operator.mul and sizes:
            return min(math.prod(sizes), TERM_SIZE) if len(sizes) == 2 else TERM_SIZE
        bound = sum(sizes) + TERM_SIZE * (2 - len(sizes))
        return bound if bound < 2**63 else None


class ScalarLower(lowering.Lower):
    """The part of lowering a user's function that concerns single numbers."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self._flow = TypedFlow(self.func_ir, self._kind)
        self._sizes, statements = Sizes(self._flow), self._flow.places
        self._unchecked = {statement.value for statement in statements if op_of(statement) in kinds.OPERATIONS}
        """The operations that have yet to pass through `lower_expr`."""
        self._unset: dict[str, Any] = {}
        """For each variable that some path leaves unassigned, a flag that says whether this one has."""
        names = [statement.target.name for statement in statements if op_of(statement) == "null"]
        for name in names:
            if name not in self._unset:
                self._unset[name] = cgutils.alloca_once(self.builder, cgutils.bool_t)
                names += [use.target.name for use in self._flow.uses[name] if is_copy(use)]
        self._undefined = cgutils.alloca_once(self.builder, cgutils.bool_t)
        """Whether Python may have raised. It is tested only at the end, so that loops still vectorise."""

    def lower(self) -> None:
        super().lower()
        known = {None, *kinds.KNOWN_EXPRESSIONS}.issuperset(map(op_of, statements_of(self.func_ir)))
        callees = {function: self.context.typing_context.resolve_value_type(function) for function in _SPECIMENS}
        recognised = all(function_of(callee) is function for function, callee in callees.items())
        attest(self.metadata, Extension.EXPRESSIONS, known and recognised)
        attest(self.metadata, Extension.EXACT_INTEGERS, not self._unchecked)

    def _kind(self, variable: ir.Var) -> Any:
        return self.typeof(variable.name)

    def _value(self, variable: ir.Var) -> tuple[Any, Any]:
        return self._kind(variable), self.loadvar(variable.name)

    @property
    def _exact(self) -> Exact:
        return Exact(self.context, self.builder)

    def _as_number(self, kind: Any, value: Any) -> tuple[Any, Any]:
        return plain(kind), self.context.cast(self.builder, value, kind, plain(kind))

    def _number(self, variable: ir.Var) -> tuple[Any, Any]:
        return self._as_number(*self._value(variable))

    def lower_expr(self, target: Any, expr: ir.Expr) -> Any:
        callee, operands, keywords, starred = kinds.operation_of(expr, self._kind)
        function, signature = function_of(callee), self.fndesc.calltypes.get(expr)
        result = None if function is None or keywords else kinds.result_type(function, signature.args)
        self._unchecked.discard(expr)
        if function is not None:
            typed_by_us = function in self.metadata[ExactTyping] and result in (None, signature.return_type)
            attest(self.metadata, Extension.INTEGER_TYPES, typed_by_us)
        if result == types.int64 and self._sizes.of_result(expr) is not None:
            return self.context.cast(self.builder, self._lower_bounded(expr), result, target)
        if result is not None:
            values = self.fold_call_args(None, signature, operands, starred, ())
            numbers = [self._as_number(*pair) for pair in zip(signature.args, values, strict=True)]
            return self.context.cast(self.builder, self._exact.apply(function, numbers, result), result, target)
        if operands:
            self._before_numba_operation(function, operands, signature)
        if function is range:
            for value in self.fold_call_args(None, signature, operands, starred, ()):
                self._exact.require_below(self.builder.sext(value, cgutils.intp_t), LOOP_SIZE)
        if expr.op == "build_list":
            self._before_widening(target.dtype, expr.items)
        on_floats = signature is not None and signature.return_type == types.float64
        if on_floats and function in (operator.pow, math.pow) and len(operands) == 2:
            value = self.context.cast(self.builder, self._power(*operands), types.float64, target)
        else:
            value = super().lower_expr(target, expr)
        is_partial = function in _PARTIAL and not any(map(self._is_numpys, operands))
        if on_floats and target == types.float64 and (is_partial or getattr(function, "__module__", None) == "math"):
            undefined = self.builder.fcmp_unordered(">=", self._exact.absolute(value), value.type(math.inf))
            self.builder.store(self.builder.or_(self.builder.load(self._undefined), undefined), self._undefined)
        return value

    def _power(self, base: ir.Var, exponent: ir.Var) -> Any:
        """A power that is rounded once. numba would multiply repeatedly, and round each time."""
        builder, kind = self.builder, self._kind(exponent)
        value, power = (self._cast_var(operand, types.float64) for operand in (base, exponent))
        if isinstance(kind, types.IntegerLiteral) and kind.literal_value in _LOW_POWERS:
            return whole_power(builder, value, kind.literal_value)
        result, is_low = cgutils.alloca_once(builder, value.type), cgutils.false_bit
        for low in _LOW_POWERS if kinds.is_integer(kind) else ():  # a call of pow takes as long as a short update
            with builder.if_then(matches := builder.fcmp_ordered("==", power, power.type(low))):
                builder.store(whole_power(builder, value, low), result)
            is_low = builder.or_(is_low, matches)
        with builder.if_then(builder.not_(is_low)):
            builder.store(
                builder.call(builder.module.declare_intrinsic("llvm.pow", [value.type]), [value, power]), result
            )
        return builder.load(result)

    def _is_numpys(self, variable: ir.Var) -> bool:
        """Whether a variable is surely NumPy's float and not Python's: an array's entry, or computed from one."""
        node, *others = self._flow.values(variable)
        if others or self._kind(variable) != types.float64:
            return False
        if op_of(node) in kinds.READS:
            return isinstance(self._kind(node.value), types.Array)
        return op_of(node) == "binop" and (self._is_numpys(node.lhs) or self._is_numpys(node.rhs))

    def _lower_bounded(self, expr: ir.Expr) -> Any:
        function, operands = operator_of(expr), (expr.lhs, expr.rhs)
        values = [self._cast_var(operand, types.int64) for operand in operands]
        if function is not operator.mul:
            for operand, value in zip(operands, values, strict=True):
                if self._sizes.of_variable(operand) is None:
                    self._exact.require_below(value, TERM_SIZE)
        elif self._sizes.of_result(expr) == TERM_SIZE:
            self._exact.require_below(self._exact.require_no_overflow(function, *values), TERM_SIZE)
        return self._exact.unchecked(function, *values)

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Return):
            self._exact.leave_if(self.builder.load(self._undefined))
        if op_of(inst) == "cast" or is_copy(inst):
            self._before_widening(self._kind(inst.target), reads(inst))
        super().lower_inst(inst)

    def _follow_unset(self, inst: Any) -> None:
        """numba reads a variable that was never assigned as zero."""
        flags = [self.builder.load(self._unset[v.name]) for v in reads(inst) if v.name in self._unset]
        for flag in () if is_copy(inst) else flags:
            self._exact.leave_if(flag)
        if isinstance(inst, ir.Assign) and inst.target.name in self._unset:
            flag = flags[0] if flags and is_copy(inst) else cgutils.bool_t(op_of(inst) == "null")
            self.builder.store(flag, self._unset[inst.target.name])

    def _require_fit(self, variable: ir.Var, target: Any) -> None:
        """numba cuts an integer to the width that a function or an array takes."""
        if kinds.is_integer(self._kind(variable)) and type(target) in (types.Integer, kinds.Natural):
            kind, value = self._number(variable)
            self._exact.convert(value, kind, target)

    def _before_widening(self, target: Any, sources: list[ir.Var]) -> None:
        """numba makes a float of a value that is an integer on only some paths, as in `min(best, key)`."""
        for source in sources:
            self._require_floats_hold(target, *self._value(source))

    def _require_floats_hold(self, target: Any, kind: Any, value: Any) -> None:
        if isinstance(kind, types.BaseTuple):
            targets = list(target) if isinstance(target, types.BaseTuple) else [target] * len(kind)
            for part in zip(targets, kind, cgutils.unpack_tuple(self.builder, value, len(kind)), strict=True):
                self._require_floats_hold(*part)
        elif isinstance(plain(target), types.Float) and kinds.is_integer(kind):
            self._exact.leave_if(self._exact.past_floats(value, types.unliteral(kind)))
        elif is_short_float(kind) != is_short_float(target) and not isinstance(target, types.BaseTuple):
            self._exact.leave_if(cgutils.bool_t(kind != types.none))

    def _before_numba_operation(self, function: Any, operands: list[ir.Var], signature: Any) -> None:
        for operand, wanted in zip(operands, signature.args, strict=False):
            self._require_fit(operand, wanted)
        first = plain(self._kind(operands[0]))
        makes_integer = function in kinds.TO_INTEGER or isinstance(function, types.Integer)
        if function in (min, max):
            self._before_widening(signature.return_type, operands)
        elif isinstance(first, types.Float) and (function in REMAINDERS or (makes_integer and len(operands) == 1)):
            # The float may be an integer key that has lost its low bits.
            _, value = self._number(operands[0])
            self._exact.leave_if(self._exact.past_floats(value, first))
            if isinstance(function, types.Integer):
                self._exact.convert(self.builder.fptosi(value, cgutils.intp_t), types.int64, function)
