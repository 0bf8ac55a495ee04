"""Views and `out=`, which must alias as NumPy's do.

Whether `ravel`, `reshape` and their like give a view or a copy depends on how the array lies in memory, and compiled
code may lay out a temporary array in another order than NumPy. A field is always contiguous there, so a strided view
that is assigned to one is copied. Wherever a later write could show such a difference, the sample goes to Python.
"""

import enum
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numpy.lib.stride_tricks import as_strided

from ..._leaks.origins import module_of, within
from ..kinds import READS, op_of, reads, written_through
from ..state import StateType
from . import native
from .calls import UNKNOWN, Argument, Call, by_type, inlined, leave_if, translated
from .known import Known

RESHAPING = (np.ravel, np.reshape, np.ascontiguousarray)
_GIVE_VIEWS = {*native.VIEWS, "diag", "diagonal", *(function.__name__ for function in RESHAPING)}
_GIVE_ROWS_IN_ORDER = ("zeros", "ones", "empty", "full", "eye", "identity", "arange", "outer")


class Alias(enum.Enum):
    """What is known of a value that may be a view or a copy of an array."""

    UNSEEN = "no later statement could tell which it is"
    KNOWN = "the array lies in memory as NumPy's would"
    UNKNOWN = "it may not"


class Aliases:
    """Which variables of one function may share memory. `arguments` are the types that it is called with.

    An array's base is the name of the field that it lies in, or the node that made it.
    """

    def __init__(self, known: Known, arguments: Sequence[Any], is_outermost: bool) -> None:
        self._known, self._arguments, self._is_outermost = known, arguments, is_outermost

    def _fields(self, node: Any) -> Collection[str]:
        """The names of the fields, if the node is the state."""
        kind = self._arguments[node.index] if isinstance(node, ir.Arg) else None
        return kind.places if isinstance(kind, StateType) else ()

    def _library_name(self, call: ir.Expr) -> str | None:
        """The name of a method of data, or of a function of NumPy's or SciPy's."""
        callee, origin = self._known(call.func), self._known.origins(call.func)[0]
        if callee is UNKNOWN:
            return origin.attr if op_of(origin) == "getattr" else None
        is_theirs = within(module_of(getattr(callee, "__self__", callee)), ("numpy", "scipy", "math"))
        return getattr(callee, "__name__", None) if is_theirs or callee in (len, range, int, float, abs) else None

    def _bases(self, variable: ir.Var, seen: set[str]) -> set[Any]:
        bases: set[Any] = set()
        for node in self._known.origins(variable, seen):
            operation, parts = op_of(node), list[ir.Var]()
            if isinstance(node, ir.Arg):
                is_writable = getattr(self._arguments[node.index], "mutable", False)
                bases.update(self._fields(node) or [node] * is_writable)
            elif operation == "getattr" and any(map(self._fields, self._known.origins(node.value))):
                bases.add(node.attr)
            elif operation == "call":
                name = self._library_name(node)
                parts = node.list_vars() if name is None or name in _GIVE_VIEWS else []
                bases |= set() if name in _GIVE_VIEWS else {node}
            elif operation in ("binop", "unary"):
                bases.add(node)
            elif operation == "inplace_binop":
                parts = [node.lhs]
            elif operation in (*READS, "getattr"):
                parts = [] if operation == "getattr" and node.attr in ("shape", "size") else [node.value]
            elif operation:
                parts = node.list_vars()
            for part in parts:
                bases |= self._bases(part, seen)
        return bases

    def _written(self, statement: Any, read: set[str]) -> list[ir.Var]:
        """The variables through which a statement may write. What is returned, the caller may write."""
        if op_of(statement) == "call":
            call = statement.value
            is_for_value = self._library_name(call) and statement.target.name in read and "out" not in dict(call.kws)
            return [] if is_for_value else reads(statement)
        return reads(statement) if isinstance(statement, ir.Return) else written_through(statement)

    def between(self, source: ir.Var, statement: Any) -> Alias:
        """For a statement that reshapes `source`, or assigns it to a field."""
        later, bases = list(filter(self._known.after(statement), self._known.places)), self._bases(source, set())
        read = {variable.name for other in later for variable in reads(other)}
        written = {base for other in later for v in self._written(other, read) for base in self._bases(v, set())}
        assigns = isinstance(statement, ir.SetAttr)
        if not (written & bases or (assigns and (statement.attr in written or not self._is_outermost))):
            return Alias.UNSEEN
        # The source can be seen if it outlives the function, or is read again other than through the result.
        named = (variable for other in later for variable in reads(other) if not variable.is_temp)
        others = (self._bases(variable, set() if assigns else {statement.target.name}) for variable in named)
        if not any(isinstance(base, str | ir.Arg) for base in bases) and not any(bases & other for other in others):
            return Alias.UNSEEN
        made = [base for base in bases if not isinstance(base, str)]
        in_order = all(op_of(base) == "call" and self._library_name(base) in _GIVE_ROWS_IN_ORDER for base in made)
        return Alias.KNOWN if in_order else Alias.UNKNOWN


def _contiguous(alias: Alias, keeps_strides: bool, a: Any) -> Any:
    if not (isinstance(a, types.Array) and a.ndim):
        return None
    matters = alias is not Alias.UNSEEN and a.mutable
    is_unknown = matters and alias is Alias.UNKNOWN and a.ndim > 1

    def contiguous(a: Any) -> Any:
        result = np.ascontiguousarray(a)
        is_copy = result.ctypes.data != a.ctypes.data
        leave_if(is_unknown or (matters and is_copy and (keeps_strides or a.flags.c_contiguous)))
        return result

    return (lambda a: a) if a.layout == "C" and not is_unknown else contiguous


@inlined
def _reshape(a: Any, shape: Any) -> Any:
    return a.reshape(shape)


def reshaped(function: Any, alias: Alias, a: Argument, *shape: Argument) -> Call | None:
    """One of `RESHAPING`. Only `reshape` can give a view of an array that is not contiguous."""
    if bool(shape) != (function is np.reshape):
        return None
    contiguous = Call(by_type(_contiguous, alias, function is np.reshape), a)
    if function is np.ascontiguousarray:
        return contiguous
    return Call(_reshape, contiguous, Call(tuple, *shape) if len(shape) > 1 else shape[0] if shape else -1)


@by_type
def require_contiguous(value: Any) -> Any:
    """In compiled code: leave if a field that is assigned this value would copy it, where Python's would not."""
    is_copied = isinstance(value, types.Array) and value.mutable and value.layout != "C"
    return lambda value: leave_if(is_copied)


def diagonal(builds: bool, a: Any, offset: Any) -> Any:
    """A matrix's diagonal as a view, where numba's is a copy. `np.diag` also `builds` a matrix from a vector."""

    def view(a: Any, offset: int) -> Any:
        corner = a[max(-offset, 0) :, max(offset, 0) :]
        shape = (min(corner.shape),)
        return np.broadcast_to(as_strided(corner, shape, (a.strides[0] + a.strides[1],)), shape)  # so read-only

    rank = a.ndim if isinstance(a, types.Array) else 0
    return view if rank == 2 else (lambda a, offset: np.diag(a, offset)) if builds and rank == 1 else None


def _fitting(is_ufunc: bool, out: Any, result: Any) -> Any:
    if not (isinstance(out, types.Array) and out.ndim):
        return None
    dtype, rank = getattr(result, "dtype", result), getattr(result, "ndim", 0)
    casts = is_ufunc and out.dtype == types.float64 and not isinstance(dtype, types.Complex)
    suits = rank == out.ndim and (dtype.name == out.dtype.name or casts)

    def fitting(out: Any, result: Any) -> Any:
        leave_if(not (suits and out.shape == np.shape(result) and (is_ufunc or out.flags.c_contiguous)))
        return result

    return fitting


@translated
def _write(out: Any, result: Any) -> Any:
    out[:] = result
    return out


def into(function: Any, out: Argument, result: Call) -> Call:
    """A call with `out=`. As in NumPy, the whole result is computed from the operands as they were."""
    return Call(_write, out, Call(by_type(_fitting, isinstance(function, np.ufunc)), out, result))
