"""Integer fields never truncate a fraction or wrap around, although NumPy's and numba's arrays would."""

import contextlib
import operator
import weakref
from typing import Any, NoReturn

import numpy as np

from ..errors import InputError, StateLeakError, StateOverflowError

EXACT_FLOATS = 2**53
"""A float64 holds every whole number up to this size."""
_LOGICAL = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.multiply, np.maximum, np.minimum)
"""The operations that make booleans of booleans."""


def refuse_rounded_key(size: float, *_: Any) -> NoReturn:
    raise InputError(
        f"the float {float(size):.6g} is used as an integer, but it is past 2**53 and may have lost its low bits; "
        "samples arrive as floats, so set sample_dtype = np.int64, or convert each key with int() before using it"
    )


def _keeping_mark(operation: Any) -> Any:
    def method(self: int, other: Any) -> Any:
        result = operation(self, other)
        return type(self)(result) if isinstance(result, int) else result

    return method


class RoundedKey(int):
    """An integer that was made from too large a float. Its size is right, but its low bits may not be used."""

    __add__ = __radd__ = _keeping_mark(int.__add__)
    __mul__ = __rmul__ = _keeping_mark(int.__mul__)
    __sub__, __rsub__ = _keeping_mark(int.__sub__), _keeping_mark(int.__rsub__)
    __mod__ = __divmod__ = __and__ = __rand__ = __xor__ = __rxor__ = __rshift__ = refuse_rounded_key


class Bit(int):
    """One bit of a `Bits` field. It is marked only so that a hook's `~` can refuse it."""

    __and__ = __rand__ = _keeping_mark(int.__and__)
    __or__ = __ror__ = _keeping_mark(int.__or__)
    __xor__ = __rxor__ = _keeping_mark(int.__xor__)


def exact_array(value: Any) -> np.ndarray:
    """`value` as an array. NumPy alone would round a list such as [0, 2**63 + 1] to floats."""
    array = np.asarray(value)
    if array.dtype.kind == "f" and isinstance(value, list | tuple):
        exact = np.array(value, object)
        return exact if all(isinstance(entry, int) for entry in exact.flat) else array
    return array


def require_whole(name: str, value: Any) -> None:
    """Refuse a value for an integer field unless it is made of whole numbers."""
    array = np.asarray(value)
    if array.dtype.kind in "fO":
        with np.errstate(invalid="ignore"):
            broken = np.asarray(array % 1 != 0)
        if broken.any():
            raise StateLeakError(
                f"field '{name}' is an integer field, and was given {array[broken].flat[0]}; "
                "round the value first, or use a real format"
            )
        if array.dtype.kind == "f" and (large := np.abs(array) > EXACT_FLOATS).any():
            raise StateLeakError(
                f"field '{name}' is an integer field, and was given the float {array[large].flat[0]}, which is past "
                "2**53 and may have lost its low bits; compute it in integers, with sample_dtype = np.int64 if it "
                "comes from the samples, or wrap it in int()"
            )


def _in_place(operation: Any) -> Any:
    def method(self: "IntegerField", other: Any) -> Any:
        if self.dtype.kind not in "iu":
            operation(self.view(np.ndarray), other)
            return self
        # Python's integers are exact, but slow, so they are used only where 64 bits might not do.
        other = exact_array(other)
        small = all(np.abs(part, dtype=float).max(initial=0) < 2**31 for part in (self, other) if part.dtype != object)
        kind = np.result_type(np.int64, other) if small else object
        if kind is object and other.dtype.kind == "f" and (other % 1 == 0).all():
            other = np.vectorize(int, otypes=[object])(other)
        self[...] = operation(np.array(self, kind), other.astype(kind))
        return self

    return method


class IntegerField(np.ndarray):
    """An integer array that refuses what it cannot hold exactly. Its entries read as Python integers."""

    CHECKED = (operator.add, operator.sub, operator.mul)
    """The operators whose in-place forms it checks."""
    name = ""

    def __array_finalize__(self, parent: Any) -> None:
        self.name = getattr(parent, "name", "")

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if result is self:
            return self
        plain = result.view(np.ndarray)
        return plain[()] if return_scalar else plain

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return int(found) if isinstance(found, np.integer) else found

    def require_holds(self, value: Any) -> None:
        """Refuse a value that would change on being stored here."""
        if self.dtype.kind in "iu":
            require_whole(self.name, value)
            held, limits = exact_array(value), np.iinfo(self.dtype)
            for extreme in (int(held.min()), int(held.max())) if held.size else ():
                if not limits.min <= extreme <= limits.max:
                    raise StateOverflowError(
                        f"field '{self.name}' was given {extreme}, which would overflow {self.dtype}; "
                        "keep its values smaller"
                    )

    def __setitem__(self, index: Any, value: Any) -> None:
        self.require_holds(value)
        super().__setitem__(index, value)

    __iadd__ = _in_place(operator.iadd)
    __isub__ = _in_place(operator.isub)
    __imul__ = _in_place(operator.imul)


class BitsField(IntegerField):
    """The array of a `Bits` field. It refuses the two uses in which integers and booleans quietly differ."""

    def _holds_bits(self) -> bool:
        """What `astype` or `argsort` makes is of this class too."""
        return bool(self.dtype.kind == "i" and self.ndim and not (self.view(np.ndarray) >> 1).any())

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Bit(found) if type(found) is int else found

    def _marked(self, result: Any, operands: Any) -> Any:
        """A result as bits, if booleans in place of the operands' bits would have made it boolean."""
        are_bits = all(isinstance(part, BitsField) or np.asarray(part).dtype == bool for part in operands)
        if are_bits and type(result) is np.ndarray and result.ndim:
            result = result.view(BitsField)
            result.name = self.name
        return result

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        function, operands = context[:2] if context else (None, ())
        if function is np.invert and self._holds_bits():
            raise InputError(
                f"`~` was applied to the bits of field '{self.name}', which are the integers 0 and 1, and would give "
                f"-1 and -2; write `state.{self.name} == 0` for a mask, or `1 - state.{self.name}` for bits"
            )
        plain = super().__array_wrap__(result, context, return_scalar)
        return self._marked(plain, operands) if function in _LOGICAL else plain

    def complement(self) -> Any:
        """`~`, for the right side of `&`, where bits and booleans give the same."""
        return self._marked(~self.view(np.ndarray), ())

    def max(self, *args: Any, **kwargs: Any) -> Any:
        return self._marked(super().max(*args, **kwargs), ())

    def min(self, *args: Any, **kwargs: Any) -> Any:
        return self._marked(super().min(*args, **kwargs), ())

    def __array_function__(self, function: Any, kinds: Any, args: Any, kwargs: Any) -> Any:
        if function is np.delete and len(args) == 2 and args[1] is self:
            self.require_no_mask(np.size(args[0], kwargs.get("axis")))
        result = super().__array_function__(function, kinds, args, kwargs)
        return self._marked(result, args[1:]) if function is np.where else result

    def require_no_mask(self, extent: int) -> None:
        """Refuse to index an axis of this extent, if these bits could be meant as a mask for it."""
        if self._holds_bits() and len(self) == extent:
            raise InputError(
                f"the bits of field '{self.name}' were used as an index, where they would pick entries 0 and 1 and "
                f"not act as a mask; write `state.{self.name} == 1` for a mask, or use np.take to pick by number"
            )


IN_USE: weakref.WeakValueDictionary[int, IntegerField] = weakref.WeakValueDictionary()
"""The integer fields that hooks now hold, by the array that owns their memory."""


def _owner(array: Any) -> int:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return id(array)


def note_in_use(field: IntegerField) -> None:
    IN_USE[_owner(field)] = field


def field_behind(value: Any) -> IntegerField | None:
    """The integer field that a write into `value` would change, whatever kind of view that is."""
    array = value.base if isinstance(value, np.flatiter) else value
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "iu":
        return None
    return array if isinstance(array, IntegerField) else IN_USE.get(_owner(array))


def call_writing(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call one of NumPy's functions. If it writes into an integer field, repeat it on floats to see what was cut off.

    A function that writes either returns the array that it wrote, or returns nothing and wrote its first argument.
    """
    if type(kwargs.get("out")) is tuple and len(kwargs["out"]) == 1:
        (kwargs["out"],) = kwargs["out"]
    given = [*args, *kwargs.values()]
    before = {id(value): np.array(value, float) for value in given if field_behind(value) is not None}
    result = function(*args, **kwargs)
    target = given[0] if result is None and given else result
    if id(target) in before and (field := field_behind(target)) is not None:
        floats = before[id(target)]
        given = [floats if value is target else value for value in given]
        with contextlib.suppress(TypeError), np.errstate(all="ignore"):  # what refuses floats makes no fractions
            function(*given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True)))
        # A large float is only near its integer, so it is checked only if the two are far apart.
        is_near = (np.abs(floats) > EXACT_FLOATS) & np.isclose(floats, np.array(target, float))
        field.require_holds(floats[~is_near])
    return result
