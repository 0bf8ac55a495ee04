"""The state inside compiled code: a record on the stack that the optimiser dissolves into registers.

For each field it holds the current value and a count of writes. An array starts each step as a view of the field's
storage that owns nothing. Assignment rebinds it, as in Python, and `end_step` copies it back, so code that only writes
entries pays for no copy and no reference count. The record also holds what is needed to round an entry as it is
written, and the workspace, in which a step's temporary arrays lie.
"""

from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils, errors, imputils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from ..state import rounding
from ..state.rounding import ONE_ENTRY, coin_seed, coin_step
from .arrays.checks import converted
from .exact import Exact
from .intrinsics import array_at
from .kinds import NATURAL

WHOLE = 2**40
"""The count of writes that stands for "any entry may have changed"."""
LOG_SIZE = 1024
"""How many written entries of a logged field are remembered in one step."""
ALIGNMENT = 64
"""The bytes in a cache line, on which each temporary array starts."""
WANTED = 1
"""The word of the scratch memory in which code that has run out of workspace says how much it wanted."""
OFFSET, SIZE, TALLY_AT, LOG_AT, BEFORE_AT, UNROUNDED_AT, SATURATES, SETTLER, BOUNDS, _, SPEC = range(11)
COLUMNS = SPEC + 4
"""The loop is given a table with a row of words for each field. It says where the field and its tally lie in the
state's memory, where its log and two copies lie in the scratch memory, and how it is rounded."""
WORDS, _POINTER = types.Array(types.int64, 1, "C"), types.CPointer(types.int64)


class Field(NamedTuple):
    """What compiled code must know of a field."""

    name: str
    dtype: str
    extents: tuple[int, ...]
    """Their places in the tuple of distinct extents."""
    read_only: bool
    logged: bool
    """Whether single writes are noted, so that only those entries are rounded."""
    spec: Any
    """The type of the numbers that describe its grid."""
    rounder: str
    """The name of the kernel in `rounding` that rounds it."""
    is_stochastic: bool
    saturates: bool

    @property
    def rounds_as_written(self) -> bool:
        """Whether an entry's last write in a step can be rounded on the spot."""
        return self.rounder in ONE_ENTRY and not self.saturates

    @property
    def ndim(self) -> int:
        return len(self.extents)

    @property
    def storage(self) -> Any:
        """A single number is stored as an array of one."""
        return self.type if self.ndim else types.Array(self.entry, 1, "C")

    @property
    def settler(self) -> tuple[Any, ...]:
        """The types of `settle(words, scratch, row, spec, key, writes, visit)`, which rounds what a step has left."""
        return _POINTER, _POINTER, _POINTER, self.spec, types.uint64, types.intp, types.UniTuple(types.intp, 3)

    @property
    def entry(self) -> Any:
        return NATURAL if self.dtype == "uint64" else getattr(types, self.dtype)

    @property
    def type(self) -> Any:
        return types.Array(self.entry, self.ndim, "C", readonly=self.read_only) if self.ndim else self.entry


class StateType(types.Type):
    """numba's type for a state with these fields."""

    def __init__(self, fields: tuple[Field, ...]) -> None:
        self.fields, self.places = fields, {field.name: place for place, field in enumerate(fields)}
        each_step = types.intp, types.intp, types.int64, types.boolean, types.uint64
        slots = [types.Tuple([f.type, *each_step, f.storage, _POINTER, _POINTER, f.spec]) for f in fields]
        self.record = types.Tuple([*slots, types.Tuple([_POINTER, _POINTER, WORDS])])
        super().__init__(f"State{[tuple(field) for field in fields]}")

    @property
    def key(self) -> Any:
        return self.fields

    def field(self, name: str) -> Field | None:
        return self.fields[self.places[name]] if name in self.places else None


@register_model(StateType)
class _StateModel(models.PrimitiveModel):
    def __init__(self, manager: Any, state: StateType) -> None:
        super().__init__(manager, state, manager.lookup(state.record).get_value_type().as_pointer())


class Slot:
    """Emits the instructions that use one field of a state."""

    def __init__(self, context: Any, builder: Any, kind: StateType, state: Any, name: str) -> None:
        self.context, self.builder, self.field = context, builder, kind.fields[kind.places[name]]
        parts = [cgutils.gep_inbounds(builder, state, 0, kind.places[name], part) for part in range(10)]
        self.value, self.writes, self.rounded, self.flags, self.at_once, self.key = parts[:6]
        """`rounded` counts the entries that were rounded as they were written. That is not done `at_once` if an audit
        is to see the values before rounding."""
        self.storage, self.row, self.log, self.spec = parts[6:]
        self._rounder: Any = ONE_ENTRY.get(self.field.rounder)

    def column(self, column: int) -> Any:
        """A word of the field's row in the table."""
        return self.builder.load(self.builder.gep(self.builder.load(self.row), [cgutils.intp_t(column)]))

    def array(self, part: Any) -> Any:
        """The members of the array that is the `value` or the `storage`."""
        return self.context.make_array(self.field.storage)(self.context, self.builder, self.builder.load(part))

    def load(self) -> Any:
        """A new reference to the value."""
        return imputils.impl_ret_borrowed(self.context, self.builder, self.field.type, self.builder.load(self.value))

    def mark_whole(self) -> None:
        self.builder.store(cgutils.intp_t(WHOLE), self.writes)

    def mark_entry(self, offset: Any) -> None:
        builder, count = self.builder, self.builder.load(self.writes)
        place = builder.and_(count, count.type(LOG_SIZE - 1))
        builder.store(offset, builder.gep(builder.load(self.log), [place]))
        builder.store(builder.add(count, count.type(1)), self.writes)

    def place_of(self, data: Any) -> Any:
        """The number of the entry that a pointer into the field points to."""
        addresses = (self.builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (data, self.array(self.value).data))
        return self.builder.ashr(self.builder.sub(*addresses), cgutils.intp_t(3))

    def _seed(self, place: Any, before_loop: Any = None) -> Any:
        """The seed of the coin for the entry with this number.

        If each turn of a loop comes here, `before_loop` is a block that leads to it, and the seed's product becomes a
        running sum. The optimiser does not do that to vectors, but it sees that the place less the count is constant.
        """
        context, builder, key = self.context, self.builder, self.builder.load(self.key)
        if before_loop is None:
            return call_kernel(context, builder, coin_seed, (types.uint64, types.intp), (key, place))
        count, total = (cgutils.alloca_once(builder, kind) for kind in (place.type, cgutils.int32_t))
        with builder.goto_block(before_loop):
            builder.store(place.type(0), count)
            builder.store(cgutils.int32_t(0), total)
        seed = builder.add(self._seed(builder.sub(place, builder.load(count))), builder.load(total))
        builder.store(builder.add(builder.load(count), place.type(1)), count)
        step = call_kernel(context, builder, coin_step, (types.uint64,), (key,))
        builder.store(builder.add(builder.load(total), step), total)
        return seed

    def _round(self, value: Any, seed: Any) -> Any:
        """The rounded value of an entry, and a word for `_is_outside`."""
        builder, kinds = self.builder, (getattr(types, self.field.dtype), self.field.spec, types.uint64, types.uint32)
        given = value, builder.load(self.spec), builder.load(self.key), seed
        return cgutils.unpack_tuple(builder, call_kernel(self.context, builder, self._rounder.kernel, kinds, given))

    def _is_outside(self, flags: Any) -> Any:
        """Whether any entry whose word went into `flags` is out of range."""
        return cgutils.is_not_null(self.builder, self.builder.and_(flags, flags.type(self._rounder.flag)))

    def last_write(self, value: Any, place: Any, before_loop: Any) -> Any:
        """What to store as the last value that this step gives the entry with this number."""
        builder, (rounded, flags) = self.builder, self._round(value, self._seed(place, before_loop))
        builder.store(builder.add(builder.load(self.rounded), place.type(1)), self.rounded)
        builder.store(builder.or_(builder.load(self.flags), flags), self.flags)
        return builder.select(builder.load(self.at_once), rounded, value)

    def round_few(self) -> None:
        """Round a single number, or the logged entries. Any that is out of range or being audited is left."""
        builder, word, writes = self.builder, cgutils.intp_t, self.builder.load(self.writes)
        data = self.array(self.storage).data
        are_few = builder.icmp_signed("<=", writes, word(LOG_SIZE if self.field.ndim else WHOLE))
        # Checking an integer costs less than asking whether it was written. Rounding a real delays the next step.
        is_due = cgutils.is_not_null(builder, writes) if self.field.dtype == "float64" else cgutils.true_bit
        count = builder.select(are_few, writes, word(0)) if self.field.ndim else builder.zext(is_due, word)
        done = cgutils.alloca_once_value(builder, are_few)
        with cgutils.for_range(builder, count) as loop:
            place = builder.load(builder.gep(builder.load(self.log), [loop.index])) if self.field.ndim else word(0)
            value = builder.load(entry := builder.gep(data, [place]))
            rounded, flags = self._round(value, self._seed(place))
            fits = builder.and_(builder.load(self.at_once), builder.not_(self._is_outside(flags)))
            with builder.if_else(fits, likely=True) as (store, leave):  # a select would make the next step wait for it
                with store:
                    builder.store(rounded, entry)
                with leave:
                    builder.store(cgutils.false_bit, done)
        builder.store(builder.select(builder.load(done), word(0), writes), self.writes)

    def round_all(self) -> None:
        """Round the whole field, unless it is being audited. One that is out of range still counts as unrounded."""
        context, builder, flat = self.context, self.builder, types.Array(getattr(types, self.field.dtype), 1, "C")
        storage, writes = self.array(self.storage), builder.load(self.writes)
        with builder.if_then(builder.and_(cgutils.is_not_null(builder, writes), builder.load(self.at_once))):
            entries = array_at(context, builder, flat, storage.data, [storage.nitems])
            kinds, given = (flat, self.field.spec, types.uint64), (entries, *map(builder.load, (self.spec, self.key)))
            fits = call_kernel(context, builder, getattr(rounding, self.field.rounder), kinds, given)
            builder.store(builder.select(fits, writes.type(0), writes), self.writes)

    def unrounded_writes(self) -> Any:
        """The count of writes that are still to be rounded. The code is left if a rounded entry was out of range."""
        builder, word = self.builder, cgutils.intp_t
        rounded, writes = builder.load(self.rounded), builder.load(self.writes)
        if not self.field.rounds_as_written:
            return writes
        Exact(self.context, builder).leave_if(self._is_outside(builder.load(self.flags)))
        left = builder.select(builder.icmp_signed("==", rounded, self.array(self.storage).nitems), word(0), writes)
        left = builder.select(builder.load(self.at_once), left, word(WHOLE))
        return builder.select(cgutils.is_null(builder, rounded), writes, left)


def call_kernel(context: Any, builder: Any, kernel: Any, kinds: tuple[Any, ...], values: tuple[Any, ...]) -> Any:
    callee = context.typing_context.resolve_value_type(kernel)
    signature = context.typing_context.resolve_function_type(callee, kinds, {})
    return context.get_function(callee, signature)(builder, values)


def memories(builder: Any, kind: StateType, state: Any) -> list[Any]:
    """Pointers to the state's memory and to the scratch memory, and the workspace."""
    return [builder.load(cgutils.gep_inbounds(builder, state, 0, len(kind.fields), part)) for part in range(3)]


class Workspace:
    """Emits the instructions that hand out a step's temporary memory. None is given back within the step."""

    def __init__(self, context: Any, builder: Any, kind: StateType, state: Any) -> None:
        self._context, self._builder = context, builder
        _, self._scratch, words = memories(builder, kind, state)
        self._words = context.make_array(WORDS)(context, builder, words)

    def take(self, used: Any, size: Any) -> Any:
        """A pointer to `size` bytes. `used` points to the count of words that are already taken."""
        builder, word, start = self._builder, cgutils.intp_t, self._builder.load(used)
        lines = builder.lshr(builder.add(size, word(ALIGNMENT - 1)), word(ALIGNMENT.bit_length() - 1))
        stop = builder.add(start, builder.mul(lines, word(ALIGNMENT // 8)))
        with builder.if_then(builder.icmp_unsigned(">", stop, self._words.nitems), likely=False):
            builder.store(stop, builder.gep(self._scratch, [word(WANTED)]))
            Exact(self._context, builder).leave_if(cgutils.true_bit)
        builder.store(stop, used)
        return builder.gep(self._words.data, [start])

    def holds(self, data: Any) -> Any:
        """Whether a pointer leads into the workspace."""
        builder = self._builder
        offset = builder.sub(*(builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (data, self._words.data)))
        return builder.icmp_unsigned("<", offset, builder.mul(self._words.nitems, self._words.itemsize))


@infer_getattr
class _Fields(AttributeTemplate):
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> Any:
        return state.fields[state.places[name]].type if name in state.places else None


@lower_getattr_generic(StateType)
def _get_field(context: Any, builder: Any, kind: StateType, state: Any, name: str) -> Any:
    slot = Slot(context, builder, kind, state, name)
    if slot.field.ndim:
        slot.mark_whole()
    return slot.load()


@intrinsic(prefer_literal=True)
def assign(typing: Any, state: Any, name: Any, value: Any) -> Any:
    """`state.name = value`. The code is left if the shapes differ."""
    if not (isinstance(state, StateType) and isinstance(name, types.StringLiteral)):
        raise errors.TypingError("only the state's fields can be assigned")
    field, value = state.field(name.literal_value), types.unliteral(value)
    if field is None or field.read_only:
        raise errors.TypingError(f"'{name.literal_value}' is not a field that update may assign")
    converter, conversion = typing.resolve_value_type(converted), None
    if value != field.type:
        is_number = isinstance(value, types.Number | types.Boolean)
        if is_number or (field.ndim and getattr(value, "ndim", field.ndim) == field.ndim):
            conversion = typing.resolve_function_type(converter, (field.type, value), {})
        if conversion is None or conversion.return_type != field.type:
            raise errors.TypingError(f"field '{field.name}' has {field.ndim} dimensions")

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        slot = Slot(context, builder, state, args[0], field.name)
        old, new = builder.load(slot.value), args[2]
        if conversion is None:
            context.nrt.incref(builder, field.type, new)
        else:
            new = context.get_function(converter, conversion)(builder, (old, new))
        if field.ndim:
            arrays = (context.make_array(field.type)(context, builder, array) for array in (old, new))
            for extents in zip(*(cgutils.unpack_tuple(builder, array.shape) for array in arrays), strict=True):
                Exact(context, builder).leave_if(builder.icmp_signed("!=", *extents))
        context.nrt.decref(builder, field.type, old)
        builder.store(new, slot.value)
        slot.mark_whole()

    return types.none(state, name, value), build
