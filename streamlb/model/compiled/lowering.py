"""Extra instructions around the user's own: checks on arrays that numba leaves out, and notes of what was written."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, errors, ir
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering

from . import checks
from .scalars import WITH_OVERFLOW, ScalarLower
from .state import Slot, StateType


def _is_integer_array(kind: Any) -> bool:
    return isinstance(kind, types.Array) and isinstance(kind.dtype, types.Integer)


class CheckedLower(ScalarLower):
    """Lowers one of the user's functions."""

    def init(self) -> None:
        super().init()
        self._slots: dict[str, Slot] = {}

    def _emit(self, check: Any, *arguments: tuple[Any, Any]) -> None:
        kinds, values = zip(*arguments, strict=True)
        self.context.compile_internal(self.builder, check, types.none(*kinds), values)

    def _index_parts(self, index: ir.Var) -> list[tuple[Any, Any]]:
        kind, value = self._value(index)
        if not isinstance(kind, types.BaseTuple):
            return [(kind, value)]
        return list(zip(kind, cgutils.unpack_tuple(self.builder, value, len(kind)), strict=True))

    def _picks_one_entry(self, array: ir.Var, index: ir.Var | None) -> bool:
        if index is None:
            return False
        kind = self._kind(index)
        parts = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
        return len(parts) == self._kind(array).ndim and all(isinstance(part, types.Integer) for part in parts)

    def _stays_in_sight(self, definition: ir.Assign) -> bool:
        """Whether an array is only measured, or read and written one entry at a time."""
        array = definition.target
        for use in self._uses[array.name]:
            value: Any = use.value if isinstance(use, ir.Assign) and use.target.name != array.name else None
            operation = getattr(value, "op", None)
            if isinstance(use, ir.SetItem | ir.StaticSetItem):
                seen = use.target.name == array.name and self._picks_one_entry(array, _index_of(use))
            elif operation in ("getitem", "static_getitem"):
                seen = value.value.name == array.name and self._picks_one_entry(array, _index_of(value))
            elif operation == "call":
                seen = getattr(self._kind(value.func), "typing_key", None) is len
            else:
                seen = use is definition or (operation == "getattr" and value.attr in ("size", "shape", "ndim"))
            if not seen:
                return False
        return True

    def lower_inst(self, inst: Any) -> None:
        value: Any = inst.value if isinstance(inst, ir.Assign) else None
        operation = value.op if isinstance(value, ir.Expr) else None
        if operation == "getattr" and isinstance(self._kind(value.value), StateType):
            if isinstance(self._kind(inst.target), types.Array) and self._stays_in_sight(inst):
                self._lower_watched_field(inst)
                return
        elif isinstance(inst, ir.SetItem | ir.StaticSetItem):
            self._before_write(inst)
        elif operation in ("getitem", "static_getitem"):
            self._before_indexing(value.value, _index_of(value))
        elif operation in ("binop", "inplace_binop"):
            self._before_arithmetic(value)
        elif operation == "call":
            self._before_call(value)
        super().lower_inst(inst)

    def _lower_watched_field(self, inst: ir.Assign) -> None:
        slot = Slot(self.context, self.builder, *self._value(inst.value.value), inst.value.attr)
        if slot.field.logged:
            self._slots[inst.target.name] = slot
        elif any(isinstance(use, ir.SetItem | ir.StaticSetItem) for use in self._uses[inst.target.name]):
            slot.mark_whole()
        self.storevar(slot.load(), inst.target.name)

    def _before_write(self, inst: Any) -> None:
        kind = self._kind(inst.target)
        self._before_indexing(inst.target, _index_of(inst))
        if _is_integer_array(kind) and types.unliteral(self._kind(inst.value)) != kind.dtype:
            self._emit(checks.check_store, self._value(inst.target), self._value(inst.value))
        if inst.target.name in self._slots:
            context, builder = self.context, self.builder
            array = context.make_array(kind)(context, builder, self.loadvar(inst.target.name))
            offset = cgutils.intp_t(0)
            extents = cgutils.unpack_tuple(builder, array.shape, kind.ndim)
            for (part, index), extent in zip(self._index_parts(_index_of(inst)), extents, strict=True):
                index = context.cast(builder, index, part, types.intp)
                index = builder.select(cgutils.is_neg_int(builder, index), builder.add(index, extent), index)
                offset = builder.add(builder.mul(offset, extent), index)
            self._slots[inst.target.name].mark_entry(offset)

    def _before_indexing(self, target: ir.Var, index: ir.Var | None) -> None:
        """numba checks single indices, but not arrays of them."""
        kind = self._kind(target)
        if index is None or not isinstance(kind, types.Array) or self._picks_one_entry(target, index):
            return
        parts = [part for part in self._index_parts(index) if part[0] != types.none]
        array = self.context.make_array(kind)(self.context, self.builder, self.loadvar(target.name))
        extents = cgutils.unpack_tuple(self.builder, array.shape, kind.ndim)
        for axis, part in enumerate(parts):
            if isinstance(part[0], types.Array | types.List):
                from_end = any(earlier == types.ellipsis for earlier, _ in parts[:axis])
                self._emit(checks.check_index, part, (types.intp, extents[axis - len(parts) if from_end else axis]))

    def _before_arithmetic(self, expr: ir.Expr) -> None:
        left, right = self._kind(expr.lhs), self._kind(expr.rhs)
        function = expr.immutable_fn if expr.op == "inplace_binop" else expr.fn
        if expr.op == "inplace_binop" and isinstance(left, types.Array):
            self._require_writable(left)
            operands = self._value(expr.lhs), self._value(expr.rhs)
            if isinstance(right, types.Array) and right.ndim:
                self._emit(checks.check_broadcast, *operands)
            if _is_integer_array(left) and self._wide and function in WITH_OVERFLOW:
                cases = function is operator.mul, function is operator.sub and not left.dtype.signed
                self._emit(checks.check_headroom, *operands, *((types.boolean, cgutils.bool_t(case)) for case in cases))

    def _before_call(self, expr: ir.Expr) -> None:
        callee = self._kind(expr.func)
        key = getattr(callee, "typing_key", None)
        if isinstance(callee, types.BoundFunction) and isinstance(callee.this, types.Array):
            method = self.func_ir.get_definition(expr.func).attr
            if method in ("fill", "sort"):
                self._require_writable(callee.this)
            if method == "fill" and _is_integer_array(callee.this):
                self._emit(checks.check_store, (callee.this, self.loadvar(expr.func.name)), self._value(expr.args[0]))
        outputs = [variable for name, variable in expr.kws if name == "out"]
        if isinstance(key, np.ufunc) or key in (np.dot, np.outer):
            outputs += expr.args[getattr(key, "nin", 2) :]
        for output in outputs:
            self._require_writable(self._kind(output))
            for argument in expr.args[: key.nin] if isinstance(key, np.ufunc) else ():
                if isinstance(self._kind(argument), types.Array) and self._kind(argument).ndim:
                    self._emit(checks.check_broadcast, self._value(output), self._value(argument))

    def _require_writable(self, kind: Any) -> None:
        if not getattr(kind, "mutable", True):
            raise errors.TypingError("this writes into a read-only array", loc=self.loc)


def _index_of(node: Any) -> Any:
    static = isinstance(node, ir.StaticSetItem) or getattr(node, "op", None) == "static_getitem"
    return node.index_var if static else node.index


@register_pass(mutates_CFG=True, analysis_only=False)
class CheckedLowering(NativeLowering):
    """Takes the place of numba's lowering pass."""

    _name = "streamlb_checked_lowering"
    lowering_class = CheckedLower

    def run_pass(self, state: Any) -> bool:
        # Loops are best vectorised once, after inlining, when the optimiser knows which extents are equal.
        state.library = state.targetctx.codegen().create_library(state.func_id.func_qualname)
        state.library._optimize_final_module = lambda: None
        state.metadata["wide"] = state.pipeline.translator.layout.wide
        return bool(super().run_pass(state))
