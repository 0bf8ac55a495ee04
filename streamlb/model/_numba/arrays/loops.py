"""Machine instructions for a fused loop, which computes a formula entry by entry."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np import arrayobj

from ..exact import Exact
from ..intrinsics import array_at, whole_power
from ..state import ALIGNMENT, Slot, call_kernel
from .formulas import EXACT, Column, Formula, Map, Operand, Total, type_of
from .reductions import loosen

_ONE = cgutils.intp_t(1)
_NO_UNROLLING = ["llvm.loop.unroll.runtime.disable"]  # of the few turns that vectors leave over
_NO_VECTORS = ["llvm.loop.isvectorized", ir.IntType(32)(1)]


class Entries(NamedTuple):
    """A formula's extents, and the function that emits the code for its entry at an index."""

    shape: list[Any]
    at: Callable[[Sequence[Any]], Any]


class _Read(NamedTuple):
    """An array that the loop reads. It is `in_step` if each entry is read only for the result's entry at its index."""

    kind: Any
    array: Any
    in_step: bool


class _Distinct(ir.MDValue):
    """A node of LLVM's metadata that stands only for itself. llvmlite merges those that have the same operands."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, module: Any) -> None:
        super().__init__(module, [], name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def overlap(context: Any, builder: Any, *arrays: tuple[Any, Any]) -> Any:
    """Emit the test of whether two arrays, each a type and a value, span any of the same addresses."""
    ends = []
    for kind, value in arrays:
        array = context.make_array(kind)(context, builder, value)
        shape, strides = cgutils.unpack_tuple(builder, array.shape), cgutils.unpack_tuple(builder, array.strides)
        ends += arrayobj.get_array_memory_extents(context, builder, kind, array, shape, strides, array.data)
    return arrayobj.extents_may_overlap(context, builder, *ends)


class FusedLoop:
    """Emits one fused loop. `load(variable, kind)` gives a variable's value as one of that type.

    Where NumPy would raise an error, the code leaves the sample to the Python engine.
    """

    def __init__(self, context: Any, builder: Any, load: Callable[[Any, Any], Any], formula: Formula) -> None:
        self._context, self._builder, self._load, self._formula = context, builder, load, formula
        self._exact = Exact(context, builder)
        self._independent = _Distinct(builder.module)
        """Marks the loads and stores, to tell the optimiser that no turn of a loop depends on another's."""
        self._reads: list[_Read] = []
        self._unstretched = cgutils.true_bit
        """Whether no operand is broadcast along a last axis."""
        self._may_stretch = True
        """Whether the code now being emitted must allow for that."""
        self._entries = self._prepared(formula, in_step=True)

    def number(self) -> Any:
        """The value of a formula that has no axes."""
        total = cgutils.alloca_once(self._builder, ir.DoubleType())
        self._versioned(lambda: self._builder.store(self._entries.at([]), total))
        return self._builder.load(total)

    def _versioned(self, emit: Callable[[], Any]) -> None:
        """Emit a loop twice. Only one that is known to read its operands in step vectorises well."""
        with self._builder.if_else(self._unstretched, likely=True) as branches:
            for self._may_stretch, branch in zip((False, True), branches, strict=True):
                with branch:
                    emit()

    def new_array(self, take: Callable[[Any], Any] | None) -> Any:
        """The value of a formula that has axes, in the memory that `take(bytes)` gives, or else on the heap."""
        context, builder, kind, shape = self._context, self._builder, type_of(self._formula), self._entries.shape
        itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        size = functools.reduce(functools.partial(self._exact.require_no_overflow, operator.mul), shape, itemsize)
        owner = None if take else context.nrt.meminfo_alloc_aligned(builder, size, ALIGNMENT)
        start = take(size) if take else context.nrt.meminfo_data(builder, owner)
        data = builder.bitcast(start, context.get_data_type(kind.dtype).as_pointer())

        def entry(index: Sequence[Any], offset: Any) -> Any:
            return context.get_value_as_data(builder, kind.dtype, self._entries.at(index))

        self._versioned(lambda: self._fill(data, shape, entry))
        return array_at(context, builder, kind, data, shape, owner)

    def into(self, kind: Any, value: Any, exact: bool, last: Slot | None) -> None:
        """Write the formula into a contiguous array of floats. It is rounded too if this is a field's `last` write."""
        context, builder = self._context, self._builder
        target = context.make_array(kind)(context, builder, value)
        shape = cgutils.unpack_tuple(builder, target.shape, kind.ndim)
        entries = self._fitted(self._entries, shape, stretches=not exact)
        first = last and last.place_of(target.data)

        def entry(index: Sequence[Any], offset: Any) -> Any:
            before = self._before_loop  # the entry may have loops of its own
            value = context.cast(builder, entries.at(index), self._formula.dtype, types.float64)
            return last.last_write(value, builder.add(first, offset), before) if last else value

        # NumPy computes the whole right side first. That matters only if the loop would read what it has written.
        aliased = functools.reduce(
            builder.or_, (self._aliases(read, kind, target) for read in self._reads), cgutils.false_bit
        )
        data, owner = cgutils.alloca_once_value(builder, target.data), cgutils.alloca_once(builder, cgutils.voidptr_t)
        with builder.if_then(aliased, likely=False):
            spare = context.nrt.meminfo_alloc_aligned(builder, builder.mul(target.nitems, target.itemsize), ALIGNMENT)
            builder.store(spare, owner)
            builder.store(builder.bitcast(context.nrt.meminfo_data(builder, spare), target.data.type), data)
        self._versioned(lambda: self._fill(builder.load(data), shape, entry))
        with builder.if_then(aliased, likely=False):
            cgutils.raw_memcpy(builder, target.data, builder.load(data), target.nitems, target.itemsize)
            context.nrt.decref(builder, types.MemInfoPointer(types.voidptr), builder.load(owner))

    def _fill(self, data: Any, shape: list[Any], entry: Callable[[Sequence[Any], Any], Any]) -> None:
        builder = self._builder
        with self._loops(shape) as index:
            offset = cgutils.intp_t(0)
            for extent, position in zip(shape, index, strict=True):
                offset = builder.add(builder.mul(offset, extent, flags=["nsw"]), position, flags=["nsw"])
            store = builder.store(entry(index, offset), builder.gep(data, [offset], inbounds=True))
            store.set_metadata("llvm.access.group", self._independent)

    @contextlib.contextmanager
    def _loops(self, shape: Sequence[Any]) -> Iterator[list[Any]]:
        with contextlib.ExitStack() as nest:
            yield [nest.enter_context(self._loop(extent)) for extent in shape]

    @contextlib.contextmanager
    def _loop(self, extent: Any) -> Iterator[Any]:
        builder = self._builder
        before = self._before_loop = builder.block
        body, after = builder.append_basic_block("fused"), builder.append_basic_block("done")
        builder.cbranch(builder.icmp_signed(">", extent, extent.type(0)), body, after)
        builder.position_at_end(body)
        position = builder.phi(extent.type)
        position.add_incoming(extent.type(0), before)
        yield position
        following = builder.add(position, _ONE, flags=["nuw", "nsw"])
        position.add_incoming(following, builder.block)
        loop, hints = _Distinct(builder.module), [["llvm.loop.parallel_accesses", self._independent], _NO_UNROLLING]
        if self._may_stretch and all(read.kind.ndim == 1 for read in self._reads):  # rare, so not worth tuning
            hints.append(_NO_VECTORS)
        loop.operands = (loop, *map(builder.module.add_metadata, hints))
        builder.cbranch(builder.icmp_signed("<", following, extent), body, after).set_metadata("llvm.loop", loop)
        builder.position_at_end(after)

    def _aliases(self, read: _Read, kind: Any, target: Any) -> Any:
        builder, array = self._builder, read.array
        overlaps = overlap(self._context, builder, (read.kind, array._getvalue()), (kind, target._getvalue()))
        if not (read.in_step and (read.kind.layout, read.kind.ndim, read.kind.dtype) == ("C", kind.ndim, kind.dtype)):
            return overlaps
        shifted = builder.icmp_unsigned("!=", array.data, target.data)
        return builder.and_(overlaps, builder.or_(shifted, builder.icmp_unsigned("!=", array.nitems, target.nitems)))

    def _prepared(self, formula: Formula, in_step: bool) -> Entries:
        """Emit the checks on shapes, and all else that is the same for every entry."""
        if isinstance(formula, Operand):
            return self._operand(formula, in_step)
        if isinstance(formula, Map):
            return self._map(formula, in_step)
        if isinstance(formula, Column):
            vector = self._operand(formula.vector, in_step=False)
            return Entries([*vector.shape, _ONE], lambda index: vector.at(index[:1]))
        return self._total(formula)

    def _operand(self, operand: Operand, in_step: bool) -> Entries:
        context, builder, kind = self._context, self._builder, operand.kind
        if not operand.ndim:
            value = self._load(operand.variable, operand.dtype)
            return Entries([], lambda index: value)
        array = context.make_array(kind)(context, builder, self._load(operand.variable, kind))
        shape, strides = cgutils.unpack_tuple(builder, array.shape), cgutils.unpack_tuple(builder, array.strides)
        self._reads.append(_Read(kind, array, in_step))

        def at(index: Sequence[Any]) -> Any:
            pointer = cgutils.get_item_pointer2(context, builder, array.data, shape, strides, kind.layout, index)
            entry = builder.load(pointer, align=None if kind.aligned else 1)
            entry.set_metadata("llvm.access.group", self._independent)
            return context.data_model_manager[kind.dtype].from_data(builder, entry)

        return Entries(shape, at)

    def _fitted(self, entries: Entries, shape: list[Any], stretches: bool) -> Entries:
        """Entries as they are broadcast to a shape."""
        builder, skipped, steps = self._builder, len(shape) - len(entries.shape), []
        for own, wanted in zip(entries.shape, shape[skipped:], strict=True):
            matches = builder.icmp_signed("==", own, wanted)
            allowed = builder.or_(matches, builder.icmp_signed("==", own, _ONE)) if stretches else matches
            self._exact.leave_if(builder.not_(allowed))
            steps.append(builder.zext(matches, cgutils.intp_t) if own is not _ONE else own.type(0))
        is_checked = bool(steps) and entries.shape[-1] is not _ONE
        if is_checked:
            self._unstretched = builder.and_(self._unstretched, matches)

        def at(index: Sequence[Any]) -> Any:
            taken = [*steps[:-1], _ONE] if is_checked and not self._may_stretch else steps
            return entries.at(list(map(builder.mul, index[skipped:], taken)))

        return Entries(shape, at)

    def _map(self, formula: Map, in_step: bool) -> Entries:
        builder, parts = self._builder, [self._prepared(part, in_step) for part in formula.parts]
        shape = [_ONE] * formula.ndim
        for part in parts:
            for axis, extent in enumerate(part.shape, formula.ndim - len(part.shape)):
                shape[axis] = builder.select(builder.icmp_signed("==", shape[axis], _ONE), extent, shape[axis])
        parts = [self._fitted(part, shape, formula.stretches) for part in parts]
        return Entries(shape, lambda index: self._apply(formula, [part.at(index) for part in parts]))

    def _apply(self, formula: Map, values: list[Any]) -> Any:
        context, builder, function = self._context, self._builder, formula.function
        dtypes = [part.dtype for part in formula.parts]
        if isinstance(function, int):
            return whole_power(builder, values[0], function)
        if function is np.where:
            arms = (context.cast(builder, *arm, types.float64) for arm in zip(values[1:], dtypes[1:], strict=True))
            return builder.select(values[0], *arms)
        if formula.dtype == types.int64:
            return self._exact.apply(EXACT[function], list(zip(dtypes, values, strict=True)), types.int64)
        return call_kernel(context, builder, function, tuple(dtypes), tuple(values))

    def _total(self, formula: Total) -> Entries:
        builder, part = self._builder, self._prepared(formula.part, in_step=False)
        kept, summed = part.shape[: formula.ndim], part.shape[formula.ndim :]

        def at(index: Sequence[Any]) -> Any:
            total = cgutils.alloca_once_value(builder, ir.DoubleType()(0.0))
            with self._loops(summed) as inner:
                term = part.at([*index, *inner])
                builder.store(addition := builder.fadd(builder.load(total), term), total)
                loosen(addition)
            count = builder.sitofp(functools.reduce(builder.mul, summed), ir.DoubleType())
            return builder.fdiv(builder.load(total), count) if formula.mean else builder.load(total)

        return Entries(kept, at)
