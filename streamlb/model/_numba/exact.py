"""Machine instructions for Python's integer arithmetic. Where a result does not fit, they leave compiled code."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from llvmlite.ir import DoubleType, IntType
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_cast, lower_constant

from ..state.integers import EXACT_FLOATS
from .kinds import (
    COMPARISONS,
    TO_INTEGER,
    TRUTHS,
    WIDE,
    Held,
    Natural,
    Unsure,
    bit_count,
    bit_length,
    is_integer,
    wraps,
)

_WORD, _TWO_WORDS, _WIDE, _REAL = IntType(64), IntType(128), IntType(WIDE.bitwidth), DoubleType()


def _span(kind: Any) -> range:
    if kind == types.boolean:
        return range(2)
    low = -(2 ** (kind.bitwidth - 1)) if kind.signed else 0
    return range(low, low + 2**kind.bitwidth)


def _holds(kind: Any, other: Any) -> bool:
    return _span(kind).start <= _span(other).start and _span(other).stop <= _span(kind).stop


class Exact:
    """Emits the instructions. A value whose type is not given is signed, and either 64 bits or wide."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def leave_if(self, trouble: Any) -> None:
        """Raise a bare exception, which sends the sample to the Python engine."""
        with self.builder.if_then(trouble, likely=False):
            self.context.call_conv.return_user_exc(self.builder, ArithmeticError, ())

    def _resized(self, value: Any, to: IntType, signed: bool = True) -> Any:
        if to.width <= value.type.width:
            return self.builder.trunc(value, to)
        return self.builder.sext(value, to) if signed else self.builder.zext(value, to)

    def _extended(self, value: Any, kind: Any, to: IntType = _WIDE) -> Any:
        return self._resized(value, to, _span(kind).start < 0)

    def _outside(self, value: Any, span: range) -> Any:
        offset = self.builder.sub(value, value.type(span.start))
        return self.builder.icmp_unsigned(">=", offset, value.type(span.stop - span.start))

    def convert(self, value: Any, source: Any, target: Any) -> Any:
        """An integer of one type as the same integer of another."""
        if not _holds(target, source):
            self.leave_if(self._outside(self._extended(value, source), _span(target)))
        return self._extended(value, source, self.context.get_value_type(target))

    def past_floats(self, value: Any, kind: Any) -> Any:
        """Whether an integer or a float is so large that floats skip some whole numbers near it, or is NaN."""
        if is_integer(kind):
            room = _WORD if _holds(types.int64, kind) else _WIDE
            return self._outside(self._extended(value, kind, room), range(-EXACT_FLOATS, EXACT_FLOATS + 1))
        return self.builder.fcmp_unordered(">=", self.absolute(value), value.type(EXACT_FLOATS))

    def absolute(self, real: Any) -> Any:
        return self.builder.call(self.builder.module.declare_intrinsic("llvm.fabs", [real.type]), [real])

    def apply(self, function: Any, operands: Sequence[tuple[Any, Any]], result: Any) -> Any:
        """`function` of these (type, value) pairs, as a value of the type `result`."""
        kinds = [kind for kind, _ in operands]
        if not all(map(is_integer, kinds)):
            return self._compare_with_float(function, operands)
        if isinstance(function, types.Integer):  # NumPy converts its unsigned values by wrapping, and refuses others
            ((kind, value),) = operands
            if not wraps(kind):
                self.convert(value, kind, function)
            cut = self._extended(value, kind, IntType(function.bitwidth))
            return self._extended(cut, function, IntType(result.bitwidth))
        if function is operator.invert and kinds == [types.boolean]:
            function = operator.not_
        if wraps(result) or isinstance(result, Unsure):
            for kind, value in operands:
                self.convert(value, kind, result)
        working = types.int64 if all(_holds(types.int64, kind) for kind in kinds) and not wraps(result) else WIDE
        value = self._compute(function, *(self.convert(value, kind, working) for kind, value in operands))
        if wraps(result) or result == types.boolean:
            return self._resized(value, self.context.get_value_type(result))
        return self.convert(value, working, result) if is_integer(result) else value

    def _compute(self, function: Any, a: Any, *others: Any) -> Any:
        builder, zero = self.builder, a.type(0)
        if function in COMPARISONS:
            return builder.icmp_signed(COMPARISONS[function], a, *others)
        if function in TRUTHS:
            return builder.icmp_signed("==" if function is operator.not_ else "!=", a, zero)
        if function in (min, max):
            for b in others:
                a = builder.select(builder.icmp_signed("<" if function is min else ">", b, a), b, a)
            return a
        if function in (*TO_INTEGER, operator.pos):
            for digits in others:
                self.leave_if(self._negative(digits))
            return a
        rules = {
            operator.add: functools.partial(self._checked, operator.add),
            operator.sub: functools.partial(self._checked, operator.sub),
            operator.mul: self._multiply,
            operator.floordiv: functools.partial(self._divided, 0),
            operator.mod: functools.partial(self._divided, 1),
            operator.truediv: self._ratio,
            float: self.to_float,
            operator.pow: self._power,
            operator.lshift: self._shift_left,
            operator.rshift: self._shift_right,
            operator.and_: builder.and_,
            operator.or_: builder.or_,
            operator.xor: builder.xor,
            operator.invert: builder.not_,
            operator.neg: lambda a: self._compute(operator.sub, zero, a),
            abs: lambda a: builder.select(self._negative(a), self._compute(operator.neg, a), a),
            bit_count: lambda a: builder.ctpop(self._size(a)),
            bit_length: lambda a: builder.sub(a.type(a.type.width), builder.ctlz(self._size(a), cgutils.false_bit)),
        }
        return rules[function](a, *others)

    def _negative(self, value: Any) -> Any:
        return cgutils.is_neg_int(self.builder, value)

    def _size(self, value: Any) -> Any:
        """The absolute value, to be read as unsigned."""
        return self._negated_if(self._negative(value), value)

    def _negated_if(self, condition: Any, value: Any) -> Any:
        negate = self.builder.fneg if value.type == _REAL else self.builder.neg
        return self.builder.select(condition, negate(value), value)

    def require_no_overflow(self, function: Any, a: Any, b: Any) -> Any:
        with_overflow = getattr(self.builder, f"s{function.__name__}_with_overflow")(a, b)
        self.leave_if(self.builder.extract_value(with_overflow, 1))
        return self.builder.extract_value(with_overflow, 0)

    def _checked(self, function: Any, a: Any, b: Any) -> Any:
        self.require_no_overflow(function, a, b)
        return self.unchecked(function, a, b)

    def unchecked(self, function: Any, a: Any, b: Any) -> Any:
        """A sum, difference or product that is known to fit. Saying so lets LLVM reason about indices."""
        return getattr(self.builder, function.__name__)(a, b, flags=["nsw"])

    def require_below(self, value: Any, size: int) -> None:
        self.leave_if(self._outside(value, range(1 - size, size)))

    def _choose(self, condition: Any, usual: Any, otherwise: Any) -> Any:
        """The value of `usual()` if the condition holds, and of `otherwise()` if not. Only one of them runs."""
        arms = []
        with self.builder.if_else(condition, likely=True) as blocks:
            for block, emit in zip(blocks, (usual, otherwise), strict=True):
                with block:
                    arms.append((emit(), self.builder.block))
        chosen = self.builder.phi(arms[0][0].type)
        for arm in arms:
            chosen.add_incoming(*arm)
        return chosen

    def _multiply(self, a: Any, b: Any) -> Any:
        if a.type == _WORD:
            return self._checked(operator.mul, a, b)
        for factor in (a, b):
            self.require_below(factor, 2 ** (_WIDE.width // 2 - 1))
        return self.builder.mul(a, b)

    def _power(self, base: Any, exponent: Any) -> Any:
        builder, one = self.builder, base.type(1)
        self.leave_if(self._negative(exponent))
        result, square, rest = (cgutils.alloca_once_value(builder, value) for value in (one, base, exponent))
        with cgutils.for_range(builder, self._resized(self._compute(bit_length, exponent), _WORD)):
            bits, factor = builder.load(rest), builder.load(square)
            odd, last = builder.trunc(bits, cgutils.bool_t), builder.icmp_signed("==", bits, one)
            builder.store(self._multiply(builder.load(result), builder.select(odd, factor, one)), result)
            factor = builder.select(last, one, factor)
            builder.store(self._multiply(factor, factor), square)
            builder.store(builder.lshr(bits, one), rest)
        return builder.load(result)

    def _shift_left(self, a: Any, by: Any) -> Any:
        self.leave_if(self._outside(by, range(a.type.width)))
        shifted = self.builder.shl(a, by)
        self.leave_if(self.builder.icmp_signed("!=", self.builder.ashr(shifted, by), a))
        return shifted

    def _shift_right(self, a: Any, by: Any) -> Any:
        self.leave_if(self._negative(by))
        return self.builder.ashr(a, self._compute(min, by, by.type(a.type.width - 1)))

    def _is_power_of_two(self, size: Any) -> Any:
        return cgutils.is_null(self.builder, self.builder.and_(size, self.builder.sub(size, size.type(1))))

    def _long_division(self, dividend: Any, divisor: Any) -> Any:
        """The quotient of two unsigned words by one, which must fit in a word.

        LLVM would leave this to a C library that some systems lack.
        """
        builder, one = self.builder, _TWO_WORDS(1)
        raised = builder.shl(builder.zext(divisor, _TWO_WORDS), _TWO_WORDS(64))
        # The remainder leaves by the top as the quotient's bits enter at the bottom.
        rest = cgutils.alloca_once_value(builder, dividend)
        with cgutils.for_range(builder, _WORD(64)):
            before = builder.load(rest)
            doubled = builder.shl(before, one)
            goes = builder.or_(self._negative(before), builder.icmp_unsigned(">=", doubled, raised))
            builder.store(builder.select(goes, builder.or_(builder.sub(doubled, raised), one), doubled), rest)
        return builder.trunc(builder.load(rest), _WORD)

    def _wide_quotient(self, a: Any, b: Any) -> Any:
        """a // b, for wide integers that are not negative."""
        builder = self.builder

        def by_one_word() -> Any:
            self.leave_if(builder.or_(self._outside(a, range(2**128)), self._outside(b, range(2**64))))
            low, high, divisor = (builder.trunc(part, _WORD) for part in (a, builder.lshr(a, _WIDE(64)), b))
            carried = builder.urem(high, divisor)
            lower = self._choose(
                cgutils.is_null(builder, carried),
                lambda: builder.udiv(low, divisor),
                lambda: self._long_division(self._joined(carried, low, _TWO_WORDS), divisor),
            )
            return self._joined(builder.udiv(high, divisor), lower, _WIDE)

        shift = builder.cttz(b, cgutils.false_bit)
        return self._choose(self._is_power_of_two(b), lambda: builder.lshr(a, shift), by_one_word)

    def _joined(self, high: Any, low: Any, to: IntType) -> Any:
        return self.builder.or_(self.builder.shl(self.builder.zext(high, to), to(64)), self.builder.zext(low, to))

    def _divided(self, part: int, a: Any, b: Any) -> Any:
        """`divmod(a, b)[part]`. Wide integers mostly fit in a word, and are then divided as words."""
        if a.type == _WORD:
            return self._divide(a, b)[part]
        builder = self.builder

        def as_words() -> Any:
            divide = builder.urem if part else builder.udiv
            return builder.zext(divide(builder.trunc(a, _WORD), builder.trunc(b, _WORD)), _WIDE)

        large = builder.or_(self._outside(a, range(2**64)), self._outside(b, range(1, 2**64)))
        return self._choose(builder.not_(large), as_words, lambda: self._divide(a, b)[part])

    def _divide(self, a: Any, b: Any) -> tuple[Any, Any]:
        """Python's `divmod`, whose quotient is rounded down."""
        builder = self.builder
        self.leave_if(cgutils.is_null(builder, b))
        self.leave_if(builder.and_(self._negative(self._size(a)), builder.icmp_signed("==", b, b.type(-1))))
        if a.type == _WORD:
            quotient, rest = builder.sdiv(a, b), builder.srem(a, b)
        else:
            signs_differ = self._negative(builder.xor(a, b))
            quotient = self._negated_if(signs_differ, self._wide_quotient(self._size(a), self._size(b)))
            rest = builder.sub(a, builder.mul(quotient, b))
        down = builder.select(self._negative(b), builder.icmp_signed(">", rest, rest.type(0)), self._negative(rest))
        return builder.sub(quotient, builder.zext(down, a.type)), builder.select(down, builder.add(rest, b), rest)

    def to_float(self, value: Any) -> Any:
        """The nearest float."""
        builder = self.builder
        if value.type == _WORD:
            return builder.sitofp(value, _REAL)
        size = self._size(value)
        dropped = self._compute(max, builder.sub(self._compute(bit_length, value), _WIDE(64)), _WIDE(0))
        top = builder.lshr(size, dropped)
        inexact = builder.icmp_unsigned("!=", builder.shl(top, dropped), size)
        return self._scaled(builder.trunc(top, _WORD), inexact, builder.trunc(dropped, _WORD), self._negative(value))

    def _scaled(self, word: Any, inexact: Any, exponent: Any, negative: Any) -> Any:
        """The float nearest to ±word * 2**exponent. If bits were lost below the word, its last bit breaks the tie."""
        builder = self.builder
        scale = builder.bitcast(builder.shl(builder.add(exponent, _WORD(1023)), _WORD(52)), _REAL)
        rounded = builder.uitofp(builder.or_(word, builder.zext(inexact, _WORD)), _REAL)
        return self._negated_if(negative, builder.fmul(rounded, scale))

    def _ratio(self, a: Any, b: Any) -> Any:
        """a / b, rounded once."""
        builder, kind = self.builder, types.int64 if a.type == _WORD else WIDE
        self.leave_if(cgutils.is_null(builder, b))

        def by_long_division() -> Any:
            sizes = [self._resized(self._size(value), _WIDE, signed=False) for value in (a, b)]
            top, bottom = (self.convert(size, WIDE, types.uint64) for size in sizes)
            # With both shifted to fill a word, the quotient has 63 or 64 bits. A zero may be shifted any way.
            up, down = (builder.ctlz(builder.or_(word, _WORD(1)), cgutils.false_bit) for word in (top, bottom))
            dividend = builder.shl(builder.zext(builder.shl(top, up), _TWO_WORDS), _TWO_WORDS(63))
            divisor = builder.shl(bottom, down)
            quotient = self._long_division(dividend, divisor)
            inexact = builder.icmp_unsigned("!=", builder.mul(quotient, divisor), builder.trunc(dividend, _WORD))
            exponent = builder.sub(builder.sub(down, up), _WORD(63))
            return self._scaled(quotient, inexact, exponent, self._negative(builder.xor(a, b)))

        large = builder.or_(self.past_floats(a, kind), self.past_floats(b, kind))
        simple = builder.or_(builder.not_(large), self._is_power_of_two(self._size(b)))
        return self._choose(simple, lambda: builder.fdiv(self.to_float(a), self.to_float(b)), by_long_division)

    def _compare_with_float(self, function: Any, operands: Sequence[tuple[Any, Any]]) -> Any:
        """Rounding keeps order, so the integer's nearest float decides, unless it ties with the other side."""
        builder = self.builder
        a, b = (self.context.cast(builder, value, kind, types.float64) for kind, value in operands)
        kind, value = next(operand for operand in operands if is_integer(operand[0]))
        with builder.if_then(self.past_floats(value, kind), likely=False):
            self.leave_if(builder.fcmp_ordered("==", a, b))
        compare = builder.fcmp_unordered if function is operator.ne else builder.fcmp_ordered
        return compare(COMPARISONS[function], a, b)


@lower_cast(Held, Held)
@lower_cast(Held, types.Integer)
@lower_cast(Natural, types.Integer)
@lower_cast(types.Integer, Held)
@lower_cast(types.IntegerLiteral, Held)
@lower_cast(types.Boolean, Held)
@lower_cast(types.BooleanLiteral, Held)
def _cast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if isinstance(source, types.Literal):
        source, value = source.literal_type, context.get_constant(source.literal_type, source.literal_value)
    return Exact(context, builder).convert(value, source, target)


@lower_cast(Held, types.Float)
def _cast_to_float(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    exact = Exact(context, builder)
    return context.cast(builder, exact.to_float(exact.convert(value, source, WIDE)), types.float64, target)


@lower_cast(Held, types.Boolean)
def _cast_to_boolean(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return cgutils.is_not_null(builder, value)


@lower_constant(Held)
def _constant(context: Any, builder: Any, kind: Any, value: int) -> Any:
    return _WIDE(int(value))
