"""The part of lowering a user's function that concerns fused loops, single entries, and notes of what was written."""

import functools
from typing import Any

from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NopythonRewrites

from ..kinds import BINARY, WRITES, array_of, index_of, is_integer_array, op_of, parts_of, statements_of
from ..scalars import ScalarLower
from ..state import Slot, StateType, Workspace
from .fields import InPlaceWrites
from .flow import Access
from .formulas import type_of
from .fusion import Fusion
from .loops import FusedLoop
from .reductions import adds_to_total, loosen


@register_pass(mutates_CFG=True, analysis_only=False)
class FuseArrays(NopythonRewrites):
    """Takes the place of numba's pass that fuses array expressions, whose results could not be checked."""

    _name = "streamlb_fuse_arrays"

    def run_pass(self, state: Any) -> bool:
        fusion = Fusion(state.func_ir, state.typemap, state.calltypes, state.typingctx)
        fusion.run()
        arguments = [s.target for s in statements_of(state.func_ir) if isinstance(getattr(s, "value", None), ir.Arg)]
        states = [variable for variable in arguments if isinstance(fusion.kind(variable), StateType)]
        is_outermost = state.pipeline.is_outermost and len(states) == 1
        state.metadata[FuseArrays] = InPlaceWrites(fusion, *states).run() if is_outermost else {}
        for statement in statements_of(state.func_ir):
            if op_of(statement) in BINARY and is_integer_array(fusion.kind(statement.value.lhs)):
                statement.value.static_rhs = ir.UNDEFINED  # or numba would type a power afresh, by its own rules
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


class ArrayLower(ScalarLower):
    """Lowers fused loops, fields, and reads and writes of one entry."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self._last_writes: dict[Any, str] = self.metadata.get(FuseArrays, {})
        self._logged: dict[Any, Slot] = {}
        """The writes of single entries that are to be noted, and where."""
        self._waiting = set(self._flow.places)
        """The statements that have yet to pass through `lower_inst`."""
        self._used = cgutils.alloca_once(self.builder, cgutils.intp_t)
        """The words of the workspace that are taken."""
        self._counts = {c: cgutils.alloca_once(self.builder, cgutils.intp_t) for c in self._flow.counters.values()}
        """The n of each loop over `range(n)`."""
        self._starts: dict[Any, Any] = {}
        """The block of instructions in which each such loop is begun."""

    def lower_inst(self, inst: Any) -> None:
        self._waiting.discard(inst)
        operation = op_of(inst)
        if operation == "fused":
            self.storevar(self._fused_loop(inst), inst.target.name)
        elif isinstance(inst, WRITES) and self._picks_one_entry(inst):
            self._write_entry(inst)
        elif array_of(inst) and self._picks_one_entry(inst):
            self.storevar(self._read_entry(inst), inst.target.name)
        elif (accesses := self._watched(inst)) is not None:
            self._load_field(inst, accesses)
        else:
            for counter in self._counts:
                if counter.call is inst:
                    self.builder.store(self._cast_var(inst.value.args[0], types.intp), self._counts[counter])
                    self._starts[counter] = self.builder.block
            block, known = self.builder.block, len(self.builder.block.instructions)
            super().lower_inst(inst)
            if operation in BINARY and adds_to_total(self._flow, inst):
                for instruction in block.instructions[known:]:
                    if instruction.opname in ("fadd", "fsub"):
                        loosen(instruction)

    def _index_parts(self, index: ir.Var) -> list[tuple[Any, Any]]:
        kind, value = self._value(index)
        if not isinstance(kind, types.BaseTuple):
            return [(kind, value)]
        return list(zip(kind, cgutils.unpack_tuple(self.builder, value, len(kind)), strict=True))

    def _picks_one_entry(self, inst: Any) -> bool:
        kind, index = self._kind(array_of(inst)), index_of(inst)
        if not (index and isinstance(kind, types.Array) and isinstance(kind.dtype, types.Number | types.Boolean)):
            return False
        parts = parts_of(self._kind(index))
        return len(parts) == kind.ndim and all(isinstance(part, types.Integer) for part in parts)

    def _entry(self, inst: Any) -> Any:
        """A pointer to the entry that is read or written. The code is left if there is none."""
        variable, index = array_of(inst), index_of(inst)
        context, builder, kind = self.context, self.builder, self._kind(variable)
        array, positions = context.make_array(kind)(context, builder, self.loadvar(variable.name)), []
        extents = cgutils.unpack_tuple(builder, array.shape, kind.ndim)
        counts = {counter.value: count for counter, count in self._counts.items()}
        for (part, value), source, extent in zip(
            self._index_parts(index), self._flow.leading(index), extents, strict=True
        ):
            position = context.cast(builder, value, part, types.intp if part.signed else types.uintp)
            if part.signed and source not in counts:
                position = builder.select(
                    cgutils.is_neg_int(builder, position), builder.add(position, extent), position
                )
            outside = builder.icmp_unsigned(">=", position, extent)
            if source in counts:  # the same test, in a form that the optimiser can settle for the whole loop
                outside = builder.and_(builder.icmp_signed(">", builder.load(counts[source]), extent), outside)
            self._exact.leave_if(outside)
            positions.append(position)
        return cgutils.get_item_pointer(context, builder, kind, array, positions)

    def _read_entry(self, inst: ir.Assign) -> Any:
        kind, pointer = self._kind(inst.value.value), self._entry(inst)
        value = self.context.unpack_value(self.builder, kind.dtype, pointer, None if kind.aligned else 1)
        return self.context.cast(self.builder, value, kind.dtype, self._kind(inst.target))

    def _write_entry(self, inst: Any) -> None:
        context, builder, kind = self.context, self.builder, self._kind(inst.target)
        taken_as, pointer = self.fndesc.calltypes[inst].args[2], self._entry(inst)
        value = context.cast(builder, self._cast_var(inst.value, taken_as), taken_as, kind.dtype)
        if slot := self._rounded_in(inst):
            # The write is in every turn if the loop is only a test and one block.
            loop, *_ = self._flow.loops(inst) or [None]
            counter = self._flow.counters.get(loop.header) if loop and len(loop.body) == 2 else None
            value = slot.last_write(value, slot.place_of(pointer), self._starts.get(counter))
        elif inst in self._logged:
            self._logged[inst].mark_entry(self._logged[inst].place_of(pointer))
        context.pack_value(builder, kind.dtype, value, pointer, None if kind.aligned else 1)

    def _state(self) -> tuple[StateType, Any]:
        """The state that the outermost function was given."""
        arguments = zip(self.fndesc.argtypes, self.fnargs, strict=True)
        return next(argument for argument in arguments if isinstance(argument[0], StateType))

    def _rounded_in(self, inst: Any) -> Slot | None:
        """The field that a statement writes, if it is a last write."""
        name = self._last_writes.get(inst)
        return Slot(self.context, self.builder, *self._state(), name) if name else None

    def _fused_loop(self, inst: ir.Assign) -> Any:
        context, builder, expr = self.context, self.builder, inst.value
        loop = FusedLoop(context, builder, self._cast_var, expr.formula)
        if expr.into:
            loop.into(*self._value(expr.into), expr.exact, self._rounded_in(inst))
            return context.get_dummy_value()
        workspace = Workspace(context, builder, *self._state()) if expr.in_workspace else None
        take = functools.partial(workspace.take, self._used) if workspace else None
        value = loop.new_array(take) if expr.formula.ndim else loop.number()
        return context.cast(builder, value, type_of(expr.formula), self._kind(inst.target))

    def _watched(self, inst: Any) -> list[Access] | None:
        """All that is done through the array, if the statement reads a field and its array is not passed on."""
        is_field = op_of(inst) == "getattr" and isinstance(self._kind(inst.value.value), StateType)
        return (
            self._flow.accesses(inst.target) if is_field and isinstance(self._kind(inst.target), types.Array) else None
        )

    def _load_field(self, inst: ir.Assign, accesses: list[Access]) -> None:
        slot = Slot(self.context, self.builder, *self._value(inst.value.value), inst.value.attr)
        writes = [access for access in accesses if access.writes and access.statement not in self._last_writes]
        # A write that was lowered earlier has left no note.
        if slot.field.logged and all(write.is_single and write.statement in self._waiting for write in writes):
            self._logged |= {write.statement: slot for write in writes}
        elif writes:
            slot.mark_whole()
        self.storevar(slot.load(), inst.target.name)
