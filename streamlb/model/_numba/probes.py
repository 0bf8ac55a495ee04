"""Probes in compiled code. Each constructor gives a `Request`, so one `probe` may return several kinds.

A constructor checks nothing. The loop finds any fault in the request, and the Python engine then words it.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, imputils
from numba.extending import intrinsic, overload

from ..data import contractions, probes
from ..data.answers import NO_LAW, Oracle
from ..data.contractions import Request, outline_of
from ..data.probes import NO_INDICES, NO_NUMBERS
from .idioms.calls import by_type
from .intrinsics import array_at, call_at
from .jit import address_of, kernel

_as_int: Any = np.int64
"""Every request must be of one type, whichever integers it was made from."""
_ORACLE = (
    numba.typeof(Request(0, NO_NUMBERS, 0, NO_INDICES, 0, 0, 0)),
    numba.typeof(NO_LAW),
    numba.typeof(NO_NUMBERS),
    types.float64[::1],
)
"""The types that an oracle takes."""


@intrinsic
def call_oracle(typing: Any, address: Any, given: Any) -> Any:
    """Call the oracle whose machine code lies at `address`, with a tuple of arguments."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_at(context, builder, args[0], types.boolean(*_ORACLE), cgutils.unpack_tuple(builder, args[1]))

    return types.boolean(types.intp, types.Tuple(_ORACLE)), build


def oracle_address(oracle: Oracle) -> int:
    """Where the oracle's machine code lies, for `call_oracle`."""
    return address_of(oracle.kernel, _ORACLE)


@intrinsic
def _flat_view(typing: Any, array: Any) -> Any:
    """A C-ordered array as a read-only vector. It keeps the array alive, and costs less than `ravel`."""
    flat = types.Array(array.dtype, 1, "C", readonly=True)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.make_array(array)(context, builder, args[0])
        view = array_at(context, builder, flat, whole.data, [whole.nitems], whole.meminfo)
        return imputils.impl_ret_borrowed(context, builder, flat, view)

    return flat(array), build


@by_type
def _as_array(values: Any, dtype: Any) -> Any:
    """In compiled code: a C-ordered array of `dtype`, which is `values` itself if that is one."""
    if not isinstance(values, types.Array):
        return lambda values, dtype: _as_array(np.array(values), dtype)
    if values.layout == "C" and values.dtype == dtype.dtype:
        return lambda values, dtype: values
    allowed = types.Integer if dtype.dtype == types.int64 else (types.Integer, types.Float, types.Boolean)
    return (lambda values, dtype: values.copy().astype(dtype)) if isinstance(values.dtype, allowed) else None


@kernel(inline=True)
def _holding(kind: int, values: Any) -> Request:
    array = _as_array(values, np.float64)
    return Request(kind, _flat_view(array), outline_of(array.shape, array.ndim), NO_INDICES, 0, 0, 0)


@kernel(inline=True)
def _bare(kind: int, start: int, stop: int) -> Request:
    return Request(kind, NO_NUMBERS, 0, NO_INDICES, 0, _as_int(start), _as_int(stop))


@by_type
def _of_modes(vectors: Any, mode: Any) -> Any:
    def of_rows(vectors: Any, mode: Any) -> Any:
        outline = 0
        for _ in range(len(vectors)):
            outline = contractions.extend_outline(outline, vectors.shape[1])
        numbers = _flat_view(_as_array(vectors, np.float64))
        return Request(contractions.MODE, numbers, outline, NO_INDICES, _as_int(mode), 0, 0)

    def of_sequence(vectors: Any, mode: Any) -> Any:
        outline = size = start = 0
        for vector in vectors:
            outline, size = contractions.extend_outline(outline, vector.size), size + vector.size
        joined = np.empty(size)
        for vector in vectors:
            for j in range(vector.size):
                joined[start + j] = vector[j]
            start += vector.size
        return Request(contractions.MODE, _flat_view(joined), outline, NO_INDICES, _as_int(mode), 0, 0)

    return of_rows if getattr(vectors, "ndim", None) == 2 else of_sequence


def _indexed(indices: Any) -> Any:
    array = _as_array(indices, np.int64)
    if array.ndim != 1:
        raise ValueError
    return Request(contractions.INDEXED, NO_NUMBERS, 0, _flat_view(array), 0, 0, 0)


def _trace(u: Any = None, symmetrize: Any = False) -> Any:
    if u is None:
        return _bare(contractions.TRACE, 0, 0)
    return _holding(contractions.SYMMETRIC_TRACE if _switch(symmetrize) else contractions.TRACE, u)


def _laplacian(u: Any = None) -> Any:
    return _bare(contractions.LAPLACIAN, 0, 0) if u is None else _holding(contractions.LAPLACIAN, u)


def _matrix(v: Any, transpose: Any = False) -> Any:
    return _holding(contractions.TRANSPOSED if _switch(transpose) else contractions.MATRIX, v)


def _only(wanted: type, kind: Any) -> Any:
    """A value as it is, which compiles only if its type is of the `wanted` class."""
    return (lambda value: value) if isinstance(kind, wanted) else None


def _compile_as(probe: type, body: Any) -> None:
    """Have compiled code run `body` in place of a constructor, whose signature it has."""
    body.__qualname__ = probe.__name__  # a name must never stand for two bodies
    overload(probe, jit_options={"forceinline": True}, strict=False)(lambda *kinds, **named: body)


_whole, _switch = by_type(_only, types.Integer), by_type(_only, types.Boolean)
_compile_as(probes.PowerProbe, lambda u: _holding(contractions.POWER, u))
_compile_as(probes.GradientProbe, lambda u: _holding(contractions.GRADIENT, u))
_compile_as(probes.DenseProbe, lambda psi: _holding(contractions.DENSE, psi))
_compile_as(probes.TraceProbe, _trace)
_compile_as(probes.LaplacianProbe, _laplacian)
_compile_as(probes.MatrixProbe, _matrix)
_compile_as(probes.ModeProbe, lambda vectors, mode: _of_modes(vectors, _whole(mode)))
_compile_as(probes.TraceMatrixProbe, lambda: _bare(contractions.TRACE_MATRIX, 0, 0))
_compile_as(probes.EntriesProbe, lambda start, stop: _bare(contractions.RANGE, _whole(start), _whole(stop)))
_compile_as(probes.IndexProbe, _indexed)


@by_type
def as_request(returned: Any) -> Any:
    """In compiled code: what `probe` returned, as one request."""

    def of_several(returned: Any) -> Any:
        numbers, indices = contractions.join(returned)
        return Request(contractions.JOINT, _flat_view(numbers), 0, _flat_view(indices), 0, 0, len(returned))

    return of_several if isinstance(returned, types.UniTuple | types.List) else lambda returned: returned
