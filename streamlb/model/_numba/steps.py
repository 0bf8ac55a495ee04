"""What the compiled loop does to each field before and after a hook.

It is emitted as instructions, since the time that numba takes grows as the square of a function's length.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.runtime.context import NRTContext
from numba.extending import intrinsic

from ..state.audit import TALLY, WAITING
from ..state.rounding import ONE_ENTRY, rounding_key
from .exact import Exact
from .intrinsics import array_at, call_at
from .state import (
    COLUMNS,
    LOG_AT,
    OFFSET,
    SETTLER,
    SPEC,
    UNROUNDED_AT,
    WORDS,
    Field,
    Slot,
    StateType,
    Workspace,
    call_kernel,
    memories,
)


def _slots(context: Any, builder: Any, kind: StateType, state: Any) -> list[Slot]:
    return [Slot(context, builder, kind, state, field.name) for field in kind.fields]


def state_opener(fields: tuple[Field, ...]) -> Any:
    """open_state(words, scratch, workspace, table, extents): a state whose fields lie in `words`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.return_type
        state = cgutils.alloca_once(builder, context.get_value_type(kind.record))
        words, scratch, _, table = (context.make_array(WORDS)(context, builder, array).data for array in args[:4])
        for part, value in enumerate((words, scratch, args[2])):
            builder.store(value, cgutils.gep_inbounds(builder, state, 0, len(fields), part))
        for f, slot in enumerate(_slots(context, builder, kind, state)):
            builder.store(row := builder.gep(table, [cgutils.intp_t(f * COLUMNS)]), slot.row)
            builder.store(builder.gep(scratch, [slot.column(LOG_AT)]), slot.log)
            builder.store(
                builder.load(builder.bitcast(builder.gep(row, [cgutils.intp_t(SPEC)]), slot.spec.type)), slot.spec
            )
            extents = [builder.extract_value(args[4], place) for place in slot.field.extents] or [cgutils.intp_t(1)]
            start = builder.gep(words, [slot.column(OFFSET)])
            builder.store(array_at(context, builder, slot.field.storage, start, extents), slot.storage)
        return state

    @intrinsic
    def open_state(typing: Any, words: Any, scratch: Any, workspace: Any, table: Any, extents: Any) -> Any:
        return StateType(fields)(WORDS, WORDS, WORDS, WORDS, extents), build

    return open_state


@intrinsic
def begin_step(typing: Any, state: Any, coins: Any) -> Any:
    """Make the state ready for a hook, which has these coins."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word, (words, *_) = cgutils.intp_t, memories(builder, state, args[0])
        for f, slot in enumerate(_slots(context, builder, state, args[0])):
            builder.store(builder.load(slot.storage if slot.field.ndim else slot.array(slot.storage).data), slot.value)
            for count in (slot.writes, slot.rounded, slot.flags):
                builder.store(word(0), count)
            waiting = builder.load(builder.gep(words, [word(f * TALLY + WAITING)]))
            is_real = slot.field.dtype == "float64"
            builder.store(cgutils.is_null(builder, waiting) if is_real else cgutils.true_bit, slot.at_once)
            if slot.field.is_stochastic:
                key = call_kernel(context, builder, rounding_key, (types.uint64, types.intp), (args[1], word(f)))
                builder.store(key, slot.key)

    return types.none(state, types.uint64), build


def _copy_back(builder: Any, slots: list[Slot], scratch: Any, workspace: Workspace) -> None:
    """Copy the array of each field that was rebound into the field's storage."""
    moves = []
    for slot in slots:
        now, storage = slot.array(slot.value), slot.array(slot.storage).data
        moved, source = builder.icmp_unsigned("!=", now.data, storage), cgutils.alloca_once_value(builder, now.data)
        # After a swap, the value lies in another field's storage, which is about to be overwritten.
        temporary = builder.or_(cgutils.is_not_null(builder, now.meminfo), workspace.holds(now.data))
        with builder.if_then(builder.and_(moved, builder.not_(temporary)), likely=False):
            builder.store(builder.bitcast(builder.gep(scratch, [slot.column(UNROUNDED_AT)]), storage.type), source)
            cgutils.raw_memcpy(builder, builder.load(source), now.data, now.nitems, 8)
        moves.append((slot, now, storage, moved, source))
    for slot, now, storage, moved, source in moves:
        with builder.if_then(moved):
            cgutils.raw_memcpy(builder, storage, builder.load(source), now.nitems, 8)
        NRTContext(slot.context, enabled=True).decref(builder, slot.field.type, now._getvalue())


@intrinsic
def end_step(typing: Any, state: Any, visit: Any) -> Any:
    """Store and round what was written. The code is left if a value does not fit its field."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        slots = [slot for slot in _slots(context, builder, state, args[0]) if not slot.field.read_only]
        words, scratch, _ = memories(builder, state, args[0])
        workspace = Workspace(context, builder, state, args[0])
        _copy_back(builder, [slot for slot in slots if slot.field.ndim], scratch, workspace)
        for slot in slots:
            if not slot.field.ndim:
                builder.store(builder.load(slot.value), slot.array(slot.storage).data)
            if slot.field.rounder in ONE_ENTRY and (slot.field.logged or not slot.field.ndim):
                slot.round_few()
            elif not slot.field.rounds_as_written:
                slot.round_all()
            writes = slot.unrounded_writes()
            with builder.if_then(cgutils.is_not_null(builder, writes)):
                given = words, scratch, *map(builder.load, (slot.row, slot.spec, slot.key)), writes, args[1]
                fits = call_at(context, builder, slot.column(SETTLER), types.boolean(*slot.field.settler), given)
                Exact(context, builder).leave_if(builder.not_(fits))

    return types.none(state, types.UniTuple(types.intp, 3)), build
