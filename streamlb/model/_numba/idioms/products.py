"""`@`, `dot`, `tensordot` and `einsum`. Each is spelt out as subscripts, from which plain loops are written."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype
from numpy.lib.array_utils import normalize_axis_tuple

from ..._engine import growth
from ..arrays import formulas
from .calls import Argument, Call, Declined, by_type, generated, listed, nested, setting


def _labels(prefix: str, count: int) -> list[str]:
    """Names for axes, numbered from the last so that they line up as in broadcasting."""
    return [f"{prefix}{k}" for k in reversed(range(count))]


def _loops(inputs: Sequence[list[str]], output: list[str], kinds: Sequence[Any]) -> Any:
    """The function that multiplies arrays whose axes have these labels, and sums over those not in `output`.

    It leaves compiled code if two extents of one label differ, even where NumPy would stretch an extent of 1.
    """
    dtype = np.result_type(*(as_dtype(kind.dtype) for kind in kinds))
    if dtype.kind == "b":
        return None
    arrays, lines, labels = [f"a{k}" for k in range(len(inputs))], [], list[str]()
    for array, axes in zip(arrays, inputs, strict=True):
        for axis, label in enumerate(axes):
            extent = f"{array}.shape[{axis}]"
            lines.append(f"if n_{label} != {extent}: raise ValueError" if label in labels else f"n_{label} = {extent}")
            labels += [label] * (label not in labels)
    summed = [label for label in labels if label not in output]
    if dtype.kind == "i":
        factors = [*(f"largest({array})" for array in arrays), *(f"n_{label}" for label in summed)]
        lines.append(f"if not {' * '.join(factors)} < {growth.safe_size(dtype)}: raise OverflowError")
    term = " * ".join(f"dtype({array}[{listed(axes)}])" for array, axes in zip(arrays, inputs, strict=True))
    # The innermost loop runs along the last axis of the array that has most, whose entries lie side by side.
    inner = max([output, *inputs], key=len)[-1]
    outer, entry = [label for label in output + summed if label != inner], f"out[{listed(output)}]"
    if not output:
        lines += ["total = dtype(0)", *nested([*outer, inner], [f"total += {term}"]), "return dtype(total)"]
    else:
        by_total = ["total = dtype(0)", *nested([inner], [f"total += {term}"]), f"{entry} += total"]
        body = by_total if inner in summed else nested([inner], [f"{entry} += {term}"])
        lines += [f"out = np.zeros(({listed(f'n_{k}' for k in output)}), dtype)", *nested(outer, body), "return out"]
    return generated(arrays, lines, np=np, dtype=dtype.type, largest=growth.largest)


def _are_arrays(*kinds: Any) -> bool:
    return all(isinstance(kind, types.Array) and kind.ndim for kind in kinds)


def _suits_blas(a: Any, b: Any) -> bool:
    """For two vectors, a loop is faster than the call."""
    return a.dtype == b.dtype and isinstance(a.dtype, types.Float | types.Complex) and max(a.ndim, b.ndim) == 2


def _matmul(a: Any, b: Any) -> Any:
    if not _are_arrays(a, b):
        return None
    if _suits_blas(a, b):
        return lambda a, b: a @ b
    rows, columns = ["i"] * (a.ndim > 1), ["k"] * (b.ndim > 1)
    left, right = [*_labels("s", a.ndim - 2), *rows, "j"], [*_labels("s", b.ndim - 2), "j", *columns]
    return _loops([left, right], _labels("s", max(a.ndim, b.ndim) - 2) + rows + columns, (a, b))


def tensordot(axes: Any, a: Any, b: Any) -> Any:
    if not _are_arrays(a, b):
        return None
    left, right = _labels("i", a.ndim), _labels("k", b.ndim)
    first, second = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    for i, k in zip(normalize_axis_tuple(first, a.ndim), normalize_axis_tuple(second, b.ndim), strict=True):
        right[k] = left[i]
    return _loops([left, right], [label for label in left + right if (left + right).count(label) == 1], (a, b))


def _dot(a: Any, b: Any) -> Any:
    if not _are_arrays(a, b):
        return None
    return _matmul(a, b) if b.ndim <= 2 else tensordot((-1, -2), a, b)


product = formulas.means(by_type(_matmul), formulas.product)
"""In compiled code: `a @ b`."""
dot = formulas.means(by_type(_dot), formulas.product)
inner = formulas.means(by_type(functools.partial(tensordot, (-1, -1))), formulas.product)


def _spelt(subscripts: str, stretch: int) -> list[str]:
    """One term's labels, where `...` stands for `stretch` axes."""
    before, dots, after = subscripts.partition("...")
    return [*before, *_labels("s", stretch if dots else 0), *after]


def _einsum(subscripts: str, *kinds: Any) -> Any:
    if not _are_arrays(*kinds):
        return None
    specimens = [np.ones((1,) * kind.ndim) for kind in kinds]
    result = np.einsum(subscripts, *specimens)  # NumPy vets the subscripts, so only letters reach the source
    if np.shares_memory(result, specimens[0]):  # a view, through which the operand could be written
        return None
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    stretches = [kind.ndim - len(term.replace("...", "")) for term, kind in zip(terms, kinds, strict=True)]
    if not arrow:
        wanted = "..." + "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))
    return _loops(list(map(_spelt, terms, stretches)), _spelt(wanted, max(stretches)), kinds)


def einsum(subscripts: Argument, *operands: Argument, optimize: Any = False) -> Call:
    """`np.einsum`. The loops take all operands at once, which may be far more work than the order `optimize` finds."""
    if not isinstance(setting(subscripts), str) or (setting(optimize) and len(operands) > 2):
        raise Declined
    return Call(by_type(_einsum, setting(subscripts)), *operands)
