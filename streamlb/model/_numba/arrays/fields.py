"""Finding the writes that are an entry's last in its step. Each can be rounded at once, which saves a loop."""

from typing import Any

from numba import types
from numba.core import ir

from ..kinds import op_of
from ..state import Field, StateType
from . import fusion
from .flow import Access, TypedFlow
from .formulas import Operand
from .fusion import Fusion


class InPlaceWrites:
    """The further rewriting that is sound only in the `update` that the loop calls, since nothing runs after it."""

    def __init__(self, fused: Fusion, state: ir.Var) -> None:
        self._fusion, self._state = fused, state
        self._last_writes: dict[Any, str] = {}

    def run(self) -> dict[Any, str]:
        """Returns the statements after which the step leaves alone the entries that they write, with their fields."""
        kind: StateType = self._fusion.kind(self._state)
        flow = self._flow()
        in_sight = all(op_of(use) == "getattr" or self._assigned(use) for use in flow.uses[self._state.name])
        for field in kind.fields if in_sight and len(flow.definitions[self._state.name]) == 1 else ():
            if field.ndim and not field.read_only and self._assign_in_place(field) and field.rounds_as_written:
                self._find_last_writes(field)
        flow = self._flow()
        for statement in flow.places:
            if op_of(statement) == "fused":
                statement.value.in_workspace = not flow.loops(statement)
        return self._last_writes

    def _flow(self) -> TypedFlow:
        return TypedFlow(self._fusion.ir, self._fusion.kind)

    def _assigned(self, statement: Any) -> str | None:
        name = fusion.assigned_field(statement, self._fusion.kind)
        return name if name and statement.value.args[0] == self._state != statement.value.args[2] else None

    def _loads(self, flow: TypedFlow, field: Field) -> dict[Any, list[Access] | None]:
        """Each `state.name` that is read, with what is done through it."""
        loads = [use for use in flow.uses[self._state.name] if op_of(use) == "getattr" and use.value.attr == field.name]
        return {load: flow.accesses(load.target) for load in loads}

    def _assign_in_place(self, field: Field) -> bool:
        """Turn every `state.name = value` into a loop over the field's storage, or none if that could be seen."""
        flow = self._flow()
        loads = self._loads(flow, field)
        stores = [use for use in flow.uses[self._state.name] if self._assigned(use) == field.name]
        if None in loads.values() or (stores and not fusion.is_fusable_target(field.type)):
            return False
        sources = {store: self._movable(flow, store, field) for store in stores}
        if None in sources.values() or any(_outlives(flow, *load, store) for load in loads.items() for store in stores):
            return False
        for store, source in sources.items():
            self._write_in_place(flow, store, source, field)
        return True

    def _movable(self, flow: TypedFlow, store: Any, field: Field) -> Any:
        """The statement whose work can be done straight into the field, for one assignment; None if there is none.

        That is the fused loop just before it, if nothing else uses its array, or else an assignment that copies anyway.
        """
        value = store.value.args[2]
        kind, source = self._fusion.kind(value), flow.definitions[value.name][0]
        if not fusion.fits_floats(kind) or getattr(kind, "ndim", 0) not in (0, field.ndim):
            return None
        (label, position), (made_in, made_at) = flow.places[store], flow.places[source]
        between = self._fusion.ir.blocks[label].body[made_at + 1 : position]
        adjacent = made_in == label and made_at < position and all(_is_constant(statement) for statement in between)
        alone = len(flow.definitions[value.name]) == 1 and flow.uses[value.name] == [store]
        if op_of(source) == "fused" and source.value.formula.ndim and adjacent and alone:
            return source
        return store if not isinstance(kind, types.Array) or not kind.mutable else None

    def _write_in_place(self, flow: TypedFlow, store: Any, source: Any, field: Field) -> None:
        value, loc = store.value.args[2], store.loc
        formula = Operand(self._fusion.kind(value), value) if source is store else source.value.formula
        storage = self._fusion.variable(field.type, self._state)
        load = ir.Assign(ir.Expr.getattr(self._state, field.name, loc), storage, loc)
        write = ir.Assign(fusion.fused(formula, loc, into=storage, exact=True), store.target, loc)
        block = self._fusion.ir.blocks[flow.places[store][0]]
        replacements = {id(source): [], id(store): [load, write]}
        block.body = [new for old in block.body for new in replacements.get(id(old), [old])]

    def _find_last_writes(self, field: Field) -> None:
        flow = self._flow()
        accesses = [access for found in self._loads(flow, field).values() for access in found or ()]
        for write in accesses:
            if not write.writes:
                continue
            loops, follows = flow.loops(write.statement), flow.after(write.statement)
            later = [access for access in accesses if follows(access.statement)]
            in_turn = flow.after(write.statement, stops=[loop.header for loop in loops])
            rereads = [access for access in later if in_turn(access.statement)]
            if all(self._separates(flow, loop, later) for loop in loops) and all(
                self._is_reread(flow, write, access, field) for access in rereads
            ):
                self._last_writes[write.statement] = field.name
                for access in rereads:  # they must see the value as it was before rounding
                    access.statement.value = write.statement.value

    def _separates(self, flow: TypedFlow, loop: Any, accesses: list[Access]) -> bool:
        """Whether these accesses all lie in the loop, and those of different turns touch different entries."""
        if (counter := flow.counters.get(loop.header)) is None:
            return False
        axes = [{axis for axis, part in enumerate(access.leading) if part is counter.value} for access in accesses]
        inside = all(flow.places[access.statement][0] in loop.body for access in accesses)
        return inside and bool(set.intersection(*axes))

    def _is_reread(self, flow: TypedFlow, write: Access, access: Access, field: Field) -> bool:
        """Whether an access only reads the entry that was just written, and so can be given the value instead."""
        if access.writes or not (write.is_single and access.is_single) or len(write.leading) != field.ndim:
            return False
        same_entry = len(access.leading) == field.ndim and all(
            part is not None and part is other for part, other in zip(write.leading, access.leading, strict=True)
        )
        value = write.statement.value
        holds_it = self._fusion.kind(value) == field.entry and len(flow.definitions[value.name]) == 1
        return same_entry and holds_it and flow.places[access.statement][0] == flow.places[write.statement][0]


def _outlives(flow: TypedFlow, load: Any, accesses: list[Access] | None, store: Any) -> bool:
    """Whether the array that was loaded before a field is assigned may be used afterwards."""
    follows = flow.after(store, stops=[flow.places[load][0]])
    loaded_since = flow.places[load][0] == flow.places[store][0] and follows(load)
    is_older = flow.after(load)(store) and not loaded_since
    return is_older and any(follows(access.statement) for access in accesses or ())


def _is_constant(statement: Any) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Const | ir.Global | ir.FreeVar)
