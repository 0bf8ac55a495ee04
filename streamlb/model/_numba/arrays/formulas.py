"""Formulas: trees that say how to compute one entry of an array from entries of others."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import types
from numba.extending import register_jitable

F = TypeVar("F")


class Operand(NamedTuple):
    """A variable, and the type that it is taken as. While types are being inferred, there is no variable."""

    kind: Any
    variable: Any = None

    @property
    def ndim(self) -> int:
        return int(getattr(self.kind, "ndim", 0))

    @property
    def dtype(self) -> Any:
        return self.kind.dtype if isinstance(self.kind, types.Array) else types.unliteral(self.kind)


class Map(NamedTuple):
    """A function of the parts' entries: a ufunc, `np.where`, or a whole number, which stands for that power.

    An axis of length 1 is stretched only if `stretches`.
    """

    function: Any
    parts: tuple["Formula", ...]
    dtype: Any = types.float64
    stretches: bool = True

    @property
    def ndim(self) -> int:
        return max(part.ndim for part in self.parts)


class Column(NamedTuple):
    """`vector[:, None]`."""

    vector: Operand
    ndim: int = 2
    dtype: Any = types.float64


class Total(NamedTuple):
    """The sum, or the mean, over all but the first `ndim` axes."""

    part: "Formula"
    ndim: int = 0
    mean: bool = False
    dtype: Any = types.float64


Formula = Operand | Map | Column | Total

UFUNCS = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.ge: np.greater_equal,
    operator.gt: np.greater,
    operator.neg: np.negative,
    operator.invert: np.invert,
    abs: np.absolute,
}
"""What each operator does to arrays."""

EXACT = {
    ufunc: function
    for function, ufunc in UFUNCS.items()
    if function not in (operator.pow, operator.invert, operator.truediv)
}
"""Python's operation for each ufunc that gives the same integers, as long as nothing overflows."""

_MEANINGS: dict[Any, Callable[..., Formula | None]] = {}


def means(function: F, formula: Callable[..., Formula | None]) -> F:
    """Declare that a call of `function` is `formula(*operands)`, unless that is None."""
    _MEANINGS[function] = formula
    return function


def meaning(function: Any, operands: Sequence[Operand]) -> Formula | None:
    """The formula that was declared for a call, if it suits these operands."""
    try:
        return _MEANINGS[function](*operands)
    except (KeyError, TypeError):  # the second is for a number of arguments that the formula does not take
        return None


@register_jitable(forceinline=True, error_model="numpy")
def floor_quotient(a: Any, b: Any) -> Any:
    """Python's `//`, which NumPy's is. numba's for arrays takes the floor of a quotient that it has already rounded."""
    return a // b


def type_of(formula: Formula) -> Any:
    """The type of a formula's value."""
    return types.Array(formula.dtype, formula.ndim, "C") if formula.ndim else formula.dtype


def is_real(*operands: Operand) -> bool:
    """Whether each is an array of float64."""
    return all(isinstance(o.kind, types.Array) and o.ndim > 0 and o.dtype == types.float64 for o in operands)


def product(a: Operand, b: Operand) -> Formula | None:
    """`a @ b`, where `b` is a vector."""
    suits = is_real(a, b) and b.ndim == 1
    return Total(Map(np.multiply, (a, b), stretches=False), a.ndim - 1) if suits else None


def total(axis: Any, mean: bool, a: Operand) -> Formula | None:
    """The sum or the mean of all entries, or along the last axis."""
    if is_real(a) and axis in (None, -1, a.ndim - 1):
        return Total(a, 0 if axis is None else a.ndim - 1, mean)
    return None


def length(axis: Any, a: Operand) -> Formula | None:
    """The Euclidean norm of all entries, or along the last axis."""
    summed = total(axis, False, a)
    return Map(np.sqrt, (Total(Map(np.square, (a,)), summed.ndim),)) if summed else None


def _outer(a: Operand, b: Operand) -> Formula | None:
    return Map(np.multiply, (Column(a), b)) if is_real(a, b) and a.ndim == b.ndim == 1 else None


def _where(condition: Operand, a: Operand, b: Operand) -> Formula | None:
    chooses = isinstance(condition.kind, types.Array) and condition.ndim > 0 and condition.dtype == types.boolean
    reals = all(is_real(arm) or types.unliteral(arm.kind) in (types.float64, types.int64) for arm in (a, b))
    return Map(np.where, (condition, a, b)) if chooses and reals and types.float64 in (a.dtype, b.dtype) else None


means(np.outer, _outer)
means(np.where, _where)
means(np.sum, lambda a: total(None, False, a))
means(np.mean, lambda a: total(None, True, a))
