"""Machine operations that numba has no name for. They work in compiled code only.

Kernels use them, so nothing is imported from numba's private modules.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_VECTOR = 8
LANES = 3 * _VECTOR
_STACK = 2048
_BYTES, _WORD = ir.IntType(8).as_pointer(), ir.IntType(64)


def array_at(context: Any, builder: Any, kind: Any, start: Any, extents: list[Any], owner: Any = None) -> Any:
    """Emit a C-ordered array of this type, which begins at the pointer `start` and keeps any `owner` alive."""
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [_WORD(size)]
    for extent in extents[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    view = context.make_array(kind)(context, builder)
    data = builder.bitcast(start, view.data.type)
    context.populate_array(view, data=data, shape=extents, strides=strides, itemsize=size, meminfo=owner)
    return view._getvalue()


def whole_power(builder: Any, value: Any, exponent: int) -> Any:
    """Emit a power by repeated squaring. The products' errors are carried along, so it rounds once, as pow does."""
    power, error = value, value.type(0)
    for digit in f"{exponent:b}"[1:]:
        for is_square in (True, False)[: 1 + int(digit)]:
            factor, slope = (power, builder.fadd(power, power)) if is_square else (value, value)
            product = builder.fmul(power, factor)
            power, error = product, builder.fma(error, slope, builder.fma(power, factor, builder.fneg(product)))
    corrected = builder.fadd(power, error)  # it is NaN past the largest float, and a zero may lose its sign
    is_usable = builder.fcmp_ordered("!=", corrected, value.type(0))
    return power if exponent == 2 else builder.select(is_usable, corrected, power)


def _bitcast(source: Any, target: Any) -> Any:
    def cast(typing: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(target))

        return target(source), build

    return intrinsic(cast)


float_bits = _bitcast(types.float64, types.int64)
bits_float = _bitcast(types.int64, types.float64)
single_bits = _bitcast(types.float32, types.uint32)
bits_single = _bitcast(types.uint32, types.float32)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), build


@intrinsic
def multiply_high(typing: Any, a: Any, b: Any) -> Any:
    """The upper 64 bits of a 128-bit product."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), build


@intrinsic
def scramble(typing: Any, word: Any) -> Any:
    """word * (word ^ c) in 32 bits, which is a bijection of the even words. numba would widen each step to 64."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.mul(args[0], builder.xor(args[0], args[0].type(0x6A5D39EB)))

    return types.int32(types.uint32), build


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache. The index may be out of range."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [builder.bitcast(address, _BYTES), word(0), word(3), word(1)])

    return types.none(array, types.intp), build


def call_at(context: Any, builder: Any, address: Any, signature: Any, given: Any) -> Any:
    """Emit a call of the kernel at an address. A call by name would compile the kernel over again."""
    convention, result, arguments = context.call_conv, signature.return_type, signature.args
    function = builder.inttoptr(address, convention.get_function_type(result, arguments).as_pointer())
    status, value = convention.call_function(builder, function, result, arguments, given)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return value


def _window(readonly: bool) -> Any:
    def window(typing: Any, buffer: Any, offset: Any, shape: Any, dtype: Any) -> Any:
        result = types.Array(dtype.dtype, len(shape), "C", readonly=readonly)

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            is_array = isinstance(buffer, types.Array)
            start = context.make_array(buffer)(context, builder, args[0]).data if is_array else args[0]
            extents = [builder.extract_value(args[2], axis) for axis in range(len(shape))]
            return array_at(context, builder, result, builder.gep(start, [args[1]]), extents)

        return result(buffer, types.intp, types.UniTuple(types.intp, len(shape)), dtype), build

    return intrinsic(window)


window = _window(readonly=False)
"""window(buffer, offset, shape, dtype): a C-ordered view of an array or a pointer, which costs no reference counts."""
read_window = _window(readonly=True)


@intrinsic
def scratch(typing: Any, size: Any) -> Any:
    """Like np.empty(size), but a small array lies in the calling kernel's stack frame, so it must not be returned."""
    row = types.Array(types.float64, 1, "C")

    def choose(stack: np.ndarray, size: int) -> np.ndarray:
        return stack[:size] if size <= stack.size else np.empty(size)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            words = builder.alloca(ir.DoubleType(), _STACK)
        words.align = 64
        stack = array_at(context, builder, row, words, [_WORD(_STACK)])
        return context.compile_internal(builder, choose, row(row, types.intp), [stack, args[0]])

    return row(types.intp), build


@intrinsic
def clenshaw(typing: Any, terms: Any, cosines: Any, sines: Any, even: Any, odd: Any, at: Any) -> Any:
    """even = Σ_j terms[j] cos(jt) and odd = Σ_j terms[j] sin(jt), at the LANES angles t that begin at `at`.

    The optimiser will not keep a recurrence in vector registers by itself.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        series, *rows = (context.make_array(signature.args[a])(context, builder, args[a]) for a in range(5))
        # One vector of LANES is no machine type, and would be taken apart at every step.
        vector, word, fused = ir.VectorType(ir.DoubleType(), _VECTOR), ir.IntType(32), ("contract",)
        parts = []
        for first in range(0, LANES, _VECTOR):
            at = builder.add(args[5], args[5].type(first))
            places = [builder.bitcast(builder.gep(row.data, [at]), vector.as_pointer()) for row in rows]
            with builder.goto_entry_block():
                sums = builder.alloca(vector), builder.alloca(vector)
            for total in sums:
                builder.store(vector(None), total)
            parts.append((*(builder.load(place, align=8) for place in places[:2]), *places[2:], *sums))
        before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(builder.icmp_signed(">", count := series.nitems, _WORD(0)), body, after)
        builder.position_at_end(body)
        left = builder.phi(_WORD)
        index = builder.sub(left, _WORD(1))
        left.add_incoming(count, before)
        left.add_incoming(index, body)
        term = builder.insert_element(vector(None), builder.load(builder.gep(series.data, [index])), word(0))
        term = builder.shuffle_vector(term, term, ir.VectorType(word, _VECTOR)(None))
        for cosine, *_, newer, older in parts:
            previous, rest = builder.load(newer), builder.fsub(term, builder.load(older), flags=fused)
            turned = builder.fmul(builder.fadd(cosine, cosine), previous, flags=fused)
            builder.store(builder.fadd(turned, rest, flags=fused), newer)
            builder.store(previous, older)
        builder.cbranch(builder.icmp_signed(">", index, _WORD(0)), body, after)
        builder.position_at_end(after)
        for cosine, sine, evens, odds, newer, older in parts:
            builder.store(builder.fsub(builder.load(newer), builder.fmul(cosine, builder.load(older))), evens, align=8)
            builder.store(builder.fmul(sine, builder.load(older)), odds, align=8)

    return types.none(terms, cosines, sines, even, odd, types.intp), build
