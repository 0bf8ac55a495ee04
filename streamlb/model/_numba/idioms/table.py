"""Which functions are replaced in compiled code, and by what.

The table is closed. A call that is neither here nor allowed in `native` is delegated, or runs in Python.
"""

import functools
import math
import sys
from types import BuiltinMethodType
from typing import Any, NamedTuple

import numpy as np

from ..._leaks.origins import module_of, within
from . import axes, mended, products, python, sequences, special, views
from .calls import Argument, Call, Declined, by_type, setting


class _Special(NamedTuple):
    """A function of `scipy.special`, which is slow to import. Code that uses one has imported it already."""

    name: str

    def load(self) -> Any:
        return getattr(sys.modules.get("scipy.special"), self.name, self)


_STAND_INS = {
    sum: python.total,
    math.prod: python.product,
    math.fmod: python.remainder,
    any: python.some,
    all: python.every,
    divmod: python.quotient_and_remainder,
    pow: python.power,
    np.empty: np.zeros,  # fresh memory may hold an earlier step's data
    np.empty_like: np.zeros_like,
    np.matmul: products.product,
    _Special("expit"): special.expit,
    _Special("log_expit"): special.log_expit,
}
"""Functions that are replaced wherever they are named."""

_REDUCING_METHODS = ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all")
_REDUCTIONS = (*_REDUCING_METHODS, "amin", "amax", "ptp", "count_nonzero")
_IDIOMS: dict[Any, Any] = {
    **{getattr(np, name): functools.partial(axes.reduction, getattr(np, name)) for name in _REDUCTIONS},
    **{function: functools.partial(axes.spread, function) for function in (np.var, np.std)},
    **{function: functools.partial(sequences.join, function) for function in sequences.JOINERS},
    **{function: functools.partial(mended.split, function) for function in (np.split, np.array_split)},
    np.array: sequences.array,
    np.diag: lambda v, k=0: Call(by_type(views.diagonal, True), v, k),
    np.diagonal: lambda a, offset=0: Call(by_type(views.diagonal, False), a, offset),
    np.linalg.norm: axes.norm,
    np.linalg.solve: lambda a, b: Call(mended.solve, a, b),
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: Call(mended.isclose, a, b, rtol, atol),
    np.take: lambda a, indices, axis: Call(mended.take, a, indices, axis),
    np.delete: lambda arr, obj: Call(mended.delete, arr, obj),
    np.argsort: lambda a, *, kind=None: Call(mended.argsort, a),
    np.median: functools.partial(axes.reduced, np.median, mended.median),
    np.dot: lambda a, b: Call(products.dot, a, b),
    np.inner: lambda a, b: Call(products.inner, a, b),
    np.tensordot: lambda a, b, axes=2: Call(by_type(products.tensordot, setting(axes)), a, b),
    np.einsum: products.einsum,
    np.clip: special.clip,
    _Special("logsumexp"): functools.partial(axes.reduced, np.mean, special.logsumexp),  # typed and shaped as a mean
    _Special("softmax"): functools.partial(axes.transformed, special.softmax),
    _Special("log_softmax"): functools.partial(axes.transformed, special.log_softmax),
    round: lambda number, ndigits: Call(round, Call(python.untied, number, ndigits), ndigits),
    math.log: lambda x, base: Call(python.logarithm, x, base),
    next: lambda iterator, default: Call(python.next_or, iterator, default),
}
"""Functions whose calls are replaced one by one, according to their arguments."""

_OTHER_METHODS = ("var", "std", "dot", "clip", "take", "argsort", "diagonal", "ravel", "reshape")
METHODS = {name: getattr(np, name) for name in (*_REDUCING_METHODS, *_OTHER_METHODS)}
"""The functions that the methods of an array stand for."""
_OUT_AT = {np.dot: 2, np.outer: 2, np.round: 2, np.clip: 3}
"""The functions, other than ufuncs, whose `out` is compiled, and its place among their arguments."""


def _find(table: dict[Any, Any], key: Any) -> Any:
    """The key may be any value of the user's, and so need not be hashable."""
    loaded = ((theirs.load() if isinstance(theirs, _Special) else theirs, ours) for theirs, ours in table.items())
    return next((ours for theirs, ours in loaded if key is theirs), None)


def stand_in(function: Any) -> Any:
    """What to compile in place of a function, if anything."""
    return _find(_STAND_INS, function)


def _idiom(function: Any) -> Any:
    if isinstance(function, BuiltinMethodType) and isinstance(function.__self__, np.ufunc):
        method = special.UFUNC_METHODS.get(function.__name__)
        return method and functools.partial(method, function.__self__)
    return _find(_IDIOMS, function)


def has_idiom(function: Any) -> bool:
    return _idiom(function) is not None


def replacement(function: Any, arguments: list[Argument], keywords: dict[str, Argument]) -> Call | None:
    """What to compile in place of one call, if anything."""
    place = function.nin if isinstance(function, np.ufunc) and function.nout == 1 else _find(_OUT_AT, function)
    outs = [*arguments[place:], *keywords.values()] if place and keywords.keys() <= {"out"} else []
    if len(outs) == 1 and outs[0].value is not None:
        operands = arguments[:place]
        result = replacement(function, operands, {}) or Call(stand_in(function) or function, *operands)
        return views.into(function, outs[0], result)
    idiom = _idiom(function)
    if function is np.array or any(function is joiner for joiner in sequences.JOINERS):
        return _tried(idiom, arguments, keywords)
    operands = list(map(sequences.as_array, arguments))
    if idiom:
        return _tried(idiom, operands, keywords)
    takes_arrays = within(module_of(function), ["numpy"])
    given_lists = not keywords and any(argument.is_list for argument in arguments)
    return Call(stand_in(function) or function, *operands) if takes_arrays and given_lists else None


def _tried(idiom: Any, arguments: list[Any], keywords: dict[str, Argument]) -> Call | None:
    try:
        return idiom(*arguments, **keywords)
    except (Declined, TypeError):  # the second is for an argument that the idiom does not take
        return None
