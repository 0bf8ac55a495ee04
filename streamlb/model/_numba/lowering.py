"""Extra instructions around the user's own: the checks on arrays that numba leaves out."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, errors, ir
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from .._engine import growth
from ..state.integers import EXACT_FLOATS
from . import kinds
from .arrays import checks
from .arrays.formulas import Map
from .arrays.loops import overlap
from .arrays.lowering import ArrayLower, FuseArrays
from .idioms.native import method_name, needs_python
from .inference import passes_on
from .kinds import REMAINDERS, WRITES, array_of, function_of, index_of, op_of
from .scalars import ScalarLower
from .selftest import Extension, attest, overrides
from .state import assign, call_kernel

HAS_BITS = "streamlb_has_bits"
"""The key, in a function's metadata, for whether the state has a `Bits` field."""
_NUMERIC = (types.Array, types.Number)
_POWERS, _SHIFTS = (operator.pow, np.power), (operator.lshift, operator.rshift, np.left_shift, np.right_shift)


def _is_right_of_and(variable: ir.Var, use: Any) -> bool:
    """Whether a statement or a formula holds `... & variable`."""
    if isinstance(use, Map):
        here = use.function is np.bitwise_and and getattr(use.parts[1], "variable", None) == variable
        return here or any(_is_right_of_and(variable, part) for part in use.parts)
    if op_of(use) == "fused":
        return _is_right_of_and(variable, use.value.formula)
    return op_of(use) in kinds.BINARY and kinds.operator_of(use.value) is operator.and_ and use.value.rhs == variable


class CheckedLower(ArrayLower):
    """Lowers one of the user's functions."""

    def lower(self) -> None:
        super().lower()
        complete = not self._waiting and all(overrides(ours, Lower) for ours in (CheckedLower, ArrayLower, ScalarLower))
        for extension in (Extension.EXACT_INTEGERS, Extension.ARRAY_OVERFLOW, Extension.BOUNDS, Extension.WRITES):
            attest(self.metadata, extension, complete)
        attest(self.metadata, Extension.ARRAY_OVERFLOW, FuseArrays in self.metadata)

    def _emit(self, check: Any, *arguments: tuple[Any, Any]) -> None:
        call_kernel(self.context, self.builder, check, *zip(*arguments, strict=True))

    def lower_inst(self, inst: Any) -> None:
        self._follow_unset(inst)
        if array_of(inst):
            self._lower_indexing(inst)
            return
        if op_of(inst) in kinds.OPERATIONS:
            self._before_operation(inst)
        elif op_of(inst) in ("getiter", "exhaust_iter") and isinstance(self._kind(inst.value.value), types.Set):
            self._exact.leave_if(cgutils.true_bit)  # compiled code orders a set in another way
        super().lower_inst(inst)

    def _before_operation(self, inst: ir.Assign) -> None:
        callee, operands, keywords, starred = kinds.operation_of(inst.value, self._kind)
        function, given = function_of(callee), [*operands, *keywords]
        if self._needs_python(inst.value, callee, [*given, starred] if starred else given):
            self._exact.leave_if(cgutils.true_bit)
        if inst.value.op == "inplace_binop":
            self._before_changing(*operands)
        elif function in (operator.invert, np.invert) and operands and self.metadata.get(HAS_BITS):
            self._before_inversion(inst.target, function, operands[0])
        # The next three are the only functions that are allowed to write into an argument.
        elif method_name(callee) == "sort":
            self._require_writable(callee.this)
        elif method_name(callee) == "fill":
            self._before_store(callee.this, given[0])
        elif function is np.fill_diagonal:
            self._before_store(self._kind(given[0]), given[1])
        self._before_growth(inst.value, callee, given)

    def _may_be_bits(self, kind: Any) -> bool:
        return bool(self.metadata.get(HAS_BITS) and kinds.is_integer_array(kind) and kind.ndim)

    def _before_inversion(self, result: ir.Var, function: Any, operand: ir.Var) -> None:
        """`~` on bits is an error, except in `a & ~b`."""
        clears = all(_is_right_of_and(result, use) for use in self._flow.uses[result.name])
        if clears and result.is_temp and function is operator.invert:
            return
        kind = kinds.plain(self._kind(operand))
        if kind == types.int64 or self._may_be_bits(kind):
            self._emit(checks.check_not_bits, self._number(operand))

    def _lower_indexing(self, inst: Any) -> None:
        """numba is asked to check the index of a row. If it does, the code gains a branch."""
        array, index = array_of(inst), index_of(inst)
        kind = self._kind(array)
        is_flat, is_array = isinstance(kind, types.NumpyFlatType), isinstance(kind, types.Array)
        if isinstance(inst, WRITES) and (is_array or is_flat):
            self._before_store(kind.array_type if is_flat else kind, inst.value)
        if index and is_flat:
            self._emit(checks.check_place, self._value(array), (types.intp, self._cast_var(index, types.intp)))
        elif index and is_array and not self._picks_one_entry(inst):
            self._check_index_arrays(array, index, isinstance(inst, WRITES))
        before = len(self.function.blocks)
        super().lower_inst(inst)
        if index and is_array and isinstance(self._kind(index), types.Integer):
            attest(self.metadata, Extension.BOUNDS, len(self.function.blocks) > before)

    def _before_store(self, target: Any, value: ir.Var) -> None:
        """For any write of `value` into an array of the type `target`."""
        self._require_writable(target)
        if kinds.is_integer(self._kind(value)):
            self._require_fit(value, target.dtype)
        elif kinds.is_integer_array(target):
            dtype = types.NumberClass(target.dtype), self.context.get_dummy_value()
            self._emit(checks.require_exact, self._value(value), dtype)

    def _check_index_arrays(self, target: ir.Var, index: ir.Var, writes: bool) -> None:
        """numba checks single indices, but not arrays of them."""
        kind = self._kind(target)
        parts = [part for part in self._index_parts(index) if part[0] != types.none]
        array = self.context.make_array(kind)(self.context, self.builder, self.loadvar(target.name))
        extents = cgutils.unpack_tuple(self.builder, array.shape, kind.ndim)
        for axis, part in enumerate(parts):
            if isinstance(part[0], types.Array | types.List):
                if part[0].dtype == types.boolean and getattr(part[0], "ndim", 1) > 1:
                    raise errors.TypingError("a mask with several axes", loc=self.loc)
                from_end = any(earlier == types.ellipsis for earlier, _ in parts[:axis])
                extent = types.intp, extents[axis - len(parts) if from_end else axis]
                self._emit(checks.check_index, part, extent)
                if self._may_be_bits(part[0]):
                    self._emit(checks.check_not_mask, part, extent)
                # In `a[a] = ...`, numba would read positions that it has just written.
                if writes and kinds.is_integer_array(part[0]) and kinds.is_integer_array(kind):
                    self._exact.leave_if(overlap(self.context, self.builder, self._value(target), part))

    def _before_changing(self, target: ir.Var, operand: ir.Var) -> None:
        """For `target += operand` and the like."""
        self._require_writable(self._kind(target))
        kind = self._kind(operand)
        if isinstance(self._kind(target), types.Array) and isinstance(kind, types.Array) and kind.ndim:
            arrays = self._value(target), self._value(operand)
            self._emit(checks.check_broadcast, *arrays, (types.boolean, overlap(self.context, self.builder, *arrays)))

    def _before_growth(self, expr: ir.Expr, callee: Any, operands: list[ir.Var]) -> None:
        """Leave unless NumPy's result is sure to fit its integer type, and no large float is taken for an integer."""
        function, signature = function_of(callee), self.fndesc.calltypes[expr]
        if kinds.result_type(function, signature.args) or not isinstance(signature.return_type, _NUMERIC):
            return
        given = list(map(self._value, operands))
        if method := method_name(callee):
            function = growth.METHODS.get(method, getattr(np.ndarray, method, None))
            given.insert(0, (callee.this, self.loadvar(expr.func.name)))
        if len(given) == 1 and getattr(given[0][0], "dtype", None) == types.boolean:  # a count cannot overflow
            return
        dtype = getattr(signature.return_type, "dtype", signature.return_type)
        if isinstance(dtype, types.Integer) and function in (*_POWERS, *_SHIFTS):
            self._require_usual_count(function, given[1], signature.args[1], dtype)
        in_field = expr.op == "inplace_binop" and dtype == kinds.NATURAL
        takes_keys = function in REMAINDERS or (function is np.ndarray.astype and isinstance(dtype, types.Integer))
        if function in growth.BOUNDS and isinstance(dtype, types.Integer) and (dtype.signed or in_field):
            bound, one = growth.BOUNDS[function], (types.intp, cgutils.intp_t(1))
            self._require_below(bound, growth.safe_size(dtype.name), growth.arguments_of(bound, given, one))
            if in_field and function is operator.sub:  # the bound says nothing of a fall below zero
                self._exact.leave_if(cgutils.true_bit)
        elif takes_keys and isinstance(getattr(given[0][0], "dtype", None), types.Float):
            self._require_below(growth.largest, EXACT_FLOATS, given[:1])

    def _require_usual_count(self, function: Any, count: tuple[Any, Any], taken_as: Any, result: Any) -> None:
        """The right side of a power or a shift of integer arrays."""
        source, value = count
        kind = types.unliteral(taken_as)
        count = kind, self.context.cast(self.builder, value, source, kind)
        limit = cgutils.intp_t(2**63 - 1 if function in _POWERS else result.bitwidth)
        self._emit(checks.check_counts, count, (types.intp, limit))

    def _require_below(self, bound: Any, limit: float, operands: list[tuple[Any, Any]]) -> None:
        kind = types.Tuple([types.float64 if kinds.is_integer(source) else source for source, _ in operands])
        casts = zip(operands, kind, strict=True)
        values = [self.context.cast(self.builder, value, source, target) for (source, value), target in casts]
        self._emit(checks.check_below(bound, limit), (kind, self.context.make_tuple(self.builder, kind, values)))

    def _needs_python(self, expr: ir.Expr, callee: Any, operands: list[ir.Var]) -> bool:
        function, given = function_of(callee), list(map(self._kind, operands))
        result = self.fndesc.calltypes[expr].return_type
        # Except in a fused loop, numba takes the floor of a quotient that it has already rounded.
        floors = function is np.floor_divide or (function is operator.floordiv and isinstance(result, types.Array))
        if floors and isinstance(getattr(result, "dtype", result), types.Float):
            return True
        return function is not assign and not passes_on(callee, given) and needs_python(callee, given)

    def _require_writable(self, kind: Any) -> None:
        if isinstance(kind, types.Array) and not kind.mutable:
            raise errors.TypingError("this writes into a read-only array", loc=self.loc)


@register_pass(mutates_CFG=True, analysis_only=False)
class CheckedLowering(NativeLowering):
    """Takes the place of numba's lowering pass."""

    _name = "streamlb_checked_lowering"
    lowering_class = CheckedLower
