"""The allow-list of what is left to numba's own versions of NumPy's functions and Python's operators.

A call that is not allowed is delegated to its library. If that cannot be done, `update` runs on the Python engine.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from ..._leaks.origins import module_of, within
from ..arrays.formulas import UFUNCS
from ..kinds import COMPARISONS, TRUTHS, function_of, owner_of, plain
from .delegates import Method, example

_VIEWS = {
    1: "real imag flip flipud fliplr atleast_1d atleast_2d",
    2: "asarray view expand_dims broadcast_to rot90",
    3: "swapaxes moveaxis split array_split",
    9: "transpose",
}
_OTHERS = {
    1: "sum prod mean min max amin amax ptp argmin argmax any all count_nonzero cumsum cumprod nansum nanmean copy "
    "flatten item shape size ndim isscalar sort unique nonzero flatnonzero argwhere diff angle conj conjugate "
    "nan_to_num vstack hstack column_stack ndenumerate dtype finfo iinfo cholesky det slogdet inv eigh eigvalsh qr",
    2: "array astype fill zeros ones zeros_like ones_like identity concatenate stack take repeat roll round "
    "outer vdot cross convolve trace triu tril fill_diagonal array_equal isin digitize svd",
    3: "full full_like linspace where append searchsorted bincount interp triu_indices tril_indices",
    4: "arange eye",
    9: "ndindex",
}
_MOST_ARGUMENTS = {name: most for table in (_VIEWS, _OTHERS) for most, names in table.items() for name in names.split()}
"""The functions and methods, by name. A method's owner counts as an argument."""
VIEWS = {name for names in _VIEWS.values() for name in names.split()}
"""Those that give a view of their first argument wherever NumPy's do. No other may give one."""
ATTRIBUTES = {"T", "dtype", "flat", "itemsize", "nbytes", *_MOST_ARGUMENTS}
"""Of an array. Those that tell how it lies in memory are left out, since that may differ."""

_HOMES = (np, np.linalg)
_TRANSFORMS = ("numpy.fft", "scipy.fft")
"""numba has these only from rocket-fft, which calls the same library as they do."""


def method_name(callee: Any) -> str | None:
    """The name of the method of an array that numba's type for a callee stands for, if any."""
    if not isinstance(owner_of(callee), types.Array):
        return None
    key = callee.typing_key
    return str(key[1] if isinstance(key, tuple) else key).rpartition(".")[2]


def _same_result(function: Any, given: Sequence[Any], result: Any, may_be_view: bool, must_work: bool) -> bool:
    """Whether NumPy, on made-up arguments of these types, gives a result of the type that numba does."""
    numeric = types.Array | types.Number | types.Boolean
    if any(map(is_short_float, given)) or not all(isinstance(plain(kind), numeric) for kind in (*given, result)):
        return True
    operands = [example(plain(kind), 3) for kind in given]
    try:
        with np.errstate(all="ignore"):
            found = np.asarray(function(*operands))
    except Exception:
        return not must_work
    if operands and np.may_share_memory(found, operands[0]) and not may_be_view:
        return False
    ours = np.dtype(plain(getattr(result, "dtype", result)).name)
    are_pythons = found.ndim == 0 and found.dtype.kind == ours.kind == "i"
    return found.ndim == getattr(result, "ndim", 0) and (found.dtype == ours or are_pythons)


def allows(callee: Any, args: Sequence[Any], keywords: dict[str, Any], result: Any) -> bool:
    """Whether numba's own version of a call, whose result has this type, may be compiled."""
    function, method = function_of(callee), method_name(callee)
    if method:
        function, args = Method(method), (callee.this, *args)
    elif function in UFUNCS and any(isinstance(kind, types.Array) for kind in args):
        as_written = getattr(callee, "typing_key", callee)
        return _same_result(as_written, args, result, may_be_view=as_written is not function, must_work=True)
    elif isinstance(function, np.ufunc):
        is_plain = function.nout == 1 and len(args) == function.nin and not keywords
        return is_plain and _same_result(function, args, result, may_be_view=False, must_work=True)
    elif not within(module_of(function), ("numpy", "scipy")):
        return True
    elif within(module_of(function), _TRANSFORMS):
        return not any(name.startswith(("out", "overwrite")) for name in keywords)
    name = method or getattr(function, "__name__", "")
    is_listed = method or any(getattr(home, name, None) is function for home in _HOMES)
    if not is_listed or "out" in keywords or len(args) + len(keywords) > _MOST_ARGUMENTS.get(name, -1):
        return False
    if function is np.arange and len(args) > 1 and any(isinstance(kind, types.Float) for kind in args):
        return False  # NumPy rounds the step first
    return bool(keywords) or _same_result(function, args, result, may_be_view=name in VIEWS, must_work=False)


def is_short_float(kind: Any) -> bool:
    """Whether a type is that of floats with fewer than 64 bits, or holds any."""
    if isinstance(kind, types.BaseTuple):
        return any(map(is_short_float, kind))
    return plain(getattr(kind, "dtype", kind)) in (types.float32, types.complex64)


_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, abs, *COMPARISONS)
_CONVERSIONS = (len, float, int, *TRUTHS, np.asarray, np.array)
_ORDERLESS = (len, set, sorted, min, max, operator.contains, *TRUTHS, *UFUNCS)


def needs_python(callee: Any, args: Sequence[Any]) -> bool:
    """Whether only the Python engine can tell the result of one of numba's own operations on these types.

    Compiled code orders a set in another way. It also has one type for Python's float and NumPy's float64, of which
    only the second widens a shorter float.
    """
    function, owner = function_of(callee), owner_of(callee)
    if isinstance(owner, types.Set):
        return bool(callee.typing_key == "set.pop")
    if any(isinstance(kind, types.Set) for kind in args):
        return function not in _ORDERLESS or (function is sorted and len(args) > 1)
    if not any(map(is_short_float, (*args, owner))):
        return False
    if function in _ARITHMETIC:
        are_widened = any(isinstance(kind, types.Array) and kind.dtype == types.float64 for kind in args)
        return not (are_widened or all(map(is_short_float, args)))
    converts = function in _CONVERSIONS or isinstance(function, types.Number)
    return not (converts or method_name(callee) in ("astype", "copy"))
