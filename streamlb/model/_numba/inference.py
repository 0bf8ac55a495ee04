"""Type inference for the user's functions, in which integers get the types that Python and NumPy would give them."""

import math
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import errors
from numba.core.typing import signature
from numba.core.typing.context import BaseContext

from ..coins import Coins
from . import kinds
from .arrays import formulas
from .arrays.checks import operand_for
from .idioms import native
from .jit import is_kernel
from .selftest import Extension, attest, overrides
from .state import StateType, assign

_ELEMENTWISE = {*kinds.IN_PLACE.values(), *kinds.COMPARISONS, operator.contains, operand_for} - {operator.truediv}


def _narrowed(kind: Any, to: Any = types.int64, within_tuples: bool = True) -> Any:
    """A type that numba's own functions can take in place of `kind`."""
    if within_tuples and isinstance(kind, types.BaseAnonymousTuple):
        parts = [_narrowed(part) for part in kind]
        return kind if parts == list(kind) else types.Tuple(parts)
    return to if isinstance(kinds.plain(kind), kinds.Held | kinds.Natural) else kind


def _machine_type(callee: Any, function: Any, args: Any) -> Any:
    """The type in which a function of numba's is best given a wide integer."""
    if function is assign and isinstance(args[0], StateType):
        field = args[0].field(args[1].literal_value)
        return getattr(types, field.dtype) if field else types.int64
    if isinstance(owner := kinds.owner_of(callee), types.BaseNamedTuple) and owner.instance_class is Coins:
        return types.uint64
    takes_floats = function in (types.float64, math.log, math.log2, math.sqrt)
    operates = function in (*_ELEMENTWISE, operator.truediv, min, max)
    beside_float = operates and any(isinstance(getattr(kind, "dtype", kind), types.Float) for kind in args)
    return types.float64 if beside_float or takes_floats else types.int64


def _arguments(callee: Any, args: Any) -> Any:
    """The types to which the arguments of one of numba's own functions are converted."""
    function = kinds.function_of(callee)
    if function is operator.getitem:
        return args[0], _narrowed(args[1])
    if function is range:
        return tuple(types.int64 if kinds.wraps(kind) else _narrowed(kind) for kind in args)
    if function in _ELEMENTWISE or (isinstance(function, np.ufunc) and function is not np.divide):
        # NumPy gives a Python integer the type of the other operand, where numba would make floats of them both.
        others = [getattr(kind, "dtype", kind) for kind in args[:2] if not kinds.is_python_integer(kinds.plain(kind))]
        if others and isinstance(others[0], types.Integer) and getattr(function, "nin", 2) == 2:
            dtype = types.Integer.from_bitwidth(others[0].bitwidth, others[0].signed)
            args = [dtype if kinds.is_python_integer(kinds.plain(kind)) else kind for kind in args]
    of_numpy = getattr(function, "__module__", None) == np.__name__ or isinstance(callee, types.BoundFunction)
    return tuple(_narrowed(kind, _machine_type(callee, function, args), of_numpy) for kind in args)


def passes_on(callee: Any, args: Any) -> bool:
    """Whether a callee takes its arguments as they are, and leaves any computing to code that is checked."""
    function = kinds.function_of(callee)
    translated = isinstance(callee, types.Dispatcher) and not is_kernel(callee.dispatcher)
    returns_it = function is operand_for and not isinstance(args[0], types.Array)
    return translated or returns_it or function in (kinds.widen, operator.is_, operator.is_not)


class ExactTyping:
    """Stands in front of numba's typing context."""

    def __init__(self, context: Any, metadata: dict[Any, Any]) -> None:
        self._context = context
        self._asked = metadata[ExactTyping] = set()
        """The functions whose calls were typed here. Lowering compares them with those that it meets."""
        attest(metadata, Extension.INTEGER_TYPES, overrides(ExactTyping, BaseContext))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, callee: Any, args: Any, kws: Any) -> Any:
        function = kinds.function_of(callee)
        self._asked.add(function)
        if not kws and (result := kinds.result_type(function, args)):
            return signature(result, *args)
        if not kws and (formula := formulas.meaning(function, list(map(formulas.Operand, args)))):
            return signature(formulas.type_of(formula), *args)
        if not passes_on(callee, args):
            args, kws = _arguments(callee, args), {name: _narrowed(kind) for name, kind in dict(kws).items()}
        try:
            found = self._context.resolve_function_type(callee, args, kws)
        except (AssertionError, TypeError):  # how some of numba's methods refuse a keyword, with no line to show for it
            return None
        if found and kinds.wraps(found.return_type) and self._is_item(callee):
            raise errors.TypingError("item() of an unsigned value cannot be compiled; use int()")
        return found if found and native.allows(callee, args, dict(kws), found.return_type) else None

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        is_refused = isinstance(kind, types.Array) and name not in native.ATTRIBUTES
        return None if is_refused else self._context.resolve_getattr(kind, name)

    def _is_item(self, callee: Any) -> bool:
        owner = kinds.owner_of(callee)
        return isinstance(owner, types.Array | types.Number) and callee == self._context.resolve_getattr(owner, "item")

    def resolve_setitem(self, target: Any, index: Any, value: Any) -> Any:
        dtype = getattr(target, "dtype", None)
        value = _narrowed(value, dtype if isinstance(dtype, types.Integer | types.Float) else types.int64)
        return self._context.resolve_setitem(target, _narrowed(index), value)

    def unify_pairs(self, first: Any, second: Any) -> Any:
        pair = [types.unliteral(first), types.unliteral(second)]
        if first != second and all(map(kinds.is_integer, pair)):
            return kinds.common_type(pair)
        if types.float64 in pair and any(map(kinds.is_integer, pair)):
            return types.float64
        return BaseContext.unify_pairs(self, first, second)

    unify_types = BaseContext.unify_types
